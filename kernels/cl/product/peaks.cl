// Each work-group's largest magnitude in its share of a tensor. Infinities and NaNs are left out,
// so that they spoil only the results that they take part in.

KERNEL find_peaks(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint count = count_of(x);
    float largest = 0.0f;
    for (uint first = get_group_id(0) * DEPTH * THREADS; first < count; first += DEPTH * get_global_size(0)) {
        UNROLL for (uint i = 0; i < DEPTH; i++) {
            const uint n = min(first + i * THREADS + (uint)get_local_id(0), count - 1);
            const float size = fabs(DENSE ? load(x.data + (ulong)n * SIZE_OF(X_TYPE), X_TYPE) : nth(x, n));
            largest = fmax(largest, size < INFINITY ? size : 0.0f);
        }
    }
    largest = group_max(largest, scratch);
    if (get_local_id(0) == 0) peaks[get_group_id(0)] = largest;
}
