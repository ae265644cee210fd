// Products of up to four matrices (a to d) with the same few columns, on a matrix unit. They are
// bound by reading the weights, so every warp reads its own and no warp waits for another.
//
// A tile has COLUMNS columns. Work-groups up to each of `ends` share one matrix for that tile, and
// each takes `height` bands of 16 rows. `ways` warps each take a `share` of a band's chunks
// (narrow_part.cl).
// Unless stage_narrow has staged the columns, a work-group does so in ROOM words of local memory,
// STAGERS at a time. stage_narrow may also be the car before this one in a train (train.cl).

#include "lib/rotation.cl"
#include "product/columns.cl"
#include "product/narrow_stage.cl"

#define COLUMNS (8 * FRAGS)
// The pairs of sums of a warp's column, and two more so that its lanes meet no bank twice.
#define SHARE_PITCH 10

typedef struct {
    Turn turn;
    Columns columns;
    Places places;
    uint4 x_ne;
    STAGE_SPACE const uint4 *staged;
    Divisor ways;
    uint pitch, height, share;
    // This work-group's rank among those of its matrix.
    uint rank;
    local float2 *shares;
} Job;

// Where the column for a place of the tile is staged. The first stands in for an empty place, unless
// columns are woven: nothing comes of what lies in its room.
INLINE uint2 staged_column(const Job *job, uint place) {
    const uint own = result_column(job->columns, place);
#if HAS_EXPERTS
    const uint4 i = source_of_choice(job->places, job->x_ne, own == NO_COLUMN ? result_column(job->columns, 0) : own);
    return column_place(i.y + job->x_ne.y * i.z, job->pitch, job->x_ne.x);
#else
    return column_place(WOVEN || own != NO_COLUMN ? place : 0, job->pitch, job->x_ne.x);
#endif
}

// Where a lane finds eight columns: its words of the one that it loads, and the floats of the two
// whose sums it holds.
typedef struct {
    STAGE_SPACE const uint4 *words;
    STAGE_SPACE const float *first, *second;
} Fragment;

INLINE Fragment open_fragment(const Job *job, uint n) {
    const uint lane = get_local_id(0) % 32, held = 8 * n + lane % 4 * 2;
    STAGE_SPACE const float *floats = (STAGE_SPACE const float *)job->staged;
    Fragment f;
    f.words = job->staged + staged_column(job, 8 * n + lane / 4).x + lane % 4;
    f.first = floats + staged_column(job, held).y;
    f.second = floats + staged_column(job, held + 1).y;
    return f;
}

// A lane's part of one chunk of those, and what undoes the scaling of its sums.
typedef struct {
    uint4 words[4];
    float2 growth;
} Chunk;

INLINE Chunk load_chunk(Fragment f, ulong chunk) {
    Chunk x;
    UNROLL for (uint j = 0; j < 4; j++) x.words[j] = f.words[(4 * chunk + j) * 4 * WEAVE];
    x.growth = WOVEN ? *(STAGE_SPACE const float2 *)(f.first + chunk * WEAVE) : (float2)(f.first[chunk], f.second[chunk]);
    return x;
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
    LOCAL(float2, shares, THREADS / 32 * COLUMNS * SHARE_PITCH);
    const uint4 x_ne = source.x.ne;
    // Tiles of the same weights run side by side, and share them in the cache.
    const uint4 i = point_of(tiles, first_tile + GROUP_ID);
    const uint which = (i.y >= ends.x) + (i.y >= ends.y) + (i.y >= ends.z);
    Job job;
    job.turn = (Turn)TURN;
    job.columns = open_columns(a, places, x_ne, i, COLUMNS);
    if (!HAS_EXPERTS) job.columns.matrix = shared_matrix(sharing, i.zw);
    if (job.columns.count == 0) return;
    job.places = places;
    job.x_ne = x_ne;
    job.pitch = pitch;
    job.height = height;
    job.ways = ways;
    job.share = share;
    job.rank = i.y - word_of((uint4)(0, ends.xyz), which);
    job.shares = shares;
#if HAS_STAGED
    job.staged = staged + (HAS_EXPERTS ? 0 : ((ulong)(i.z + x_ne.z * i.w) * places.padded + i.x * COLUMNS) * pitch);
#else
    local uint4 own_columns[ROOM];
    local float scratch[ROW_SCRATCH(THREADS / STAGERS)];
    const uint last = min(job.columns.count, (uint)COLUMNS) - 1;
    UNROLL_BY(1) for (uint first = 0; first <= last; first += STAGERS) {
        const uint place = first + get_local_id(0) / (THREADS / STAGERS);
        const uint4 column = (uint4)(0, i.x * COLUMNS + min(place, last), i.zw);
        const uint2 span = (uint2)(0, place > last ? 0 : chunks_of(x_ne.x));
        stage_column(own_columns, column_place(place, pitch, x_ne.x), &source, column, span, THREADS / STAGERS, i.y == 0, scratch);
    }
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
