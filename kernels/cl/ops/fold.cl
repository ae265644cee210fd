// Ops that undo a slide, which is here over the result. A thread takes one element, and adds up
// what it gets from each place of the kernel that has a tap on it.

#include "lib/slide.cl"

#ifdef BUILD_fold
INLINE float share_of(Slide s, Tensor x, uint4 i, uint2 place, uint2 tap) {
    return get(x, (uint4)((i.z * s.taps.y + tap.y) * s.taps.x + tap.x, place, i.w));
}
#else
// Whether this tap has the first of the largest elements under its window.
INLINE bool is_chosen(Slide s, uint4 i, uint2 place, uint2 tap) {
    const uint4 corner = corner_at(s, (uint4)(place, 0, i.w));
    const float own = element_at(s, corner + tap_at(s, (uint4)(tap, 0, i.z)));
    const uint count = s.taps.x * s.taps.y, own_number = tap.y * s.taps.x + tap.x;
    bool leads = true;
    for (uint n = 0; n < count && leads; n++) {
        const uint4 j = corner + tap_at(s, (uint4)(n % s.taps.x, n / s.taps.x, 0, i.z));
        const float other = element_at(s, j);
        leads = !(is_inside(s, j) & (n < own_number ? other >= own : other > own));
    }
    return leads;
}

INLINE float share_of(Slide s, Tensor x, uint4 i, uint2 place, uint2 tap) {
    const float gradient = get(x, (uint4)(place, i.zw));
    if (IS_MAX) return is_chosen(s, i, place, tap) ? gradient : 0.0f;
    return gradient / (s.taps.x * s.taps.y);
}
#endif

INLINE float total_at(Slide s, Tensor x, uint4 i) {
    const uint2 padded = i.xy + s.padding.xy, stride = s.stride.xy, dilation = s.dilation.xy;
    // Without dilation, only taps a stride apart can fall on one element.
    const uint2 skip = select((uint2)(1), stride, dilation == 1), first = padded % skip;
    float total = 0.0f;
    for (uint down = first.y; down < s.taps.y; down += skip.y) {
        for (uint across = first.x; across < s.taps.x; across += skip.x) {
            const uint2 tap = (uint2)(across, down), reach = tap * dilation, place = (padded - reach) / stride;
            const int2 fits = (reach <= padded) & (place * stride + reach == padded) & (place < s.places.xy);
            if (all(fits)) total += share_of(s, x, i, place, tap);
        }
    }
    return total;
}

#ifdef BUILD_fold
KERNEL fold(PARAMETERS)
#else
KERNEL unpool(PARAMETERS)
#endif
{
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, total_at(slide, x, i));
}
