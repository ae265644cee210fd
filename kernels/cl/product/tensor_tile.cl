// What the two tensor-core products share. Their columns lie as tensor_layout.cl says.
//
// Weights go from global memory straight to registers. The order of a sum is free, so each lane
// decodes one whole group of its rows, and the four lanes of a row make up a chunk of 128.
// A warp takes FRAGS_M fragments of 16 rows by FRAGS_N of 8 columns, and warps stand WARPS_M by
// WARPS_N. With a twin, the second eight rows of each fragment are its own.

#include "product/columns.cl"
#include A "product/halves.cl"

#define PANELS (WARPS_N * FRAGS_N)
#if A_HAS_TWIN
#define FRAG_ROWS 8
#else
#define FRAG_ROWS 16
#endif
#define TILE_M (WARPS_M * FRAGS_M * FRAG_ROWS)

// The staged columns, whose shape is `ne`.
typedef struct {
    global const uint4 *values;
    global const float *factors;
    uint4 ne;
    Places places;
} Staged;

// A warp's share of the product.
typedef struct {
    Part part;
    Columns columns;
    // The work-group's panels in the first chunk, and the distance to the next chunk.
    global const uint4 *panels;
    uint pitch;
    global const float *factors;
    uint groups, chunks;
    // This lane's first row, and the warp's first column within the tile.
    uint row, column;
} Tile;

INLINE Tile open_tile(Part p, Staged staged, uint first_tile, uint warp) {
    const uint4 x_ne = staged.ne, tile = tile_at(first_tile + get_group_id(0), p, staged.places, x_ne, TILE_M, 8 * PANELS);
    const uint padded = staged.places.padded;
    const uint batch = tile.z + x_ne.z * tile.w;
    Tile t;
    t.part = p;
    t.columns = open_columns(p, staged.places, x_ne, tile, 8 * PANELS);
    t.groups = CEIL_DIV(x_ne.x, 32);
    t.chunks = CEIL_DIV(t.groups, 4);
    t.pitch = padded * 16;
    t.panels = staged.values + (ulong)batch * t.chunks * t.pitch + tile.x * PANELS * 128;
    if (t.columns.is_void) t.chunks = 0;
    t.factors = staged.factors + batch * padded + tile.x * PANELS * 8;
    t.row = tile.y * TILE_M + warp % WARPS_M * FRAGS_M * FRAG_ROWS + get_local_id(0) % 32 / 4;
    t.column = warp / WARPS_M % WARPS_N * FRAGS_N * 8;
    return t;
}

// Past the end of a row the columns are 0, so its last group can stand in.
INLINE uint group_in(const Tile *t, uint chunk) {
    return min(4 * chunk + (uint)get_local_id(0) % 4, t->groups - 1);
}

// The lane's rows: two for each fragment.
INLINE void open_rows(A_Row *rows, const Tile *t) {
    const uint last = t->part.w.ne.y - 1;
    const uint2 matrix = t->columns.matrix;
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
#if A_HAS_TWIN
        rows[r] = A_row(r % 2 ? twin_of(t->part) : t->part.w, min(t->row + r / 2 * 8, last), matrix.x, matrix.y);
#else
        rows[r] = A_row(t->part.w, min(t->row + r * 8, last), matrix.x, matrix.y);
#endif
    }
}

// The fragments of all of a lane's rows for word i of their groups.
INLINE void weight_fragments(uint (*a)[4], const A_Group *w, const uint4 *scales, uint i) {
    UNROLL for (uint r = 0; r < 2 * FRAGS_M; r++) {
        const uint2 pairs = A_weight_pairs(w[r], scales[r], i);
        a[r / 2][r % 2] = pairs.x;
        a[r / 2][r % 2 + 2] = pairs.y;
    }
}

// These two turn the sums of the warp's fragment (m, n) into results. They only load.
INLINE void scale_fragment(const Tile *t, uint n, float *sums) {
    const uint first = t->column + 8 * n + get_local_id(0) % 4 * 2;
    const float2 factors = t->columns.is_void ? (float2)(0.0f) : *(global const float2 *)(t->factors + first);
    UNROLL for (uint i = 0; i < 4; i++) sums[i] *= i % 2 ? factors.y : factors.x;
}

INLINE void add_to_fragment(const Tile *t, uint m, uint n, bool adds, float *sums) {
    const uint rows = t->part.w.ne.y, first = t->column + 8 * n + get_local_id(0) % 4 * 2;
    UNROLL for (uint i = 0; i < 4; i++) {
        const uint column = result_column(t->columns, first + i % 2), row = min(t->row + m * FRAG_ROWS + i / 2 * 8, rows - 1);
        sums[i] += addend(t->part, A_HAS_BIAS, adds, row, (column == NO_COLUMN ? 0 : column) * rows + row);
    }
}

INLINE void store_fragment(const Tile *t, uint m, uint n, const float *results) {
    const uint rows = t->part.w.ne.y, row = t->row + m * FRAG_ROWS;
#if A_HAS_SCATTER
    const uint2 columns = result_pair(t->columns, t->column + 8 * n + get_local_id(0) % 4 * 2);
    scatter_pair(t->part, row, columns, (float2)(results[0], results[1]));
    scatter_pair(t->part, row + 8, columns, (float2)(results[2], results[3]));
#else
    UNROLL for (uint c = 0; c < 2; c++) {
        const uint column = result_column(t->columns, t->column + 8 * n + get_local_id(0) % 4 * 2 + c);
        global float *out = (global float *)t->part.dst + (column * rows + row);
#if A_HAS_TWIN
        const float value = gated(A_GLU, results[c], results[c + 2], t->part.twin.shape);
        if (column != NO_COLUMN && row < rows) *out = value;
#else
        if (column != NO_COLUMN && row < rows) out[0] = results[c];
        if (column != NO_COLUMN && row + 8 < rows) out[8] = results[c + 2];
#endif
    }
#endif
}

// A load cannot start before an earlier store that might alias it, so fragments go in runs.
INLINE void store_all(const Tile *t, float (*sums)[FRAGS_N][4]) {
    UNROLL for (uint first = 0; first < FRAGS_N; first += 4) {
#define EACH_FRAGMENT UNROLL for (uint m = 0; m < FRAGS_M; m++) UNROLL for (uint n = first; n < first + 4; n++)
        const bool adds = ADDS_RESIDUAL(A_, t->part);
        EACH_FRAGMENT scale_fragment(t, n, sums[m][n]);
        if (A_HAS_BIAS || adds) EACH_FRAGMENT add_to_fragment(t, m, n, adds, sums[m][n]);
        EACH_FRAGMENT store_fragment(t, m, n, sums[m][n]);
    }
}
