// Q5_K: the head of k_scales.cl, 256 fifth bits, then 256 nibbles.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (48 + (e) / 64 * 32 + (e) % 32)
#define TY_LO_SHIFT(e) ((e) / 32 % 2 * 4)
#define TY_HI_BITS 1
#define TY_HI_AT(e) (16 + (e) % 32)
#define TY_HI_SHIFT(e) ((e) / 32)

#include "weights/k_scales.cl"
#include "weights/bit_planes.cl"
