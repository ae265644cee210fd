// How tiled.cl sums products of words, four sums at a time. A word is a float or, with HALVES, two
// neighbouring terms of a sum. A run is some words' sums before they join the floats.

#define PER_WORD (1 + HALVES)
// Sums into a float may take subnormal halves for 0, so small factors are raised by this.
#if HALVES && defined(dot_halves)
#define HEADROOM 1024.0f
#else
#define HEADROOM 1.0f
#endif

// Halves are summed in half precision, unless the device can sum them into a float.
#if HALVES && !defined(dot_halves)
#define NARROW_SUMS 1
typedef uint4 Run;

INLINE Run open_run(float4 sums) {
    return 0;
}

INLINE Run add_products(Run run, uint4 a, uint b) {
    return (uint4)(fma_halves(a.x, b, run.x), fma_halves(a.y, b, run.y), fma_halves(a.z, b, run.z), fma_halves(a.w, b, run.w));
}

INLINE float4 close_run(Run run, float4 sums) {
    const float8 both = (float8)(from_half2(run.x), from_half2(run.y), from_half2(run.z), from_half2(run.w));
    return sums + both.even + both.odd;
}
#else
#define NARROW_SUMS 0
typedef float4 Run;

INLINE Run open_run(float4 sums) {
    return sums;
}

INLINE Run add_products(Run run, uint4 a, uint b) {
#if HALVES
    return (float4)(dot_halves(a.x, b, run.x), dot_halves(a.y, b, run.y), dot_halves(a.z, b, run.z), dot_halves(a.w, b, run.w));
#else
    return run + as_float4(a) * as_float(b);
#endif
}

INLINE float4 close_run(Run run, float4 sums) {
    return run;
}
#endif

// Four words, of which `second` is part only with HALVES.
INLINE uint4 to_words(float4 first, float4 second) {
    return HALVES ? to_halves8((float8)(first.x, second.x, first.y, second.y, first.z, second.z, first.w, second.w)) : as_uint4(first);
}
