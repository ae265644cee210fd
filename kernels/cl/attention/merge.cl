// Joins at most MAX_SPLITS splits of attention: one work-group a row of `length` values.

#include "attention/scores.cl"

KERNEL attention_merge(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH], weights[MAX_SPLITS];
    const uint row = get_group_id(0), thread = get_local_id(0), stride = length + 2;
    parts += (ulong)row * splits * stride;
    float top = NO_SCORE, total = 0.0f;
    for (uint s = thread; s < splits; s += THREADS) top = fmax(top, parts[s * stride + length]);
    top = group_max(top, scratch);
    for (uint s = thread; s < splits; s += THREADS) {
        weights[s] = fast_exp(parts[s * stride + length] - top);
        total += weights[s] * parts[s * stride + length + 1];
    }
    const float factor = normalizer(top, group_sum(total, scratch), HAS_SINKS, sinks, row % heads);
    BARRIER;
    for (uint d = thread; d < length; d += THREADS) {
        float sum = 0.0f;
        UNROLL_BY(16) for (uint s = 0; s < splits; s++) sum += weights[s] * parts[s * stride + d];
        dst[(ulong)row * length + d] = sum * factor;
    }
}
