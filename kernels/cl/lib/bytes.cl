// Loads and byte arithmetic for the weight types. ggml's blocks are aligned to two bytes at
// most, so wide loads say whether their address is `aligned` to their size.

INLINE uint load_u16(global const uchar *p) {
    return *(global const ushort *)p;
}

INLINE uint load_u32(global const uchar *p, bool aligned) {
    return aligned ? *(global const uint *)p : load_u16(p) | load_u16(p + 2) << 16;
}

INLINE uint4 load_u128(global const uchar *p, bool aligned) {
    if (aligned) return *(global const uint4 *)p;
    return (uint4)(load_u32(p, false), load_u32(p + 4, false), load_u32(p + 8, false), load_u32(p + 12, false));
}

INLINE uint4 load_words(global const uchar *p, int count, bool streamed) {
    return streamed ? load_streamed(p, count) : load_cached(p, count);
}

// Four bytes below 16 as four nibbles, and back.
INLINE uint to_nibbles(uint bytes) {
    const uint pairs = bytes | bytes >> 4;
    return (pairs & 0xff) | (pairs >> 8 & 0xff00);
}

INLINE uint from_nibbles(uint nibbles) {
    const uint pairs = (nibbles & 0xff) | (nibbles << 8 & 0xff0000);
    return (pairs | pairs << 4) & BYTES4(15);
}

// The four low bits, one in each byte.
INLINE uint from_bits(uint bits) {
    return (bits & 15) * 0x00204081u & BYTES4(1);
}

// The four levels of a codebook's entry, or one half of an entry of eight.
INLINE uint entry(global const uint *codebook, uint code) {
    return codebook[code];
}

INLINE uint wide_entry(global const uint *codebook, uint code, bool second_half) {
    const uint2 both = ((global const uint2 *)codebook)[code];
    return second_half ? both.y : both.x;
}

// The odd factor that a field stands for.
INLINE float odd(uint field) {
    return 2 * field + 1;
}

// Each byte plus BYTE_BIAS, as a float. Building the bits is faster than a conversion on GPUs.
#define BYTE_BIAS 256.0f
INLINE float4 biased_bytes(uint word) {
    const uint4 placed = (uint4)(word << 15, word << 7, word >> 1, word >> 9);
    return as_float4((placed & 0x007f8000u) | 0x43800000u);
}

// Four floats from -128 to 127, rounded to signed bytes.
INLINE uint round_to_bytes(float4 x) {
    // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
    const uint4 q = as_uint4(x + 12582912.0f);
    return permute_bytes(permute_bytes(q.x, q.y, 0x40), permute_bytes(q.z, q.w, 0x40), 0x5410);
}

INLINE uint4 to_halves8(float8 x) {
    return (uint4)(to_halves(x.s01), to_halves(x.s23), to_halves(x.s45), to_halves(x.s67));
}

INLINE void clear_bytes(global uchar *p, uint count) {
    for (uint i = 0; i < count; i++) p[i] = 0;
}
