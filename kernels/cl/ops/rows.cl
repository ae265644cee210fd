// Copies, row lookups and row writes, with conversion. One thread moves UNIT elements: one of a
// plain type, four where both sides are dense and aligned, or a group where one is quantized.
// SRC and DST are the plain types; RAW_BYTES copies that many bytes a unit without conversion.

// Moves the unit at element `from` of `src` to element `to` of `dst`.
INLINE void move_unit(Tensor dst, uint4 to, Tensor src, uint4 from) {
#if DEQUANTIZE
    const T_Group g = T_fetch(T_row(src, from.y, from.z, from.w), from.x / 32);
    const float4 scales = T_group_scales(g, from.x / 32);
    global uchar *p = at(dst, to);
    UNROLL for (uint i = 0; i < 8; i++, p += 4 * dst.nb.x) {
        const float4 x = T_values(g, scales, i);
        store(p, DST, x.x);
        store(p + dst.nb.x, DST, x.y);
        store(p + 2 * dst.nb.x, DST, x.z);
        store(p + 3 * dst.nb.x, DST, x.w);
    }
#elif QUANTIZE
    float x[32];
    global const uchar *p = at(src, from);
    UNROLL for (uint i = 0; i < 32; i++) x[i] = load(p + i * src.nb.x, SRC);
    to.x /= 32;
    T_encode(at(dst, to), x);
#elif RAW_BYTES
    to.x /= UNIT;
    from.x /= UNIT;
    global RAW_WORD *out = (global RAW_WORD *)at(dst, to);
    global const RAW_WORD *in = (global const RAW_WORD *)at(src, from);
    for (uint i = 0; i < RAW_BYTES / sizeof(RAW_WORD); i++) out[i] = in[i];
#elif UNIT == 4
    store4(at(dst, to), DST, load4(at(src, from), SRC));
#else
    store(at(dst, to), DST, load(at(src, from), SRC));
#endif
}

INLINE void clear_unit(Tensor dst, uint4 to) {
#if RAW_BYTES
    to.x /= UNIT;
    for (uint i = 0; i < RAW_BYTES; i++) at(dst, to)[i] = 0;
#elif QUANTIZE
    to.x /= 32;
    T_clear(at(dst, to));
#else
    for (uint i = 0; i < UNIT; i++) store(at(dst, to) + i * dst.nb.x, DST, 0.0f);
#endif
}

KERNEL copy(uint units, TENSOR_ARG(dst), TENSOR_ARG(src)) {
    const uint n = get_global_id(0);
    if (n < units) move_unit(TENSOR(dst), unravel(n * UNIT, dst_ne), TENSOR(src), unravel(n * UNIT, src_ne));
}

// A row whose index is out of range is zeros.
KERNEL get_rows(uint units, TENSOR_ARG(dst), TENSOR_ARG(src), TENSOR_ARG(ids)) {
    const uint n = get_global_id(0);
    if (n >= units) return;
    const uint4 to = unravel(n * UNIT, dst_ne);
    const uint row = load_index(at(TENSOR(ids), (uint4)(to.yzw, 0)), IDS);
    if (row < src_ne.y) move_unit(TENSOR(dst), to, TENSOR(src), (uint4)(to.x, row, to.zw));
    else clear_unit(TENSOR(dst), to);
}

// A row whose index is out of range is dropped.
KERNEL set_rows(uint units, TENSOR_ARG(dst), TENSOR_ARG(src), TENSOR_ARG(ids)) {
    const uint n = get_global_id(0);
    if (n >= units) return;
    const uint4 from = unravel(n * UNIT, src_ne);
    const uint row = load_index(at_repeated(TENSOR(ids), (uint4)(from.yzw, 0)), IDS);
    if (row < dst_ne.y) move_unit(TENSOR(dst), (uint4)(from.x, row, from.zw), TENSOR(src), from);
}
