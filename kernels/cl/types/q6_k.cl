// Q6_K: 256 nibbles, 256 top bit pairs, 16 signed scales, and a half factor.
#define TY_LO_BITS 4
#define TY_LO_AT(e) ((e) / 128 * 64 + (e) % 64)
#define TY_LO_SHIFT(e) ((e) / 64 % 2 * 4)
#define TY_HI_BITS 2
#define TY_HI_AT(e) (128 + (e) / 128 * 32 + (e) % 32)
#define TY_HI_SHIFT(e) ((e) / 32 % 4 * 2)
#define TY_S_AT 192
#define TY_S_BYTES 16
#define TY_D_AT 208
#define TY_D_BYTES 2
#define TY_ZERO 32
#define TY_TWO_SCALES 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), load_u16(s + 2 * group), 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    const float2 small = biased_bytes(g.head.y ^ 0x8080).xy - (BYTE_BIAS + 128.0f);
    return (float4)(small * from_half(g.head.x), 0.0f, 0.0f);
}

#include "weights/bit_planes.cl"
