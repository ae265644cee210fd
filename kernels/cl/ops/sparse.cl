// The ops by which sparse attention picks its keys.

#ifdef BUILD_score_keys
#include "lib/panel.cl"

// A work-group scores TILE_M keys. Each query has `span` of the tile's columns, a power of two from
// 4 on, through which its heads pass in turns.
KERNEL score_keys(PARAMETERS) {
    ARGUMENTS;
    local float4 panel[PANEL_FOURS];
    const uint queries = TILE_N / span, thread = get_local_id(0), heads = q.ne.y;
    // Neighbouring work-groups read the same keys.
    const uint4 tiles = (uint4)(CEIL_DIV(dst.ne.y, queries), CEIL_DIV(dst.ne.x, TILE_M), 1, dst.ne.w);
    const uint4 tile = unravel(first_tile + get_group_id(0), tiles);
    const uint first_query = tile.x * queries, first_key = tile.y * TILE_M, seq = tile.w;

    float8 total = 0.0f;
    for (uint first_head = 0; first_head < heads; first_head += span) {
        float8 sums[4] = {(float8)(0.0f), (float8)(0.0f), (float8)(0.0f), (float8)(0.0f)};
        for (uint done = 0; done < q.ne.x; done += DEPTH) {
            // Keys, heads and queries past the end repeat the last, and are dropped below.
            for (uint n = thread; n < DEPTH * TILE_M / 8; n += THREADS) {
                const uint key = n / (DEPTH / 8), e = n % (DEPTH / 8) * 8;
                const bool is_inside = done + e < q.ne.x;
                const float8 x = K_load8(K_row(k, 0, min(first_key + key, k.ne.z - 1), seq), is_inside ? done + e : 0);
                spread8(first_side(panel, e) + key, TILE_M, is_inside ? x : (float8)(0.0f));
            }
            for (uint n = thread; n < DEPTH * TILE_N / 8; n += THREADS) {
                const uint column = n / (DEPTH / 8), e = n % (DEPTH / 8) * 8;
                const uint2 own = min((uint2)(first_head + column % span, first_query + column / span), q.ne.yz - 1);
                const bool is_inside = done + e < q.ne.x;
                const float8 x = Q_load8(Q_row(q, own.x, own.y, seq), is_inside ? done + e : 0);
                spread8(second_side(panel, e) + column, TILE_N, is_inside ? x : (float8)(0.0f));
            }
            add_panel(sums, panel);
        }
        const uint head = first_head + own_column() % span, query = min(first_query + own_column() / span, q.ne.z - 1);
        UNROLL for (uint i = 0; i < 4; i++) {
            const float weight = get(weights, (uint4)(min(head + i, heads - 1), query, 0, seq));
            total += head + i < heads ? fmax(sums[i], 0.0f) * weight : (float8)(0.0f);
        }
    }

    // The panel now takes a row of totals for every four columns.
    local float *totals = (local float *)panel;
    vstore4(total.lo, 0, totals + own_column() / 4 * TILE_M + own_place(0));
    vstore4(total.hi, 0, totals + own_column() / 4 * TILE_M + own_place(4));
    BARRIER;
    for (uint n = thread; n < queries * TILE_M; n += THREADS) {
        const uint4 to = (uint4)(first_key + n % TILE_M, first_query + n / TILE_M, 0, seq);
        if (to.x >= dst.ne.x || to.y >= dst.ne.y) continue;
        float score = 0.0f;
        for (uint part = 0; part < span / 4; part++) score += totals[(n / TILE_M * (span / 4) + part) * TILE_M + n % TILE_M];
        // Unused cells of a cache hold anything.
        const float bias = load(at_repeated(mask, to), MASK_TYPE);
        put(dst, to, bias == -INFINITY ? bias : score + bias);
    }
}
#endif

#ifdef BUILD_keep_picked
// A work-group hides a stretch of a row, then shows the picked cells that lie in it. Threads that
// pick the same cell write the same value.
KERNEL keep_picked(PARAMETERS) {
    ARGUMENTS;
    const uint4 own = unravel(get_group_id(0), (uint4)(CEIL_DIV(dst.ne.x, stretch), dst.ne.yzw));
    const uint4 row = (uint4)(0, own.yzw);
    const uint thread = get_local_id(0), first = own.x * stretch, count = min(stretch, dst.ne.x - first);
    global const uchar *in = at_repeated(mask, row);
    global uchar *out = at(dst, row);
    for (uint i = thread; i < count; i += THREADS) put_in(dst, out, first + i, -INFINITY);
    barrier(CLK_GLOBAL_MEM_FENCE);

    const uint candidates = HAS_BLOCKS ? blocks.ne.y : HAS_SCORES ? scores.ne.x : dst.ne.x;
    for (uint n = thread; n < picks.ne.x * blocks.ne.x; n += THREADS) {
        const uint pick = get_index(picks, (uint4)(n / blocks.ne.x, row.yzw));
        if (pick >= candidates) continue;
        if (HAS_SCORES && !(get(scores, (uint4)(pick, row.yzw)) > -INFINITY)) continue;
        const uint cell = HAS_BLOCKS ? get_index(blocks, (uint4)(n % blocks.ne.x, pick, 0, 0)) : pick;
        if (cell - first < count) put_in(dst, out, cell, get_in(mask, in, cell));
    }
    for (uint n = thread; HAS_EXTRA && n < extra.ne.x; n += THREADS) {
        const uint cell = get_index(extra, (uint4)(n, row.yzw));
        if (cell - first < count) put_in(dst, out, cell, get_in(mask, in, cell));
    }
}
#endif
