// Element-wise ops on any strides. FORMULA is an expression in `a`, `b` and the constants `k`.
// One thread takes UNIT elements: four where all rows are dense and aligned. The second source
// repeats to the result's shape.

#include "lib/activation.cl"

INLINE void load_unit(float *values, Tensor t, global const uchar *p) {
    if (UNIT == 4) vstore4(load4(p, t.type), 0, values);
    else values[0] = load(p, t.type);
}

KERNEL elementwise(PARAMETERS) {
    ARGUMENTS;
    if (GLOBAL_ID >= count_of(dst) / UNIT) return;
    const uint4 i = unravel(GLOBAL_ID * UNIT, dst.ne);
    float firsts[4] = {0.0f}, seconds[4] = {0.0f}, results[4];
    if (HAS_FIRST) load_unit(firsts, first, at(first, i));
    if (HAS_SECOND) load_unit(seconds, second, at_repeated(second, i));
    UNROLL for (uint e = 0; e < UNIT; e++) {
        const float a = firsts[e], b = seconds[e];
        results[e] = FORMULA;
    }
    if (UNIT == 4) store4(at(dst, i), DST_TYPE, vload4(0, results));
    else put(dst, i, results[0]);
}
