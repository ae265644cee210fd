// A product of quantized weights and 8-bit columns, by dot products of bytes; see planar.cl.
// A thread holds one group of each of its rows in registers, and walks its columns.

#include "product/planar.cl"

// A sum onto the bits of 1.5 * 2^23 is a float already. That start is taken off with the scaling.
#define START 12582912.0f

// The codes as signed bytes, then the scales.
INLINE void decode_group(uint4 *words, A_Group w, float4 scales) {
    uint codes[8];
    UNROLL for (uint i = 0; i < 8; i++) {
        // With the top bits set, no byte borrows from the next.
        codes[i] = A_ZERO ? (A_codes(w, i) + BYTES4(128u - A_ZERO)) ^ BYTES4(128) : A_codes(w, i);
    }
    words[0] = (uint4)(codes[0], codes[1], codes[2], codes[3]);
    words[1] = (uint4)(codes[4], codes[5], codes[6], codes[7]);
    words[2] = as_uint4(scales.xzyw);
}

INLINE int dot_words(uint4 a, uint4 b, int sum) {
    return dot_bytes(a.w, b.w, dot_bytes(a.z, b.z, dot_bytes(a.y, b.y, dot_bytes(a.x, b.x, sum))));
}

// `sum` plus the product of two groups.
INLINE float add_group(float sum, const uint4 *w, const uint4 *x) {
    const float4 scales = as_float4(w[2]), summary = as_float4(x[2]);
    const int lo = dot_words(w[0], x[0], as_int(START));
#if A_TWO_SCALES
    const int hi = dot_words(w[1], x[1], as_int(START));
    sum += summary.x * (as_float(lo) * scales.x + (as_float(hi) * scales.z + -START * (scales.x + scales.z)));
    return A_HAS_MIN ? sum + scales.y * summary.z + scales.w * summary.w : sum;
#else
    const float offset = -START * scales.x;
    sum += summary.x * (as_float(dot_words(w[1], x[1], lo)) * scales.x + offset);
    return A_HAS_MIN ? sum + scales.y * summary.y : sum;
#endif
}

KERNEL product_dot(PARAMETERS) {
    ARGUMENTS;
    local uint4 a_tile[PIECES(TILE_M, GROUPS * PLANES)], x_tile[PIECES(TILE_N, GROUPS * PLANES)];
    const uint2 own = (uint2)(get_local_id(0) % ACROSS_M, get_local_id(0) / ACROSS_M);
    const Tile tile = open_tile(a, columns, first_tile + get_group_id(0));
    float sums[MICRO_M][MICRO_N];
    UNROLL for (uint i = 0; i < MICRO_M * MICRO_N; i++) sums[i % MICRO_M][i / MICRO_M] = 0.0f;
    Loads loads;
    start_loads(&loads, a, tile);
    for (uint first = 0; first < tile.groups; first += GROUPS) {
        fill_tiles(a_tile, x_tile, &loads, tile, first);
        UNROLL_BY(1) for (uint plane = 0; plane < GROUPS * PLANES; plane += PLANES) {
            local const uint4 *rows = a_tile + PIECE_AT(TILE_M, own.x, plane);
            local const uint4 *places = x_tile + PIECE_AT(TILE_N, place_of(own.y, 0), plane);
            uint4 w[MICRO_M][PLANES], x[PLANES];
            UNROLL for (uint i = 0; i < MICRO_M * PLANES; i++) w[i / PLANES][i % PLANES] = rows[PIECE_AT(TILE_M, i / PLANES * ACROSS_M, i % PLANES)];
            UNROLL for (uint j = 0; j < MICRO_N; j++) {
                UNROLL for (uint i = 0; i < PLANES; i++) x[i] = places[PIECE_AT(TILE_N, place_of(0, j), i)];
                UNROLL for (uint i = 0; i < MICRO_M; i++) sums[i][j] = add_group(sums[i][j], w[i], x);
            }
        }
        BARRIER;
    }
    store_results(a, tile, own, sums);
}
