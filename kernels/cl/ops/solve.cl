// Solves lower triangular F32 systems by substitution. A thread takes one right side, and reads
// its earlier results back.

KERNEL solve_triangular(PARAMETERS) {
    ARGUMENTS;
    const uint n = get_global_id(0);
    if (n >= count_of(b) / b.ne.y) return;
    const uint4 side = unravel(n, (uint4)(b.ne.x, 1, b.ne.zw));
    global uchar *out = at(dst, side);
    for (uint i = 0; i < b.ne.y; i++) {
        global const uchar *factors = at(a, (uint4)(0, i, side.zw));
        float known = 0.0f;
        for (uint t = 0; t < i; t++) known += load(factors + t * a.nb.x, F32) * load(out + t * dst.nb.y, F32);
        const float rest = load(at(b, side) + i * b.nb.y, F32) - known;
        store(out + i * dst.nb.y, F32, rest / load(factors + i * a.nb.x, F32));
    }
}
