// Ops in which a work-group takes a row, or a longer run of elements.

#ifdef BUILD_sum_rows
KERNEL sum_rows(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GROUP_SCRATCH);
    const uint4 row = unravel_row(GROUP_ID, x.ne);
    global const uchar *in = at(x, row);
    float sum = 0.0f;
    for (uint i = get_local_id(0); i < x.ne.x; i += THREADS) sum += get_in(x, in, i);
    sum = group_sum(sum, scratch);
    if (get_local_id(0) == 0) put(dst, row, sum / divisor);
}
#endif

#ifdef BUILD_sum_shares
// Each work-group adds up its share of all elements.
KERNEL sum_shares(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    float sum = 0.0f;
    for (uint n = get_global_id(0); n < count_of(x); n += get_global_size(0)) sum += nth(x, n);
    sum = group_sum(sum, scratch);
    if (get_local_id(0) == 0) shares[get_group_id(0)] = sum;
}
#endif

#ifdef BUILD_join_shares
KERNEL join_shares(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    float sum = 0.0f;
    for (uint i = get_local_id(0); i < count; i += THREADS) sum += shares[i];
    sum = group_sum(sum, scratch);
    if (get_local_id(0) == 0) put(dst, (uint4)(0), sum);
}
#endif

#ifdef BUILD_clear_count
KERNEL clear_count(PARAMETERS) {
    ARGUMENTS;
    if (get_global_id(0) < 2) words[get_global_id(0)] = 0;
}
#endif

#ifdef BUILD_count_equal
// The count fits the low word of the result.
KERNEL count_equal(PARAMETERS) {
    ARGUMENTS;
    local uint counts[THREADS];
    uint count = 0;
    for (uint n = get_global_id(0); n < count_of(a); n += get_global_size(0)) {
        const uint4 i = unravel(n, a.ne);
        count += get_index(a, i) == get_index(b, i);
    }
    counts[get_local_id(0)] = count;
    BARRIER;
    if (get_local_id(0) > 0) return;
    for (uint t = 1; t < THREADS; t++) count += counts[t];
    atomic_add(words, count);
}
#endif

#ifdef BUILD_running_sum
// Each thread takes a stretch of the row, and starts from the total of those before.
KERNEL running_sum(PARAMETERS) {
    ARGUMENTS;
    local float totals[THREADS];
    const uint4 row = unravel_row(get_group_id(0), x.ne);
    const uint thread = get_local_id(0), stretch = CEIL_DIV(x.ne.x, THREADS);
    const uint first = thread * stretch, end = min(first + stretch, x.ne.x);
    global const uchar *in = at(x, row);
    global uchar *out = at(dst, row);
    float before = 0.0f, sum = 0.0f;
    for (uint i = first; i < end; i++) sum += get_in(x, in, i);
    totals[thread] = sum;
    BARRIER;
    for (uint t = 0; t < thread; t++) before += totals[t];
    sum = 0.0f;
    for (uint i = first; i < end; i++) {
        sum += get_in(x, in, i);
        put_in(dst, out, i, before + sum);
    }
}
#endif

#ifdef BUILD_arg_max
KERNEL arg_max(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    local uint places[THREADS];
    const uint row = get_group_id(0), thread = get_local_id(0);
    global const uchar *in = at(x, (uint4)(0, row, 0, 0));
    float top = -INFINITY;
    uint place = 0;
    for (uint i = thread; i < x.ne.x; i += THREADS) {
        const float value = get_in(x, in, i);
        place = value >= top ? i : place;
        top = fmax(top, value);
    }
    places[thread] = top == group_max(top, scratch) ? place : 0;
    BARRIER;
    if (thread > 0) return;
    place = 0;
    for (uint t = 0; t < THREADS; t++) place = max(place, places[t]);
    *(global uint *)at(dst, (uint4)(row, 0, 0, 0)) = place;
}
#endif

#ifdef BUILD_group_norm
// Each image of `image` elements is normalized in runs of `run`.
KERNEL group_norm(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint runs = CEIL_DIV(image, run), within = (uint)get_group_id(0) % runs * run;
    const uint start = (uint)get_group_id(0) / runs * image + within, count = min(run, image - within);
    const uint first = start + get_local_id(0), end = start + count;
    float mean = 0.0f, squares = 0.0f;
    for (uint n = first; n < end; n += THREADS) mean += nth(x, n);
    mean = group_sum(mean, scratch) / count;
    for (uint n = first; n < end; n += THREADS) {
        const float centred = nth(x, n) - mean;
        squares += centred * centred;
    }
    const float factor = 1.0f / sqrt(group_sum(squares, scratch) / count + eps);
    for (uint n = first; n < end; n += THREADS) put(dst, unravel(n, x.ne), (nth(x, n) - mean) * factor);
}
#endif
