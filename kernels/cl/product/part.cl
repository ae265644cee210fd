// A matrix of a product and where its results go. Results are dense F32, unless they go to a cache
// or are scattered.

#include "lib/activation.cl"

typedef struct {
    Tensor w;
    global uchar *dst;
    // The matrix for the `up` side of a gated unit, laid out as `w` is, and its bias.
    struct {
        global uchar *data;
        global const float *up_bias;
        float2 shape;
    } twin;
    // Added to each column, and to each element.
    global const float *bias, *residual;
    // With HAS_ADDS, whether the residual is there.
    uint adds;
    // The pairs in a head that rotates.
    Divisor head;
    // The row indices for a write to a cache, and that cache's rows.
    struct {
        global const uchar *ids;
        Divisor length;
        uint rows, stride;
    } cache;
    // For scatter.cl: the place of the first column, the planes of an image and their size, and the
    // places and phases along each side.
    struct {
        uint first, filters;
        uint2 size, places, phases;
    } scatter;
} Part;

#define ADDS_RESIDUAL(TYPE, p) (TYPE##HAS_RESIDUAL && (!TYPE##HAS_ADDS || (p).adds))

INLINE Tensor twin_of(Part p) {
    p.w.data = p.twin.data;
    return p.w;
}

// What is added to the result at `index`, which is in row `row`.
INLINE float addend(Part p, bool has_bias, bool has_residual, uint row, ulong index) {
    return (has_bias ? p.bias[row] : 0.0f) + (has_residual ? p.residual[index] : 0.0f);
}
