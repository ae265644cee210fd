// Sums of outer products, for a work-group's tile of TILE_M by TILE_N results.
//
// The kernel fills a panel in local memory with DEPTH rows of each side. A thread then adds to
// four of the tile's columns, from `own_column` on, at the eight places of `own_place`.

#define TILE_M 64
#define TILE_N (THREADS / 2)
#define PANEL_FOURS (DEPTH * (TILE_M + TILE_N) / 4)

INLINE uint own_column(void) {
    return get_local_id(0) / 8 * 4;
}

// Two runs of four, so that neighbouring threads read neighbouring words.
INLINE uint own_place(uint i) {
    return i / 4 * 32 + get_local_id(0) % 8 * 4 + i % 4;
}

INLINE local float *first_side(local float4 *panel, uint row) {
    return (local float *)panel + row * TILE_M;
}

INLINE local float *second_side(local float4 *panel, uint row) {
    return (local float *)panel + DEPTH * TILE_M + row * TILE_N;
}

// Stores eight values, `stride` apart.
INLINE void spread8(local float *to, uint stride, float8 x) {
    float values[8];
    vstore8(x, 0, values);
    UNROLL for (uint i = 0; i < 8; i++) to[i * stride] = values[i];
}

// Waits for the panel, adds its products, and frees it.
INLINE void add_panel(float8 *sums, local float4 *panel) {
    BARRIER;
    UNROLL for (uint row = 0; row < DEPTH; row++) {
        local const float4 *firsts = (local const float4 *)(first_side(panel, row) + own_place(0));
        const float8 a = (float8)(firsts[0], firsts[8]);
        const float4 b = *(local const float4 *)(second_side(panel, row) + own_column());
        sums[0] += a * b.x;
        sums[1] += a * b.y;
        sums[2] += a * b.z;
        sums[3] += a * b.w;
    }
    BARRIER;
}
