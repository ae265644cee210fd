// One matrix of the matrix-vector kernel. A team of LANES threads takes PAIRS pairs of rows at a
// time, and each thread has DEPTH groups of every row under way.

#include "product/ending.cl"

// Summing onto the bits of 1.5 * 2^23 makes the conversion to float a subtraction.
#define SUM_START 0x4b400000

INLINE float TY_dot(TY_Group w, float4 scales, const uint4 *x) {
#if TY_DENSE
    float4 sum = 0.0f;
    UNROLL for (uint i = 0; i < 8; i++) sum += TY_values(w, scales, i) * as_float4(x[i]);
    return sum4(sum);
#else
    const float4 summary = as_float4(x[PLANES - 1]);
#if INTEGER && defined(look_up_sizes) && defined(TY_LEVELS)
    // Twice the dot products cost less than joining the signs, as they run on other units.
    int plus[2] = {SUM_START, SUM_START}, minus[2] = {SUM_START, SUM_START};
    UNROLL for (uint i = 0; i < 8; i++) {
        const uint2 sizes = look_up_sizes(TY_LEVELS, TY_picks(w, i));
        plus[i / 4] = dot_bytes(sizes.x, word_of(x[i / 4], i % 4), plus[i / 4]);
        minus[i / 4] = dot_bytes(sizes.y, word_of(x[i / 4], i % 4), minus[i / 4]);
    }
    const float2 sums = (as_float2((int2)(plus[0], plus[1])) - as_float2((int2)(minus[0], minus[1]))) * summary.xz;
#elif INTEGER
    int lo = SUM_START, hi = SUM_START;
    UNROLL for (uint i = 0; i < 4; i++) {
        const uint2 codes = TY_code_pair(w, i);
        lo = dot_bytes(codes.x, word_of(x[0], i), lo);
        hi = dot_bytes(codes.y, word_of(x[1], i), hi);
    }
    float2 sums = (float2)(as_float(lo) - 12582912.0f, as_float(hi) * (1.0f / TY_RAISE) - 12582912.0f / TY_RAISE) * summary.xz;
    if (TY_ZERO) sums -= TY_ZERO * summary.yw;
#else
    float halves[2] = {0.0f, 0.0f};
    UNROLL for (uint i = 0; i < 8; i++) {
        const float4 codes = biased_bytes(TY_unsigned_codes(TY_codes(w, i))), v = as_float4(x[i]);
        halves[i / 4] = halves[i / 4] + codes.x * v.x + codes.y * v.y + codes.z * v.z + codes.w * v.w;
    }
    const float2 sums = (float2)(halves[0], halves[1]) - (BYTE_BIAS + TY_UNSIGNED_ZERO) * summary.yw;
#endif
#if TY_TWO_SCALES
    float result = scales.x * sums.x + scales.y * sums.y;
#if TY_HAS_MIN
    result = result + scales.z * summary.y + scales.w * summary.w;
#endif
#else
    float result = scales.x * (sums.x + sums.y);
#if TY_HAS_MIN
    result += scales.z * (summary.y + summary.w);
#endif
#endif
    return result;
#endif
}

INLINE void TY_open_rows(TY_Row *rows, Part p, const Job *job, Rotation rotation, uint first_pair) {
    UNROLL for (uint i = 0; i < PAIRS; i++) TY_open_pair(rows + 2 * i, p, rotation, first_pair + i, job->matrix);
}

// With EVEN, rows are a whole number of steps: no load needs a bound, and rows move along, so
// that all addresses are a constant away from one.
INLINE void TY_fetch_all(TY_Group (*w)[2 * PAIRS], TY_Row *rows, uint lane, uint base, uint groups) {
    UNROLL for (uint r = 0; r < 2 * PAIRS; r++) {
        UNROLL for (uint d = 0; d < DEPTH; d++) {
#if EVEN
            w[d][r] = TY_fetch(TY_skip(rows[r], d * LANES), lane);
#else
            w[d][r] = TY_fetch(rows[r], min(base + d * LANES, groups - 1));
#endif
        }
        if (EVEN) rows[r] = TY_skip(rows[r], DEPTH * LANES);
    }
}

// Opens the rows of a run of pairs, and starts the loads of a thread's first groups.
INLINE void TY_start(TY_Group (*w)[2 * PAIRS], TY_Row *rows, Part p, const Job *job, Rotation rotation, uint first_pair) {
    const uint lane = get_local_id(0) % LANES;
    TY_open_rows(rows, p, job, rotation, first_pair);
    if (!job->is_void) TY_fetch_all(w, rows, lane, lane, job->groups);
}

