// Which columns a tile of a many-column product has.

#include "product/part.cl"
#include "product/places.cl"
#if A_HAS_SCATTER
#include "product/scatter.cl"
#endif

typedef struct {
    global const uint *places;
    // The result column of the first place, and how many places are real: none in an idle tile.
    uint first, count;
    uint2 matrix;
    // The columns name no expert, or there are none: there is nothing to sum.
    bool is_void;
} Columns;

// The coordinates of a tile, along the columns, the rows and the two batch dimensions.
INLINE uint4 tile_at(uint number, Part p, Places places, uint4 x_ne, uint tile_m, uint tile_n) {
#if HAS_EXPERTS
    return unravel(number, (uint4)(places.padded / tile_n, CEIL_DIV(p.w.ne.y, tile_m), 1, 1));
#else
    return unravel(number, (uint4)(CEIL_DIV(x_ne.y, tile_n), CEIL_DIV(p.w.ne.y, tile_m), x_ne.zw));
#endif
}

INLINE Columns open_columns(Part p, Places places, uint4 x_ne, uint4 tile, uint tile_n) {
    Columns c;
#if HAS_EXPERTS
    const uint expert = places.experts.routes[places.padded + tile.x];
    c.places = places.experts.routes + tile.x * tile_n;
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
#if HAS_EXPERTS
    return c.places[place];
#else
    return place < c.count ? c.first + place : NO_COLUMN;
#endif
}

INLINE uint2 result_pair(Columns c, uint place) {
    return (uint2)(result_column(c, place), result_column(c, place + 1));
}
