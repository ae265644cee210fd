// Moves rows to and from the dense rows of type STAGED_TYPE that CLBlast works on, one a work-group.
// With factors, each column gets this Euclidean length, at which neither it nor its sums overflow
// half precision.
#define COLUMN_NORM 16.0f

#ifdef BUILD_stage_gemm
KERNEL stage_gemm(PARAMETERS) {
    ARGUMENTS;
    const uint thread = get_local_id(0);
    const uint4 row = unravel_row(get_group_id(0), x.ne);
    global const uchar *in = at(x, row);
    global uchar *out = staged + get_group_id(0) * pitch;
    float factor = 1.0f;
#if HAS_FACTORS
    local float scratch[GROUP_SCRATCH];
    float squares = 0.0f;
    for (uint i = thread; i < x.ne.x; i += THREADS) squares += get_in(x, in, i) * get_in(x, in, i);
    factor = fmax(sqrt(group_sum(squares, scratch)) / COLUMN_NORM, 1e-18f);
    if (thread == 0) factors[get_group_id(0)] = factor;
#endif
    for (uint i = thread; i < x.ne.x; i += THREADS) store(out + i * SIZE_OF(STAGED_TYPE), STAGED_TYPE, get_in(x, in, i) / factor);
}
#endif

#ifdef BUILD_finish_gemm
KERNEL finish_gemm(PARAMETERS) {
    ARGUMENTS;
    const uint row = get_group_id(0);
    global const uchar *in = staged + row * pitch;
    global uchar *out = at(dst, unravel_row(row, dst.ne));
    const float factor = HAS_FACTORS ? factors[row] : 1.0f;
    for (uint i = get_local_id(0); i < dst.ne.x; i += THREADS) {
        put_in(dst, out, i, load(in + i * SIZE_OF(STAGED_TYPE), STAGED_TYPE) * factor);
    }
}
#endif
