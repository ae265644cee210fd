// What a product of few columns does with its sums. It finishes them in pairs of rows, which are
// what the fused ops need together: two elements that rotate within a head, or a gate and its twin.

#include "lib/rotation.cl"
#include "product/part.cl"

INLINE uint TY_pair_count(Part p) {
#if TY_HAS_TWIN
    return p.w.ne.y;
#else
    return CEIL_DIV(p.w.ne.y, 2);
#endif
}

// The rows of a pair. Past the end, they repeat the last.
INLINE uint2 TY_pair_rows(Part p, Rotation rotation, uint pair) {
    pair = min(pair, TY_pair_count(p) - 1);
#if TY_HAS_TWIN
    return (uint2)(pair);
#elif TY_HAS_HEAD
    const uint inner = leftover(pair, p.head);
    return 2 * (pair - inner) + pair_elements(rotation, ROPE, inner);
#else
    return (uint2)(2 * pair, min(2 * pair + 1, p.w.ne.y - 1));
#endif
}

INLINE void TY_open_pair(TY_Row *rows, Part p, Rotation rotation, uint pair, uint2 matrix) {
    const uint2 r = TY_pair_rows(p, rotation, pair);
    rows[0] = TY_row(p.w, r.x, matrix.x, matrix.y);
#if TY_HAS_TWIN
    rows[1] = TY_row(twin_of(p), r.y, matrix.x, matrix.y);
#else
    rows[1] = TY_row(p.w, r.y, matrix.x, matrix.y);
#endif
}

// What finishing one pair of one column takes from memory. It only loads, so it can come before the
// sums and keep nothing waiting.
typedef struct {
    float2 bias, residual;
    uint4 ids;
    Bearing bearing;
} TY_Ending;

INLINE uint2 TY_cache_row(Part p, uint index) {
#if TY_HAS_CACHE
    return load_index_words(p.cache.ids + (ulong)quotient(index, p.cache.length) * SIZE_OF(TY_IDS_TYPE), TY_IDS_TYPE);
#else
    return 0;
#endif
}

// With BY_EXPERT, each expert has biases of its own.
INLINE TY_Ending TY_ending(Part p, Rotation rotation, uint pair, uint column, uint expert) {
    const uint2 row = TY_pair_rows(p, rotation, pair), index = column * p.w.ne.y + row;
    const uint2 biased = TY_BY_EXPERT ? expert * p.w.ne.y + row : row;
    TY_Ending e;
    e.bias = 0.0f;
    if (TY_HAS_BIAS) e.bias.x = p.bias[biased.x];
    if (TY_HAS_TWIN ? TY_HAS_UP_BIAS : TY_HAS_BIAS) e.bias.y = (TY_HAS_TWIN ? p.twin.up_bias : p.bias)[biased.y];
    e.residual = 0.0f;
    if (ADDS_RESIDUAL(TY_, p)) e.residual = (float2)(p.residual[index.x], p.residual[index.y]);
    e.ids = (uint4)(TY_cache_row(p, index.x), TY_cache_row(p, index.y));
#if TY_HAS_HEAD
    e.bearing = load_bearing(rotation, ROPE, HAS_FACTORS, column, leftover(pair, p.head));
#endif
    return e;
}

INLINE void TY_put(Part p, uint index, uint id, float result) {
#if TY_HAS_CACHE
    global uchar *target = p.dst + (ulong)id * p.cache.stride + leftover(index, p.cache.length) * SIZE_OF(TY_CACHE_TYPE);
    if (id < p.cache.rows) store(target, TY_CACHE_TYPE, result);
#else
    ((global float *)p.dst)[index] = result;
#endif
}

// A column that `is_void` names no expert, so it has neither sums nor an expert's biases.
INLINE void TY_finish(Part p, Rotation rotation, uint pair, uint column, bool is_void, TY_Ending e, float2 result) {
    const uint2 index = column * p.w.ne.y + TY_pair_rows(p, rotation, pair);
    float2 added = TY_BY_EXPERT && is_void ? (float2)(0.0f) : e.bias;
    if (TY_HAS_RESIDUAL) added += e.residual;
    result = (is_void ? (float2)(0.0f) : result) + added;
#if TY_HAS_TWIN
    TY_put(p, index.x, 0, gated(TY_GLU, result.x, result.y, p.twin.shape));
#else
#if TY_HAS_HEAD
    result = turned(result, turn_of(rotation, ROPE, e.bearing, leftover(pair, p.head)));
#endif
    TY_put(p, index.x, index_from(e.ids.xy), result.x);
    TY_put(p, index.y, index_from(e.ids.zw), result.y);
#endif
}
