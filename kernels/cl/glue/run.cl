// What a kernel does with glue; see program.cl.

// Finds a row's sums and maxima, on which its values depend. A team of `lanes` threads shares the
// row, and every thread of the work-group must make the call. `scratch` has ROW_SCRATCH floats.
// With `once`, each thread needs one turn at most.
INLINE void reduce_row(Glue *g, uint row, const uint lanes, const bool once, local float *scratch) {
#define REDUCE(number) TERM(number, reduce)(g, row, lanes, once, scratch);
    GLUE_REDUCTIONS(REDUCE)
}

// An element of each value that is stored. All are found first, since one may replace an operand.
typedef struct {
#define DECLARE(number) float4 of##number;
    GLUE_STORES(DECLARE)
    uint n;
} Results;

INLINE Results find_results(const Glue *g, uint n) {
    Results results;
    results.n = n;
#define FIND(number) results.of##number = TERM(number, result)(g, n);
    GLUE_STORES(FIND)
    return results;
}

INLINE void keep_results(const Glue *g, Results results, bool wanted) {
#define KEEP(number) TERM(number, store)(g, results.n, results.of##number, wanted);
    GLUE_STORES(KEEP)
}
