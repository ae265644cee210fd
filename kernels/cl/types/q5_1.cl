// Q5_1: a half scale and minimum, 32 fifth bits, then 32 nibbles.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (8 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_HI_BITS 1
#define TY_HI_SERIAL_AT 4
#define TY_D_BYTES 4
#define TY_HAS_MIN 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u32(d, TY_PACKED), 0, 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return from_half2(g.head.x).xxyy;
}

#include "weights/encode_even.cl"
