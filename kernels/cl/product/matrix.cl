// A product in halves, by the matrix instruction of fragments/contract.cl; see planar.cl.
// The weights are its right side, so that neighbouring lanes store neighbouring results.

#include "product/planar.cl"

// Elements 4i to 4i + 3 of a group.
INLINE uint2 decode_four(A_Group w, float4 scales, uint i) {
#if A_DENSE && A_RAW_HALVES
    return i % 2 ? w.words[i / 2].zw : w.words[i / 2].xy;
#elif A_DENSE
    const float4 x = A_values(w, scales, i);
    return (uint2)(to_halves(x.lo), to_halves(x.hi));
#else
    // A byte under 0x64 is the half 1024 + byte.
    const uint codes = A_unsigned_codes(A_codes(w, i)), one = 0x3c003c00u, zero = (0xe400u + A_UNSIGNED_ZERO) * 0x10001u;
    const bool is_second = A_TWO_SCALES && i >= 4;
    const uint scale = to_halves(is_second ? scales.yy : scales.xx), least = A_HAS_MIN ? to_halves(is_second ? scales.ww : scales.zz) : 0;
    return (uint2)(fma_halves(fma_halves(permute_bytes(codes, 0x64, 0x4140), one, zero), scale, least),
                   fma_halves(fma_halves(permute_bytes(codes, 0x64, 0x4342), one, zero), scale, least));
#endif
}

INLINE void decode_group(uint4 *words, A_Group w, float4 scales) {
    UNROLL for (uint i = 0; i < 4; i++) words[i] = (uint4)(decode_four(w, scales, 2 * i), decode_four(w, scales, 2 * i + 1));
}

KERNEL product_matrix(PARAMETERS) {
    ARGUMENTS;
    OPEN_WAVE(wave);
    local uint4 a_tile[PIECES(TILE_M, GROUPS * PLANES)], x_tile[PIECES(TILE_N, GROUPS * PLANES)];
    const uint2 own = place_in_waves(ACROSS_M);
    const Tile tile = open_tile(a, columns, first_tile + get_group_id(0));
    float8 sums[MICRO_M][MICRO_N / 8];
    UNROLL for (uint i = 0; i < MICRO_M * MICRO_N / 8; i++) sums[i % MICRO_M][i / MICRO_M] = 0.0f;
    Loads loads;
    start_loads(&loads, a, tile);
    for (uint first = 0; first < tile.groups; first += GROUPS) {
        fill_tiles(a_tile, x_tile, &loads, tile, first);
        UNROLL_BY(1) for (uint piece = 0; piece < GROUPS * PLANES; piece += 2) {
            Right w[MICRO_M];
            UNROLL for (uint i = 0; i < MICRO_M; i++) w[i] = load_right(a_tile, TILE_M, i * ACROSS_M + own.x, piece);
            EACH_FRAGMENT for (uint j = 0; j < MICRO_N / 8; j++) {
                const Left x = load_left(x_tile, TILE_N, place_of(own.y, 8 * j), piece);
                EACH_FRAGMENT for (uint i = 0; i < MICRO_M; i++) sums[i][j] = multiply_add(wave, x, w[i], sums[i][j]);
            }
        }
        BARRIER;
    }
    float results[MICRO_M][MICRO_N];
    UNROLL for (uint i = 0; i < MICRO_M * MICRO_N; i++) results[i / MICRO_N][i % MICRO_N] = float_of(sums[i / MICRO_N][i % MICRO_N / 8], i % 8);
    store_results(a, tile, own, results);
}
