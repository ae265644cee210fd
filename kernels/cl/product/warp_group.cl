// A matrix product by groups of four warps (see tensor_tile.cl), whose tensor cores read the
// columns from local memory themselves. The last warp to finish with one of the STAGES buffers
// starts its next load. A group decodes BATCH steps of its weights while its last batch, and the
// other groups', are multiplied. With several WAYS, that many sets of warps take the chunks in turn,
// each with buffers of its own, and the first adds up their sums.

#include "product/tensor_tile.cl"

#define BUFFER_BYTES (PANELS * 2048)
#define WAY_THREADS (THREADS / WAYS)

KERNEL product_warp_group(PARAMETERS) {
    end_unless_retargeted();
    ARGUMENTS;
    local uint4 memory[(WAYS * STAGES * BUFFER_BYTES + 1024) / 16];
    local ulong all_filled[WAYS * STAGES];
    local uint all_finished[WAYS * STAGES];
    const uint way = WAYS > 1 ? get_local_id(0) / WAY_THREADS : 0, thread = get_local_id(0) - way * WAY_THREADS;
    const uint buffers = ((local_address(memory) + 1023) & ~1023u) + way * STAGES * BUFFER_BYTES;
    local ulong *filled = all_filled + way * STAGES;
    local uint *finished = all_finished + way * STAGES;
    const Tile t = open_tile(a, staged, first_tile, thread / 32);
    if (t.columns.count == 0) return;
    // Bringing columns from the cache takes longer than the weights, so empty panels stay behind.
    uint bytes = 0;
    UNROLL for (uint n = 0; n < PANELS; n++) bytes += result_column(t.columns, 8 * n) == NO_COLUMN ? 0 : 2048;
#define CHUNK_AT(turn) ((turn) * WAYS + way)
#define FILL(turn) \
    if (CHUNK_AT(turn) < t.chunks) \
    copy_in_bulk(buffers + (turn) % STAGES * BUFFER_BYTES, t.panels + CHUNK_AT(turn) * t.pitch, bytes, filled + (turn) % STAGES)
    if (thread < STAGES) {
        finished[thread] = 0;
        init_gate(filled + thread, 1);
        FILL(thread);
    }
    BARRIER;

    A_Row rows[2 * FRAGS_M];
    A_Group next[2 * FRAGS_M];
    open_rows(rows, &t);
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) next[r] = A_fetch(rows[r], group_in(&t, way));

    float sums[FRAGS_M][FRAGS_N][4] = {{{0.0f}}};
    UNROLL for (uint m = 0; m < FRAGS_M; m++) pin_sums(sums[m]);
    for (uint turn = 0; CHUNK_AT(turn) < t.chunks; turn++) {
        A_Group w[2 * FRAGS_M];
        uint4 scales[2 * FRAGS_M];
        UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
            w[r] = next[r];
            scales[r] = A_scale_pairs(w[r], group_in(&t, CHUNK_AT(turn)));
            next[r] = A_fetch(rows[r], group_in(&t, CHUNK_AT(turn + 1)));
            A_prefetch_group(rows[r], group_in(&t, CHUNK_AT(turn + (WAYS > 2 ? 2 : 4))));
        }
        const ulong columns = columns_descriptor(buffers + turn % STAGES * BUFFER_BYTES);
        UNROLL for (uint first = 0; first < 8; first += BATCH) {
            uint decoded[BATCH][FRAGS_M][4];
            UNROLL for (uint i = 0; i < BATCH; i++) weight_fragments(decoded[i], w, scales, first + i);
            UNROLL for (uint i = 0; i < BATCH * FRAGS_M; i++) pin_fragment(decoded[i / FRAGS_M][i % FRAGS_M]);
            if (first == 0) await(filled + turn % STAGES, turn / STAGES);
            begin_group_mmas();
            UNROLL for (uint i = 0; i < BATCH * FRAGS_M; i++) {
                const uint step = first + i / FRAGS_M;
                group_mma(sums[i % FRAGS_M], decoded[i / FRAGS_M][i % FRAGS_M], columns + (step / 4 * 64 + step % 4 * 2));
            }
            commit_group_mmas();
            if (first + BATCH < 8) WAIT_FOR_GROUP_MMAS(1);
        }
        WAIT_FOR_GROUP_MMAS(0);
        if (thread % 32 == 0 && (atomic_inc(finished + turn % STAGES) + 1) % WARPS_M == 0) FILL(turn + STAGES);
    }
    UNROLL for (uint m = 0; m < FRAGS_M; m++) pin_sums(sums[m]);
#if WAYS > 1
    // The buffers have all been read by now.
    local float4 *shares = (local float4 *)memory + thread;
    BARRIER;
    UNROLL for (uint f = 0; f < FRAGS_M * FRAGS_N; f++) {
        if (way > 0) shares[((way - 1) * FRAGS_M * FRAGS_N + f) * WAY_THREADS] = vload4(0, sums[f / FRAGS_N][f % FRAGS_N]);
    }
    BARRIER;
    if (way > 0) return;
    UNROLL for (uint n = 0; n < (WAYS - 1) * FRAGS_M * FRAGS_N; n++) {
        float *own = sums[n / FRAGS_N % FRAGS_M][n % FRAGS_N];
        vstore4(vload4(0, own) + shares[n * WAY_THREADS], 0, own);
    }
#endif
    store_all(&t, sums);
}
