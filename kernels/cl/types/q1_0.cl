// Q1_0: a half scale, then 128 bits that are set where an element is positive.
#define TY_WORDS_AT 2
#define TY_LO_WORDS 1
#define TY_ZERO 1

#include "weights/one_scale.cl"
#include "weights/words.cl"

INLINE uint TY_codes(Group g, uint i) {
    return 2 * from_bits(g.lo.x >> 4 * i);
}