// Adds a thread's groups of each row and column to `sums`. `w` holds the first of them.
INLINE void TY_sum_rows(float *sums, TY_Group (*w)[2 * PAIRS], TY_Row *rows, const Job *job, uint lane) {
    const uint groups = job->groups;
    for (uint base = lane;;) {
        UNROLL for (uint d = 0; d < DEPTH; d++) {
            const uint group = EVEN ? base + d * LANES : min(base + d * LANES, groups - 1);
            float4 scales[2 * PAIRS];
            // Scales depend on a group's place among eight, which for a lane is then fixed.
            UNROLL for (uint r = 0; r < 2 * PAIRS; r++) scales[r] = TY_group_scales(w[d][r], LANES % 8 ? group : lane);
            UNROLL for (uint c = 0; c < COLUMNS; c++) {
                uint4 x[PLANES];
                UNROLL for (uint i = 0; i < PLANES; i++) x[i] = job->planes[c][i * groups + group];
                UNROLL for (uint r = 0; r < 2 * PAIRS; r++) {
                    // Not a branch, which would let the compiler move the loads into it.
                    const float part = TY_dot(w[d][r], scales[r], x);
                    sums[2 * (r / 2 * COLUMNS + c) + r % 2] += EVEN || base + d * LANES < groups ? part : 0.0f;
                }
            }
        }
        base += LANES * DEPTH;
        if (base - lane >= groups) break;
        TY_fetch_all(w, rows, lane, base, groups);
    }
}

// The pair and the column that a lane finishes, if it is one of the first.
INLINE uint2 TY_own_result(const Job *job, uint run) {
    const uint own = get_local_id(0) % LANES % (PAIRS * COLUMNS);
    return (uint2)(run * PAIRS + own / COLUMNS, job->first_column + min(own % COLUMNS, job->columns - 1));
}

INLINE TY_Ending TY_own_ending(Part p, const Job *job, Rotation rotation, uint run) {
    const uint2 own = TY_own_result(job, run);
    return TY_ending(p, rotation, own.x, own.y, job->matrix.x);
}

// Runs of PAIRS pairs are dealt in turn to the teams of the matrix's work-groups. `share` has this
// one's rank among those, and their count, if it `belongs` to them.
INLINE void TY_multiply(Part p, Job *job, Rotation rotation, uint2 share, bool belongs, local float *scratch, local float *stage_scratch) {
    const uint lane = get_local_id(0) % LANES, team = get_local_id(0) / LANES;
    const uint pairs = TY_pair_count(p), runs = belongs ? CEIL_DIV(pairs, PAIRS) : 0;
    // Where work-groups stay for several rounds, each gets an even share of the last one.
    const uint rank = HAS_STAGED ? share.x * TEAMS + team : team * share.y + share.x;
    // The ending's loads overlap the weights', unless floats take its registers.
    const bool ends_late = INTEGER ? false : FEW_REGISTERS;
    TY_Row rows[2 * PAIRS];
    TY_Group w[DEPTH][2 * PAIRS];
    TY_Ending ending;
#if EARLY
    if (rank < runs) TY_start(w, rows, p, job, rotation, rank * PAIRS);
    AWAIT(job->turn, before_rest);
    if (rank < runs) {
        if (!ends_late) ending = TY_own_ending(p, job, rotation, rank);
    }
    make_ready(job, stage_scratch);
#endif
    // PoCL copies all that follows a barrier that might be skipped, so the first round is certain.
    uint round = 0;
    do {
        const uint run = round + rank;
        float sums[2 * PAIRS * COLUMNS] = {0.0f};
        if (run < runs) {
            if (!EARLY || round > 0) {
                TY_start(w, rows, p, job, rotation, run * PAIRS);
                if (!ends_late) ending = TY_own_ending(p, job, rotation, run);
            }
            if (!job->is_void) TY_sum_rows(sums, w, rows, job, lane);
            if (ends_late) ending = TY_own_ending(p, job, rotation, run);
        }
#if LANES == SHUFFLE_LANES
        else break;
#endif
        team_reduce(sums, 2 * PAIRS * COLUMNS, LANES, false, scratch);

        float2 result = 0.0f;
        UNROLL for (uint i = 0; i < PAIRS * COLUMNS; i++) {
            if (i == lane) result = (float2)(sums[2 * i], sums[2 * i + 1]) * job->factors[i % COLUMNS];
        }
        const uint2 own = TY_own_result(job, run);
        if (run < runs && lane < PAIRS * COLUMNS && own.x < pairs && lane % COLUMNS < job->columns) {
            TY_finish(p, rotation, own.x, own.y, job->is_void, ending, result);
        }
        round += share.y * TEAMS;
    } while (round < runs);
}
