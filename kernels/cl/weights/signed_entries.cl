// For a type whose codes name entries of magnitudes in its codebook, with the signs stored apart.

#define TY_SIGNED 1

#include "weights/words.cl"

// Magnitudes above 0, negated where the four low bits say so.
INLINE uint TY_with_signs(uint magnitudes, uint signs) {
    const uint ones = from_bits(signs);
    return (magnitudes ^ ones * 255) + ones;
}

// Seven low bits, and an eighth that makes their number even. Higher bits are arbitrary.
INLINE uint TY_even_signs(uint bits) {
    return (bits & 127) | popcount(bits & 127) << 7;
}
