// The rows of one work-group of a tiled kernel. A row is a query of one of the heads that share
// their keys, values and mask.

#include "attention/frame.cl"

typedef struct {
    uint first_head, sharing, batch, split;
    // This band's first row, and the rows of all bands of these heads.
    uint first_row, rows;
    // The keys that any of its rows may see.
    uint2 span;
    Cache cache;
} Band;

INLINE Band open_band(Attention a, uint height, uint step) {
    Band b;
    b.sharing = a.sharing;
    b.rows = a.q.ne.y * a.sharing;
    const uint bands = CEIL_DIV(b.rows, height);
    const uint4 job = unravel(get_group_id(0), (uint4)(a.q.ne.z / a.sharing, a.splits, bands, a.q.ne.w));
    b.first_head = job.x * a.sharing;
    b.split = job.y;
    // Under a causal mask the last queries have the most keys, so they start first.
    b.first_row = (bands - 1 - job.z) * height;
    b.batch = job.w;
    b.cache = open_cache(a, b.first_head, b.batch);
    uint2 span = (uint2)(UINT_MAX, 0);
    const uint last = min((b.first_row + height - 1) / a.sharing, a.q.ne.y - 1);
    for (uint query = b.first_row / a.sharing; query <= last; query++) {
        const uint2 own = visible_keys(a, query, b.first_head, b.batch);
        span = (uint2)(min(span.x, own.x), max(span.y, own.y));
    }
    b.span = share_of(a, span, b.split, step);
    return b;
}

// The query and head of a band's row. Past the end, rows repeat the last.
INLINE uint2 band_row(Band b, uint row) {
    row = min(b.first_row + row, b.rows - 1);
    return (uint2)(row / b.sharing, b.first_head + row % b.sharing);
}

// Stores two of a row's results, from an even element on.
INLINE void put_pair(global float *out, uint e, float2 pair) {
    if (e < DV) out[e] = pair.x;
    if (e + 1 < DV) out[e + 1] = pair.y;
}

// The tiled kernels multiply a hidden value by 0, which spoils the sums if it is not finite. A row
// whose sums are not finite is therefore summed again, slowly and over its visible keys alone.
// This takes eight elements at each `step` from `first` to `end`. `top` is the row's highest
// score, and `factor` what `close_row` gave.
INLINE void sum_again(Attention a, Band b, uint2 row, global float *out, uint first, uint end, uint step, float top, float factor) {
    global const uchar *masks = mask_row(a.mask, row.x, row.y, b.batch);
    const Q_Row query = Q_row(a.q, row.x, row.y, b.batch);
    const float slope = head_slope(a.alibi, row.y);
    UNROLL_BY(1) for (uint e = first; e < min(end, (uint)DV); e += step) {
        float8 sum = 0.0f;
        UNROLL_BY(1) for (uint key = b.span.x; key < b.span.y; key++) {
            const float bias = bias_of(a, b.cache, masks, key, b.span.y);
            if (bias == -INFINITY) continue;
            float product = 0.0f;
            UNROLL_BY(1) for (uint d = 0; d < ROLLED(DK); d += 8) product += dot8(Q_load8(query, d), K_load8(key_row(a, b.cache, key), d));
            sum += fast_exp(biased_score(a, product * a.scale, slope, bias) - top) * V_load8(value_row(a, b.cache, key), e);
        }
        sum *= factor;
        put_pair(out, e, sum.s01);
        put_pair(out, e + 2, sum.s23);
        put_pair(out, e + 4, sum.s45);
        put_pair(out, e + 6, sum.s67);
    }
}
