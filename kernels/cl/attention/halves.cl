// Elements e to e + 7 of a row of a cache, as halves; zeros unless `valid`.
INLINE uint4 TY_halves8(TY_Row row, uint e, bool valid) {
#if TY_ALIGNED && TY_TYPE == F16
    const uint4 halves = *(global const uint4 *)(row.data + 2 * e);
#else
    const uint4 halves = to_halves8(TY_load8(row, e));
#endif
    return valid ? halves : (uint4)(0);
}
