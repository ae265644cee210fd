// The sums of runs of COUNT elements of term OF, which are few enough for one thread.

INLINE float TY_sum(const Glue *g, uint n) {
    float sum = 0.0f;
    UNROLL for (uint i = 0; i < TY_COUNT; i++) sum += TERM(TY_OF, value)(g, n * TY_COUNT + i).x;
    return sum;
}

INLINE float4 TY_value(const Glue *g, uint n) {
    if (!TY_WIDE) return TY_sum(g, n);
    return (float4)(TY_sum(g, n), TY_sum(g, n + 1), TY_sum(g, n + 2), TY_sum(g, n + 3));
}
