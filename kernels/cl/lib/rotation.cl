// The angles of a rotary embedding. `mode` is always a constant: one of these.

#define ROPE_NORMAL 1
#define ROPE_NEOX 2
#define ROPE_MULTI 3
#define ROPE_INTERLEAVED 4
#define ROPE_VISION 5

typedef struct {
    global const int *positions;
    global const float *factors;
    // Pairs that rotate, tokens, and the even number of elements before those pairs.
    uint pairs, tokens, offset;
    uint4 sections;
    // Angles fall by this power of two from one pair to the next.
    float ratio;
    float freq_scale, ext_factor, magnitude;
    // The pair at which YaRN's ramp starts, and its slope.
    float ramp_start, ramp_slope;
} Rotation;

// The two elements of a head that make up a pair. Pairs past the rotated ones are neighbours.
INLINE uint2 pair_elements(Rotation r, const int mode, uint pair) {
    if (mode > ROPE_NORMAL && pair < r.pairs) return r.offset + (uint2)(pair, pair + r.pairs);
    const uint still = 2 * (pair - r.pairs);
    return (pair < r.pairs ? r.offset + 2 * pair : still < r.offset ? still : 2 * pair) + (uint2)(0, 1);
}

// Which of a token's positions a pair goes by, and the steps by which its angle has fallen.
INLINE uint2 axis_and_step(Rotation r, const int mode, uint pair) {
    if (mode < ROPE_MULTI) return (uint2)(0, pair);
    const uint4 s = r.sections, starts = (uint4)(0, s.x, s.x + s.y, s.x + s.y + s.z);
    const uint sector = pair % (starts.w + s.w);
    if (mode == ROPE_INTERLEAVED) return (uint2)(sector < 3 * word_of(s, sector % 3) ? sector % 3 : 3, pair);
    const uint axis = (sector >= starts.y) + (sector >= starts.z) + (sector >= starts.w);
    return (uint2)(axis, mode == ROPE_VISION ? sector - word_of(starts, axis) : pair);
}

typedef struct {
    int position;
    float factor;
} Bearing;

// What the angle of one pair of one token takes from memory. No load waits for another.
INLINE Bearing load_bearing(Rotation r, const int mode, const bool has_factors, uint token, uint pair) {
    Bearing b;
    b.position = r.positions[axis_and_step(r, mode, pair).x * r.tokens + token];
    b.factor = has_factors && pair < r.pairs ? r.factors[pair] : 1.0f;
    return b;
}

// Its scaled cosine and sine.
INLINE float2 turn_of(Rotation r, const int mode, Bearing b, uint pair) {
    // YaRN blends the interpolated and the plain angle along a ramp over the pairs.
    const float plain = (1.0f - clamp((pair - r.ramp_start) * r.ramp_slope, 0.0f, 1.0f)) * r.ext_factor;
    const float angle = b.position * exp2(r.ratio * axis_and_step(r, mode, pair).y) / b.factor;
    const float2 turn = cos_and_sin(angle * (r.freq_scale * (1.0f - plain) + plain)) * r.magnitude;
    return pair < r.pairs ? turn : (float2)(1.0f, 0.0f);
}

INLINE float2 pair_turn(Rotation r, const int mode, const bool has_factors, uint token, uint pair) {
    return turn_of(r, mode, load_bearing(r, mode, has_factors, token, pair), pair);
}

INLINE float2 turned(float2 x, float2 turn) {
    return (float2)(x.x * turn.x - x.y * turn.y, x.x * turn.y + x.y * turn.x);
}
