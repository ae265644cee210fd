// TQ1_0: 52 bytes, then a half scale. Each byte is a fraction of 256, whose first digits in base 3
// are codes. Groups share their bytes, so it is not repacked, and gathering decodes.
#define TY_LO_WORDS 2
#define TY_HI_WORDS 0
#define TY_D_AT 52
#define TY_ZERO 1

#include "weights/one_scale.cl"
#include "weights/defaults.cl"

// The digit that follows `before` others, in each of four bytes.
INLINE uint TY_digits(uint bytes, uint before) {
    const uint power = before == 4 ? 81 : byte_of(0x1b090301u, before & 3), low = 0x00ff00ff;
    const uint2 fractions = ((uint2)(bytes, bytes >> 8) & low) * power & low;
    return (fractions.x * 3 >> 8 & low) | (fractions.y * 3 & ~low);
}

INLINE void TY_gather(Group *g, global const uchar *block, uint group) {
    uint words[2] = {0};
    UNROLL for (uint i = 0; i < 8; i++) {
        // Runs of 32, 16 and 4 bytes hold 160, 80 and 16 elements.
        const uint e = 32 * group + 4 * i;
        const uint byte = e < 160 ? e % 32 : e < 240 ? 32 + e % 16 : 48;
        const uint before = e < 160 ? e / 32 : e < 240 ? (e - 160) / 16 : (e - 240) / 4;
        words[i / 4] |= TY_digits(TY_block_word(block + byte), before) << i % 4 * 2;
    }
    g->lo = (uint4)(words[0], words[1], 0, 0);
}

INLINE uint TY_codes(Group g, uint i) {
    return word_of(g.lo, i / 4) >> i % 4 * 2 & BYTES4(3);
}
