// The sum of the outer products of the rows of `a` and `b`, a tile for each work-group.

#include "lib/panel.cl"

KERNEL outer_product(PARAMETERS) {
    ARGUMENTS;
    local float4 panel[PANEL_FOURS];
    const uint4 tiles = (uint4)(CEIL_DIV(dst.ne.x, TILE_M), CEIL_DIV(dst.ne.y, TILE_N), dst.ne.zw);
    const uint4 corner = unravel(first_tile + get_group_id(0), tiles) * (uint4)(TILE_M, TILE_N, 1, 1);
    const uint2 shared = corner.zw / (b.ne.zw / a.ne.zw);
    const uint thread = get_local_id(0);

    float8 sums[4] = {(float8)(0.0f), (float8)(0.0f), (float8)(0.0f), (float8)(0.0f)};
    for (uint done = 0; done < a.ne.y; done += DEPTH) {
        for (uint n = thread; n < DEPTH * TILE_M / 8; n += THREADS) {
            const uint row = n / (TILE_M / 8), e = n % (TILE_M / 8) * 8;
            const bool is_inside = done + row < a.ne.y && corner.x + e < a.ne.x;
            const float8 x = A_load8(A_row(a, is_inside ? done + row : 0, shared.x, shared.y), is_inside ? corner.x + e : 0);
            vstore8(is_inside ? x : (float8)(0.0f), 0, first_side(panel, row) + e);
        }
        for (uint n = thread; n < DEPTH * TILE_N; n += THREADS) {
            const uint2 own = (uint2)(corner.y + n % TILE_N, done + n / TILE_N);
            const float x = get(b, (uint4)(min(own, b.ne.xy - 1), corner.zw));
            second_side(panel, 0)[n] = own.y < b.ne.y ? x : 0.0f;
        }
        add_panel(sums, panel);
    }

    UNROLL for (uint column = 0; column < 4; column++) {
        float values[8];
        vstore8(sums[column], 0, values);
        UNROLL for (uint i = 0; i < 8; i++) {
            const uint4 to = corner + (uint4)(own_place(i), own_column() + column, 0, 0);
            if (to.x < dst.ne.x && to.y < dst.ne.y) put(dst, to, values[i]);
        }
    }
}
