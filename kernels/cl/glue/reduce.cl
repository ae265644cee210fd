// The sum or the maximum of the team's row of term OF, which is read UNIT elements at a time.

INLINE float TY_part(const Glue *g, uint n) {
    const float4 x = TERM(TY_OF, value)(g, n);
    return TY_UNIT == 1 ? x.x : TY_IS_MAX ? max4(x) : sum4(x);
}

INLINE void TY_reduce(Glue *g, uint row, const uint lanes, const bool once, local float *scratch) {
    const uint length = g->TY_SELF.length, first = get_local_id(0) % lanes * TY_UNIT;
    // A finite maximum lets minus infinity weigh 0 in a soft-max.
    float total = TY_IS_MAX ? -FLT_MAX : 0.0f;
    if (once) {
        const float part = TY_part(g, row * length + min(first, length - TY_UNIT));
        total = first < length ? combine(total, part, TY_IS_MAX) : total;
    } else {
        UNROLL_BY(1) for (uint e = first; e < length; e += lanes * TY_UNIT) total = combine(total, TY_part(g, row * length + e), TY_IS_MAX);
    }
    g->TY_SELF.result = row_reduce(total, lanes, TY_IS_MAX, scratch);
}

INLINE float4 TY_value(const Glue *g, uint n) {
    return g->TY_SELF.result;
}
