// Keys and values as halves. Past the band's span, and past a head, they are zeros.

#include "attention/band.cl"
#include K "attention/halves.cl"
#include V "attention/halves.cl"

INLINE uint4 key_halves(Attention a, Band b, uint key, uint e) {
    return K_halves8(key_row(a, b.cache, min(key, b.span.y - 1)), min(e, DK8 - 8u), key < b.span.y && e < DK8);
}

INLINE uint4 value_halves(Attention a, Band b, uint key, uint e) {
    return V_halves8(value_row(a, b.cache, min(key, b.span.y - 1)), min(e, DV8 - 8u), key < b.span.y && e < DV8);
}

// Eight halves each of two keys' values, paired element by element, since sums run along the keys.
INLINE uint8 paired(uint4 x, uint4 y) {
    uint8 pairs;
    pairs.even = (x & 0xffffu) | y << 16;
    pairs.odd = x >> 16 | (y & 0xffff0000u);
    return pairs;
}

INLINE uint8 value_pairs(Attention a, Band b, uint key, uint other, uint e) {
    return paired(value_halves(a, b, key, e), value_halves(a, b, other, e));
}

// The thread's number, seeming to depend on a key. What follows from it is then worked out where it
// is used, and does not wait in registers through the whole loop over the keys.
INLINE uint thread_at(uint key) {
    return get_local_id(0) + (key >> 31);
}
