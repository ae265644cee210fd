// IQ2_S: a half scale, 32 low bytes of codes, 256 signs, 2 more bits of each code, and 16 four-bit factors.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 1
#define TY_S_AT 34
#define TY_S_BYTES 48
#define TY_D_BYTES 2
#define TY_TWO_SCALES 1

#include "weights/signed_entries.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), s[40 + group], s[32 + group], load_u32(s + 4 * group, TY_PACKED));
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)(from_half(g.head.x) * 0.125f * (float2)(odd(g.head.y & 15), odd(g.head.y >> 4)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    const uint code = byte_of(g.lo.x, i / 2) | (g.head.z << (8 - i / 2 * 2) & 0x300);
    return TY_with_signs(wide_entry(g.codebook, code, i % 2), g.head.w >> 4 * i);
}
