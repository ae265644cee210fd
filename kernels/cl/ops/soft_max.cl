// Soft-max of rows, one a work-group, whose threads take its elements in turn.

#include "attention/scores.cl"

KERNEL soft_max(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GROUP_SCRATCH);
    const uint4 row = row_start(rows, GROUP_ID);
    const uint thread = get_local_id(0), length = x.ne.x;
    global const uchar *in = at(x, row), *masks = mask_row(mask, row.y, row.z, row.w);
    global uchar *out = at(dst, row);
    const float slope = head_slope(alibi, row.z);
#define SCORE(i) (get_in(x, in, i) * scale + slope * mask_value(mask, masks, i))

    // A row that is no longer than the work-group is read once.
    const float first = thread < length ? SCORE(thread) : -INFINITY;
    float top = fmax(NO_SCORE, first);
    for (uint i = thread + THREADS; i < length; i += THREADS) top = fmax(top, SCORE(i));
    top = group_max(top, scratch);
    const float weight = fast_exp(first - top);
    float total = weight;
    for (uint i = thread + THREADS; i < length; i += THREADS) total += fast_exp(SCORE(i) - top);
    const float factor = normalizer(top, group_sum(total, scratch), HAS_SINKS, sinks, row.z);
    if (thread < length) put_in(dst, out, thread, weight * factor);
    for (uint i = thread + THREADS; i < length; i += THREADS) put_in(dst, out, i, fast_exp(SCORE(i) - top) * factor);
}
