// A matrix product by groups of four warps (see tensor_tile.cl), whose tensor cores read the
// columns from local memory themselves. The last warp to finish with one of the STAGES buffers
// starts its next load. A group decodes BATCH steps of its weights while its last batch, and the
// other groups', are multiplied.

#include "product/tensor_tile.cl"

#define BUFFER_BYTES (PANELS * 2048)

KERNEL product_warp_group(PARAMETERS) {
    ARGUMENTS;
    local uint4 memory[(STAGES * BUFFER_BYTES + 1024) / 16];
    local ulong filled[STAGES];
    local uint finished[STAGES];
    const uint thread = get_local_id(0), buffers = (local_address(memory) + 1023) & ~1023u;
    const Tile t = open_tile(a, staged, first_tile, thread / 32);
    if (t.columns.count == 0) return;
#define FILL(chunk) \
    if ((chunk) < t.chunks) \
    copy_in_bulk(buffers + (chunk) % STAGES * BUFFER_BYTES, t.panels + (chunk) * t.pitch, BUFFER_BYTES, filled + (chunk) % STAGES)
    if (thread < STAGES) {
        finished[thread] = 0;
        init_gate(filled + thread, 1);
        FILL(thread);
    }
    BARRIER;

    A_Row rows[2 * FRAGS_M];
    A_Group next[2 * FRAGS_M];
    open_rows(rows, &t);
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) next[r] = A_fetch(rows[r], group_in(&t, 0));

    float sums[FRAGS_M][FRAGS_N][4] = {{{0.0f}}};
    UNROLL for (uint m = 0; m < FRAGS_M; m++) pin_sums(sums[m]);
    for (uint chunk = 0; chunk < t.chunks; chunk++) {
        A_Group w[2 * FRAGS_M];
        uint4 scales[2 * FRAGS_M];
        UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
            w[r] = next[r];
            scales[r] = scale_pairs(w[r], group_in(&t, chunk));
            next[r] = A_fetch(rows[r], group_in(&t, chunk + 1));
            A_prefetch_group(rows[r], group_in(&t, chunk + 4));
        }
        const ulong columns = columns_descriptor(buffers + chunk % STAGES * BUFFER_BYTES);
        UNROLL for (uint first = 0; first < 8; first += BATCH) {
            uint decoded[BATCH][FRAGS_M][4];
            UNROLL for (uint i = 0; i < BATCH; i++) weight_fragments(decoded[i], w, scales, first + i);
            UNROLL for (uint i = 0; i < BATCH * FRAGS_M; i++) pin_fragment(decoded[i / FRAGS_M][i % FRAGS_M]);
            if (first == 0) await(filled + chunk % STAGES, chunk / STAGES);
            begin_group_mmas();
            UNROLL for (uint i = 0; i < BATCH * FRAGS_M; i++) {
                const uint step = first + i / FRAGS_M;
                group_mma(sums[i % FRAGS_M], decoded[i / FRAGS_M][i % FRAGS_M], columns + (step / 4 * 64 + step % 4 * 2));
            }
            commit_group_mmas();
            if (first + BATCH < 8) WAIT_FOR_GROUP_MMAS(1);
        }
        WAIT_FOR_GROUP_MMAS(0);
        if (thread % 32 == 0 && (atomic_inc(finished + chunk % STAGES) + 1) % WARPS_M == 0) FILL(chunk + STAGES);
    }
    UNROLL for (uint m = 0; m < FRAGS_M; m++) pin_sums(sums[m]);
    store_all(&t, sums);
}
