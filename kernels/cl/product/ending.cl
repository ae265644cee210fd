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
    const uint inner = pair % (p.head / 2);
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

// Where the result at `index` goes, or null.
INLINE global uchar *TY_target(Part p, uint index) {
#if TY_HAS_CACHE
    const uint id = load_index(p.cache.ids + (ulong)(index / p.cache.length) * SIZE_OF(TY_IDS_TYPE), TY_IDS_TYPE);
    return id < p.cache.rows ? p.dst + (ulong)id * p.cache.stride + index % p.cache.length * SIZE_OF(TY_CACHE_TYPE) : 0;
#else
    return p.dst + 4 * (ulong)index;
#endif
}

// What finishing one pair of one column takes. It only loads, so it can come before the sums.
typedef struct {
    global uchar *first, *second;
    float2 added, turn;
} TY_Ending;

// With BY_EXPERT, each expert has biases of its own, and a choice of no expert has none.
INLINE TY_Ending TY_ending(Part p, Rotation rotation, uint pair, uint column, uint expert, bool is_void) {
    const uint2 row = TY_pair_rows(p, rotation, pair), index = column * p.w.ne.y + row;
    const uint2 biased = TY_BY_EXPERT ? expert * p.w.ne.y + row : row;
    TY_Ending e;
    e.first = TY_target(p, index.x);
    e.second = TY_target(p, index.y);
    e.added = 0.0f;
    if (TY_HAS_BIAS) e.added.x = p.bias[biased.x];
    if (TY_HAS_TWIN ? TY_HAS_UP_BIAS : TY_HAS_BIAS) e.added.y = (TY_HAS_TWIN ? p.twin.up_bias : p.bias)[biased.y];
    if (TY_BY_EXPERT && is_void) e.added = 0.0f;
    if (TY_HAS_RESIDUAL) e.added += (float2)(p.residual[index.x], p.residual[index.y]);
#if TY_HAS_HEAD
    e.turn = pair_turn(rotation, ROPE, HAS_FACTORS, column, pair % (p.head / 2));
#endif
    return e;
}

INLINE void TY_finish(Part p, TY_Ending e, float2 result) {
    result += e.added;
#if TY_HAS_TWIN
    store(e.first, F32, gated(TY_GLU, result.x, result.y, p.twin.shape));
#else
#if TY_HAS_HEAD
    result = turned(result, e.turn);
#endif
    if (!TY_HAS_CACHE || e.first) store(e.first, TY_CACHE_TYPE, result.x);
    if (!TY_HAS_CACHE || e.second) store(e.second, TY_CACHE_TYPE, result.y);
#endif
}
