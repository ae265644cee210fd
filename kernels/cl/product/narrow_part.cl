// One matrix of narrow.cl. A band is eight of the pairs of ending.cl. The order of a sum is free, so
// each lane decodes one whole group of a pair's rows, and the four lanes of a pair make up a chunk.

#include "product/ending.cl"
#include "product/halves.cl"

// The chunks that a warp loads at a time. Two are a block of the K types, whose head they then share.
#define TY_STEP (TY_DENSE ? 1 : 2)

// Opens the lane's rows at its warp's first chunk, and gives that and the one past its last.
INLINE uint2 TY_open_band(TY_Row *rows, Part p, const Job *job, Rotation rotation) {
    const uint warp = get_local_id(0) / 32, own = warp / job->ways, first_pair = 8 * (job->rank * job->height + own);
    const uint chunks = CEIL_DIV(job->x_ne.x, 128), share = 2 * CEIL_DIV(chunks, 2 * job->ways), way = warp - own * job->ways;
    TY_open_pair(rows, p, rotation, first_pair + get_local_id(0) % 32 / 4, job->columns.matrix);
    const bool busy = own < job->height && first_pair < TY_pair_count(p) && !job->columns.is_void;
    const uint2 span = busy && way * share < chunks ? (uint2)(way * share, min((way + 1) * share, chunks)) : (uint2)(0);
    UNROLL for (uint r = 0; r < 2; r++) rows[r] = TY_skip(rows[r], 4 * span.x);
    return span;
}

// The lane's group in chunk `first + d`, counted from chunk `first`. Past the end of a row the columns
// are 0, so its last group can stand in. With EVEN, rows end with a step.
INLINE uint TY_own_group(const Job *job, uint first, uint d) {
    const uint group = 4 * d + (uint)get_local_id(0) % 4;
    return EVEN ? group : min(group, (job->x_ne.x - 1) / 32 - 4 * first);
}

// Loads the step at chunk `first`, and moves the rows past it.
INLINE void TY_fetch_step(TY_Group (*w)[2], TY_Row *rows, const Job *job, uint first) {
    UNROLL for (uint r = 0; r < 2; r++) {
        UNROLL for (uint d = 0; d < TY_STEP; d++) w[d][r] = TY_fetch(rows[r], TY_own_group(job, first, d));
        rows[r] = TY_skip(rows[r], 4 * TY_STEP);
    }
}

// Adds a chunk's products to `sums`. `columns` says where the lane's columns are staged: the one
// that it loads, and the two whose sums it holds.
INLINE void TY_sum_chunk(float4 *sums, const TY_Group *w, uint group, const Job *job, const uint3 *columns, uint frags, uint chunk) {
    const uint4 scales[2] = {TY_scale_pairs(w[0], group), TY_scale_pairs(w[1], group)};
    uint decoded[8][4];
    UNROLL for (uint i = 0; i < 16; i++) {
        const uint2 pairs = TY_crossed_pairs(w[i % 2], scales[i % 2], i / 2);
        decoded[i / 2][i % 2] = pairs.x;
        decoded[i / 2][i % 2 + 2] = pairs.y;
    }
    STAGE_SPACE const float *grow = (STAGE_SPACE const float *)(job->staged + 16 * CEIL_DIV(job->x_ne.x, 128)) + chunk;
    UNROLL for (uint n = 0; n < FRAGS; n++) {
        if (HAS_EXPERTS && n >= frags) break;
        STAGE_SPACE const uint4 *x = job->staged + columns[n].x + 16 * chunk;
        const uint4 b[4] = {x[0], x[4], x[8], x[12]};
        float own[4] = {0.0f};
        UNROLL for (uint step = 0; step < 4; step++) {
            mma(own, decoded[2 * step], b[step].x, b[step].y);
            mma(own, decoded[2 * step + 1], b[step].z, b[step].w);
        }
        sums[n] += vload4(0, own) * (float2)(grow[4 * columns[n].y], grow[4 * columns[n].z]).xyxy;
    }
}

// The nth of the pairs that the work-group finishes: its band, its row in that, and its place.
INLINE uint3 TY_result_at(const Job *job, uint n) {
    return (uint3)(n / (8 * COLUMNS), n % 8, n / 8 % COLUMNS);
}

INLINE TY_Ending TY_ending_at(Part p, const Job *job, Rotation rotation, uint n) {
    const uint3 i = TY_result_at(job, n);
    const uint column = result_column(job->columns, i.z), pair = 8 * (job->rank * job->height + i.x) + i.y;
    return TY_ending(p, rotation, pair, column == NO_COLUMN ? 0 : column, job->columns.matrix.x, job->columns.is_void);
}

INLINE void TY_multiply(Part p, const Job *job, Rotation rotation) {
    const uint thread = get_local_id(0), lane = thread % 32;
    TY_Row rows[2];
    const uint2 span = TY_open_band(rows, p, job, rotation);
    TY_Group next[TY_STEP][2];
    if (span.x < span.y) TY_fetch_step(next, rows, job, span.x);
    uint3 columns[FRAGS];
    float4 sums[FRAGS];
    uint frags = 0;
    UNROLL for (uint n = 0; n < FRAGS; n++) {
        const uint held = 8 * n + lane % 4 * 2;
        columns[n] = (uint3)(staged_column(job, 8 * n + lane / 4) + lane % 4, staged_column(job, held), staged_column(job, held + 1));
        sums[n] = 0.0f;
        frags += result_column(job->columns, 8 * n) != NO_COLUMN;
    }
    TY_Ending ending = TY_ending_at(p, job, rotation, thread);

    UNROLL_BY(1) for (uint first = span.x; first < span.y; first += TY_STEP) {
        TY_Group w[TY_STEP][2];
        UNROLL for (uint i = 0; i < 2 * TY_STEP; i++) w[i / 2][i % 2] = next[i / 2][i % 2];
        if (first + TY_STEP < span.y) TY_fetch_step(next, rows, job, first + TY_STEP);
        UNROLL for (uint d = 0; d < TY_STEP; d++) {
            if (EVEN || first + d < span.y) TY_sum_chunk(sums, w[d], TY_own_group(job, first, d), job, columns, frags, first + d);
        }
    }

    UNROLL for (uint n = 0; n < FRAGS; n++) {
        local float2 *own = job->shares + (thread / 32 * COLUMNS + 8 * n + lane % 4 * 2) * SHARE_PITCH + lane / 4;
        own[0] = sums[n].xz;
        own[SHARE_PITCH] = sums[n].yw;
    }
    BARRIER;
    const uint chunks = CEIL_DIV(job->x_ne.x, 128);
    UNROLL_BY(1) for (uint n = thread; n < job->height * 8 * COLUMNS; n += THREADS) {
        const uint3 i = TY_result_at(job, n);
        if (result_column(job->columns, i.z) == NO_COLUMN || 8 * (job->rank * job->height + i.x) + i.y >= TY_pair_count(p)) continue;
        if (n > thread) ending = TY_ending_at(p, job, rotation, n);
        local const float2 *parts = job->shares + (i.x * job->ways * COLUMNS + i.z) * SHARE_PITCH + i.y;
        float2 total = 0.0f;
        UNROLL_BY(2) for (uint way = 0; way < job->ways; way++) total += parts[way * COLUMNS * SHARE_PITCH];
        const float factor = ((STAGE_SPACE const float *)(job->staged + staged_column(job, i.z) + 16 * chunks))[chunks];
        TY_finish(p, ending, job->columns.is_void ? (float2)(0.0f) : total * factor);
    }
}
