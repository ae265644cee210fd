// IQ4_NL: a half scale, then 32 nibbles that index a table of signed bytes.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (2 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_SIGNED 1

#include "weights/one_scale.cl"
#include "weights/bit_planes.cl"
