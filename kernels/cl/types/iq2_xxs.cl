// IQ2_XXS: a half scale. Then each group has four codes, and a word of 4 x 7 signs and its factor.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 2
#define TY_D_BYTES 2

#include "weights/signed_entries.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), 0, 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)((float2)(from_half(g.head.x) * 0.125f * odd(g.lo.y >> 28)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint signs = TY_even_signs(g.lo.y >> i / 2 * 7);
    return TY_with_signs(wide_entry(g.codebook, byte_of(g.lo.x, i / 2), i % 2), signs >> i % 2 * 4);
}
