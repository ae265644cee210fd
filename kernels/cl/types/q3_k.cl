// Q3_K: 256 third bits, 256 two-bit codes, 16 six-bit scales, and a half factor.
#define TY_LO_BITS 2
#define TY_LO_AT(e) (32 + (e) / 128 * 32 + (e) % 32)
#define TY_LO_SHIFT(e) ((e) / 32 % 4 * 2)
#define TY_HI_BITS 1
#define TY_HI_AT(e) ((e) % 32)
#define TY_HI_SHIFT(e) ((e) / 32)
#define TY_S_AT 96
#define TY_S_BYTES 12
#define TY_D_AT 108
#define TY_D_BYTES 2
#define TY_ZERO 4
#define TY_TWO_SCALES 1

// Scale i has its low nibble in byte i % 8, and its top two bits in byte 8 + i % 4.
INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), load_u16(s + 2 * (group % 4)), load_u16(s + 8 + 2 * (group % 2)), 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    const uint both = (g.head.y >> group / 4 * 4 & 0x0f0f) | (g.head.z >> group / 2 * 2 & 0x0303) << 4;
    return (float4)((biased_bytes(both).xy - (BYTE_BIAS + 32.0f)) * from_half(g.head.x), 0.0f, 0.0f);
}

#include "weights/bit_planes.cl"
