// For a type whose codes name entries of -1, 0 and 1, which a bit moves up or down an eighth.

#define TY_SIGNED 1
#define TY_LO_WORDS 1

#include "weights/words.cl"

// Elements 4i to 4i + 3 in eighths, given the three high bits of their code.
INLINE uint TY_eighths(Group g, uint i, uint high, bool is_lowered) {
    const uint levels = wide_entry(g.codebook, byte_of(g.lo.x, i / 2) | (high & 7) << 8, i % 2);
    // With the top bits flipped, no byte borrows from the next.
    const uint raised = (levels << 3 & BYTES4(0xf8)) ^ BYTES4(0x81);
    return (raised - (is_lowered ? BYTES4(2) : 0)) ^ BYTES4(0x80);
}
