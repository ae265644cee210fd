// Products of up to four matrices (a to d) with the same few columns, COLUMNS at a time.
//
// `spread` work-groups share the rows for each set of columns, and deal them to their teams of
// LANES threads. A team's threads take a row's groups in turn (vector_part.cl), so a load of
// weights is one contiguous run. Each work-group stages the columns for itself in local memory,
// unless stage_vector has; with EARLY, it does so while its first weights are on their way.
// Prefetching more of them into the cache made an H100 slower.
// With experts, a column is one choice of one token, and `experts` names its matrix.

#include "product/vector_job.cl"
#include A "product/vector_part.cl"
#if HAS_B
#include B "product/vector_part.cl"
#endif
#if HAS_C
#include C "product/vector_part.cl"
#endif
#if HAS_D
#include D "product/vector_part.cl"
#endif

KERNEL product_vector(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(2 * PAIRS * COLUMNS, LANES)];
    local float norm_scratch[GROUP_SCRATCH];
    const uint4 x_ne = source.x.ne;
    Job job;
    job.source = source;
#if HAS_STAGED
    job.staged = staged;
#else
    job.staged = own_columns;
#endif
    job.ready = job.is_void = false;
    job.groups = CEIL_DIV(x_ne.x, 32);
    job.teams = spread * TEAMS;
#if HAS_EXPERTS
    const uint4 i = unravel(get_group_id(0), (uint4)(spread, experts.ne.x, experts.ne.y, 1));
    const uint4 column = (uint4)(0, i.y % x_ne.y, i.z, 0);
    const uint expert = get_index(experts, (uint4)(i.yz, 0, 0));
    job.columns = 1;
    job.is_void = expert >= a.w.ne.z;
    job.matrix = (uint2)(min(expert, a.w.ne.z - 1), 0);
    job.first_column = i.y + experts.ne.x * i.z;
#elif BATCHED
    const uint4 i = unravel(get_group_id(0), (uint4)(spread, CEIL_DIV(x_ne.y, COLUMNS), x_ne.zw));
    const uint4 column = (uint4)(0, i.y * COLUMNS, i.zw);
    job.columns = min((uint)COLUMNS, x_ne.y - column.y);
    job.matrix = i.zw / (x_ne.zw / a.w.ne.zw);
    job.first_column = column.y + x_ne.y * (i.z + x_ne.z * i.w);
#else
    const uint4 i = (uint4)(get_group_id(0), 0, 0, 0), column = 0;
    job.columns = COLUMNS == 1 ? 1 : x_ne.y;
    job.matrix = 0;
    job.first_column = 0;
#endif
    // Where work-groups stay for several rounds, each gets an even share of the last one.
    job.rank = HAS_STAGED ? i.x * TEAMS + get_local_id(0) / LANES : get_local_id(0) / LANES * spread + i.x;
    job.column = column;
    job.stagers = (uint2)(i.x, spread);
    uint dealt = 0;
#if !EARLY
    make_ready(&job, norm_scratch);
#endif
    A_multiply(a, &job, rotation, &dealt, scratch, norm_scratch);
#if HAS_B
    B_multiply(b, &job, rotation, &dealt, scratch, norm_scratch);
#endif
#if HAS_C
    C_multiply(c, &job, rotation, &dealt, scratch, norm_scratch);
#endif
#if HAS_D
    D_multiply(d, &job, rotation, &dealt, scratch, norm_scratch);
#endif
}
