// Lays a column out for the matrix-vector kernel: PLANES planes of one 16-byte word a group, so
// that neighbouring threads read neighbouring words. The values come first, as signed bytes
// (INTEGER) or floats. The last plane has, for each half of a group, its step and its sum.
// In global memory, one more word follows with the column's factor.

#include "product/source.cl"

#if INTEGER
#define PLANES 3
#else
#define PLANES 9
#endif

#if defined(BUILD_stage_vector) || HAS_STAGED
#define STAGE_SPACE global
#else
#define STAGE_SPACE local
#endif

// Which element of the column is element e of a group; see dense.cl.
INLINE uint element_of(uint group, uint e) {
#if WOVEN
    return group / 8 * 256 + (e / WOVEN * 8 + group % 8) * WOVEN + e % WOVEN;
#else
    return 32 * group + e;
#endif
}

// SHARERS threads stage half a group, each RUN times four elements. Several do so only where one
// turn then takes the whole column.
#define RUN (4 / SHARERS)
#define STAGE_SCRATCH (GROUP_SCRATCH + (SHARERS > 1 ? TEAM_SCRATCH(1, SHARERS) : 0))

// Stages the nth of a column's runs. One past the end only keeps its sharers company.
INLINE void stage_run(STAGE_SPACE uint4 *planes, Source *source, ulong column, uint n, bool keeps, float *squares, local float *scratch) {
    const uint groups = CEIL_DIV(source->x.ne.x, 32), group = n / (2 * SHARERS), first = n % (2 * SHARERS) * RUN;
    const bool is_real = SHARERS == 1 || group < groups;
    float4 x[RUN], sizes = 0.0f, sum = 0.0f;
    if (is_real) {
        Kept kept[RUN];
        UNROLL for (uint i = 0; i < RUN; i++) {
            const uint e = element_of(group, 4 * (first + i));
            x[i] = source_load4(source, column, e, squares);
            kept[i] = FIND_KEPT(source, column, e);
            sizes = i ? fmax(sizes, fabs(x[i])) : fabs(x[i]);
            sum = i ? sum + x[i] : x[i];
        }
        if (keeps) UNROLL for (uint i = 0; i < RUN; i++) STORE_KEPT(source, kept[i]);
    }
#if INTEGER
    float largest = max4(sizes);
    team_reduce(&largest, 1, SHARERS, true, scratch);
    const float inverse = largest > 1e-30f ? 127.0f / largest : 0.0f, step = largest * (1.0f / 127.0f);
    uint words[4];
    int codes = 0;
    UNROLL for (uint i = 0; i < RUN; i++) {
        words[i] = round_to_bytes((is_real ? x[i] : (float4)(0.0f)) * inverse);
        codes = dot_bytes(words[i], BYTES4(1), codes);
    }
    STAGE_SPACE uint *to = (STAGE_SPACE uint *)(planes + first / 4 * groups + group) + first % 4;
    if (is_real && RUN == 1) *to = words[0];
    if (is_real && RUN == 2) *(STAGE_SPACE uint2 *)to = (uint2)(words[0], words[1]);
    if (is_real && RUN == 4) *(STAGE_SPACE uint4 *)to = (uint4)(words[0], words[1], words[2], words[3]);
    // fmax drops a NaN, so it is put back: it must reach the result.
    float total = codes + 0.0f * sum4(sum);
    team_reduce(&total, 1, SHARERS, false, scratch);
    const float2 summary = (float2)(step + 0.0f * total, step * total);
#else
    UNROLL for (uint i = 0; i < RUN; i++) {
        if (is_real) planes[(first + i) * groups + group] = as_uint4(x[i]);
    }
    float total = sum4(sum);
    team_reduce(&total, 1, SHARERS, false, scratch);
    const float2 summary = (float2)(1.0f, total);
#endif
    if (is_real && n % SHARERS == 0) ((STAGE_SPACE uint2 *)(planes + (PLANES - 1) * groups))[n / SHARERS] = as_uint2(summary);
}

// The work-group stages the column at `place`, and gives its factor. One of the work-groups that do
// so `keeps` what others read of it. `scratch` has STAGE_SCRATCH floats.
INLINE float stage_column(STAGE_SPACE uint4 *planes, Source *source, uint4 place, bool keeps, local float *scratch) {
    const ulong column = open_column(source, place, THREADS, scratch);
    float squares = 0.0f;
#if SHARERS == 1
    UNROLL_BY(1) for (uint n = get_local_id(0); n < 2 * CEIL_DIV(source->x.ne.x, 32); n += THREADS) {
        stage_run(planes, source, column, n, keeps, &squares, scratch);
    }
#else
    stage_run(planes, source, column, get_local_id(0), keeps, &squares, scratch + GROUP_SCRATCH);
#endif
    return norm_factor(source, squares, THREADS, scratch);
}

#ifdef BUILD_stage_vector
// One work-group a column.
KERNEL stage_vector(PARAMETERS) {
    ARGUMENTS;
    local float scratch[STAGE_SCRATCH];
    const uint groups = CEIL_DIV(source.x.ne.x, 32);
    const uint4 i = row_start(rows, get_group_id(0));
    global uint4 *planes = staged + get_group_id(0) * (ulong)(PLANES * groups + 1);
    const float factor = stage_column(planes, &source, i, true, scratch);
    if (get_local_id(0) == 0) planes[PLANES * groups] = (uint4)(as_uint(factor));
}
#endif
