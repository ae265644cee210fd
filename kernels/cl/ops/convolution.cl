// The slides that are no products. A thread takes one element of the result.

#include "lib/slide.cl"

#ifdef BUILD_depthwise
KERNEL depthwise(PARAMETERS) {
    ARGUMENTS;
    if (get_global_id(0) >= count_of(dst)) return;
    // Neighbouring threads take neighbours in memory.
    const uint4 i = CHANNELS_FIRST ? unravel(get_global_id(0), dst.ne.zxyw).yzxw : unravel(get_global_id(0), dst.ne);
    const uint4 corner = corner_at(slide, (uint4)(i.xy, 0, i.w));
    float sum = 0.0f;
    for (uint y = 0; y < slide.taps.y; y++) {
        for (uint x = 0; x < slide.taps.x; x++) {
            const uint4 tap = (uint4)(x, y, 0, i.z);
            sum += get(weights, tap) * element_at(slide, corner + tap_at(slide, tap));
        }
    }
    put(dst, i, sum);
}
#endif

#ifdef BUILD_unfold
KERNEL unfold(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, element_at(slide, corner_of(slide, get_global_id(0) / dst.ne.x) + tap_of(slide, i.x)));
}
#endif
