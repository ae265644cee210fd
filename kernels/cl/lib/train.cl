// Several launches as one. Each is a car: a product of few columns, its staging, a chain or
// a link of one (chain.cl). Its work-groups are its seats.
//
// A seat counts itself in `tally` as it ends. It first waits until that has reached the seats of all
// cars before its own, though it may load weights meanwhile. The last to count sets the tally to 0.
// So a kernel that may return before it has waited cannot be a car: it would count for an earlier seat.
//
// With RESIDENT, work-group n takes seat n of every car. None waits in vain, since all run at once:
// there is at most one for each compute unit, and the queue runs nothing else. A car IN_LAPS may
// have more seats, which they take round after round.
// Without it, each seat has a work-group of its own, and waits only for those of lower numbers.
// PoCL's threads take those first. This is for tests.

#ifndef count_in
// Counts from 0 to `last` and round again, after all that this thread has seen stored.
INLINE void count_in(global uint *tally, uint last) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(tally) == last) atomic_xchg(tally, 0);
}

// Returns at this count, and then sees all that was stored before it.
INLINE void wait_for_count(global uint *tally, uint count) {
    while (atomic_or(tally, 0) < count) {}
}
#endif

INLINE void await(global uint *tally, uint count) {
    if (get_local_id(0) == 0 && count > 0) wait_for_count(tally, count);
    barrier(CLK_GLOBAL_MEM_FENCE);
}

// `chain_seats` has the seats before a car, its own, and those that must end before its weights are known.
#undef PARAMETERS
#define PARAMETERS CHAIN_PARAMETERS, uint chain_group, local ulong *chain_pool, uint3 chain_seats
#undef CALL
#define CALL(link, group) link(CHAIN_ARGUMENTS, group, pool, chain_seats)
#define TURN {tally, chain_seats.z, chain_seats.x}
#define AWAIT(turn, count) await((turn).tally, (turn).count)

#if RESIDENT
#define OWN_SEAT get_group_id(0)
#define IN_ONE_LAP if (own < chain_seats.y)
#define IN_LAPS UNROLL_BY(1) for (; own < chain_seats.y; own += get_num_groups(0))
#else
#define OWN_SEAT get_group_id(0) - chain_seats.x
// PoCL copies all that follows a barrier in a branch, but not in a loop.
#define IN_ONE_LAP UNROLL_BY(1) for (uint round = 0; round < (own < chain_seats.y ? get_work_dim() : 0); round++)
#define IN_LAPS IN_ONE_LAP
#endif

#define CAR(seats, turns, work)                              \
    {                                                        \
        const uint3 chain_seats = seats;                     \
        uint own = OWN_SEAT;                                 \
        turns {                                              \
            work                                             \
            if (get_local_id(0) == 0) count_in(tally, last); \
        }                                                    \
    }
#define RUN_KERNEL(link) \
    CALL(link, own);     \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#define IN_TURN(work)            \
    await(tally, chain_seats.x); \
    work

#define TRAIN(last_seat, cars)                        \
    ENTRY train(CHAIN_PARAMETERS) {                   \
        local ulong pool[POOL_BYTES / sizeof(ulong)]; \
        const uint last = last_seat;                  \
        cars                                          \
    }
