// Ops that put elements elsewhere, or make them from their place. A thread takes one element of
// the result, on any strides.

#ifdef BUILD_pad
KERNEL pad(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    // Coordinates in the padding before wrap around to huge ones.
    put(dst, i, all(i - before < x.ne) ? get(x, i - before) : 0.0f);
}
#endif

#ifdef BUILD_roll
KERNEL roll(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, get(x, (i + first) % x.ne));
}
#endif

#ifdef BUILD_reflect
KERNEL reflect(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint last = x.ne.x - 1;
    put(dst, i, get(x, (uint4)(last - abs_diff(last, abs_diff(i.x, before)), i.yzw)));
}
#endif

#ifdef BUILD_band
KERNEL band(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const int ahead = (int)i.x - (int)i.y;
    put(dst, i, ahead >= least && ahead <= most ? get(x, i) : filler);
}
#endif

#ifdef BUILD_diagonal
KERNEL diagonal(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, i.x == i.y ? get(x, (uint4)(i.x, 0, i.zw)) : 0.0f);
}
#endif

#ifdef BUILD_arange
KERNEL arange(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, start + stride * i.x);
}
#endif

#ifdef BUILD_add_id
// An index that is out of range adds nothing.
KERNEL add_id(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint row = get_index(ids, (uint4)(i.yz, 0, 0));
    put(dst, i, get(x, i) + (row < biases.ne.y ? get(biases, (uint4)(i.x, row, 0, 0)) : 0.0f));
}
#endif
