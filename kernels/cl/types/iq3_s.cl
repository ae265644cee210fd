// IQ3_S: a half scale, 64 low bytes of codes, their ninth bits, 256 signs, and 8 four-bit factors.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 2
#define TY_S_AT 66
#define TY_S_BYTES 44
#define TY_D_BYTES 2

#include "weights/signed_entries.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), s[40 + group / 2], s[group], load_u32(s + 8 + 4 * group, TY_PACKED));
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)((float2)(from_half(g.head.x) * odd(g.head.y >> group % 2 * 4 & 15)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint code = byte_of(word_of(g.lo, i / 4), i % 4) | (g.head.z << (8 - i) & 0x100);
    return TY_with_signs(entry(g.codebook, code), g.head.w >> 4 * i);
}
