// The right side of a product, with the op that makes it, if that was fused:
//   a norm      x * norm.weight, whose columns the reader scales by `norm_factor` afterwards
//   a gate      the gated unit X_GLU of x and gated.up, which has the strides of x
// With X_ALIGNED, rows are dense, whole groups, and aligned for loads of four.

#include "lib/activation.cl"
#include "lib/row_norm.cl"

typedef struct {
    Tensor x;
    RowNorm norm;
    struct {
        global const uchar *up;
        float2 shape;
    } gated;
} Source;

INLINE ulong column_offset(Source s, uint column, uint i2, uint i3) {
    return column * s.x.nb.y + i2 * s.x.nb.z + i3 * s.x.nb.w;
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

// As `column_load4`, through the fused op. Adds to `squares` what a norm needs.
INLINE float4 source_load4(Source s, ulong column, uint e, float *squares) {
    const float4 x = column_load4(s.x.data + column, s.x, e);
#if HAS_NORM
    *squares += sum4(x * x);
    return x * column_load4((global const uchar *)s.norm.weight, s.x, e);
#elif HAS_GATED
    return gated4(X_GLU, x, column_load4(s.gated.up + column, s.x, e), s.gated.shape);
#else
    return x;
#endif
}

// Called by the whole work-group, with each thread's part of a column's squares.
INLINE float norm_factor(Source s, float squares, local float *scratch) {
#if HAS_NORM
    return 1.0f / sqrt(group_sum(squares, scratch) / s.x.ne.x + s.norm.eps);
#else
    return 1.0f;
#endif
}
