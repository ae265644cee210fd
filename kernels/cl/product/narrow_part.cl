// One matrix of narrow.cl. A band is eight of the pairs of ending.cl. The order of a sum is free, so
// each lane decodes one whole group of a pair's rows, and the four lanes of a pair make up a chunk.

#include "product/ending.cl"
#include "product/halves.cl"

// The chunks that a warp loads at a time. Two are a block of the K types, whose head they then share.
// Holding a further step in registers is slower, as they run out.
#define TY_STEP (TY_DENSE ? 1 : 2)

// Opens the lane's rows, and gives its warp's first chunk and the one past its last.
INLINE uint2 TY_open_band(TY_Row *rows, Part p, const Job *job, Rotation rotation) {
    const uint warp = get_local_id(0) / 32, band = quotient(warp, job->ways), way = warp - band * job->ways.z;
    const uint first_pair = 8 * (job->rank * job->height + band);
    TY_open_pair(rows, p, rotation, first_pair + get_local_id(0) % 32 / 4, job->columns.matrix);
    const bool busy = band < job->height && first_pair < TY_pair_count(p) && !job->columns.is_void;
    return min((uint2)(way, way + 1) * job->share, (uint2)(busy ? chunks_of(job->x_ne.x) : 0));
}

// The lane's group among the eight of a block of 256, in the chunk on one `side`. Past the end of a
// row the columns are 0, so its last group can stand in. With EVEN, rows end with a block.
INLINE uint TY_own_group(const Job *job, uint block, uint side) {
    const uint group = (uint)get_local_id(0) % 4 * 2 + side;
    return EVEN ? group : min(group, (job->x_ne.x - 1) / 32 - 8 * block);
}

// Adds a chunk's products to `sums`.
INLINE void TY_sum_chunk(float4 *sums, const TY_Group *w, uint group, const Chunk *x) {
    const uint4 scales[2] = {TY_scale_pairs(w[0], group), TY_scale_pairs(w[1], group)};
    float own[FRAGS][4] = {{0.0f}};
    UNROLL for (uint i = 0; i < 8; i++) {
        const uint2 upper = TY_crossed_pairs(w[0], scales[0], i), lower = TY_crossed_pairs(w[1], scales[1], i);
        const uint decoded[4] = {upper.x, lower.x, upper.y, lower.y};
        UNROLL for (uint n = 0; n < FRAGS; n++) {
            const uint4 b = x[n].words[i / 2];
            mma(own[n], decoded, i % 2 ? b.z : b.x, i % 2 ? b.w : b.y);
        }
    }
    UNROLL for (uint n = 0; n < FRAGS; n++) sums[n] += vload4(0, own[n]) * x[n].growth.xyxy;
}

// Adds the products of all the warp's chunks to `sums`.
INLINE void TY_sum_band(float4 *sums, Part p, const Job *job, Rotation rotation) {
    TY_Row rows[2];
    const uint2 span = TY_open_band(rows, p, job, rotation);
#if IN_TRAIN
    // Memory is idle while the columns are staged. Asking for more than a block made an H200 slower.
    UNROLL for (uint r = 0; r < 2; r++) {
        if (span.x < span.y) TY_prefetch_group(TY_skip(rows[r], 8 * (span.x / 2)), TY_own_group(job, span.x / 2, 0));
    }
    AWAIT(job->turn, before_rest);
#endif
    Fragment fragments[FRAGS];
    UNROLL for (uint n = 0; n < FRAGS; n++) fragments[n] = open_fragment(job, n);
    UNROLL_BY(1) for (uint first = span.x; first < span.y; first += TY_STEP) {
        const uint block = first / 2, side = TY_STEP == 1 ? first % 2 : 0;
        TY_Group w[TY_STEP][2];
        UNROLL for (uint r = 0; r < 2; r++) {
            const TY_Row row = TY_skip(rows[r], 8 * block);
            UNROLL for (uint d = 0; d < TY_STEP; d++) w[d][r] = TY_fetch(row, TY_own_group(job, block, side + d));
#if !TY_DENSE && !TY_HI_WORDS
            // This pays only for a warp with whole rows, and only for a type with few planes.
            if (job->ways.z == 1 && first + 2 < span.y) TY_prefetch_group(TY_skip(row, 8), TY_own_group(job, block + 1, 0));
#endif
        }
        UNROLL for (uint d = 0; d < TY_STEP; d++) {
            Chunk x[FRAGS];
            UNROLL for (uint n = 0; n < FRAGS; n++) x[n] = load_chunk(fragments[n], (ulong)first + d);
            TY_sum_chunk(sums, w[d], TY_own_group(job, block, side + d), x);
        }
    }
}

INLINE void TY_multiply(Part p, const Job *job, Rotation rotation) {
    const uint thread = get_local_id(0), lane = thread % 32;
    float4 sums[FRAGS];
    UNROLL for (uint n = 0; n < FRAGS; n++) sums[n] = 0.0f;
    TY_sum_band(sums, p, job, rotation);
    UNROLL for (uint n = 0; n < FRAGS; n++) {
        local float2 *own = job->shares + (thread / 32 * COLUMNS + 8 * n + lane % 4 * 2) * SHARE_PITCH + lane / 4;
        own[0] = sums[n].xz;
        own[SHARE_PITCH] = sums[n].yw;
    }

    // A thread finishes the same pair and place of each band that it takes.
    const uint place = thread / 8 % COLUMNS, own = result_column(job->columns, place), column = own == NO_COLUMN ? 0 : own;
    const uint expert = job->columns.matrix.x;
    const float factor = ((STAGE_SPACE const float *)job->staged)[staged_column(job, place).y + chunks_of(job->x_ne.x) * WEAVE];
    uint band = thread / (8 * COLUMNS), pair = 8 * (job->rank * job->height + band) + thread % 8;
    TY_Ending ending = TY_ending(p, rotation, pair, column, expert);
    BARRIER;
    UNROLL_BY(1) while (own != NO_COLUMN && band < job->height && pair < TY_pair_count(p)) {
        local const float2 *parts = job->shares + (band * job->ways.z * COLUMNS + place) * SHARE_PITCH + thread % 8;
        float2 total = 0.0f;
        UNROLL_BY(4) for (uint way = 0; way < job->ways.z; way++) total += parts[way * COLUMNS * SHARE_PITCH];
        TY_finish(p, rotation, pair, column, job->columns.is_void, ending, total * factor);
        band += THREADS / (8 * COLUMNS);
        pair += THREADS / COLUMNS;
        if (band < job->height) ending = TY_ending(p, rotation, pair, column, expert);
    }
}
