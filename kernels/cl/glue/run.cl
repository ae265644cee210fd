// What a kernel does with glue; see program.cl.

// Finds a row's sums and maxima, on which its values depend. A team of `lanes` threads shares the
// row, and every thread of the work-group must make the call. `scratch` has ROW_SCRATCH floats.
INLINE void reduce_row(Glue *g, uint row, const uint lanes, local float *scratch) {
#define REDUCE(number) TERM(number, reduce)(g, row, lanes, scratch);
    GLUE_REDUCTIONS(REDUCE)
}

// Stores element `n` of each result. All loads come first, since a result may replace an operand.
INLINE void store_results(const Glue *g, uint n) {
#define COMPUTE(number) const float4 result##number = TERM(number, result)(g, n);
#define KEEP(number) TERM(number, store)(g, n, result##number);
    GLUE_STORES(COMPUTE)
    GLUE_STORES(KEEP)
}
