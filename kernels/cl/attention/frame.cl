// What the attention kernels share. DK and DV are the head sizes; past them, `load8` gives zeros.
// With V_IN_K, a value is the start of its key. With SPLIT, `splits` work-groups share a row's
// keys, and each leaves its sums, maximum and total in `dst` for merge.cl.

#include "attention/scores.cl"

#define DK8 (CEIL_DIV(DK, 8) * 8)
#define DV8 (CEIL_DIV(DV, 8) * 8)

typedef struct {
    global float *dst;
    Tensor q, k, v, mask;
    // With a cap, the scale has been divided by it.
    float scale, cap;
    Alibi alibi;
    global const float *sinks;
    // What spans.cl found for the mask.
    global const uint2 *spans;
    // The row of the cache for each key of each sequence.
    global const uint *cells;
    // `sharing` neighbouring heads have the same keys, values and mask.
    uint splits, sharing;
    Sharing of_keys, of_values;
} Attention;

// Where a head of one sequence finds its keys and values.
typedef struct {
    uint2 k_at, v_at;
    global const uint *cells;
    uint rows;
} Cache;

INLINE Cache open_cache(Attention a, uint head, uint batch) {
    Cache c;
    c.k_at = shared_matrix(a.of_keys, (uint2)(head, batch));
    c.v_at = shared_matrix(a.of_values, (uint2)(head, batch));
    c.cells = HAS_CELLS ? a.cells + (ulong)batch * a.mask.ne.x : a.cells;
    c.rows = a.k.ne.y;
    return c;
}

// A key's row in the cache. For padding, any row stands in.
INLINE uint cell_of(Cache c, uint key) {
    return HAS_CELLS ? min(c.cells[key], c.rows - 1) : key;
}

INLINE K_Row key_row(Attention a, Cache c, uint key) {
    return K_row(a.k, cell_of(c, key), c.k_at.x, c.k_at.y);
}

INLINE V_Row value_row(Attention a, Cache c, uint key) {
    return V_row(a.v, cell_of(c, key), c.v_at.x, c.v_at.y);
}

// `bias`, unless the key is padding, which is hidden.
INLINE float unless_padding(Cache c, uint key, float bias) {
    return HAS_CELLS && c.cells[key] >= c.rows ? -INFINITY : bias;
}

// What a row of the mask adds to a key's score. Keys from `end` on are hidden.
INLINE float bias_of(Attention a, Cache c, global const uchar *masks, uint key, uint end) {
    const uint real = min(key, end - 1);
    const float bias = unless_padding(c, real, mask_value(a.mask, masks, real));
    return key < end ? bias : -INFINITY;
}

// A hidden key's product may be anything, so it is not added to.
INLINE float biased_score(Attention a, float product, float slope, float bias) {
    const float score = HAS_CAP ? a.cap * tanh(clamp(product, -20.0f, 20.0f)) : product;
    return bias == -INFINITY ? -INFINITY : score + slope * bias;
}

INLINE float dot8(float8 a, float8 b) {
    return a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3 + a.s4 * b.s4 + a.s5 * b.s5 + a.s6 * b.s6 + a.s7 * b.s7;
}

INLINE uint2 visible_keys(Attention a, uint query, uint head, uint batch) {
    const uint4 ne = a.mask.ne;
    if (HAS_SPANS) return a.spans[query + ne.y * (head % ne.z + ne.z * (batch % ne.w))];
    return (uint2)(0, HAS_CELLS ? ne.x : a.k.ne.y);
}

// One split's share of a span, in whole steps.
INLINE uint2 share_of(Attention a, uint2 span, uint split, uint step) {
    if (span.y <= span.x) return (uint2)(0, 0);
    if (!SPLIT) return span;
    const uint share = CEIL_DIV(span.y - span.x, a.splits * step) * step;
    return min(span.x + (uint2)(split, split + 1) * share, span.yy);
}

INLINE global float *result_row(Attention a, uint query, uint head, uint batch, uint split) {
    const ulong row = head + a.q.ne.z * (query + a.q.ne.y * batch);
    return a.dst + (SPLIT ? (row * a.splits + split) * (DV + 2) : row * DV);
}

// The factor on a row's sums. A split leaves them as they are, and its `leader` adds its state.
INLINE float close_row(Attention a, global float *out, bool leader, float top, float total, uint head) {
    if (!SPLIT) return normalizer(top, total, HAS_SINKS, a.sinks, head);
    if (leader) vstore2((float2)(top, total), 0, out + DV);
    return 1.0f;
}
