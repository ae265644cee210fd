// For a type whose groups have TY_LO_WORDS words each, one group after another from TY_WORDS_AT.

#include "weights/defaults.cl"

#define TY_HI_WORDS 0

INLINE void TY_gather(Group *g, global const uchar *block, uint group) {
    uint words[4] = {0};
    UNROLL for (uint i = 0; i < TY_LO_WORDS; i++) words[i] = TY_block_word(block + TY_WORDS_AT + 4 * (TY_LO_WORDS * group + i));
    g->lo = vload4(0, words);
}

INLINE void TY_scatter(global uchar *block, uint group, Group g) {
    for (uint i = 0; i < TY_LO_WORDS; i++) vstore4(as_uchar4(word_of(g.lo, i)), TY_LO_WORDS * group + i, block + TY_WORDS_AT);
}
