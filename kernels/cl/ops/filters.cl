// Lays a convolution's filters out as the rows of a product. A thread takes one element.

#ifdef BUILD_pad_filters
// Dense rows of `length` weights, then zeros.
KERNEL pad_filters(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, i.x < length ? nth(weights, i.y * length + i.x) : 0.0f);
}
#endif

#ifdef BUILD_split_filters
// The filters of a transposed convolution as those of a plain one: a row for each phase, with the
// taps that fall on it.
KERNEL split_filters(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint4 tap = unravel(i.x, (uint4)(taps, UINT_MAX, 1)), phase = unravel(i.y, (uint4)(phases, UINT_MAX, 1));
    const uint4 from = (uint4)(tap.xy * phases + phase.xy, phase.z, tap.z);
    put(dst, i, all(from < weights.ne) ? get(weights, from) : 0.0f);
}
#endif
