// IQ3_XXS: a half scale and 64 codes. Then each group has a word of 4 x 7 signs and its factor.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 2
#define TY_S_AT 66
#define TY_S_BYTES 32
#define TY_D_BYTES 2

#include "weights/signed_entries.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), load_u32(s + 4 * group, TY_PACKED), 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)((float2)(from_half(g.head.x) * 0.25f * odd(g.head.y >> 28)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint magnitudes = entry(g.codebook, byte_of(word_of(g.lo, i / 4), i % 4));
    return TY_with_signs(magnitudes, TY_even_signs(g.head.y >> i / 2 * 7) >> i % 2 * 4);
}
