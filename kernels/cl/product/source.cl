// The right side of a product: a tensor, or else glue that makes a tensor of that shape.
// Where the glue ends in an RMS norm and its weights, GLUE_RESULT leaves the norm's factor out, and
// GLUE_SQUARED is what the norm reads. The product then scales its results by `norm_factor`.
// With X_ALIGNED, rows are dense, whole groups, and aligned for loads of four.
// It is passed by address: after many copies, NVIDIA's compiler keeps its padding in memory.

typedef struct {
    Tensor x;
#if HAS_GLUE
    Glue glue;
#endif
    float eps;
} Source;

INLINE ulong column_offset(Source s, uint column, uint i2, uint i3) {
    return column * s.x.nb.y + i2 * s.x.nb.z + i3 * s.x.nb.w;
}

// Makes the column at `i` ready for a team of `lanes` threads, and gives its place. Every thread of
// the work-group must make the call. `scratch` has ROW_SCRATCH floats.
INLINE ulong open_column(Source *s, uint4 i, const uint lanes, local float *scratch) {
#if HAS_GLUE
    const uint column = i.y + s->x.ne.y * (i.z + s->x.ne.z * i.w);
    reduce_row(&s->glue, column, lanes, false, scratch);
    return column * s->x.ne.x;
#else
    return column_offset(*s, i.y, i.z, i.w);
#endif
}

// Those of the glue's values at elements e to e + 3 that others read too. Found beside source_load4,
// and before any store, they share its work.
#if HAS_GLUE
typedef Results Kept;
#define FIND_KEPT(s, column, e) find_results(&(s)->glue, (uint)column + (e))
#define STORE_KEPT(s, kept) keep_results(&(s)->glue, kept, true)
#else
typedef uint Kept;
#define FIND_KEPT(s, column, e) 0
#define STORE_KEPT(s, kept) (void)0
#endif

// The work-group stores all of them for its column.
INLINE void keep_column(const Source *s, ulong column) {
    for (uint e = 4 * get_local_id(0); e < s->x.ne.x; e += 4 * THREADS) STORE_KEPT(s, FIND_KEPT(s, column, e));
}

// Elements e to e + 3 of a column; in an unaligned one, 0 past its end.
INLINE float4 column_load4(global const uchar *column, Tensor x, uint e) {
#if X_ALIGNED
    return load4(column + e * SIZE_OF(X_TYPE), X_TYPE);
#else
    float v[4];
    UNROLL for (uint i = 0; i < 4; i++) {
        // Without a branch, as in dense.cl.
        const float value = get_in(x, column, min(e + i, x.ne.x - 1));
        v[i] = e + i < x.ne.x ? value : 0.0f;
    }
    return (float4)(v[0], v[1], v[2], v[3]);
#endif
}

// The same of an open column. Adds to `squares` what a norm needs.
INLINE float4 source_load4(const Source *s, ulong column, uint e, float *squares) {
#if HAS_GLUE
    const float4 normed = TERM(GLUE_SQUARED, value)(&s->glue, (uint)column + e);
    if (HAS_EPS) *squares += sum4(normed * normed);
    return TERM(GLUE_RESULT, value)(&s->glue, (uint)column + e);
#else
    return column_load4(s->x.data + column, s->x, e);
#endif
}

// Called by the whole work-group, with each thread's part of the squares of its team's column.
INLINE float norm_factor(const Source *s, float squares, const uint lanes, local float *scratch) {
#if HAS_EPS
    return 1.0f / sqrt(row_reduce(squares, lanes, false, scratch) / s->x.ne.x + s->eps);
#else
    return 1.0f;
#endif
}
