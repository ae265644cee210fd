// Stages `count` patches of an image, from `first` on, as tensor_layout.cl says. All share one
// scale, from the `peaks` that peaks.cl found. A work-group takes one chunk of SPAN columns: it
// reads along the image's rows, and turns to the order of the panels in local memory.

#include "lib/slide.cl"
#include "product/tensor_layout.cl"

#define SPAN 32
#define ROWS_EACH (128 * SPAN / THREADS)

KERNEL gather_tensor(PARAMETERS) {
    ARGUMENTS;
    local uint4 taps[128];
    local float tile[128][SPAN + 1], scratch[GROUP_SCRATCH];
    const uint thread = get_local_id(0), spans = CEIL_DIV(count, SPAN);
    const uint chunk = get_group_id(0) / spans, start = get_group_id(0) % spans * SPAN;

    float largest = 0.0f;
    for (uint n = thread; n < peak_count; n += THREADS) largest = fmax(largest, peaks[n]);
    for (uint row = thread; row < 128; row += THREADS) taps[row] = tap_of(slide, 128 * chunk + row);
    const uint4 corner = corner_of(slide, first + min(start + thread % SPAN, count - 1));
    BARRIER;

    const uint top = thread / SPAN * ROWS_EACH;
    float own[ROWS_EACH];
    UNROLL for (uint r = 0; r < ROWS_EACH; r++) own[r] = element_at(slide, corner + taps[top + r]);
    UNROLL for (uint r = 0; r < ROWS_EACH; r++) tile[top + r][thread % SPAN] = own[r];
    const float2 scales = scales_for(group_max(largest, scratch));
    BARRIER;

    UNROLL for (uint unit = 0; unit < 8 * SPAN; unit += THREADS) {
        const uint n = thread % 8, c = (unit + thread) / 8, place = start + c;
        float4 piece[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            const uint e = run_of_piece(n, i);
            piece[i] = (float4)(tile[e][c], tile[e + 1][c], tile[e + 2][c], tile[e + 3][c]);
        }
        if (place < count) store_piece(staged + place / 8 * 128, padded * 16, place % 8, 8 * chunk + n, piece, scales.x);
        if (place < count && chunk + n == 0) factors[place] = scales.y;
    }
}
