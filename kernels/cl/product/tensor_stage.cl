// Lays columns out for the tensor-core products, as 16-bit floats in the order that they read.
// Each column is scaled by a power of two to fit half precision, and `factors` undoes that.
//
// A chunk of 128 elements (4 groups) of a panel of 8 columns is 128 words of 16 bytes; panels
// follow each other, then chunks, then batches.
// - For warps, word 32 j + 4 c + g has elements 8j to 8j + 7 of group g of column c.
// - For WARP_GROUPS, word 64 (p / 8) + 8 c + (p % 8 xor c) has pair p of each group of column c.
// A thread takes 16 elements at a time, which make two words.

#include "product/places.cl"
#include "product/source.cl"

INLINE void load_piece(float4 *x, Source source, ulong column, uint n, float *squares) {
    UNROLL for (uint i = 0; i < 4; i++) {
#if WARP_GROUPS
        const uint e = n / 8 * 128 + 32 * i + n % 8 * 4;
#else
        const uint e = 16 * n + 4 * i;
#endif
        float own = 0.0f;
        const float4 value = source_load4(source, column, e < source.x.ne.x ? e : 0, &own);
        x[i] = e < source.x.ne.x ? value : (float4)(0.0f);
        *squares += e < source.x.ne.x ? own : 0.0f;
    }
}

INLINE float largest_of(const float4 *x) {
    return max4(fmax(fmax(fabs(x[0]), fabs(x[1])), fmax(fabs(x[2]), fabs(x[3]))));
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

// One work-group a column; for experts, a place of `routes`.
KERNEL stage_tensor(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 x_ne = source.x.ne;
    const uint padded = places.padded;
#if HAS_EXPERTS
    const uint place = get_group_id(0), batch = 0, choice = places.experts.routes[place];
    if (choice == NO_COLUMN) return;
    const uint4 i = source_of_choice(places, x_ne, choice);
#else
    const uint4 i = unravel_row(get_group_id(0), x_ne);
    const uint place = i.y, batch = i.z + x_ne.z * i.w;
#endif
    const uint chunks = CEIL_DIV(x_ne.x, 128), pieces = 8 * chunks, pitch = padded * 16, thread = get_local_id(0);
    const ulong column = column_offset(source, i.y, i.z, i.w);

    // The first HELD pieces of each thread stay in registers; any others are read twice.
    float4 held[HELD][4], other[4];
    float squares = 0.0f, largest = 0.0f;
    UNROLL for (uint h = 0; h < HELD; h++) {
        load_piece(held[h], source, column, thread + h * THREADS, &squares);
        largest = fmax(largest, largest_of(held[h]));
    }
    for (uint n = thread + HELD * THREADS; n < pieces; n += THREADS) {
        load_piece(other, source, column, n, &squares);
        largest = fmax(largest, largest_of(other));
    }
    const uint exponent = clamp(as_uint(group_max(largest, scratch)) >> 23, 32u, 254u);
    const float shrink = as_float((268 - exponent) << 23), grow = as_float((exponent - 14) << 23);
    const float factor = norm_factor(source, squares, scratch) * grow;
    if (thread == 0) factors[batch * padded + place] = factor;

    global uint4 *panel = staged + (ulong)batch * chunks * pitch + place / 8 * 128;
    UNROLL for (uint h = 0; h < HELD; h++) {
        if (thread + h * THREADS < pieces) store_piece(panel, pitch, place % 8, thread + h * THREADS, held[h], shrink);
    }
    for (uint n = thread + HELD * THREADS; n < pieces; n += THREADS) {
        load_piece(other, source, column, n, &squares);
        store_piece(panel, pitch, place % 8, n, other, shrink);
    }
}
