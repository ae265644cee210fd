// Reductions over a team: `lanes` neighbouring threads, a power of two.
// Every thread of the work-group must make each call, since the portable form has barriers.

// Floats of local memory that a reduction of `count` values a thread needs.
#if SHUFFLE_LANES
#define TEAM_SCRATCH(count, lanes) ((lanes) > SHUFFLE_LANES ? (count) * THREADS / SHUFFLE_LANES : 1)
#else
#define TEAM_SCRATCH(count, lanes) ((count) * (THREADS + 1 + THREADS / (lanes)))
#endif

INLINE float combine(float a, float b, bool is_max) {
    return is_max ? fmax(a, b) : a + b;
}

// Replaces each of `count` values by its sum or maximum over the team, in every thread.
INLINE void team_reduce(float *values, const uint count, const uint lanes, const bool is_max, local float *scratch) {
    const uint thread = get_local_id(0), lane = thread % lanes;
#if SHUFFLE_LANES
    UNROLL for (uint distance = SHUFFLE_LANES / 2; distance > 0; distance /= 2) {
        if (distance >= lanes) continue;
        UNROLL for (uint i = 0; i < count; i++) values[i] = combine(values[i], shuffle_xor(values[i], distance), is_max);
    }
    if (lanes <= SHUFFLE_LANES) return;
    BARRIER;
    UNROLL for (uint i = 0; i < count; i++) {
        if (thread % SHUFFLE_LANES == 0) scratch[i * (THREADS / SHUFFLE_LANES) + thread / SHUFFLE_LANES] = values[i];
    }
    BARRIER;
    UNROLL for (uint i = 0; i < count; i++) {
        local const float *parts = scratch + i * (THREADS / SHUFFLE_LANES) + (thread - lane) / SHUFFLE_LANES;
        // Lanes share out many parts, four each.
        const uint warps = lanes / SHUFFLE_LANES, sharers = warps > 8 ? min(warps / 4, (uint)SHUFFLE_LANES) : 1;
        parts += lane % sharers * (warps / sharers);
        values[i] = parts[0];
        UNROLL for (uint w = 1; w < warps / sharers; w++) values[i] = combine(values[i], parts[w], is_max);
        UNROLL for (uint distance = sharers / 2; distance > 0; distance /= 2) {
            values[i] = combine(values[i], shuffle_xor(values[i], distance), is_max);
        }
    }
#else
    if (lanes == 1) return;
#if SUBGROUPS
    // The compiler picks a subgroup's size for each kernel.
    if (lanes <= get_max_sub_group_size()) {
        UNROLL for (uint distance = lanes / 2; distance > 0; distance /= 2) {
            UNROLL for (uint i = 0; i < count; i++) values[i] = combine(values[i], sub_group_shuffle_xor(values[i], distance), is_max);
        }
        return;
    }
#endif
    // Lane i adds up value i. The odd row length keeps those lanes on different banks.
    local float *totals = scratch + count * (THREADS + 1) + thread / lanes * count;
    UNROLL for (uint i = 0; i < count; i++) scratch[i * (THREADS + 1) + thread] = values[i];
    BARRIER;
    for (uint i = lane; i < count; i += lanes) {
        local const float *parts = scratch + i * (THREADS + 1) + thread - lane;
        float total = parts[0];
        UNROLL_BY(8) for (uint l = 1; l < lanes; l++) total = combine(total, parts[l], is_max);
        totals[i] = total;
    }
    BARRIER;
    UNROLL for (uint i = 0; i < count; i++) values[i] = totals[i];
#endif
}

#define GROUP_SCRATCH (TEAM_SCRATCH(1, THREADS) + THREADS / 8)

// The sum or maximum over the whole work-group, with GROUP_SCRATCH floats of scratch.
INLINE float group_reduce(float x, const bool is_max, local float *scratch) {
#if SHUFFLE_LANES || THREADS <= 16
    team_reduce(&x, 1, THREADS, is_max, scratch);
#elif !SUBGROUPS
    // The teams' totals are still in the scratch memory.
    team_reduce(&x, 1, 16, is_max, scratch);
    x = scratch[THREADS + 1];
    for (uint t = 1; t < THREADS / 16; t++) x = combine(x, scratch[THREADS + 1 + t], is_max);
#else
    local float *totals = scratch + TEAM_SCRATCH(1, 16);
    team_reduce(&x, 1, 16, is_max, scratch);
    BARRIER;
    if (get_local_id(0) % 16 == 0) totals[get_local_id(0) / 16] = x;
    BARRIER;
    x = totals[0];
    for (uint t = 1; t < THREADS / 16; t++) x = combine(x, totals[t], is_max);
#endif
    return x;
}

INLINE float group_sum(float x, local float *scratch) {
    return group_reduce(x, false, scratch);
}

INLINE float group_max(float x, local float *scratch) {
    return group_reduce(x, true, scratch);
}

#define ROW_SCRATCH(lanes) ((lanes) == THREADS ? GROUP_SCRATCH : TEAM_SCRATCH(1, lanes))

// The sum or maximum over a team, which may be the whole work-group.
INLINE float row_reduce(float x, const uint lanes, const bool is_max, local float *scratch) {
    if (lanes == THREADS) return group_reduce(x, is_max, scratch);
    team_reduce(&x, 1, lanes, is_max, scratch);
    return x;
}
