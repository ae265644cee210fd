// Q2_K: 16 bytes of four-bit scales and minimums, 256 two-bit codes, and two half factors.
#define TY_LO_BITS 2
#define TY_LO_AT(e) (16 + (e) / 128 * 32 + (e) % 32)
#define TY_LO_SHIFT(e) ((e) / 32 % 4 * 2)
#define TY_S_BYTES 16
#define TY_D_AT 80
#define TY_D_BYTES 4
#define TY_HAS_MIN 1
#define TY_TWO_SCALES 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u32(d, TY_PACKED), load_u16(s + 2 * group), 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    // A nibble alone in a half is a subnormal number: itself times 2^-24, or 2^-20 if it is high.
    const uint bytes = permute_bytes(g.head.y, 0, 0x4140);
    const float2 d = from_half2(g.head.x) * (float2)(0x1p24f, -0x1p20f);
    return (float4)(from_half2(bytes & 0x000f000f) * d.x, from_half2(bytes & 0x00f000f0) * d.y);
}

#include "weights/bit_planes.cl"
