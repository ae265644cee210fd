// A kernel's way over an image of up to three dimensions. The patches under it are the columns of
// a matrix that is never stored whole: each element lies at the sum of its column's corner and its
// row's tap. Both are three coordinates and an offset in elements, and all of that may wrap around.

typedef struct {
    global const uchar *image;
    // Width, height, depth and channels: of the image, of its strides in elements, of the kernel.
    uint4 size, steps, taps;
    // The kernel's places along each dimension, then the images of the batch.
    uint4 places;
    uint item_step;
    uint3 stride, dilation, padding;
} Slide;

INLINE uint patch_length(Slide s) {
    return s.taps.x * s.taps.y * s.taps.z * s.taps.w;
}

INLINE uint4 with_offset(Slide s, uint3 i, uint outer) {
    return (uint4)(i, i.x * s.steps.x + i.y * s.steps.y + i.z * s.steps.z + outer);
}

INLINE uint4 corner_at(Slide s, uint4 place) {
    return with_offset(s, place.xyz * s.stride - s.padding, place.w * s.item_step);
}

INLINE uint4 tap_at(Slide s, uint4 tap) {
    return with_offset(s, tap.xyz * s.dilation, tap.w * s.steps.w);
}

INLINE uint4 corner_of(Slide s, uint column) {
    return corner_at(s, unravel(column, s.places));
}

// Past the end of a patch, the tap lies outside the image from every corner.
INLINE uint4 tap_of(Slide s, uint row) {
    uint4 tap = tap_at(s, unravel(row, s.taps));
    tap.x = row < patch_length(s) ? tap.x : 1u << 31;
    return tap;
}

INLINE bool is_inside(Slide s, uint4 i) {
    return (i.x < s.size.x) & (i.y < s.size.y) & (i.z < s.size.z);
}

// The element at a corner plus a tap, or 0 in the padding. Without a branch, as in dense.cl.
INLINE float element_at(Slide s, uint4 i) {
    const bool inside = is_inside(s, i);
    const float x = load(s.image + (ulong)(inside ? i.w : 0) * SIZE_OF(IMAGE_TYPE), IMAGE_TYPE);
    return inside ? x : 0.0f;
}
