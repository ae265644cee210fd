// Reads any quantized type, in ggml's layout or repacked (TY_PACKED); see contract.cl.
//
// Repacking permutes each slab of SLAB_ROWS rows into four planes: the low words of all groups,
// their high words, the S runs and the D runs. Neighbouring threads then load neighbouring,
// aligned words.

#include "weights/defaults.cl"

#define SLAB_ROWS 16
#define TY_DENSE 0
#define TY_GROUPS (TY_BLOCK / 32)
// What TY_unsigned_codes gives for an element of value `min`.
#define TY_UNSIGNED_ZERO (TY_SIGNED ? 128 : TY_ZERO)

typedef Planes TY_Row;
typedef Group TY_Group;

// Row `row` of `rows` repacked rows of `groups` groups each.
INLINE TY_Row TY_packed_row(global uchar *data, uint groups, uint rows, uint row) {
    const uint blocks = groups / TY_GROUPS, inner = row % SLAB_ROWS, first = row - inner;
    const uint height = min((uint)SLAB_ROWS, rows - first);
    global uchar *slab = data + (ulong)first * (blocks * TY_BYTES);
    const uint hi = height * groups * 4 * TY_LO_WORDS;
    const uint s = hi + height * groups * 4 * TY_HI_WORDS;
    const uint d = s + height * blocks * TY_S_BYTES;
    TY_Row r;
    r.data = slab + inner * groups * 4 * TY_LO_WORDS;
    r.hi = slab + (hi + inner * groups * 4 * TY_HI_WORDS);
    r.s = slab + (s + inner * blocks * TY_S_BYTES);
    r.d = slab + (d + inner * blocks * TY_D_BYTES);
    r.codebook = 0;
    return r;
}

INLINE TY_Row TY_row(Tensor t, uint row, uint i2, uint i3) {
    TY_Row r;
#if TY_PACKED
    r = TY_packed_row(t.data, t.ne.x / 32, t.ne.y * t.ne.z * t.ne.w, row + t.ne.y * (i2 + t.ne.z * i3));
#else
    r.data = r.hi = r.s = r.d = at(t, (uint4)(0, row, i2, i3));
#endif
    r.codebook = t.codebook;
    return r;
}

INLINE TY_Group TY_block_group(TY_Row r, uint group) {
    global const uchar *block = r.data + group / TY_GROUPS * TY_BYTES;
    TY_Group g;
    g.hi = 0;
    TY_gather(&g, block, group % TY_GROUPS);
    g.head = TY_head(block + TY_S_AT, block + TY_D_AT, group % TY_GROUPS);
    g.codebook = r.codebook;
    return g;
}

INLINE TY_Group TY_packed_group(TY_Row r, uint group) {
    const uint block = group / TY_GROUPS;
    TY_Group g;
    g.lo = load_words(r.data + group * 4 * TY_LO_WORDS, TY_LO_WORDS, TY_STREAMED);
    g.hi = load_words(r.hi + group * 4 * TY_HI_WORDS, TY_HI_WORDS, TY_STREAMED);
    g.head = TY_head(r.s + block * TY_S_BYTES, r.d + block * TY_D_BYTES, group % TY_GROUPS);
    g.codebook = r.codebook;
    return g;
}

INLINE TY_Group TY_fetch(TY_Row r, uint group) {
#if TY_PACKED
    return TY_packed_group(r, group);
#else
    return TY_block_group(r, group);
#endif
}

// A row without its first `groups`, a multiple of 8.
INLINE TY_Row TY_skip(TY_Row r, uint groups) {
    r.data += TY_PACKED ? groups * 4 * TY_LO_WORDS : groups / TY_GROUPS * TY_BYTES;
    r.hi += groups * 4 * TY_HI_WORDS;
    r.s += groups / TY_GROUPS * TY_S_BYTES;
    r.d += groups / TY_GROUPS * TY_D_BYTES;
    return r;
}

INLINE void TY_prefetch_group(TY_Row r, uint group) {
#if TY_PACKED
    prefetch_line(r.data + group * 4 * TY_LO_WORDS);
    if (TY_HI_WORDS) prefetch_line(r.hi + group * 4 * TY_HI_WORDS);
    if (TY_S_BYTES) prefetch_line(r.s + group / TY_GROUPS * TY_S_BYTES);
    if (TY_D_BYTES) prefetch_line(r.d + group / TY_GROUPS * TY_D_BYTES);
#endif
}

// Word i of the codes for i below 4, and word i + 4 times TY_RAISE.
#ifndef TY_RAISE
#define TY_RAISE 1
INLINE uint2 TY_code_pair(TY_Group g, uint i) {
    return (uint2)(TY_codes(g, i), TY_codes(g, i + 4));
}
#endif

INLINE uint TY_unsigned_codes(uint codes) {
    return TY_SIGNED ? codes ^ BYTES4(128) : codes;
}

INLINE float4 TY_group_scales(TY_Group g, uint group) {
    return TY_scales(g, group % TY_GROUPS);
}

INLINE float4 TY_decode(uint codes, float4 scales, bool second_half) {
    const float4 steps = biased_bytes(TY_unsigned_codes(codes)) - (BYTE_BIAS + TY_UNSIGNED_ZERO);
    const float2 own = second_half ? scales.yw : scales.xz;
#if TY_HAS_MIN
    return steps * own.x + own.y;
#else
    return steps * own.x;
#endif
}

INLINE float4 TY_values(TY_Group g, float4 scales, uint i) {
    return TY_decode(TY_codes(g, i), scales, i >= 4);
}

INLINE float8 TY_load8(TY_Row r, uint e) {
    const TY_Group g = TY_block_group(r, e / 32);
#ifdef TY_READS_CODES
    global const uchar *block = r.data + e / TY_BLOCK * TY_BYTES;
    const uint a = TY_block_codes(block, e % TY_BLOCK), b = TY_block_codes(block, e % TY_BLOCK + 4);
#else
    const uint a = TY_codes(g, e % 32 / 8 * 2), b = TY_codes(g, e % 32 / 8 * 2 + 1);
#endif
    const float4 scales = TY_group_scales(g, e / 32);
    return (float8)(TY_decode(a, scales, e & 16), TY_decode(b, scales, e & 16));
}
