// For a type with a bit field for each element. Its file gives:
//   TY_LO_*, TY_HI_*  the width, byte and bit of the low and of the high bits of element e
//                     (TY_HI_SERIAL_AT where the high bits are one word, in order)
//
// In a group's plane of b bits, word i of the codes lies in word i % b, at bit i / b * b of each
// byte. Eight-bit codes put half of their words in each plane. Codes that index TY_LEVELS lie in
// order instead, since a lookup takes four neighbouring nibbles.

#include "weights/defaults.cl"

#ifndef TY_HI_BITS
#define TY_HI_BITS 0
#endif
#if TY_LO_BITS == 4 && !TY_HI_BITS && !defined(TY_LEVELS)
#define TY_PLAIN_NIBBLES
#endif
#define TY_LO_WORDS (TY_LO_BITS == 8 ? 4 : TY_LO_BITS)
#define TY_HI_WORDS (TY_LO_BITS == 8 ? 4 : TY_HI_BITS)
#define TY_LO_MASK BYTES4((1u << TY_LO_BITS) - 1)
#define TY_HI_MASK BYTES4((1u << TY_HI_BITS) - 1)

// The low bits of elements e to e + 3 of a block in ggml's layout, a byte each.
INLINE uint TY_block_lo(global const uchar *block, uint e) {
    return TY_block_word(block + TY_LO_AT(e)) >> TY_LO_SHIFT(e) & TY_LO_MASK;
}

INLINE uint TY_block_hi(global const uchar *block, uint e) {
#if defined(TY_HI_SERIAL_AT)
    return from_bits(block[TY_HI_SERIAL_AT + e / 8] >> e % 8);
#elif TY_HI_BITS
    return TY_block_word(block + TY_HI_AT(e)) >> TY_HI_SHIFT(e) & TY_HI_MASK;
#else
    return 0;
#endif
}

INLINE void TY_gather(Group *g, global const uchar *block, uint group) {
    uint lo[8] = {0}, hi[4] = {0};
    UNROLL for (uint i = 0; i < 8; i++) {
        const uint codes = TY_block_lo(block, 32 * group + 4 * i);
#ifdef TY_LEVELS
        lo[i / 2] |= to_nibbles(codes) << i % 2 * 16;
#else
        lo[i % TY_LO_BITS] |= codes << i / TY_LO_BITS * TY_LO_BITS;
#endif
#if TY_HI_BITS
        hi[i % TY_HI_BITS] |= TY_block_hi(block, 32 * group + 4 * i) << i / TY_HI_BITS * TY_HI_BITS;
#endif
    }
    g->lo = (uint4)(lo[0], lo[1], lo[2], lo[3]);
    g->hi = (uint4)(lo[4] | hi[0], lo[5] | hi[1], lo[6], lo[7]);
}

#ifdef TY_LEVELS
// The fields of elements 4i to 4i + 3, in the four low nibbles.
INLINE uint TY_picks(Group g, uint i) {
    return word_of(g.lo, i / 2) >> i % 2 * 16;
}
#endif

// The fields of elements 4i to 4i + 3, a byte each.
INLINE uint TY_fields(Group g, uint i) {
#ifdef TY_LEVELS
    return from_nibbles(TY_picks(g, i));
#elif TY_LO_BITS == 8
    return word_of(i < 4 ? g.lo : g.hi, i % 4);
#else
    uint codes = word_of(g.lo, i % TY_LO_BITS) >> i / TY_LO_BITS * TY_LO_BITS & TY_LO_MASK;
#if TY_HI_BITS
    const uint hi = word_of(g.hi, i % TY_HI_BITS), from = i / TY_HI_BITS * TY_HI_BITS;
    codes |= (from > TY_LO_BITS ? hi >> (from - TY_LO_BITS) : hi << (TY_LO_BITS - from)) & TY_HI_MASK << TY_LO_BITS;
#endif
    return codes;
#endif
}

INLINE uint TY_codes(Group g, uint i) {
#ifdef TY_LEVELS
    return look_up(TY_LEVELS, TY_picks(g, i));
#else
    return TY_fields(g, i);
#endif
}

// The codes of elements e to e + 3 of a block, without the rest of their group.
#define TY_READS_CODES
INLINE uint TY_block_codes(global const uchar *block, uint e) {
    const uint fields = TY_block_lo(block, e) | TY_block_hi(block, e) << TY_LO_BITS;
#ifdef TY_LEVELS
    return look_up(TY_LEVELS, to_nibbles(fields));
#else
    return fields;
#endif
}

// Short codes can stay in the high nibble, which saves their shifts.
#if TY_LO_BITS == 2
#define TY_RAISE 16
INLINE uint2 TY_code_pair(Group g, uint i) {
    uint nibbles = word_of(g.lo, i % 2) >> i / 2 * 2 & 0x33333333u;
    if (TY_HI_BITS) nibbles |= (i > 2 ? g.hi.x >> 1 : g.hi.x << (2 - i)) & 0x44444444u;
    return (uint2)(nibbles & 0x0f0f0f0fu, nibbles & 0xf0f0f0f0u);
}
#endif

// Adds the fields of elements e to e + 3, a byte each, to a block where they are 0.
INLINE void TY_add_fields(global uchar *block, uint e, uint fields) {
    for (uint i = 0; i < 4; i++) {
        const uint field = byte_of(fields, i), n = e + i;
        block[TY_LO_AT(n)] |= (field & TY_LO_MASK & 255) << TY_LO_SHIFT(n);
#if defined(TY_HI_SERIAL_AT)
        block[TY_HI_SERIAL_AT + n / 8] |= field >> TY_LO_BITS << n % 8;
#elif TY_HI_BITS
        block[TY_HI_AT(n)] |= field >> TY_LO_BITS << TY_HI_SHIFT(n);
#endif
    }
}

INLINE void TY_scatter(global uchar *block, uint group, Group g) {
    UNROLL for (uint i = 0; i < 8; i++) TY_add_fields(block, 32 * group + 4 * i, TY_fields(g, i));
}
