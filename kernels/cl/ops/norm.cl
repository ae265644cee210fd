// Normalizes rows, one a work-group, whose threads take its elements in turn.

#define RMS 1
#define LAYER 2
#define L2 3

KERNEL norm(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GROUP_SCRATCH);
    const uint4 row = unravel_row(GROUP_ID, x.ne);
    const uint thread = get_local_id(0), length = x.ne.x;
    global const uchar *in = at(x, row);

    float mean = 0.0f, squares = 0.0f;
#if KIND == LAYER
    for (uint i = thread; i < length; i += THREADS) mean += get_in(x, in, i);
    mean = group_sum(mean, scratch) / length;
#endif
    for (uint i = thread; i < length; i += THREADS) {
        const float centred = get_in(x, in, i) - mean;
        squares += centred * centred;
    }
    squares = group_sum(squares, scratch);
    const float factor = 1.0f / (KIND == L2 ? fmax(sqrt(squares), eps) : sqrt(squares / length + eps));

    global uchar *out = at(dst, row);
    for (uint i = thread; i < length; i += THREADS) put_in(dst, out, i, (get_in(x, in, i) - mean) * factor);
}
