// Decodes a quantized cache to contiguous halves, eight for each thread.

KERNEL attention_decode(PARAMETERS) {
    ARGUMENTS;
    const uint n = get_global_id(0);
    if (n >= count_of(cache) / 8) return;
    // Heads are neighbours in a cache, so they stay so.
    const uint4 i = unravel(8 * n, cache.ne.xzyw);
    vstorea_half8_rte(CACHE_load8(CACHE_row(cache, i.z, i.y, i.w), i.x), n, (global half *)halves);
}
