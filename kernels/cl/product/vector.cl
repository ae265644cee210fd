// Products of up to four matrices (a to d) with the same few columns, COLUMNS at a time.
//
// For each set of columns, the work-groups up to each of `ends` share one matrix, and deal its rows
// to their teams of LANES threads. A team's threads take a row's groups in turn (vector_part.cl),
// so a load of weights is one contiguous run. Each work-group stages the columns for itself in
// local memory, unless stage_vector has; with EARLY, it does so while its first weights are on
// their way. Prefetching more of them into the cache made an H100 slower.
// In a train (train.cl), those loads also start before the columns are made.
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

// Barriers in branches are what drivers for processors get wrong. So without shuffles, a work-group
// idles through the other matrices instead.
#if SHUFFLE_LANES && HAS_B
#define MULTIPLY(TYPE, part, first, end)                                                                \
    if (i.x < end) {                                                                                    \
        TYPE##_multiply(part, &job, rotation, (uint2)(i.x, end) - first, true, scratch, stage_scratch); \
        return;                                                                                         \
    }
#else
#define MULTIPLY(TYPE, part, first, end) \
    TYPE##_multiply(part, &job, rotation, (uint2)(i.x, end) - first, !HAS_B || (i.x >= first && i.x < end), scratch, stage_scratch);
#endif

#define SUM_SCRATCH TEAM_SCRATCH(2 * PAIRS * COLUMNS, LANES)

KERNEL product_vector(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, SUM_SCRATCH + STAGE_SCRATCH);
    local float *stage_scratch = scratch + SUM_SCRATCH;
    const uint4 x_ne = source.x.ne;
    Job job;
    job.turn = (Turn)TURN;
#if EARLY
    AWAIT(job.turn, before_weights);
#else
    AWAIT(job.turn, before_rest);
#endif
    job.source = &source;
#if HAS_STAGED
    job.staged = staged;
#else
    job.staged = own_columns;
#endif
    job.is_void = false;
    job.groups = CEIL_DIV(x_ne.x, 32);
#if HAS_EXPERTS
    const uint4 i = point_of(sets, GROUP_ID);
    const uint expert = get_index(experts, (uint4)(i.yz, 0, 0));
    job.column = (uint4)(0, i.y % x_ne.y, i.z, 0);
    job.columns = 1;
    job.is_void = expert >= a.w.ne.z;
    job.matrix = (uint2)(min(expert, a.w.ne.z - 1), 0);
    job.first_column = i.y + experts.ne.x * i.z;
#elif HAS_SETS
    const uint4 i = point_of(sets, GROUP_ID);
    job.column = (uint4)(0, i.y * COLUMNS, i.zw);
    job.columns = min((uint)COLUMNS, x_ne.y - job.column.y);
    job.matrix = shared_matrix(sharing, i.zw);
    job.first_column = job.column.y + x_ne.y * (i.z + x_ne.z * i.w);
#else
    const uint4 i = (uint4)(GROUP_ID, 0, 0, 0);
    job.column = 0;
    job.columns = COLUMNS == 1 ? 1 : x_ne.y;
    job.matrix = 0;
    job.first_column = 0;
#endif
    job.is_first = i.x == 0;
#if !EARLY
    make_ready(&job, stage_scratch);
#endif
    MULTIPLY(A, a, 0, ends.x)
#if HAS_B
    MULTIPLY(B, b, ends.x, ends.y)
#endif
#if HAS_C
    MULTIPLY(C, c, ends.y, ends.z)
#endif
#if HAS_D
    MULTIPLY(D, d, ends.z, ends.w)
#endif
}
