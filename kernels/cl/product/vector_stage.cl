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

// The work-group stages the column at `place`, and gives its factor. It has a rank among the
// work-groups that do so.
INLINE float stage_column(STAGE_SPACE uint4 *planes, Source source, uint4 place, uint2 rank_and_count, local float *scratch) {
    const uint groups = CEIL_DIV(source.x.ne.x, 32);
    const ulong column = open_column(&source, place, THREADS, scratch);
    float squares = 0.0f;
    for (uint n = get_local_id(0); n < 2 * groups; n += THREADS) {
        const uint group = n / 2, side = n % 2;
        float4 x[4];
        UNROLL for (uint i = 0; i < 4; i++) x[i] = source_load4(source, column, element_of(group, 16 * side + 4 * i), &squares);
#if INTEGER
        const float largest = max4(fmax(fmax(fabs(x[0]), fabs(x[1])), fmax(fabs(x[2]), fabs(x[3]))));
        const float inverse = largest > 1e-30f ? 127.0f / largest : 0.0f;
        // fmax drops a NaN, so it is put back: it must reach the result.
        const float step = largest * (1.0f / 127.0f) + 0.0f * sum4(x[0] + x[1] + x[2] + x[3]);
        uint words[4];
        int total = 0;
        UNROLL for (uint i = 0; i < 4; i++) {
            // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
            const uint4 q = as_uint4(x[i] * inverse + 12582912.0f);
            words[i] = permute_bytes(permute_bytes(q.x, q.y, 0x40), permute_bytes(q.z, q.w, 0x40), 0x5410);
            total = dot_bytes(words[i], BYTES4(1), total);
        }
        planes[side * groups + group] = (uint4)(words[0], words[1], words[2], words[3]);
        const float2 summary = (float2)(step, step * total);
#else
        UNROLL for (uint i = 0; i < 4; i++) planes[(4 * side + i) * groups + group] = as_uint4(x[i]);
        const float2 summary = (float2)(1.0f, sum4(x[0] + x[1] + x[2] + x[3]));
#endif
        ((STAGE_SPACE uint2 *)(planes + (PLANES - 1) * groups))[n] = as_uint2(summary);
    }
    keep_column(source, column, THREADS, rank_and_count.x, rank_and_count.y);
    return norm_factor(source, squares, THREADS, scratch);
}

#ifdef BUILD_stage_vector
// One work-group a column.
KERNEL stage_vector(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 x_ne = source.x.ne;
    const uint groups = CEIL_DIV(x_ne.x, 32);
    const uint4 i = unravel_row(get_group_id(0), x_ne);
    global uint4 *planes = staged + get_group_id(0) * (ulong)(PLANES * groups + 1);
    const float factor = stage_column(planes, source, i, (uint2)(0, 1), scratch);
    if (get_local_id(0) == 0) planes[PLANES * groups] = (uint4)(as_uint(factor));
}
#endif
