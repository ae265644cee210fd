// What one work-group of the matrix-vector kernel computes.

#include "lib/rotation.cl"
#include "product/part.cl"
#include "product/vector_stage.cl"

typedef struct {
    Turn turn;
    Source *source;
    // The coordinates of the first column, and how many are real.
    uint4 column;
    uint columns, groups;
    // The matrix within the weights, and the first result column.
    uint2 matrix;
    uint first_column;
    // The column names no expert, so its products are 0.
    bool is_void;
    // This is the first of the work-groups that share these columns.
    bool is_first;
    // The staged columns, after `make_ready`.
    STAGE_SPACE uint4 *staged, *planes[COLUMNS];
    float factors[COLUMNS];
} Job;

// `scratch` has STAGE_SCRATCH floats.
INLINE void make_ready(Job *job, local float *scratch) {
    const uint4 ne = job->source->x.ne, i = job->column;
    const uint words = PLANES * job->groups;
    UNROLL for (uint c = 0; c < COLUMNS; c++) {
        const uint real = i.y + min(c, job->columns - 1);
#if HAS_STAGED
        job->planes[c] = job->staged + (real + ne.y * (i.z + ne.z * i.w)) * (ulong)(words + 1);
        job->factors[c] = as_float(job->planes[c][words].x);
#else
        job->planes[c] = job->staged + c * words;
        job->factors[c] = stage_column(job->planes[c], job->source, (uint4)(0, real, i.zw), job->is_first, scratch);
#endif
    }
#if !HAS_STAGED
    BARRIER;
#endif
}

#define TEAMS (THREADS / LANES)
