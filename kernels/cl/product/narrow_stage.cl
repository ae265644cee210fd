// Lays columns out for narrow.cl, as 16-bit floats, each `pitch` words of 16 bytes after the last.
// A chunk of 128 elements is 16 words: word 4 j + g has elements 8j to 8j + 7 of its group g, each
// four in the order 0, 2, 1, 3.
// Each chunk is scaled by a power of two to fit half precision. The floats that undo that follow the
// chunks, and then the column's factor.

#include "product/scaling.cl"
#include "product/source.cl"

#if defined(BUILD_stage_narrow) || HAS_STAGED
#define STAGE_SPACE global
#else
#define STAGE_SPACE local
#endif

// A team of `lanes` threads stages the column at `i`, eight of them a chunk; an idle one only keeps
// the others company. It has `rank` among the `teams` that stage this column.
INLINE void stage_column(STAGE_SPACE uint4 *words, Source source, uint4 i, bool is_idle, const uint lanes, uint2 rank_and_teams, local float *scratch) {
    const uint length = source.x.ne.x, chunks = CEIL_DIV(length, 128), lane = get_local_id(0) % lanes, part = lane % 8;
    const ulong column = open_column(&source, i, lanes, scratch);
    STAGE_SPACE float *scales = (STAGE_SPACE float *)(words + 16 * chunks);
    float squares = 0.0f;
    // A warp leaves the loop as one, for its shuffles.
    for (uint first = lane / 32 * 4; first < (is_idle ? 0 : chunks); first += lanes / 8) {
        const uint chunk = first + lane % 32 / 8;
        float4 x[4];
        UNROLL for (uint group = 0; group < 4; group++) {
            const uint e = 128 * chunk + 32 * group + 4 * part;
            float own = 0.0f;
            const float4 value = source_load4(source, column, e < length ? e : 0, &own);
            x[group] = e < length ? value : (float4)(0.0f);
            squares += e < length ? own : 0.0f;
        }
        float largest = max4(fmax(fmax(fabs(x[0]), fabs(x[1])), fmax(fabs(x[2]), fabs(x[3]))));
        team_reduce(&largest, 1, 8, true, 0);
        const float2 scale = scales_for(largest);
        if (chunk >= chunks) continue;
        STAGE_SPACE uint2 *halves = (STAGE_SPACE uint2 *)(words + 16 * chunk + part / 2 * 4) + part % 2;
        UNROLL for (uint group = 0; group < 4; group++) halves[2 * group] = to_pairs(x[group].xzyw * scale.x, 0.0f).xy;
        if (part == 0) scales[chunk] = scale.y;
    }
    if (!is_idle) keep_column(source, column, lanes, rank_and_teams.x, rank_and_teams.y);
    const float factor = norm_factor(source, squares, lanes, scratch);
    if (lane == 0) scales[chunks] = factor;
}

#ifdef BUILD_stage_narrow
// One work-group a column.
KERNEL stage_narrow(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 i = unravel_row(get_group_id(0), source.x.ne);
    stage_column(staged + get_group_id(0) * pitch, source, i, false, THREADS, (uint2)(0, 1), scratch);
}
#endif
