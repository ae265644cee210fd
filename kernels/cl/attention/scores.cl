// What soft-max and attention share: ALiBi slopes, masks and sinks.

// A slope falls by 2 to the power of `step` for each of the first `heads`. Later ones fill the gaps.
typedef struct {
    float step, heads;
} Alibi;

INLINE float head_slope(Alibi alibi, uint head) {
    if (alibi.step == 0.0f) return 1.0f;
    return exp2(alibi.step * (head < alibi.heads ? head + 1 : head - alibi.heads + 0.5f));
}

INLINE global const uchar *mask_row(Tensor mask, uint query, uint head, uint batch) {
    return at(mask, (uint4)(0, query, head % mask.ne.z, batch % mask.ne.w));
}

INLINE float mask_value(Tensor mask, global const uchar *row, uint key) {
    return mask.type == ABSENT ? 0.0f : get_in(mask, row, key);
}

// The running maximum before any key. It is finite, so that masked keys weigh 0, not NaN, and no
// higher than any finite score.
#define NO_SCORE (-FLT_MAX)

// The factor that turns a head's weighted sum into its result. With no visible key it is 0.
INLINE float normalizer(float top, float total, bool has_sinks, global const float *sinks, uint head) {
    float kept = 1.0f;
    if (has_sinks) {
        const float sink = sinks[head], both = fmax(top, sink);
        kept = fast_exp(top - both);
        total = total * kept + fast_exp(sink - both);
    }
    return total == 0.0f ? 0.0f : kept / total;
}
