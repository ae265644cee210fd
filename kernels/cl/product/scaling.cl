// What brings this magnitude just below 2^15, so that a column fits half precision, and its inverse.
INLINE float2 scales_for(float largest) {
    const uint exponent = clamp(as_uint(largest) >> 23, 32u, 254u);
    return (float2)(as_float((268 - exponent) << 23), as_float((exponent - 14) << 23));
}
