// IQ2_XS: a half scale, 32 codes of 9 bits with 7 signs above each, and 16 four-bit factors.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 2
#define TY_S_AT 66
#define TY_S_BYTES 8
#define TY_D_BYTES 2
#define TY_TWO_SCALES 1

#include "weights/signed_entries.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), s[group], 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)(from_half(g.head.x) * 0.125f * (float2)(odd(g.head.y & 15), odd(g.head.y >> 4)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint both = word_of(g.lo, i / 4) >> i / 2 % 2 * 16;
    return TY_with_signs(wide_entry(g.codebook, both & 511, i % 2), TY_even_signs(both >> 9) >> i % 2 * 4);
}
