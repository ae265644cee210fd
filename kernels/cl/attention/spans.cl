// For each row of a mask, the first visible key and the one past the last, so that attention
// skips the rest. A row with none gets (keys, 0).

KERNEL mask_spans(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    global const uchar *row = at(mask, unravel_row(get_group_id(0), mask.ne));
    // In eights, which floats count exactly for any context.
    const float eights = CEIL_DIV(mask.ne.x, 8);
    float before = -eights, end = 0.0f;
    for (uint key = get_local_id(0); key < mask.ne.x; key += THREADS) {
        if (get_in(mask, row, key) == -INFINITY) continue;
        before = fmax(before, -(float)(key / 8));
        end = key / 8 + 1;
    }
    before = group_max(before, scratch);
    end = group_max(end, scratch);
    const uint2 span = min((uint2)((uint)-before, (uint)end) * 8, mask.ne.xx);
    if (get_local_id(0) == 0) spans[get_group_id(0)] = span;
}
