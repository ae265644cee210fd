// Several small kernels as one launch of one work-group, since launching costs more than they do.
//
// Each link is a kernel's own text, built as a function under other names. The work-group plays
// each of that kernel's work-groups in turn, and a barrier makes a link's results visible to the
// next. A kernel can be a link if it learns its place only from GROUP_ID and GLOBAL_ID, and has no
// local memory but one LOCAL.

#define POOL_BYTES (4096 + 8 * THREADS)

#define KERNEL INLINE void
#define PARAMETERS CHAIN_PARAMETERS, uint chain_group, local ulong *chain_pool
#define GROUP_ID chain_group
#define GLOBAL_ID (chain_group * THREADS + (uint)get_local_id(0))
#define LOCAL(type, name, count)                                          \
    typedef char name##_fits[sizeof(type) * (count) <= POOL_BYTES ? 1 : -1]; \
    local type *name = (local type *)chain_pool

// All links share four buffers. The two top bits of an offset say which it is in.
#define LOCATE(offset) (((offset) >> 63 ? ((offset) >> 62 & 1 ? buffer3 : buffer2) : ((offset) >> 62 ? buffer1 : buffer0)) + ((offset) << 2 >> 2))

#define RUN_LINK(link, groups, has_teams)                         \
    UNROLL_BY(1) for (uint group = 0; group < (groups); group++) { \
        link(CHAIN_ARGUMENTS, group, pool);                        \
        if (has_teams) BARRIER;                                    \
    }                                                              \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

#define CHAIN(links)                                  \
    ENTRY chain(CHAIN_PARAMETERS) {                   \
        local ulong pool[POOL_BYTES / sizeof(ulong)]; \
        links                                         \
    }
