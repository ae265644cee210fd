// Copies, row lookups and row writes, with conversion. One thread moves UNIT elements: one of a
// plain type, four where both sides are dense and aligned, or a group or a block of a quantized one.

#define NUMBERS 1
#define RAW 2
#define DECODE 3
#define ENCODE 4

typedef struct {
    Tensor dst, src;
    uint units;
} Move;

// Moves the unit at element `from` of `src` to element `to` of `dst`.
INLINE void move_unit(Tensor dst, uint4 to, Tensor src, uint4 from) {
#if CONVERSION == DECODE
    const SRC_Group g = SRC_fetch(SRC_row(src, from.y, from.z, from.w), from.x / 32);
    const float4 scales = SRC_group_scales(g, from.x / 32);
    global uchar *p = at(dst, to);
    UNROLL for (uint i = 0; i < 8; i++) {
        const float4 x = SRC_values(g, scales, i);
        put_in(dst, p, 4 * i, x.x);
        put_in(dst, p, 4 * i + 1, x.y);
        put_in(dst, p, 4 * i + 2, x.z);
        put_in(dst, p, 4 * i + 3, x.w);
    }
#elif CONVERSION == ENCODE
    float x[UNIT];
    global const uchar *p = at(src, from);
    UNROLL_BY(32) for (uint i = 0; i < UNIT; i++) x[i] = get_in(src, p, i);
    to.x /= UNIT;
    DST_encode(at(dst, to), x);
#elif CONVERSION == RAW
    to.x /= UNIT;
    from.x /= UNIT;
    global WORD *out = (global WORD *)at(dst, to);
    global const WORD *in = (global const WORD *)at(src, from);
    for (uint i = 0; i < WORDS; i++) out[i] = in[i];
#elif UNIT == 4
    store4(at(dst, to), DST_TYPE, load4(at(src, from), SRC_TYPE));
#else
    put(dst, to, get(src, from));
#endif
}

#ifdef BUILD_copy
KERNEL copy(PARAMETERS) {
    ARGUMENTS;
    const uint n = GLOBAL_ID;
    if (n < moving.units) move_unit(moving.dst, unravel(n * UNIT, moving.dst.ne), moving.src, unravel(n * UNIT, moving.src.ne));
}
#endif

#ifdef BUILD_get_rows
INLINE void clear_unit(Tensor dst, uint4 to) {
#if CONVERSION == RAW || CONVERSION == ENCODE
    to.x /= UNIT;
    for (uint i = 0; i < WORDS; i++) ((global WORD *)at(dst, to))[i] = 0;
#else
    for (uint i = 0; i < UNIT; i++) put_in(dst, at(dst, to), i, 0.0f);
#endif
}

// A row whose index is out of range is zeros.
KERNEL get_rows(PARAMETERS) {
    ARGUMENTS;
    const uint n = GLOBAL_ID;
    if (n >= moving.units) return;
    const uint4 to = unravel(n * UNIT, moving.dst.ne);
    const uint row = get_index(ids, (uint4)(to.yzw, 0));
    if (row < moving.src.ne.y) move_unit(moving.dst, to, moving.src, (uint4)(to.x, row, to.zw));
    else clear_unit(moving.dst, to);
}
#endif

#ifdef BUILD_set_rows
// A row whose index is out of range is dropped.
KERNEL set_rows(PARAMETERS) {
    ARGUMENTS;
    const uint n = GLOBAL_ID;
    if (n >= moving.units) return;
    const uint4 from = unravel(n * UNIT, moving.src.ne);
    const uint row = get_index(ids, (uint4)(from.yzw, 0) % ids.ne);
    if (row < moving.dst.ne.y) move_unit(moving.dst, (uint4)(from.x, row, from.zw), moving.src, from);
}
#endif
