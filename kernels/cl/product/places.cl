// Where the columns of a many-column product stand among its tiles. For experts, route.cl has
// sorted the choices into `routes`: `padded` places that each name a result column, then the
// expert of each tile. Otherwise columns are in order, with `padded` places in each batch.

#define NO_COLUMN UINT_MAX

typedef struct {
    uint padded;
    struct {
        global uint *routes;
        // The choices of each token.
        uint choices;
    } experts;
} Places;

// The coordinates of the source of a result column, for experts.
INLINE uint4 source_of_choice(Places places, uint4 x_ne, uint column) {
    return (uint4)(0, column % places.experts.choices % x_ne.y, column / places.experts.choices, 0);
}
