// For a type with one half scale a block, at TY_D_AT. It comes before the other shared files.

#define TY_D_BYTES 2

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), 0, 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)((float2)(from_half(g.head.x)), 0.0f, 0.0f);
}
