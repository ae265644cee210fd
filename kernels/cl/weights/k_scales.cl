// The 16-byte head of Q4_K and Q5_K: two half factors, then 8 six-bit scales and minimums.
#define TY_S_BYTES 16
#define TY_HAS_MIN 1

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return load_u128(s, TY_PACKED);
}

// The first four of each lie whole in their own word. The other four have their low nibbles in
// the last word, and their top bits above the first four.
INLINE float4 TY_scales(Group g, uint group) {
    const uint byte = group % 4;
    const uint own = permute_bytes(g.head.y, g.head.z, byte * 0x101 + 0x400), nibbles = g.head.w >> 8 * byte;
    const uint high = (nibbles & 0x0f) | (nibbles << 12 & 0x0f0000) | (own >> 2 & 0x300030);
    const uint both = group < 4 ? own & 0x3f003f : high;
    // A byte alone in a half is a subnormal number: itself times 2^-24.
    return (from_half2(both) * (from_half2(g.head.x) * (float2)(0x1p24f, -0x1p24f))).xxyy;
}
