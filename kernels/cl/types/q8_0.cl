// Q8_0: a half scale, then 32 signed bytes.
#define TY_LO_BITS 8
#define TY_LO_AT(e) (2 + (e))
#define TY_LO_SHIFT(e) 0
#define TY_SIGNED 1

#include "weights/one_scale.cl"
#include "weights/encode_even.cl"
