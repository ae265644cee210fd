// How columns lie for the tensor-core products: as 16-bit floats, in the order that they read.
// Each column is scaled by a power of two to fit half precision, and `factors` undoes that.
//
// A chunk of 128 elements (4 groups) of a panel of 8 columns is 128 words of 16 bytes; panels
// follow each other, then chunks, then batches.
// - For warps, word 32 j + 4 c + g has elements 8j to 8j + 7 of group g of column c.
// - For WARP_GROUPS, word 64 (p / 8) + 8 c + (p % 8 xor c) has pair p of each group of column c.
// A thread takes a piece of 16 elements at a time, which make two words.

#include "product/scaling.cl"

// The first of the four elements that are run `i` of piece `n`.
INLINE uint run_of_piece(uint n, uint i) {
#if WARP_GROUPS
    return n / 8 * 128 + 32 * i + n % 8 * 4;
#else
    return 16 * n + 4 * i;
#endif
}

INLINE void store_piece(global uint4 *panel, uint pitch, uint c, uint n, const float4 *x, float shrink) {
    global uint4 *chunk = panel + n / 8 * pitch;
    UNROLL for (uint i = 0; i < 2; i++) {
#if WARP_GROUPS
        const uint pair = n % 8 * 2 + i;
        const float4 a = i ? (float4)(x[0].zw, x[1].zw) : (float4)(x[0].xy, x[1].xy);
        const float4 b = i ? (float4)(x[2].zw, x[3].zw) : (float4)(x[2].xy, x[3].xy);
        chunk[pair / 8 * 64 + 8 * c + (pair % 8 ^ c)] = to_pairs(a * shrink, b * shrink);
#else
        chunk[32 * (n % 2 * 2 + i) + 4 * c + n / 2 % 4] = to_pairs(x[2 * i] * shrink, x[2 * i + 1] * shrink);
#endif
    }
}
