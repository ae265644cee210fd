// The windows, positions and time steps of vision encoders and diffusion models. A thread takes
// one element of the result.

#ifdef BUILD_partition
KERNEL partition(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint side = dst.ne.y, across = CEIL_DIV(x.ne.y, side);
    const uint2 from = (uint2)(i.w % across, i.w / across) * side + i.yz;
    put(dst, i, all(from < x.ne.yz) ? get(x, (uint4)(i.x, from, 0)) : 0.0f);
}
#endif

#ifdef BUILD_unpartition
KERNEL unpartition(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint side = x.ne.y, across = CEIL_DIV(dst.ne.y, side);
    put(dst, i, get(x, (uint4)(i.x, i.yz % side, i.z / side * across + i.y / side)));
}
#endif

#ifdef BUILD_get_positions
KERNEL get_positions(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    put(dst, i, get(x, (uint4)(i.x, i.z + dst.ne.y - 1 - i.y, 0, 0)));
}
#endif

#ifdef BUILD_add_positions
KERNEL add_positions(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint side = across.ne.x;
    const uint3 query = (uint3)(i.y % across.ne.y, i.y / across.ne.y, i.z);
    put(dst, i, get(x, i) + get(across, (uint4)(i.x % side, query)) + get(down, (uint4)(i.x / side, query)));
}
#endif

#ifdef BUILD_embed_steps
KERNEL embed_steps(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    const uint count = dst.ne.x / 2, n = i.x < count ? i.x : i.x - count;
    const float angle = get(x, (uint4)(i.y, 0, 0, 0)) * exp(-log_period * n / count);
    put(dst, i, i.x < count ? cos(angle) : n < count ? sin(angle) : 0.0f);
}
#endif
