// An expression in `a` and `b`, which are the terms FIRST and SECOND, and in the constants `k`.

INLINE float TY_apply(float a, float b, float4 k) {
    return TY_FORMULA;
}

INLINE float4 TY_value(const Glue *g, uint n) {
    const float4 a = TERM(TY_FIRST, value)(g, n), b = TERM(TY_SECOND, value)(g, n), k = g->TY_SELF.k;
    return (float4)(TY_apply(a.x, b.x, k), TY_apply(a.y, b.y, k), TY_apply(a.z, b.z, k), TY_apply(a.w, b.w, k));
}
