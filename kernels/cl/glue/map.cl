// From an element's number to its offset in a view. Each further dimension adds a multiple of a
// quotient, which is found by a multiplier and a shift.

INLINE uint TY_share(uint3 dimension, uint n) {
    return quotient(n, dimension) * dimension.z;
}

INLINE uint TY_index(const Glue *g, uint n) {
    const Map m = g->TY_SELF;
    uint index = m.start + n * m.step;
    if (TY_HAS_SECOND) index += TY_share(m.second, n);
    if (TY_HAS_THIRD) index += TY_share(m.third, n);
    if (TY_HAS_FOURTH) index += TY_share(m.fourth, n);
    return index;
}
