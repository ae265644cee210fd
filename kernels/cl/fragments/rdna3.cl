// WMMA on AMD's RDNA 3. Lanes l and l + 16 both hold all of row l of each side.

#include "fragments/contract.cl"
#include "lib/pieces.cl"

typedef uint8 Left;
typedef uint8 Right;

INLINE Right load_right(local const uint4 *tile, uint rows, uint row, uint piece) {
    return (uint8)(tile[PIECE_AT(rows, row, piece)], tile[PIECE_AT(rows, row, piece + 1)]);
}

// The halves of the wave get the sums of alternate rows, so the rows are dealt out alternately.
INLINE Left load_left(local const uint4 *tile, uint rows, uint first, uint piece) {
    return load_right(tile, rows, first - WAVE_LANE / 16 * 8 + WAVE_LANE % 2 * 8 + WAVE_LANE % 16 / 2, piece);
}

#if STAND_IN
// Reading from both copies shows that they agree.
#define left_at(row, k) (uint2)((row) + (k) % 2 * 16, k)
#define right_at left_at
#define left_row_of(v) (2 * (v) + WAVE_LANE / 16)
#include "fragments/stand_in.cl"
#else
INLINE float8 multiply_add(Wave wave, Left left, Right right, float8 sums) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(left), as_half16(right), sums);
}
#endif
