// For a type with blocks of 32 evenly spaced levels, after a half scale and perhaps a minimum.

#include "weights/bit_planes.cl"

// Quantizes 32 values, rounding as ggml does, so that a cache is the same on every backend.
INLINE void TY_encode(global uchar *block, const float *x) {
#pragma OPENCL FP_CONTRACT OFF
    // Starting `extreme` from 0 makes PoCL 7 lose a negative x[0]. Adding 0 turns -0 into +0.
    float low = x[0], high = x[0], extreme = x[0] + 0.0f;
    UNROLL for (uint i = 0; i < 32; i++) {
        low = fmin(low, x[i]);
        high = fmax(high, x[i]);
        extreme = fabs(x[i]) > fabs(extreme) ? x[i] : extreme;
    }
    const int top = (1 << (TY_LO_BITS + TY_HI_BITS)) - 1;
#if TY_SIGNED
    const float scale = fabs(extreme) / 127.0f;
#elif TY_HAS_MIN
    const float scale = (high - low) / top;
#else
    const float scale = extreme / -TY_ZERO;
#endif
    const float inverse = scale != 0.0f ? 1.0f / scale : 0.0f;
#if !TY_SIGNED
    clear_bytes(block, TY_BYTES);
#endif
    vstore_half_rte(scale, 0, (global half *)block);
#if TY_HAS_MIN
    vstore_half_rte(low, 1, (global half *)block);
#endif
    UNROLL for (uint e = 0; e < 32; e += 4) {
        const float4 v = (float4)(x[e], x[e + 1], x[e + 2], x[e + 3]);
#if TY_SIGNED
        vstore4(as_uchar4(convert_char4_sat(round(v * inverse))), 0, block + TY_LO_AT(e));
#elif TY_HAS_MIN
        TY_add_fields(block, e, as_uint(min(convert_uchar4_sat((v - low) * inverse + 0.5f), (uchar4)top)));
#else
        TY_add_fields(block, e, as_uint(min(convert_uchar4_sat(v * inverse + (TY_ZERO + 0.5f)), (uchar4)top)));
#endif
    }
}
