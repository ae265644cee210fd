// Products of up to three matrices (A, B, C) with the same few columns, COLUMNS at a time.
// Each work-group stages the columns for itself in local memory, unless stage_vector has (STAGED);
// with EARLY, it does so while its first weights are on their way.
// With EXPERTS, a column is one choice of one token, and `experts` names its matrix.

#if PARTS == 1
#define FOR_PARTS(call) call(A, a)
#elif PARTS == 2
#define FOR_PARTS(call) call(A, a) call(B, b)
#else
#define FOR_PARTS(call) call(A, a) call(B, b) call(C, c)
#endif
#define DECLARE(T, p) , PART_ARG(T, p)
#define MULTIPLY(T, p) T##_multiply(PART(T, p), &job, rotation, glu_shape, &dealt, scratch, norm_scratch);
#if EXPERTS
#define EXPERTS_ARG , TENSOR_ARG(experts)
#else
#define EXPERTS_ARG
#endif

// `spread` work-groups share the rows for each set of columns.
KERNEL product_vector(SOURCE_ARG, STAGE_SPACE uint4 *staged, float2 glu_shape,
                      uint spread EXPERTS_ARG ROTATION_ARG FOR_PARTS(DECLARE)) {
    local float scratch[TEAM_SCRATCH(2 * PAIRS * COLUMNS, LANES)];
    local float norm_scratch[GROUP_SCRATCH];
    const Rotation rotation = ROTATION;
    Job job;
    job.source = SOURCE;
    job.staged = staged;
    job.ready = job.is_void = false;
    job.groups = CEIL_DIV(x_ne.x, 32);
    job.teams = spread * TEAMS;
#if EXPERTS
    const uint4 i = unravel(get_group_id(0), (uint4)(spread, experts_ne.x, experts_ne.y, 1));
    const uint4 column = (uint4)(0, i.y % x_ne.y, i.z, 0);
    const uint expert = load_index(at(TENSOR(experts), (uint4)(i.yz, 0, 0)), I32);
    job.columns = 1;
    job.is_void = expert >= a_w_ne.z;
    job.matrix = (uint2)(min(expert, a_w_ne.z - 1), 0);
    job.first_column = i.y + experts_ne.x * i.z;
#elif BATCHED
    const uint4 i = unravel(get_group_id(0), (uint4)(spread, CEIL_DIV(x_ne.y, COLUMNS), x_ne.zw));
    const uint4 column = (uint4)(0, i.y * COLUMNS, i.zw);
    job.columns = min((uint)COLUMNS, x_ne.y - column.y);
    job.matrix = i.zw / (x_ne.zw / a_w_ne.zw);
    job.first_column = column.y + x_ne.y * (i.z + x_ne.z * i.w);
#else
    const uint4 i = (uint4)(get_group_id(0), 0, 0, 0), column = 0;
    job.columns = COLUMNS == 1 ? 1 : x_ne.y;
    job.matrix = 0;
    job.first_column = 0;
#endif
    // Where work-groups stay for several rounds, each gets an even share of the last one.
    job.rank = STAGED ? i.x * TEAMS + get_local_id(0) / LANES : get_local_id(0) / LANES * spread + i.x;
    job.column = column;

    uint dealt = 0;
#if !EARLY
    make_ready(&job, norm_scratch);
#endif
    FOR_PARTS(MULTIPLY)
}
