// Of each `span` of elements, which term MAP counts, the first `split` are FIRST's and the rest SECOND's.

INLINE float4 TY_value(const Glue *g, uint n) {
    const Concat c = g->TY_SELF;
    const uint outer = TERM(TY_MAP, index)(g, n), inner = n - outer * c.span;
    // Both are read, so that no load waits for a branch.
    const bool is_first = inner < c.split;
    const float4 first = TERM(TY_FIRST, value)(g, outer * c.split + (is_first ? inner : 0));
    const float4 second = TERM(TY_SECOND, value)(g, outer * (c.span - c.split) + (is_first ? 0 : inner - c.split));
    return is_first ? first : second;
}
