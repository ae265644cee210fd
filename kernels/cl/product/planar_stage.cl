// Stages the columns of a matrix for planar.cl. Each group of 32 elements becomes PLANES words of 16
// bytes, and a plane has that word of every column. Rows are padded to `groups` with zeros.
// - With INTEGER, two planes of signed bytes, then the group's step, its sum, and its halves' sums.
// - Otherwise four planes of halves. A column is scaled to fit them, and its factor undoes that.

#include "product/places.cl"
#include "product/scaling.cl"
#include "product/source.cl"

// Eight elements, or zeros past the last group.
INLINE float8 load_eight(const Source *source, ulong column, uint e, float *squares) {
    const bool inside = e / 32 < CEIL_DIV(source->x.ne.x, 32);
    float own = 0.0f;
    const float4 lo = source_load4(source, column, inside ? e : 0, &own), hi = source_load4(source, column, inside ? e + 4 : 0, &own);
    *squares += inside ? own : 0.0f;
    return inside ? (float8)(lo, hi) : (float8)(0.0f);
}

INLINE float largest_of(float8 x) {
    return max4(fmax(fabs(x.lo), fabs(x.hi)));
}

INLINE void store_bytes(global uint4 *planes, uint pitch, const float8 *x) {
    const float largest = max4((float4)(largest_of(x[0]), largest_of(x[1]), largest_of(x[2]), largest_of(x[3])));
    const float inverse = largest > 1e-30f ? 127.0f / largest : 0.0f;
    // fmax drops a NaN, so it is put back: it must reach the result.
    const float8 spoilt = 0.0f * x[0] + 0.0f * x[1] + 0.0f * x[2] + 0.0f * x[3];
    const float step = largest * (1.0f / 127.0f) + sum4(spoilt.lo + spoilt.hi);
    int totals[2] = {0, 0};
    UNROLL for (uint side = 0; side < 2; side++) {
        uint words[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            words[i] = round_to_bytes((i % 2 ? x[2 * side + i / 2].hi : x[2 * side + i / 2].lo) * inverse);
            totals[side] = dot_bytes(words[i], BYTES4(1), totals[side]);
        }
        planes[side * pitch] = (uint4)(words[0], words[1], words[2], words[3]);
    }
    planes[2 * pitch] = as_uint4(step * (float4)(1.0f, totals[0] + totals[1], totals[0], totals[1]));
}

// One work-group a column; for experts, a place of `routes`.
KERNEL stage_planar(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 x_ne = source.x.ne;
    const uint thread = get_local_id(0), pitch = places.padded;
#if HAS_EXPERTS
    const uint place = get_group_id(0), batch = 0, choice = places.experts.routes[place];
    if (choice == NO_COLUMN) return;
    const uint4 i = source_of_choice(places, x_ne, choice);
#else
    const uint4 i = unravel_row(get_group_id(0), x_ne);
    const uint place = i.y, batch = i.z + x_ne.z * i.w;
#endif
    const ulong column = open_column(&source, i, THREADS, scratch);
    global uint4 *planes = values + (batch * groups * PLANES * pitch + place);
    float squares = 0.0f;
#if INTEGER
    const float2 scales = 1.0f;
    for (uint group = thread; group < groups; group += THREADS) {
        float8 x[4];
        UNROLL for (uint n = 0; n < 4; n++) x[n] = load_eight(&source, column, 32 * group + 8 * n, &squares);
        store_bytes(planes + group * PLANES * pitch, pitch, x);
    }
#else
    float largest = 0.0f, again = 0.0f;
    for (uint n = thread; n < 4 * groups; n += THREADS) largest = fmax(largest, largest_of(load_eight(&source, column, 8 * n, &squares)));
    const float2 scales = scales_for(group_max(largest, scratch));
    for (uint n = thread; n < 4 * groups; n += THREADS) planes[n * pitch] = to_halves8(load_eight(&source, column, 8 * n, &again) * scales.x);
#endif
    keep_column(&source, column);
    const float factor = norm_factor(&source, squares, THREADS, scratch) * scales.y;
    if (thread == 0) factors[batch * pitch + place] = factor;
}
