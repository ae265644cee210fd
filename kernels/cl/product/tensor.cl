// A matrix product by warps. Each keeps FRAGS_M by FRAGS_N fragments of the result in registers, and
// decodes its own rows of weights (see tensor_tile.cl). They share columns through STAGES buffers in
// local memory.

#include "product/tensor_tile.cl"

INLINE void stage_chunk(local uint4 *buffer, const Tile *t, uint chunk) {
    if (chunk < t->chunks) {
        global const uint4 *from = t->panels + chunk * t->pitch + get_local_id(0);
        UNROLL for (uint n = 0; n < PANELS * 128; n += THREADS) copy_async(buffer + n + get_local_id(0), from + n, true);
    }
    commit_copies();
}

KERNEL product_tensor(PARAMETERS) {
    ARGUMENTS;
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    const Tile t = open_tile(a, staged, first_tile, warp);
    local uint4 buffers[STAGES][PANELS * 128];
    if (t.columns.count == 0) return;
    UNROLL for (uint s = 0; s < STAGES - 1; s++) stage_chunk(buffers[s], &t, s);

    A_Row rows[2 * FRAGS_M];
    A_Group next[2 * FRAGS_M];
    open_rows(rows, &t);
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) next[r] = A_fetch(rows[r], group_in(&t, 0));

    float sums[FRAGS_M][FRAGS_N][4] = {{{0.0f}}};
    for (uint chunk = 0; chunk < t.chunks; chunk++) {
        A_Group w[2 * FRAGS_M];
        uint4 scales[2 * FRAGS_M];
        UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
            w[r] = next[r];
            scales[r] = A_scale_pairs(w[r], group_in(&t, chunk));
            next[r] = A_fetch(rows[r], group_in(&t, chunk + 1));
        }
        WAIT_FOR_COPIES(STAGES - 2);
        BARRIER;
        stage_chunk(buffers[(chunk + STAGES - 1) % STAGES], &t, chunk + STAGES - 1);
        local const uint4 *columns = buffers[chunk % STAGES] + t.column * 16 + lane;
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

    store_all(&t, sums);
}
