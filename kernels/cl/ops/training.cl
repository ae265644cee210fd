// Gradients, losses and optimizers.

#define EACH_IN_ROW(i, t) for (uint i = get_local_id(0); i < t.ne.x; i += THREADS)

#ifdef BUILD_row_gradient
// The gradient of an RMS norm at `x`, or that of the soft-max that gave `x`. A work-group takes a row.
KERNEL row_gradient(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 row = unravel_row(get_group_id(0), x.ne);
    global const uchar *in = at(x, row), *slopes = at(gradient, row);
    global uchar *out = at(dst, row);
    float along = 0.0f, squares = 0.0f;
    EACH_IN_ROW(i, x) {
        const float value = get_in(x, in, i);
        along += value * get_in(gradient, slopes, i);
        squares += value * value;
    }
    along = group_sum(along, scratch);
#if IS_NORM
    const float square = group_sum(squares, scratch) / x.ne.x + parameter;
    const float share = along / x.ne.x / square, factor = 1.0f / sqrt(square);
    EACH_IN_ROW(i, x) put_in(dst, out, i, (get_in(gradient, slopes, i) - get_in(x, in, i) * share) * factor);
#else
    EACH_IN_ROW(i, x) put_in(dst, out, i, parameter * (get_in(gradient, slopes, i) - along) * get_in(x, in, i));
#endif
}
#endif

// A row's largest element, and the sum of the powers of all less that.
INLINE float2 top_and_total(Tensor x, global const uchar *in, local float *scratch) {
    float top = -INFINITY, total = 0.0f;
    EACH_IN_ROW(i, x) top = fmax(top, get_in(x, in, i));
    top = group_max(top, scratch);
    EACH_IN_ROW(i, x) total += exp(get_in(x, in, i) - top);
    return (float2)(top, group_sum(total, scratch));
}

#ifdef BUILD_row_losses
// Each row's share of the mean cross-entropy.
KERNEL row_losses(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 row = unravel_row(get_group_id(0), logits.ne);
    global const uchar *in = at(logits, row), *wanted = at(labels, row);
    const float2 found = top_and_total(logits, in, scratch);
    const float excess = log(found.y);
    float loss = 0.0f;
    EACH_IN_ROW(i, logits) loss -= (get_in(logits, in, i) - found.x - excess) * get_in(labels, wanted, i);
    loss = group_sum(loss, scratch);
    if (get_local_id(0) == 0) shares[get_group_id(0)] = loss / get_num_groups(0);
}
#endif

#ifdef BUILD_loss_gradient
KERNEL loss_gradient(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 row = unravel_row(get_group_id(0), logits.ne);
    global const uchar *in = at(logits, row), *wanted = at(labels, row);
    global uchar *out = at(dst, row);
    const float2 found = top_and_total(logits, in, scratch);
    const float factor = get(gradient, (uint4)(0)) / get_num_groups(0);
    EACH_IN_ROW(i, logits) put_in(dst, out, i, (exp(get_in(logits, in, i) - found.x) / found.y - get_in(labels, wanted, i)) * factor);
}
#endif

#ifdef BUILD_add_tiles
// A work-group takes `width` elements of the result, and its threads share out their tiles.
KERNEL add_tiles(PARAMETERS) {
    ARGUMENTS;
    local float sums[THREADS];
    const uint thread = get_local_id(0), n = get_group_id(0) * width + thread % width;
    const uint4 i = unravel(min(n, count_of(dst) - 1), dst.ne), tiles = x.ne / dst.ne;
    const uint count = count_of(x) / count_of(dst);
    float sum = 0.0f;
    for (uint tile = thread / width; tile < count; tile += THREADS / width) sum += get(x, i + unravel(tile, tiles) * dst.ne);
    sums[thread] = sum;
    BARRIER;
    if (thread >= width || n >= count_of(dst)) return;
    for (uint other = thread + width; other < THREADS; other += width) sum += sums[other];
    put(dst, i, sum);
}
#endif

#ifdef BUILD_add_rows
// A work-group takes a row of the result. It finds the first and last id that name it, since most
// rows have none or one, and adds in order. An id that is out of range adds nothing.
KERNEL add_rows(PARAMETERS) {
    ARGUMENTS;
    local uint bounds[2];
    const uint row = get_group_id(0);
    if (get_local_id(0) < 2) bounds[get_local_id(0)] = get_local_id(0) == 0 ? UINT_MAX : 0;
    BARRIER;
    uint first = UINT_MAX, end = 0;
    EACH_IN_ROW(n, ids) {
        const bool is_own = get_index(ids, (uint4)(n, 0, 0, 0)) == row;
        first = is_own ? min(first, n) : first;
        end = is_own ? n + 1 : end;
    }
    if (end > 0) {
        atomic_min(bounds, first);
        atomic_max(bounds + 1, end);
    }
    BARRIER;
    EACH_IN_ROW(i, dst) {
        float sum = 0.0f;
        for (uint n = bounds[0]; n < bounds[1]; n++) {
            if (get_index(ids, (uint4)(n, 0, 0, 0)) == row) sum += get(gradient, (uint4)(i, n, 0, 0));
        }
        put(dst, (uint4)(i, row, 0, 0), sum);
    }
}
#endif

#ifdef BUILD_descend
// A step of AdamW, or without moments of plain descent.
KERNEL descend(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, w);
    const float alpha = nth(settings, 0), decay = nth(settings, HAS_M ? 4 : 1);
    float slope = get(gradient, i);
#if HAS_M
    const float beta1 = nth(settings, 1), beta2 = nth(settings, 2);
    const float mean = get(m, i) * beta1 + slope * (1.0f - beta1);
    const float square = get(v, i) * beta2 + slope * slope * (1.0f - beta2);
    put(m, i, mean);
    put(v, i, square);
    slope = mean * nth(settings, 5) / (sqrt(square * nth(settings, 6)) + nth(settings, 3));
#endif
    put(w, i, get(w, i) * (1.0f - alpha * decay) - alpha * slope);
}
#endif
