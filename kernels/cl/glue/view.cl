// Term OF, in the order of a map.

INLINE float4 TY_seen(const Glue *g, uint n) {
    return TERM(TY_OF, value)(g, TERM(TY_MAP, index)(g, n));
}

INLINE float4 TY_value(const Glue *g, uint n) {
#if TY_SPACING == APART
    return (float4)(TY_seen(g, n).x, TY_seen(g, n + 1).x, TY_seen(g, n + 2).x, TY_seen(g, n + 3).x);
#else
    return TY_SPACING == DENSE ? TY_seen(g, n) : TY_seen(g, n).xxxx;
#endif
}
