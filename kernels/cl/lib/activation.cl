// Activations, and the gated units built from them.

#define REGLU 1
#define GEGLU 2
#define SWIGLU 3
#define SWIGLU_OAI 4
#define GEGLU_ERF 5
#define GEGLU_QUICK 6
#define SWIGLU_CLAMP 7

INLINE float sigmoid(float x) {
    return fast_recip(1.0f + fast_exp(-x));
}

INLINE float hard_sigmoid(float x) {
    return clamp((x + 3.0f) / 6.0f, 0.0f, 1.0f);
}

// Some drivers' tanh overflows to NaN.
INLINE float safe_tanh(float x) {
    return fabs(x) > 20.0f ? sign(x) : tanh(x);
}

INLINE float silu(float x) {
    return x * sigmoid(x);
}

// (1 + tanh(y)) / 2 is sigmoid(2y), which no driver turns into NaN for large y.
INLINE float gelu(float x) {
    return x * sigmoid(1.5957691216f * x * (1.0f + 0.044715f * x * x));
}

INLINE float gelu_erf(float x) {
    return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
}

INLINE float gelu_quick(float x) {
    return x * sigmoid(1.702f * x);
}

// `shape` is the slope and the cap, for the units that have them.
INLINE float gated(int unit, float gate, float up, float2 shape) {
    if (unit == REGLU) return fmax(gate, 0.0f) * up;
    if (unit == GEGLU) return gelu(gate) * up;
    if (unit == GEGLU_ERF) return gelu_erf(gate) * up;
    if (unit == GEGLU_QUICK) return gelu_quick(gate) * up;
    if (unit == SWIGLU) return silu(gate) * up;
    gate = fmin(gate, shape.y);
    if (unit == SWIGLU_CLAMP) return silu(gate) * clamp(up, -shape.y, shape.y);
    return gate * sigmoid(shape.x * gate) * (clamp(up, -shape.y, shape.y) + 1.0f);
}

INLINE float4 gated4(int unit, float4 gate, float4 up, float2 shape) {
    return (float4)(gated(unit, gate.x, up.x, shape), gated(unit, gate.y, up.y, shape),
                    gated(unit, gate.z, up.z, shape), gated(unit, gate.w, up.w, shape));
}
