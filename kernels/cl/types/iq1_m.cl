// IQ1_M: 32 low bytes of codes, then for each code 3 more bits and its move. Every two groups have
// 16 bits: four factors of 3, and 4 of the block's half scale.
#define TY_WORDS_AT 0
#define TY_S_AT 32
#define TY_S_BYTES 24
#define TY_TWO_SCALES 1

#include "weights/eighths.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u32(s + 16, TY_PACKED), load_u32(s + 20, TY_PACKED), load_u16(s + 2 * group), 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    const uint tops = (g.head.x >> 12 & 0x000f000f) | (g.head.y >> 4 & 0x0f000f00);
    const uint factors = (group < 4 ? g.head.x : g.head.y) >> (group / 2 % 2 * 16 + group % 2 * 6);
    const float scale = from_half((tops | tops >> 12) & 0xffff) * 0.125f;
    return (float4)(scale * (float2)(odd(factors & 7), odd(factors >> 3 & 7)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint rest = g.head.z >> i / 2 * 4;
    return TY_eighths(g, i, rest, rest & 8);
}
