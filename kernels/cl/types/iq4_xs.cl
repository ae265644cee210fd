// IQ4_XS: a half factor, 8 six-bit scales (top bits first), then 256 nibbles as in IQ4_NL.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (8 + (e) / 32 * 16 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 % 2 * 4)
#define TY_S_BYTES 8
#define TY_SIGNED 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u32(s, TY_PACKED), load_u32(s + 4, TY_PACKED), 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    // In the low bits of 2^23, the scale needs a subtraction and no conversion.
    const float small = as_float((g.head.y >> 4 * group & 15) | 0x4b000000 | (g.head.x >> (12 + 2 * group) & 48));
    return (float4)((float2)(from_half(g.head.x) * (small - (0x1p23f + 32.0f))), 0.0f, 0.0f);
}

#include "weights/bit_planes.cl"
