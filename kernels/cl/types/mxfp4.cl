// MXFP4: a power of two, then 32 four-bit floats, whose doubles are in the table.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (1 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_D_BYTES 1
#define TY_SIGNED 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(*d, 0, 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    // 2 to the power of (e - 128), which is subnormal for the two lowest.
    const float scale = as_float(g.head.x < 2 ? 0x00200000u << g.head.x : (g.head.x - 1) << 23);
    return (float4)(scale, scale, 0.0f, 0.0f);
}

#include "weights/bit_planes.cl"
