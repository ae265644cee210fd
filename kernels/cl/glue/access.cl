// A tensor in memory: loaded, or else where term OF is stored. A lookup adds a row that an id names.
// One that is out of range loads as zeros, and is not stored.

INLINE global uchar *TY_address(const Glue *g, uint n, bool *inside) {
    const Access t = g->TY_SELF;
    global uchar *p = t.data + (ulong)TERM(TY_MAP, index)(g, n) * SIZE_OF(TY_DTYPE);
    *inside = true;
#if TY_HAS_LOOKUP
    const uint id = load_index(t.lookup.ids + (ulong)TERM(TY_IDS_MAP, index)(g, n) * SIZE_OF(TY_IDS_TYPE), TY_IDS_TYPE);
    *inside = id < t.lookup.rows;
    p += (*inside ? id : 0) * t.lookup.pitch;
#endif
    return p;
}

#if TY_OF
INLINE float4 TY_result(const Glue *g, uint n) {
    return TERM(TY_OF, value)(g, n);
}

INLINE void TY_store(const Glue *g, uint n, float4 x, bool wanted) {
    UNROLL for (uint i = 0; i < (TY_SPACING == APART ? 4 : 1); i++) {
        bool inside;
        global uchar *p = TY_address(g, n + i, &inside);
        inside &= wanted;
        if (inside && TY_SPACING == DENSE) store4(p, TY_DTYPE, x);
        if (inside && TY_SPACING != DENSE) store(p, TY_DTYPE, as_float(word_of(as_uint4(x), i)));
    }
}
#else
INLINE float4 TY_load(const Glue *g, uint n) {
    bool inside;
    global const uchar *p = TY_address(g, n, &inside);
    const float4 x = TY_SPACING == DENSE ? load4(p, TY_DTYPE) : (float4)(load(p, TY_DTYPE));
    return inside ? x : (float4)(0.0f);
}

INLINE float4 TY_value(const Glue *g, uint n) {
    if (TY_SPACING != APART) return TY_load(g, n);
    return (float4)(TY_load(g, n).x, TY_load(g, n + 1).x, TY_load(g, n + 2).x, TY_load(g, n + 3).x);
}
#endif
