// Joins the splits of attention: one work-group a row of `length` values.
//
// Its time is that of waiting for loads, so each thread weighs the splits by itself, BATCH at a time.

#include "attention/scores.cl"

#define BATCH 8

KERNEL attention_merge(PARAMETERS) {
    ARGUMENTS;
    const uint row = get_group_id(0), stride = length + 2;
    parts += (ulong)row * splits * stride;
    for (uint d = get_local_id(0); d < length; d += THREADS) {
        float top = NO_SCORE, total = 0.0f, sum = 0.0f;
        UNROLL_BY(1) for (uint first = 0; first < splits; first += BATCH) {
            float tops[BATCH], totals[BATCH], sums[BATCH], highest = top;
            UNROLL for (uint i = 0; i < BATCH; i++) {
                global const float *part = parts + min(first + i, splits - 1) * stride;
                sums[i] = part[d];
                tops[i] = part[length];
                totals[i] = part[length + 1];
                highest = fmax(highest, tops[i]);
            }
            const float kept = fast_exp(top - highest);
            top = highest;
            total *= kept;
            sum *= kept;
            UNROLL for (uint i = 0; i < BATCH; i++) {
                const float weight = fast_exp(tops[i] - top);
                total += first + i < splits ? weight * totals[i] : 0.0f;
                sum += first + i < splits ? weight * sums[i] : 0.0f;
            }
        }
        dst[(ulong)row * length + d] = sum * normalizer(top, total, HAS_SINKS, sinks, row % heads);
    }
}
