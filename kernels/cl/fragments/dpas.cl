// Intel's DPAS, in sub-groups of 8 or 16. A lane holds all of its right row. Component v of the left
// side is row v, shared out among the lanes, so eight rows that lie together are one block read.

#define PIECE_AT(rows, row, piece) (((piece) / 2 * ((rows) + 1) + (row)) * 2 + (piece) % 2)

#include "fragments/contract.cl"
#include "lib/pieces.cl"

#if WAVE_LANES == 8
typedef uint Share;
typedef int8 Left;
#define as_left as_int8
typedef uint8 Block;
#define read_block intel_sub_group_block_read8
#else
typedef ushort Share;
typedef short8 Left;
#define as_left as_short8
typedef ushort8 Block;
#define read_block intel_sub_group_block_read_us8
#endif
typedef int8 Right;

// Intel's runtime for processors lacks the instruction, but can run the block reads around it.
#if STAND_IN && !(defined(cl_intel_subgroup_local_block_io) && SHUFFLE_LANES == WAVE_LANES)
#undef read_block
#endif

// Drivers of 2022 have both, but do not declare them.
#ifdef read_block
Block __attribute__((overloadable)) read_block(const local Share *);
#endif
#if !STAND_IN
float8 __attribute__((overloadable)) intel_sub_group_f16_f16_matrix_mad_k16(Left, Right, float8);
#endif

INLINE Right load_right(local const uint4 *tile, uint rows, uint row, uint piece) {
    local const uint4 *own = tile + PIECE_AT(rows, row, piece & ~1u);
    return as_int8((uint8)(own[0], own[1]));
}

INLINE Left load_left(local const uint4 *tile, uint rows, uint first, uint piece) {
    local const Share *block = (local const Share *)(tile + PIECE_AT(rows, first, piece & ~1u));
#ifndef read_block
#define SHARE(v) block[v * WAVE_LANES + WAVE_LANE]
    return (Left)(SHARE(0), SHARE(1), SHARE(2), SHARE(3), SHARE(4), SHARE(5), SHARE(6), SHARE(7));
#else
    return as_left(read_block(block));
#endif
}

#if STAND_IN
#define left_at(row, k) (WAVE_LANES == 8 ? (uint2)((k) / 2, 2 * (row) + (k) % 2) : (uint2)(k, row))
#define right_at(row, k) (uint2)(row, k)
#define left_row_of(v) (v)
#include "fragments/stand_in.cl"
#else
INLINE float8 multiply_add(Wave wave, Left left, Right right, float8 sums) {
    return intel_sub_group_f16_f16_matrix_mad_k16(left, right, sums);
}
#endif
