// Soft-max of rows, one a work-group, whose threads take its elements in turn.

#include "attention/scores.cl"

KERNEL soft_max(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GROUP_SCRATCH);
    const uint4 row = unravel_row(GROUP_ID, x.ne);
    const uint thread = get_local_id(0), length = x.ne.x;
    global const uchar *in = at(x, row), *masks = mask_row(mask, row.y, row.z, row.w);
    global uchar *out = at(dst, row);
    const float slope = head_slope(alibi, row.z);
#define SCORE(i) (get_in(x, in, i) * scale + slope * mask_value(mask, masks, i))

    float top = NO_SCORE, total = 0.0f;
    for (uint i = thread; i < length; i += THREADS) top = fmax(top, SCORE(i));
    top = group_max(top, scratch);
    for (uint i = thread; i < length; i += THREADS) total += fast_exp(SCORE(i) - top);
    const float factor = normalizer(top, group_sum(total, scratch), HAS_SINKS, sinks, row.z);
    for (uint i = thread; i < length; i += THREADS) put_in(dst, out, i, fast_exp(SCORE(i) - top) * factor);
}
