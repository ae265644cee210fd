// The sum or the maximum of the team's row of term OF, which is read UNIT elements at a time.

INLINE void TY_reduce(Glue *g, uint row, const uint lanes, local float *scratch) {
    const uint length = g->TY_SELF.length;
    // A finite maximum lets minus infinity weigh 0 in a soft-max.
    float total = TY_IS_MAX ? -FLT_MAX : 0.0f;
    UNROLL_BY(1) for (uint e = get_local_id(0) % lanes * TY_UNIT; e < length; e += lanes * TY_UNIT) {
        const float4 x = TERM(TY_OF, value)(g, row * length + e);
        total = combine(total, TY_UNIT == 1 ? x.x : TY_IS_MAX ? max4(x) : sum4(x), TY_IS_MAX);
    }
    g->TY_SELF.result = row_reduce(total, lanes, TY_IS_MAX, scratch);
}

INLINE float4 TY_value(const Glue *g, uint n) {
    return g->TY_SELF.result;
}
