// Ops that slide a window over an image. A thread takes one element of the result.

typedef struct {
    uint2 size, stride, dilation, padding;
} Window;

// What lies under a tap of a window, or `outside` in the padding.
INLINE float under_tap(Tensor image, Window w, uint2 position, uint2 tap, uint2 plane, float outside) {
    const ulong x = (ulong)position.x * w.stride.x + (ulong)tap.x * w.dilation.x - w.padding.x;
    const ulong y = (ulong)position.y * w.stride.y + (ulong)tap.y * w.dilation.y - w.padding.y;
    return x < image.ne.x && y < image.ne.y ? get(image, (uint4)((uint)x, (uint)y, plane)) : outside;
}

#ifdef BUILD_im2col
KERNEL im2col(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint4 tap = unravel(i.x, (uint4)(window.size, image.ne.z, 1));
    put(dst, i, under_tap(image, window, i.yz, tap.xy, (uint2)(tap.z, i.w), 0.0f));
}
#endif

#ifdef BUILD_pool
KERNEL pool(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const float none = IS_MAX ? -FLT_MAX : 0.0f;
    float total = none;
    for (uint y = 0; y < window.size.y; y++) {
        for (uint x = 0; x < window.size.x; x++) {
            total = combine(total, under_tap(image, window, i.xy, (uint2)(x, y), i.zw, none), IS_MAX);
        }
    }
    put(dst, i, IS_MAX ? total : total / (window.size.x * window.size.y));
}
#endif

#ifdef BUILD_ssm_conv
KERNEL ssm_conv(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    float sum = 0.0f;
    for (uint tap = 0; tap < taps.ne.x; tap++) sum += get(x, (uint4)(i.y + tap, i.x, i.z, 0)) * get(taps, (uint4)(tap, i.x, 0, 0));
    put(dst, i, sum);
}
#endif
