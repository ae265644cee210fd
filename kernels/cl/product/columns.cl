// Which columns a tile of a many-column product has. With EXPERTS, route.cl has sorted the
// choices of experts into `routes`: `padded` places that each name a result column, then the
// expert of each tile. Otherwise columns are in order, with `padded` places in each batch.

#define NO_COLUMN UINT_MAX

typedef struct {
    global const uint *places;
    // The result column of the first place, and how many places are real: none in an idle tile.
    uint first, count;
    uint2 matrix;
    // The columns name no expert, or there are none: there is nothing to sum.
    bool is_void;
} Columns;

// Tiles along the columns, the rows and the two batch dimensions.
INLINE uint4 tile_counts(Part p, uint4 x_ne, uint padded, uint tile_m, uint tile_n) {
#if EXPERTS
    return (uint4)(padded / tile_n, CEIL_DIV(p.w.ne.y, tile_m), 1, 1);
#else
    return (uint4)(CEIL_DIV(x_ne.y, tile_n), CEIL_DIV(p.w.ne.y, tile_m), x_ne.zw);
#endif
}

INLINE Columns open_columns(Part p, uint4 x_ne, global const uint *routes, uint padded, uint4 tile, uint tile_n) {
    Columns c;
#if EXPERTS
    const uint expert = routes[padded + tile.x];
    c.places = routes + tile.x * tile_n;
    c.count = expert == NO_COLUMN ? 0 : tile_n;
    c.is_void = expert >= p.w.ne.z;
    c.matrix = (uint2)(c.is_void ? 0 : expert, 0);
#else
    c.first = tile.x * tile_n + x_ne.y * (tile.z + x_ne.z * tile.w);
    c.count = x_ne.y - tile.x * tile_n;
    c.is_void = false;
    c.matrix = tile.zw / (x_ne.zw / p.w.ne.zw);
#endif
    return c;
}

INLINE uint result_column(Columns c, uint place) {
#if EXPERTS
    return c.places[place];
#else
    return place < c.count ? c.first + place : NO_COLUMN;
#endif
}

// The coordinates of the source of a result column, where each token makes `choices` of experts.
INLINE uint4 source_of_choice(uint4 x_ne, uint column, uint choices) {
    return (uint4)(0, column % choices % x_ne.y, column / choices, 0);
}
