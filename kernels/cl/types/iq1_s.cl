// IQ1_S: a half scale and 32 low bytes of codes. Then each group has 16 bits: 3 more for each of
// its codes, 3 for its factor, and its move.
#define TY_WORDS_AT 2
#define TY_S_AT 34
#define TY_S_BYTES 16
#define TY_D_BYTES 2

#include "weights/eighths.cl"

INLINE uint4 TY_head(global const uchar *s, global const uchar *d, uint group) {
    return (uint4)(load_u16(d), load_u16(s + 2 * group), 0, 0);
}

INLINE float4 TY_scales(Group g, uint group) {
    return (float4)((float2)(from_half(g.head.x) * 0.125f * odd(g.head.y >> 12 & 7)), 0.0f, 0.0f);
}

INLINE uint TY_codes(Group g, uint i) {
    return TY_eighths(g, i, g.head.y >> i / 2 * 3, g.head.y >> 15);
}
