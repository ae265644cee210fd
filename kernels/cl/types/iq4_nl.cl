// IQ4_NL: a half scale, then 32 nibbles that index a table of signed bytes.
#define TY_LO_BITS 4
#define TY_LO_AT(e) (2 + (e) % 16)
#define TY_LO_SHIFT(e) ((e) / 16 * 4)
#define TY_SIGNED 1

#include "weights/one_scale.cl"
#include "weights/bit_planes.cl"

INLINE float TY_level(uint code) {
    return (char)byte_of(word_of(TY_LEVELS, code / 4), code % 4);
}

// Picks codes that put the extreme value on the first level, then the scale that suits them best,
// weighing each error by its value's square. This is how ggml writes a cache.
INLINE void TY_encode(global uchar *block, const float *x) {
#pragma OPENCL FP_CONTRACT OFF
    float extreme = x[0] + 0.0f, cross = 0.0f, energy = 0.0f;
    UNROLL for (uint i = 0; i < 32; i++) extreme = fabs(x[i]) > fabs(extreme) ? x[i] : extreme;
    const bool is_zero = fabs(extreme) < 1e-15f;
    const float factor = 1.0f / (extreme / TY_level(0));
    uint codes[8] = {0};
    UNROLL for (uint i = 0; i < 32; i++) {
        const float scaled = x[i] * factor;
        uint code = 0;
        UNROLL for (uint c = 0; c < 15; c++) code += scaled - TY_level(c) >= TY_level(c + 1) - scaled;
        const float level = TY_level(code);
        cross += x[i] * x[i] * level * x[i];
        energy += x[i] * x[i] * level * level;
        codes[i / 4] |= (is_zero ? 0 : code) << i % 4 * 8;
    }
    vstore_half_rte(!is_zero && energy > 0.0f ? cross / energy : 0.0f, 0, (global half *)block);
    UNROLL for (uint i = 0; i < 4; i++) vstore4(as_uchar4(codes[i] | codes[i + 4] << 4), i, block + 2);
}
