// What soft-max and attention share: ALiBi slopes, masks and soft-capping.
// MASKED says that there is a mask, of type MASK; SINKS, that each head has a sink.

// `alibi` holds the two bases as powers of 2, and the number of heads that use the first.
INLINE float head_slope(float4 alibi, uint head) {
    if (alibi.x == 0.0f) return 1.0f;
    return exp2(head < alibi.z ? alibi.x * (head + 1) : alibi.y * (2.0f * (head - alibi.z) + 1.0f));
}

INLINE global const uchar *mask_row(Tensor mask, uint query, uint head, uint batch) {
#if MASKED
    return at(mask, (uint4)(0, query, head % mask.ne.z, batch % mask.ne.w));
#else
    return 0;
#endif
}

INLINE float mask_value(global const uchar *row, ulong stride, uint key) {
#if MASKED
    return load(row + key * stride, MASK);
#else
    return 0.0f;
#endif
}

// With SOFTCAP, the host has divided the scale by the cap.
INLINE float capped(float score, float cap) {
#if SOFTCAP
    return cap * tanh(clamp(score, -20.0f, 20.0f));
#else
    return score;
#endif
}

// The running maximum before any key. It is finite, so that masked keys weigh 0, not NaN, and no
// higher than any finite score.
#define NO_SCORE (-FLT_MAX)

// The factor that turns a head's weighted sum into its result. With no visible key it is 0.
INLINE float normalizer(float top, float total, global const float *sinks, uint head) {
    float kept = 1.0f;
#if SINKS
    const float sink = sinks[head], both = fmax(top, sink);
    kept = fast_exp(top - both);
    total = total * kept + fast_exp(sink - both);
#endif
    return total == 0.0f ? 0.0f : kept / total;
}
