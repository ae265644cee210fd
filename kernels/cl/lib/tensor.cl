// Tensors, and their elements as floats.

#include "lib/divisor.cl"

// ggml's numbers for the plain types, and the type of a tensor that is absent.
#define F32 0
#define F16 1
#define I32 26
#define I64 27
#define BF16 30
#define F8_E4M3 43
#define ABSENT (-1)

#define SIZE_OF(type) ((type) == I64 ? 8 : (type) == F16 || (type) == BF16 ? 2 : (type) == F8_E4M3 ? 1 : 4)

// Sizes in elements and strides in bytes, dimension 0 first. `type` is always a constant, so a
// choice by it costs nothing.
typedef struct {
    global uchar *data;
    global const uint *codebook;
    uint4 ne;
    ulong4 nb;
    int type;
} Tensor;

INLINE Tensor make_tensor(global uchar *data, uint4 ne, ulong4 nb, int type) {
    Tensor t;
    t.data = data;
    t.codebook = 0;
    t.ne = ne;
    t.nb = nb;
    t.type = type;
    return t;
}

INLINE uint count_of(Tensor t) {
    return t.ne.x * t.ne.y * t.ne.z * t.ne.w;
}

// The coordinates of the nth element of a shape.
INLINE uint4 unravel(uint n, uint4 ne) {
    const uint row = n / ne.x, plane = row / ne.y, cube = plane / ne.z;
    return (uint4)(n - row * ne.x, row - plane * ne.y, plane - cube * ne.z, cube);
}

// The coordinates of the start of the nth row.
INLINE uint4 unravel_row(uint n, uint4 ne) {
    return unravel(n, (uint4)(1, ne.y, ne.z, ne.w));
}

// In a kernel that gives each element of `t` a thread: declares `i`, its coordinates, or returns.
#define OWN_ELEMENT(i, t)                 \
    if (GLOBAL_ID >= count_of(t)) return; \
    const uint4 i = unravel(GLOBAL_ID, t.ne)

INLINE global uchar *at(Tensor t, uint4 i) {
    return t.data + i.x * t.nb.x + i.y * t.nb.y + i.z * t.nb.z + i.w * t.nb.w;
}

// As `at`, for a tensor that repeats to a larger shape.
INLINE global uchar *at_repeated(Tensor t, uint4 i) {
    return at(t, i % t.ne);
}

INLINE float from_half(uint bits) {
    return from_half2(bits).x;
}

INLINE float2 from_bfloat2(uint bits) {
    return (float2)(as_float(bits << 16), as_float(bits & 0xffff0000u));
}

INLINE uint to_bfloat(float x) {
    const uint bits = as_uint(x);
    return isnan(x) ? (bits >> 16) | 64 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// Four 8-bit floats. Moved down a bit, each is the half of 2^-8 times its value, except NaN: only
// that carries into the sign when 1 is added, and gains the top bit of the exponent.
INLINE float4 from_float8s(uint word) {
    const uint2 pairs = (uint2)(permute_bytes(word, 0, 0x1404), permute_bytes(word, 0, 0x3424));
    const uint2 sizes = pairs >> 1 & 0x3f803f80u;
    const uint2 halves = (pairs & 0x80008000u) | sizes | ((sizes + 0x00800080u) & 0x40004000u);
    return (float4)(from_half2(halves.x), from_half2(halves.y)) * 256.0f;
}

// Rounds to the nearest, ties to even, and saturates at 448.
INLINE uint to_float8(float x) {
    const float size = fmin(fabs(x), 448.0f);
    const uint bits = as_uint(size), normal = ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3);
    return isnan(x) ? 0x7f : (as_uint(x) >> 24 & 0x80) | (size < 0x1p-6f ? convert_uint_rte(size * 512.0f) : normal);
}

INLINE float load(global const uchar *p, int type) {
    if (type == F16) return vload_half(0, (global const half *)p);
    if (type == BF16) return as_float((uint)*(global const ushort *)p << 16);
    if (type == F8_E4M3) return from_float8s(*p).x;
    if (type == I32) return (float)*(global const int *)p;
    return *(global const float *)p;
}

INLINE void store(global uchar *p, int type, float x) {
    if (type == F16) vstore_half_rte(x, 0, (global half *)p);
    else if (type == BF16) *(global ushort *)p = to_bfloat(x);
    else if (type == F8_E4M3) *p = to_float8(x);
    else if (type == I32) *(global int *)p = convert_int_sat(x);
    else *(global float *)p = x;
}

INLINE float get(Tensor t, uint4 i) {
    return load(at(t, i), t.type);
}

INLINE void put(Tensor t, uint4 i, float x) {
    store(at(t, i), t.type, x);
}

// The nth element, whatever the shape.
INLINE float nth(Tensor x, uint n) {
    return get(x, unravel(n, x.ne));
}

// Element `e` of the row of `t` that starts at `row`.
INLINE float get_in(Tensor t, global const uchar *row, uint e) {
    return load(row + e * t.nb.x, t.type);
}

INLINE void put_in(Tensor t, global uchar *row, uint e, float x) {
    store(row + e * t.nb.x, t.type, x);
}

// Four neighbours of F32, F16 or BF16, at an address aligned to their joint size.
INLINE float4 load4(global const uchar *p, int type) {
    if (type == F32) return *(global const float4 *)p;
    const uint2 bits = *(global const uint2 *)p;
    if (type == F16) return (float4)(from_half2(bits.x), from_half2(bits.y));
    return (float4)(from_bfloat2(bits.x), from_bfloat2(bits.y));
}

INLINE void store4(global uchar *p, int type, float4 x) {
    if (type == F32) *(global float4 *)p = x;
    else if (type == F16) vstorea_half4_rte(x, 0, (global half *)p);
    else *(global ushort4 *)p = (ushort4)(to_bfloat(x.x), to_bfloat(x.y), to_bfloat(x.z), to_bfloat(x.w));
}

// A row index. One that is negative or huge comes back past every tensor.
INLINE uint index_from(uint2 words) {
    return words.y != 0 ? UINT_MAX : words.x;
}

INLINE uint2 load_index_words(global const uchar *p, int type) {
    global const uint *words = (global const uint *)p;
    return (uint2)(words[0], type == I64 ? words[1] : 0);
}

INLINE uint load_index(global const uchar *p, int type) {
    return index_from(load_index_words(p, type));
}

INLINE uint get_index(Tensor ids, uint4 i) {
    return load_index(at(ids, i), ids.type);
}
