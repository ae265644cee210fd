// Products of up to four matrices (a to d) with the same few columns, on a matrix unit. They are
// bound by reading the weights, so every warp reads its own and no warp waits for another.
//
// A tile has COLUMNS columns. Work-groups up to each of `ends` share one matrix for that tile, and
// each takes `height` bands of 16 rows. `ways` warps share out a band's chunks (narrow_part.cl).
// A work-group stages HELD columns for itself in local memory, unless stage_narrow has.

#include "lib/rotation.cl"
#include "product/columns.cl"
#include "product/narrow_stage.cl"

#define COLUMNS (8 * FRAGS)
// The pairs of sums of a warp's column, and two more so that its lanes meet no bank twice.
#define SHARE_PITCH 10

typedef struct {
    Columns columns;
    Places places;
    uint4 x_ne;
    STAGE_SPACE const uint4 *staged;
    uint pitch, height, ways;
    // This work-group's rank among those of its matrix.
    uint rank;
    local float2 *shares;
} Job;

// The first word of the staged column for a place of the tile. The first stands in for an empty one.
INLINE uint staged_column(const Job *job, uint place) {
    const uint own = result_column(job->columns, place), column = own == NO_COLUMN ? result_column(job->columns, 0) : own;
#if HAS_EXPERTS
    const uint4 i = source_of_choice(job->places, job->x_ne, column);
    return (i.y + job->x_ne.y * i.z) * job->pitch;
#else
    return (HAS_STAGED ? column : column - job->columns.first) * job->pitch;
#endif
}

#include A "product/narrow_part.cl"
#if HAS_B
#include B "product/narrow_part.cl"
#endif
#if HAS_C
#include C "product/narrow_part.cl"
#endif
#if HAS_D
#include D "product/narrow_part.cl"
#endif

KERNEL product_narrow(PARAMETERS) {
    ARGUMENTS;
    local float2 shares[THREADS / 32 * COLUMNS * SHARE_PITCH];
    const uint4 x_ne = source.x.ne;
    // Tiles of the same weights run side by side, and share them in the cache.
    const uint4 i = unravel(first_tile + get_group_id(0), (uint4)(places.padded / COLUMNS, ends.w, HAS_EXPERTS ? (uint2)(1) : x_ne.zw));
    const uint which = (i.y >= ends.x) + (i.y >= ends.y) + (i.y >= ends.z);
    Job job;
    job.columns = open_columns(a, places, x_ne, i, COLUMNS);
    if (job.columns.count == 0) return;
    job.places = places;
    job.x_ne = x_ne;
    job.pitch = pitch;
    job.height = height;
    job.ways = ways;
    job.rank = i.y - word_of((uint4)(0, ends.xyz), which);
    job.shares = shares;
#if HAS_STAGED
    job.staged = staged;
#else
    local uint4 own_columns[HELD * ROOM];
    local float scratch[ROW_SCRATCH(THREADS / HELD)];
    const uint place = get_local_id(0) / (THREADS / HELD), last = job.columns.count - 1;
    const uint4 column = (uint4)(0, i.x * COLUMNS + min(place, last), i.zw);
    stage_column(own_columns + place * ROOM, source, column, place > last, THREADS / HELD, (uint2)(i.y, ends.w), scratch);
    BARRIER;
    job.staged = own_columns;
#endif
    if (which == 0) A_multiply(a, &job, rotation);
#if HAS_B
    else if (which == 1) B_multiply(b, &job, rotation);
#endif
#if HAS_C
    else if (which == 2) C_multiply(c, &job, rotation);
#endif
#if HAS_D
    else D_multiply(d, &job, rotation);
#endif
}
