// A matrix product by warps. Each keeps FRAGS_M by FRAGS_N fragments of the result in registers, and
// decodes its own rows of weights (see tensor_tile.cl). They share columns through STAGES buffers in
// local memory; or, for few columns, WARPS_K of them share out the chunks and read directly.

#include "product/tensor_tile.cl"

#if WARPS_K == 1
INLINE void stage_chunk(local uint4 *buffer, const Tile *t, uint chunk) {
    if (chunk < t->chunks) {
        global const uint4 *from = t->panels + chunk * t->pitch + get_local_id(0);
        UNROLL for (uint n = 0; n < PANELS * 128; n += THREADS) copy_async(buffer + n + get_local_id(0), from + n, true);
    }
    commit_copies();
}
#endif

KERNEL product_tensor(PARAMETERS) {
    ARGUMENTS;
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    const uint warp_k = WARPS_K == 1 ? 0 : warp / (WARPS_M * WARPS_N);
    const Tile t = open_tile(a, staged, first_tile, warp);
#if WARPS_K == 1
    local uint4 buffers[STAGES][PANELS * 128];
#else
    local float4 shares[WARPS_K][WARPS_M * WARPS_N][FRAGS_M * FRAGS_N][32];
#endif
    if (t.columns.count == 0) return;
#if WARPS_K == 1
    UNROLL for (uint s = 0; s < STAGES - 1; s++) stage_chunk(buffers[s], &t, s);
#endif

    A_Row rows[2 * FRAGS_M];
    A_Group next[2 * FRAGS_M];
    open_rows(rows, &t);
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) next[r] = A_fetch(rows[r], group_in(&t, warp_k));

    float sums[FRAGS_M][FRAGS_N][4] = {{{0.0f}}};
    for (uint chunk = warp_k; chunk < t.chunks; chunk += WARPS_K) {
        A_Group w[2 * FRAGS_M];
        uint4 scales[2 * FRAGS_M];
        UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
            w[r] = next[r];
            scales[r] = scale_pairs(w[r], group_in(&t, chunk));
            next[r] = A_fetch(rows[r], group_in(&t, chunk + WARPS_K));
        }
#if WARPS_K == 1
        WAIT_FOR_COPIES(STAGES - 2);
        BARRIER;
        stage_chunk(buffers[(chunk + STAGES - 1) % STAGES], &t, chunk + STAGES - 1);
        local const uint4 *columns = buffers[chunk % STAGES] + t.column * 16 + lane;
#else
        global const uint4 *columns = t.panels + chunk * t.pitch + t.column * 16 + lane;
#endif
        UNROLL for (uint step = 0; step < 4; step++) {
            uint first[FRAGS_M][4], second[FRAGS_M][4];
            weight_fragments(first, w, scales, 2 * step);
            weight_fragments(second, w, scales, 2 * step + 1);
            UNROLL for (uint n = 0; n < FRAGS_N; n++) {
                const uint4 b = columns[128 * n + 32 * step];
                UNROLL for (uint m = 0; m < FRAGS_M; m++) mma(sums[m][n], first[m], b.x, b.y);
                UNROLL for (uint m = 0; m < FRAGS_M; m++) mma(sums[m][n], second[m], b.z, b.w);
            }
        }
    }

#if WARPS_K == 1
    store_all(&t, sums);
#else
    // Each warp finishes some of the fragments.
    const uint place = warp % (WARPS_M * WARPS_N);
    UNROLL for (uint f = 0; f < FRAGS_M * FRAGS_N; f++) {
        const float *own = sums[f % FRAGS_M][f / FRAGS_M];
        shares[warp_k][place][f][lane] = (float4)(own[0], own[1], own[2], own[3]);
    }
    BARRIER;
    for (uint f = warp_k; f < FRAGS_M * FRAGS_N; f += WARPS_K) {
        float4 total = 0.0f;
        UNROLL for (uint k = 0; k < WARPS_K; k++) total += shares[k][place][f][lane];
        float fragment[4] = {total.x, total.y, total.z, total.w};
        finish_fragment(&t, f % FRAGS_M, f / FRAGS_M, fragment);
        store_fragment(&t, f % FRAGS_M, f / FRAGS_M, fragment);
    }
#endif
}
