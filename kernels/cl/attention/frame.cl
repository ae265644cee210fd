// What the attention kernels share. K and V are the cache's types, DK and DV the head sizes.
// With SPANS, spans.cl has run on the mask. With SPLIT, `splits` work-groups share a row's keys,
// and each leaves its sums, maximum and total in `dst` for merge.cl. With INDEXED, `cells` has
// the row of the cache for each key of each sequence.

#define ATTENTION_ARGS \
    POINTER_ARG(dst), TENSOR_ARG(q), TENSOR_ARG(k), TENSOR_ARG(v), TENSOR_ARG(mask), float scale, float cap, \
    float4 alibi, uint splits OPTIONAL_ARG(SINKS, sinks) OPTIONAL_ARG(SPANS, spans) OPTIONAL_ARG(INDEXED, cells)

#define KEY_COUNT (INDEXED ? mask_ne.x : k_ne.y)

// The cache as one sequence sees it.
typedef struct {
    global const uint *cells;
    uint rows;
} Keys;

#define OPEN_KEYS(batch) open_keys(OPTIONAL(INDEXED, uint, cells), (ulong)(batch) * mask_ne.x, k_ne.y)

INLINE Keys open_keys(global const uint *cells, ulong first, uint rows) {
    Keys keys;
    keys.cells = INDEXED ? cells + first : cells;
    keys.rows = rows;
    return keys;
}

// A key's row in the cache. For padding, any row stands in.
INLINE uint cell_of(Keys keys, uint key) {
    return INDEXED ? min(keys.cells[key], keys.rows - 1) : key;
}

// `bias`, unless the key is padding, which is hidden.
INLINE float unless_padding(Keys keys, uint key, float bias) {
    return INDEXED && keys.cells[key] >= keys.rows ? -INFINITY : bias;
}

INLINE float dot8(float8 a, float8 b) {
    return a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3 + a.s4 * b.s4 + a.s5 * b.s5 + a.s6 * b.s6 + a.s7 * b.s7;
}

// A hidden key's product may be anything, so it is not added to.
INLINE float biased_score(float product, float cap, float slope, float bias) {
    return bias == -INFINITY ? -INFINITY : capped(product, cap) + slope * bias;
}

INLINE uint2 visible_keys(global const uint2 *spans, uint4 mask_ne, uint keys, uint query, uint head, uint batch) {
#if SPANS
    return spans[query + mask_ne.y * (head % mask_ne.z + mask_ne.z * (batch % mask_ne.w))];
#else
    return (uint2)(0, keys);
#endif
}

// One split's share of a span, in whole steps.
INLINE uint2 share_of(uint2 span, uint split, uint splits, uint step) {
    if (span.y <= span.x) return (uint2)(0, 0);
#if SPLIT
    const uint share = CEIL_DIV(span.y - span.x, splits * step) * step;
    return min(span.x + (uint2)(split, split + 1) * share, span.yy);
#else
    return span;
#endif
}

INLINE global float *result_row(global float *dst, uint4 q_ne, uint query, uint head, uint batch, uint split, uint splits) {
    const ulong row = head + q_ne.z * (query + q_ne.y * batch);
#if SPLIT
    return dst + (row * splits + split) * (DV + 2);
#else
    return dst + row * DV;
#endif
}

// The factor on a row's sums. A split leaves them as they are, and its `leader` adds its state.
INLINE float close_row(global float *out, bool leader, float top, float total, global const float *sinks, uint head) {
#if SPLIT
    if (leader) vstore2((float2)(top, total), 0, out + DV);
    return 1.0f;
#else
    return normalizer(top, total, sinks, head);
#endif
}

// The rows of one work-group of a tiled kernel. A row is a query of one of the `sharing` heads
// that have the same keys, values and mask.
typedef struct {
    uint first_head, sharing, batch, split;
    // This band's first row, and the rows of all bands of these heads.
    uint first_row, rows;
    uint2 k_at, v_at, span;
} Band;

#define OPEN_BAND(height, step) \
    open_band(q_ne, k_ne, v_ne, mask_ne, OPTIONAL(SPANS, uint2, spans), KEY_COUNT, sharing, splits, height, step)

INLINE Band open_band(uint4 q_ne, uint4 k_ne, uint4 v_ne, uint4 mask_ne, global const uint2 *spans, uint keys,
                      uint sharing, uint splits, uint height, uint step) {
    Band b;
    b.sharing = sharing;
    b.rows = q_ne.y * sharing;
    const uint bands = CEIL_DIV(b.rows, height);
    const uint4 job = unravel(get_group_id(0), (uint4)(q_ne.z / sharing, splits, bands, q_ne.w));
    b.first_head = job.x * sharing;
    b.split = job.y;
    // Under a causal mask the last queries have the most keys, so they start first.
    b.first_row = (bands - 1 - job.z) * height;
    b.batch = job.w;
    b.k_at = (uint2)(b.first_head, b.batch) / (q_ne.zw / k_ne.zw);
    b.v_at = (uint2)(b.first_head, b.batch) / (q_ne.zw / v_ne.zw);
    uint2 span = (uint2)(UINT_MAX, 0);
    for (uint query = b.first_row / sharing; query <= min((b.first_row + height - 1) / sharing, q_ne.y - 1); query++) {
        const uint2 own = visible_keys(spans, mask_ne, keys, query, b.first_head, b.batch);
        span = (uint2)(min(span.x, own.x), max(span.y, own.y));
    }
    b.span = share_of(span, b.split, splits, step);
    return b;
}

// The query and head of a band's row. Past the end, rows repeat the last.
INLINE uint2 band_row(Band b, uint row) {
    row = min(b.first_row + row, b.rows - 1);
    return (uint2)(row / b.sharing, b.first_head + row % b.sharing);
}

// The tiled kernels multiply a hidden value by 0, which spoils the sums if it is not finite. A row
// whose sums are not finite is therefore summed again, slowly and over its visible keys alone, by
// a team of `lanes`. `top` is its highest score, and `factor` what `close_row` gave.
#define SUM_AGAIN(out, row, lane, lanes, top, factor)                                                  \
    sum_again(out, TENSOR(q), TENSOR(k), TENSOR(v), TENSOR(mask), keys, band, row, lane, lanes, scale, \
              cap, head_slope(alibi, row.y), top, factor)

INLINE void sum_again(global float *out, Tensor q, Tensor k, Tensor v, Tensor mask, Keys keys, Band b, uint2 row,
                      uint lane, uint lanes, float scale, float cap, float slope, float top, float factor) {
    global const uchar *masks = mask_row(mask, row.x, row.y, b.batch);
    const Q_Row query = Q_row(q, row.x, row.y, b.batch);
    UNROLL_BY(1) for (uint e = 8 * lane; e < DV; e += 8 * lanes) {
        float8 sum = 0.0f;
        UNROLL_BY(1) for (uint key = b.span.x; key < b.span.y; key++) {
            const float bias = unless_padding(keys, key, mask_value(masks, mask.nb.x, key));
            if (bias == -INFINITY) continue;
            const uint cell = cell_of(keys, key);
            float product = 0.0f;
            UNROLL_BY(1) for (uint d = 0; d < DK; d += 8) {
                product += dot8(Q_load8(query, d), K_load8(K_row(k, cell, b.k_at.x, b.k_at.y), d));
            }
            const float weight = fast_exp(biased_score(product * scale, cap, slope, bias) - top);
            sum += weight * V_load8(V_row(v, cell, b.v_at.x, b.v_at.y), e);
        }
        vstore8(sum * factor, 0, out + e);
    }
}
