// Lays columns out for narrow.cl, as 16-bit floats in words of 16 bytes.
// Each 256 elements are two chunks: the even groups of 32, then the odd ones. A chunk is four quads of
// words, and word g of quad j has elements 8j to 8j + 7 of its group g, each four in the order
// 0, 2, 1, 3. Each chunk is scaled by a power of two to fit half precision. The floats that undo that
// follow the chunks, and then the column's factor.
//
// A column takes `pitch` words. With WOVEN, eight share their room, quad by quad and float by float.
// A warp's load then takes half as many lines of the cache.

#include "product/scaling.cl"
#include "product/source.cl"

#if defined(BUILD_stage_narrow) || HAS_STAGED
#define STAGE_SPACE global
#else
#define STAGE_SPACE local
#endif
#define WEAVE (WOVEN ? 8 : 1)

INLINE uint chunks_of(uint length) {
    return 2 * CEIL_DIV(length, 256);
}

// Where a column's quads start, in words, and where its floats do, in floats.
INLINE uint2 column_place(uint column, uint pitch, uint length) {
    const uint inner = column % WEAVE, first = (column - inner) * pitch;
    return (uint2)(first + 4 * inner, 4 * (first + WEAVE * 16 * chunks_of(length)) + inner);
}

// A team of `lanes` threads stages a `span` of the chunks of the column at `i`, eight of them a chunk.
// With none, it only keeps the others company. If it `keeps`, it stores what others read of the column.
INLINE void stage_column(STAGE_SPACE uint4 *staged, uint2 place, Source *source, uint4 i, uint2 span, const uint lanes, bool keeps, local float *scratch) {
    const uint length = source->x.ne.x, chunks = chunks_of(length), lane = get_local_id(0) % lanes, part = lane % 8;
    const ulong column = open_column(source, i, lanes, scratch);
    STAGE_SPACE float *floats = (STAGE_SPACE float *)staged + place.y;
    float squares = 0.0f;
    // A warp leaves the loop as one, for its shuffles.
    UNROLL_BY(1) for (uint first = span.x + lane / 32 * 4; first < span.y; first += lanes / 8) {
        const uint chunk = first + lane % 32 / 8, start = chunk / 2 * 256 + chunk % 2 * 32 + 4 * part;
        float4 x[4];
        Kept kept[4];
        UNROLL for (uint group = 0; group < 4; group++) {
            const uint e = start + 64 * group;
            float own = 0.0f;
            const float4 value = source_load4(source, column, e < length ? e : 0, &own);
            x[group] = e < length ? value : (float4)(0.0f);
            squares += e < length ? own : 0.0f;
            kept[group] = FIND_KEPT(source, column, e < length ? e : 0);
        }
        UNROLL for (uint group = 0; group < 4; group++) {
            if (keeps && start + 64 * group < length) STORE_KEPT(source, kept[group]);
        }
        float largest = max4(fmax(fmax(fabs(x[0]), fabs(x[1])), fmax(fabs(x[2]), fabs(x[3]))));
        team_reduce(&largest, 1, 8, true, 0);
        const float2 scale = scales_for(largest);
        if (chunk >= chunks) continue;
        STAGE_SPACE uint2 *halves = (STAGE_SPACE uint2 *)(staged + place.x + (4 * chunk + part / 2) * 4 * WEAVE) + part % 2;
        UNROLL for (uint group = 0; group < 4; group++) halves[2 * group] = to_pairs(x[group].xzyw * scale.x, 0.0f).xy;
        if (part == 0) floats[chunk * WEAVE] = scale.y;
    }
    const float factor = norm_factor(source, squares, lanes, scratch);
    if (lane == 0 && span.x == 0) floats[chunks * WEAVE] = factor;
}

#ifdef BUILD_stage_narrow
// A work-group takes a `share` of a column's chunks: all of them, if glue makes it. Each batch has
// room for `padded` columns.
KERNEL stage_narrow(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GROUP_SCRATCH);
    const uint length = source.x.ne.x, row = quotient(GROUP_ID, slices), slice = GROUP_ID - row * slices.z;
    const uint4 i = row_start(rows, row);
    const uint2 span = min((uint2)(slice, slice + 1) * share, (uint2)(chunks_of(length)));
    staged += (ulong)(i.z + source.x.ne.z * i.w) * padded * pitch;
    stage_column(staged, column_place(i.y, pitch, length), &source, i, span, THREADS, true, scratch);
}
#endif
