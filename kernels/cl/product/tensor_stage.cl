// Stages the columns of a matrix, as tensor_layout.cl says.

#include "product/places.cl"
#include "product/source.cl"
#include "product/tensor_layout.cl"

INLINE void load_piece(float4 *x, const Source *source, ulong column, uint n, float *squares) {
    UNROLL for (uint i = 0; i < 4; i++) {
        const uint e = run_of_piece(n, i);
        float own = 0.0f;
        const float4 value = source_load4(source, column, e < source->x.ne.x ? e : 0, &own);
        x[i] = e < source->x.ne.x ? value : (float4)(0.0f);
        *squares += e < source->x.ne.x ? own : 0.0f;
    }
}

INLINE float largest_of(const float4 *x) {
    return max4(fmax(fmax(fabs(x[0]), fabs(x[1])), fmax(fabs(x[2]), fabs(x[3]))));
}

// One work-group a column; for experts, a place of `routes`.
KERNEL stage_tensor(PARAMETERS) {
    ARGUMENTS;
    local float scratch[GROUP_SCRATCH];
    const uint4 x_ne = source.x.ne;
    const uint padded = places.padded;
#if HAS_EXPERTS
    const uint place = get_group_id(0), batch = 0, choice = places.experts.routes[place];
    if (choice == NO_COLUMN) return;
    const uint4 i = source_of_choice(places, x_ne, choice);
#else
    const uint4 i = unravel_row(get_group_id(0), x_ne);
    const uint place = i.y, batch = i.z + x_ne.z * i.w;
#endif
    const uint chunks = CEIL_DIV(x_ne.x, 128), pieces = 8 * chunks, pitch = padded * 16, thread = get_local_id(0);
    const ulong column = open_column(&source, i, THREADS, scratch);

    // The first HELD pieces of each thread stay in registers; any others are read twice.
    float4 held[HELD][4], other[4];
    float squares = 0.0f, largest = 0.0f;
    UNROLL for (uint h = 0; h < HELD; h++) {
        load_piece(held[h], &source, column, thread + h * THREADS, &squares);
        largest = fmax(largest, largest_of(held[h]));
    }
    for (uint n = thread + HELD * THREADS; n < pieces; n += THREADS) {
        load_piece(other, &source, column, n, &squares);
        largest = fmax(largest, largest_of(other));
    }
    keep_column(&source, column);
    const float2 scales = scales_for(group_max(largest, scratch));
    const float shrink = scales.x, grow = scales.y;
    const float factor = norm_factor(&source, squares, THREADS, scratch) * grow;
    if (thread == 0) factors[batch * padded + place] = factor;

    global uint4 *panel = staged + (ulong)batch * chunks * pitch + place / 8 * 128;
    UNROLL for (uint h = 0; h < HELD; h++) {
        if (thread + h * THREADS < pieces) store_piece(panel, pitch, place % 8, thread + h * THREADS, held[h], shrink);
    }
    for (uint n = thread + HELD * THREADS; n < pieces; n += THREADS) {
        load_piece(other, &source, column, n, &squares);
        store_piece(panel, pitch, place % 8, n, other, shrink);
    }
}
