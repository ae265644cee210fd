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
    const long2 corner = convert_long2(i.xy) * convert_long2(window.stride) - convert_long2(window.padding);
    const uint2 first = min(convert_uint2_sat(corner), image.ne.xy);
    const uint2 end = min(convert_uint2_sat(corner + convert_long2(window.size)), image.ne.xy);
    float total = IS_MAX ? -FLT_MAX : 0.0f;
    for (uint y = first.y; y < end.y; y++) {
        for (uint x = first.x; x < end.x; x++) total = combine(total, get(image, (uint4)(x, y, i.zw)), IS_MAX);
    }
    const uint2 counted = counts_padding ? window.size : max(end - first, 1u);
    put(dst, i, IS_MAX ? total : total / (counted.x * counted.y));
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
