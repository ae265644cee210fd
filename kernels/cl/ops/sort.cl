// Sorts rows, and stores as many of the first indices as the result has room for.
// A key holds an element's bits above its index, so no two are equal, and a key's place is the
// number of keys below it. Runs of RUN keys are sorted by counting, then merged in pairs.

// Stores a key for the next merge or, if its run is the whole row, stores its index.
INLINE void place_key(Tensor dst, uint4 start, global ulong *keys, uint row, uint length, uint run, uint first, uint place, ulong key) {
    if (place >= dst.ne.x) return;
    if (run < length) keys[(ulong)row * length + first + place] = key;
    else *(global uint *)(at(dst, start) + place * dst.nb.x) = (uint)key;
}

#ifdef BUILD_sort_merge
// A thread finds the place of one key in the neighbouring run of `run` keys.
KERNEL sort_merge(PARAMETERS) {
    ARGUMENTS;
    const uint n = get_global_id(0), row = n / length, i = n % length, own = i / run;
    if (n >= count || i % run >= dst.ne.x) return;
    global const ulong *keys = from + (ulong)row * length;
    const ulong key = keys[i];
    const uint other = min((own ^ 1) * run, length);
    uint low = 0, high = min(min(run, length - other), dst.ne.x);
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (keys[other + middle] < key) low = middle + 1;
        else high = middle;
    }
    place_key(dst, unravel_row(row, dst.ne), to, row, length, 2 * run, (own & ~1u) * run, i % run + low, key);
}
#endif

#ifdef BUILD_sort_runs
// `flip` is all ones for a descending order.
KERNEL sort_runs(PARAMETERS) {
    ARGUMENTS;
    LOCAL(ulong, keys, RUN);
    const uint row = quotient(GROUP_ID, runs), first = ((uint)GROUP_ID - row * runs.z) * RUN;
    const uint count = min((uint)RUN, x.ne.x - first);
    const uint4 start = row_start(rows, row);
    UNROLL_BY(1) for (uint i = get_local_id(0); i < count; i += THREADS) {
        const uint bits = as_uint(get_in(x, at(x, start), first + i));
        keys[i] = upsample(bits ^ (bits >> 31 ? UINT_MAX : 1u << 31) ^ flip, first + i);
    }
    BARRIER;
    UNROLL_BY(1) for (uint i = get_local_id(0); i < count; i += THREADS) {
        const ulong key = keys[i];
        uint place = 0;
        for (uint j = 0; j < count; j++) place += keys[j] < key;
        place_key(dst, start, to, row, x.ne.x, RUN, first, place, key);
    }
}
#endif
