// Resampling. A thread takes one element of the result, and weighs a rectangle of the image.

#define NEAREST 1
#define BILINEAR 2
#define BICUBIC 3
#define ANTIALIASED 4

// The taps of one dimension, from `first` to before `end`, around the point `x`.
typedef struct {
    int first, end;
    float x, reach;
} Taps;

// The host's rounded `factor` decides where an element lies, so the quotient must round as its own.
INLINE float divided(float x, float factor) {
    const float guess = x / factor;
    return fma(fma(-guess, factor, x), 1.0f / factor, guess);
}

INLINE Taps taps_of(uint at, uint length, float factor, float centre, int filter) {
    Taps t;
    t.x = filter == NEAREST ? divided(at, factor) : divided(at + centre, factor) - centre;
    t.reach = filter == ANTIALIASED ? fmax(1.0f / factor, 1.0f) : filter == BICUBIC ? 2.0f : 1.0f;
    t.first = filter == NEAREST ? (int)t.x : (int)floor(t.x - t.reach) + 1;
    t.end = filter == NEAREST ? t.first + 1 : (int)floor(t.x + t.reach) + 1;
    if (filter == ANTIALIASED) {
        t.first = max(t.first, (int)(t.x - t.reach + 2.0f * centre));
        t.end = min((int)length, (int)(t.x + t.reach + 2.0f * centre));
        t.first = max(t.first, 0);
    }
    return t;
}

INLINE float weight_of(Taps t, int tap) {
    const float d = fabs(tap - t.x), a = -0.75f;
    if (FILTER == NEAREST) return 1.0f;
    if (FILTER != BICUBIC) return fmax(1.0f - d / t.reach, 0.0f);
    return d <= 1.0f ? ((a + 2.0f) * d - (a + 3.0f)) * d * d + 1.0f : a * (((d - 5.0f) * d + 8.0f) * d - 4.0f);
}

KERNEL resample(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const Taps across = taps_of(i.x, image.ne.x, factors.x, centre, FILTER);
    const Taps down = taps_of(i.y, image.ne.y, factors.y, centre, FILTER);
    const int2 plane = (int2)(divided(i.z, factors.z), divided(i.w, factors.w));
    const int4 last = as_int4(image.ne) - 1;
    float sum = 0.0f, total = 0.0f;
    for (int y = down.first; y < down.end; y++) {
        for (int x = across.first; x < across.end; x++) {
            const float weight = weight_of(across, x) * weight_of(down, y);
            sum += weight * get(image, as_uint4(clamp((int4)(x, y, plane), (int4)0, last)));
            total += weight;
        }
    }
    put(dst, i, FILTER == ANTIALIASED && total > 0.0f ? sum / total : sum);
}
