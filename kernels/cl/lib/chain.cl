// Several small kernels as one launch, since launching costs more than they do.
//
// Each link is a kernel's own text, built as a function under other names. Some of the chain's
// work-groups play that kernel's, each a number of them in turn. A barrier then makes the results
// visible to the same work-group's next link. A kernel can be a link if it learns its place only
// from GROUP_ID and GLOBAL_ID, and has no local memory but one LOCAL, of POOL_BYTES at most.

#define KERNEL INLINE void
#define PARAMETERS CHAIN_PARAMETERS, uint chain_group, local ulong *chain_pool
#define GROUP_ID chain_group
#define GLOBAL_ID (chain_group * THREADS + (uint)get_local_id(0))
#define LOCAL(type, name, count)                                          \
    typedef char name##_fits[sizeof(type) * (count) <= POOL_BYTES ? 1 : -1]; \
    local type *name = (local type *)chain_pool

// All links share four buffers. The two top bits of an offset say which it is in.
#define LOCATE(offset) (((offset) >> 63 ? ((offset) >> 62 & 1 ? buffer3 : buffer2) : ((offset) >> 62 ? buffer1 : buffer0)) + ((offset) << 2 >> 2))

#define CALL(link, group) link(CHAIN_ARGUMENTS, group, pool)

// `cast` has the first work-group that plays the link, how many do, and the turns of each.
#define RUN_LINK(link, cast, has_teams)                                                 \
    UNROLL_BY(1) for (uint turn = 0; turn < (own - cast.x < cast.y ? cast.z : 0); turn++) { \
        CALL(link, (own - cast.x) * cast.z + turn);                                     \
        if (has_teams) BARRIER;                                                         \
    }                                                                                   \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

#define CHAIN(links)                                  \
    ENTRY chain(CHAIN_PARAMETERS) {                   \
        local ulong pool[POOL_BYTES / sizeof(ulong)]; \
        const uint own = get_group_id(0);             \
        links                                         \
    }
