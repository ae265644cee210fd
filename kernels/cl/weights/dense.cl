// Reads rows of a plain type; see contract.cl. Integers cannot be TY_ALIGNED.
// With TY_ALIGNED, rows are dense and on 16-byte bounds, and reads stay inside them. Without,
// any strides and lengths do, and elements past the end of a row are 0.
// With TY_WOVEN, each eight groups share out their 256 elements in turn, 16 bytes at a
// time, so that neighbouring threads load neighbouring words.

#define TY_DENSE 1
#define TY_SIZE SIZE_OF(TY_TYPE)
#define TY_RAW_HALVES (TY_ALIGNED && TY_SIZE == 2)
#define TY_RAW_BYTES (TY_ALIGNED && TY_SIZE == 1)

typedef struct {
    global const uchar *data;
    ulong stride;
    // Mesa 22 miscompiles an array of these unless the padding has a name.
    uint length, padding;
} TY_Row;

typedef struct {
    uint4 words[TY_ALIGNED ? 2 * TY_SIZE : 8];
} TY_Group;

INLINE TY_Row TY_row(Tensor t, uint row, uint i2, uint i3) {
    TY_Row r;
    r.data = at(t, (uint4)(0, row, i2, i3));
    r.stride = t.nb.x;
    r.length = t.ne.x;
    return r;
}

// No branch guards the load. LLVM would thread such branches into a loop with two entries, on which
// PoCL 3.1 overflows its stack.
INLINE float TY_element(TY_Row r, uint e) {
    const float x = load(r.data + min(e, r.length - 1) * r.stride, TY_TYPE);
    return e < r.length ? x : 0.0f;
}

INLINE float4 TY_elements(TY_Row r, uint e) {
    return (float4)(TY_element(r, e), TY_element(r, e + 1), TY_element(r, e + 2), TY_element(r, e + 3));
}

INLINE float4 TY_from_halves(uint2 bits) {
    if (TY_TYPE == F16) return (float4)(from_half2(bits.x), from_half2(bits.y));
    return (float4)(from_bfloat2(bits.x), from_bfloat2(bits.y));
}

INLINE TY_Group TY_fetch(TY_Row r, uint group) {
    TY_Group g;
#if TY_WOVEN
    global const uchar *first = r.data + group / 8 * 256 * TY_SIZE + group % 8 * 16;
    UNROLL for (uint i = 0; i < 2 * TY_SIZE; i++) g.words[i] = load_words(first + 128 * i, 4, TY_STREAMED);
#elif TY_ALIGNED
    UNROLL for (uint i = 0; i < 2 * TY_SIZE; i++) g.words[i] = ((global const uint4 *)r.data)[group * 2 * TY_SIZE + i];
#else
    UNROLL for (uint i = 0; i < 8; i++) g.words[i] = as_uint4(TY_elements(r, 32 * group + 4 * i));
#endif
    return g;
}

INLINE TY_Row TY_skip(TY_Row r, uint groups) {
    r.data += 32 * groups * (TY_ALIGNED ? TY_SIZE : r.stride);
    r.length -= 32 * groups;
    return r;
}

INLINE void TY_prefetch_group(TY_Row r, uint group) {
    if (TY_ALIGNED) prefetch_line(r.data + group * 32 * TY_SIZE);
}

INLINE float4 TY_group_scales(TY_Group g, uint group) {
    return (float4)(1.0f, 1.0f, 0.0f, 0.0f);
}

INLINE float4 TY_values(TY_Group g, float4 scales, uint i) {
#if TY_RAW_HALVES
    return TY_from_halves(i % 2 ? g.words[i / 2].zw : g.words[i / 2].xy);
#elif TY_RAW_BYTES
    return from_float8s(word_of(g.words[i / 4], i % 4));
#else
    return as_float4(g.words[i]);
#endif
}

INLINE float8 TY_load8(TY_Row r, uint e) {
#if TY_RAW_HALVES
    const uint4 bits = *(global const uint4 *)(r.data + 2 * e);
    return (float8)(TY_from_halves(bits.xy), TY_from_halves(bits.zw));
#elif TY_RAW_BYTES
    const uint2 bits = *(global const uint2 *)(r.data + e);
    return (float8)(from_float8s(bits.x), from_float8s(bits.y));
#elif TY_ALIGNED
    return (float8)(load4(r.data + 4 * e, F32), load4(r.data + 4 * e + 16, F32));
#else
    return (float8)(TY_elements(r, e), TY_elements(r, e + 4));
#endif
}
