// Q2_0: a half scale, then 64 two-bit codes in order.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 2
#define TY_ZERO 1

#include "weights/one_scale.cl"
#include "weights/words.cl"

INLINE uint TY_codes(Group g, uint i) {
    const uint twice = byte_of(word_of(g.lo, i / 4), i % 4) * 0x1001;
    return (twice | twice << 6) & BYTES4(3);
}
