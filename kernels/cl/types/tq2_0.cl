// TQ2_0: 256 two-bit codes, then a half scale.
#define TY_LO_BITS 2
#define TY_LO_AT(e) ((e) / 128 * 32 + (e) % 32)
#define TY_LO_SHIFT(e) ((e) / 32 % 4 * 2)
#define TY_D_AT 64
#define TY_ZERO 1

#include "weights/one_scale.cl"
#include "weights/bit_planes.cl"
