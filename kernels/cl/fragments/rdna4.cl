// WMMA on AMD's RDNA 4. Lanes l and l + 16 each hold half of row l of each side.

#include "fragments/contract.cl"
#include "lib/pieces.cl"

typedef uint4 Left;
typedef uint4 Right;

INLINE Right load_right(local const uint4 *tile, uint rows, uint row, uint piece) {
    return tile[PIECE_AT(rows, row, piece + WAVE_LANE / 16)];
}

INLINE Left load_left(local const uint4 *tile, uint rows, uint first, uint piece) {
    return load_right(tile, rows, first - WAVE_LANE / 16 * 8 + WAVE_LANE % 16, piece);
}

#if STAND_IN
#define left_at(row, k) (uint2)((row) + (k) / 8 * 16, (k) % 8)
#define right_at left_at
#define left_row_of(v) (WAVE_LANE / 16 * 8 + (v))
#include "fragments/stand_in.cl"
#else
INLINE float8 multiply_add(Wave wave, Left left, Right right, float8 sums) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(left), as_half8(right), sums);
}
#endif
