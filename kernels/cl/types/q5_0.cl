// Q5_0: a half scale, 32 fifth bits, then 32 nibbles.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (6 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_HI_BITS 1
#define TY_HI_SERIAL_AT 2
#define TY_ZERO 16

#include "weights/one_scale.cl"
#include "weights/encode_even.cl"
