// NVFP4: four unsigned 8-bit floats, then for each 16 four-bit floats, whose doubles are in the table.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (4 + (e) / 16 * 8 + (e) % 8)
#define TY_LO_SHIFT(e) ((e) / 8 % 2 * 4)
#define TY_D_BYTES 4
#define TY_SIGNED 1
#define TY_TWO_SCALES 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(d[2 * group], d[2 * group + 1], 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    // As the top of a half, each is 256 times too small. The code of NaN stands for 0.
    const uint2 bits = select(g.head.xy & 127, (uint2)0, g.head.xy == 127) << 7;
    return (float4)(from_half2(bits.x | bits.y << 16) * 128.0f, 0.0f, 0.0f);
}

#include "weights/bit_planes.cl"
