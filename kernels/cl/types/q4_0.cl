// Q4_0: a half scale, then 32 nibbles.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (2 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_ZERO 8

#include "weights/one_scale.cl"
#include "weights/encode_even.cl"
