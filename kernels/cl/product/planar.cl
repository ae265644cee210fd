// What dot.cl and matrix.cl share. A work-group brings GROUPS groups of TILE_M rows and of TILE_N
// staged columns into local memory at a time, while the next ones are under way. Thread (m, n) sums
// MICRO_M rows, ACROSS_M apart, by MICRO_N columns in runs. With a twin, the second half of the
// tile's rows are its own, so that a thread has both sides of its gated units.

#include "lib/pieces.cl"
#include "product/columns.cl"

#define ACROSS_M (TILE_M / MICRO_M)
#define ACROSS_N (TILE_N / MICRO_N)
#define RUN (MICRO_N < 8 ? MICRO_N : 8)
#define SIDES (1 + A_HAS_TWIN)
#define A_UNITS (GROUPS * TILE_M)
#define X_UNITS (GROUPS * PLANES * TILE_N)
#define A_LOADS CEIL_DIV(A_UNITS, THREADS)
#define X_LOADS CEIL_DIV(X_UNITS, THREADS)

// The columns as planar_stage.cl left them. Their shape is `ne`.
typedef struct {
    global const uint4 *values;
    global const float *factors;
    uint4 ne;
    Places places;
} Planar;

typedef struct {
    Columns columns;
    uint first_row, groups, pitch;
    global const uint4 *planes;
    global const float *factors;
} Tile;

// A thread's share of the loads. Neighbours take a row's neighbouring groups, and neighbouring columns.
typedef struct {
    A_Row rows[A_LOADS];
    A_Group weights[A_LOADS];
    uint4 words[X_LOADS];
} Loads;

INLINE Tile open_tile(Part p, Planar x, uint number) {
    const uint4 at = tile_at(number, p, x.places, x.ne, TILE_M / SIDES, TILE_N);
    const uint batch = at.z + x.ne.z * at.w, groups = CEIL_DIV(x.ne.x, 32);
    Tile t;
    t.columns = open_columns(p, x.places, x.ne, at, TILE_N);
    t.first_row = at.y * (TILE_M / SIDES);
    t.groups = t.columns.is_void ? 0 : groups;
    t.pitch = x.places.padded;
    t.planes = x.values + (batch * CEIL_DIV(groups, GROUPS) * GROUPS * PLANES * t.pitch + at.x * TILE_N);
    t.factors = x.factors + (batch * t.pitch + at.x * TILE_N);
    return t;
}

// The thread's lth of `count` units of work. Past the end, it repeats another thread's.
INLINE uint unit_of(uint l, uint count) {
    const uint unit = l * THREADS + get_local_id(0) % THREADS;
    return (l + 1) * THREADS <= count ? unit : unit % count;
}

INLINE bool owns_unit(uint l, uint count) {
    return (l + 1) * THREADS <= count || l * THREADS + get_local_id(0) < count;
}

// Past the end of a row the columns are 0, so its last group can stand in.
INLINE uint own_group(Tile t, uint first) {
    return min(first + (uint)get_local_id(0) % GROUPS, t.groups - 1);
}

INLINE void fetch(Loads *loads, Tile t, uint first) {
    UNROLL for (uint l = 0; l < A_LOADS; l++) loads->weights[l] = A_fetch(loads->rows[l], own_group(t, first));
    UNROLL for (uint l = 0; l < X_LOADS; l++) {
        const uint unit = unit_of(l, X_UNITS);
        loads->words[l] = t.planes[(first * PLANES + unit / TILE_N) * t.pitch + unit % TILE_N];
    }
}

INLINE void start_loads(Loads *loads, Part p, Tile t) {
    UNROLL for (uint l = 0; l < A_LOADS; l++) {
        const uint slot = unit_of(l, A_UNITS) / GROUPS, row = min(t.first_row + slot % (TILE_M / SIDES), p.w.ne.y - 1);
        Tensor w = p.w;
        if (A_HAS_TWIN && slot >= TILE_M / 2) w.data = p.twin.data;
        loads->rows[l] = A_row(w, row, t.columns.matrix.x, t.columns.matrix.y);
    }
    if (t.groups > 0) fetch(loads, t, 0);
}

// The including file's: a group's PLANES words.
INLINE void decode_group(uint4 *words, A_Group w, float4 scales);

// Stores what was fetched for the groups from `first` on, and starts on the next.
INLINE void fill_tiles(local uint4 *a_tile, local uint4 *x_tile, Loads *loads, Tile t, uint first) {
    UNROLL for (uint l = 0; l < A_LOADS; l++) {
        const uint unit = unit_of(l, A_UNITS);
        uint4 words[PLANES];
        decode_group(words, loads->weights[l], A_group_scales(loads->weights[l], own_group(t, first)));
        if (!owns_unit(l, A_UNITS)) continue;
        UNROLL for (uint i = 0; i < PLANES; i++) a_tile[PIECE_AT(TILE_M, unit / GROUPS, unit % GROUPS * PLANES + i)] = words[i];
    }
    UNROLL for (uint l = 0; l < X_LOADS; l++) {
        const uint unit = unit_of(l, X_UNITS);
        if (owns_unit(l, X_UNITS)) x_tile[PIECE_AT(TILE_N, unit % TILE_N, unit / TILE_N)] = loads->words[l];
    }
    BARRIER;
    fetch(loads, t, first + GROUPS < t.groups ? first + GROUPS : first);
}

// The place in the tile of column j of the threads (*, n).
INLINE uint place_of(uint n, uint j) {
    return (j / RUN * ACROSS_N + n) * RUN + j % RUN;
}

// A load cannot start before an earlier store that might alias it, so a run's loads come first.
INLINE void store_results(Part p, Tile t, uint2 own, float (*sums)[MICRO_N]) {
    const uint rows = p.w.ne.y;
    UNROLL for (uint first = 0; first < MICRO_N; first += 4) {
        uint columns[4];
        UNROLL for (uint c = 0; c < 4; c++) {
            const uint place = place_of(own.y, first + c);
            const float factor = t.columns.is_void ? 0.0f : t.factors[place];
            columns[c] = result_column(t.columns, place);
            UNROLL for (uint i = 0; i < MICRO_M; i++) {
                const uint row = min(t.first_row + i % (MICRO_M / SIDES) * ACROSS_M + own.x, rows - 1);
                const uint index = (columns[c] == NO_COLUMN ? 0 : columns[c]) * rows + row;
                sums[i][first + c] = sums[i][first + c] * factor + addend(p, A_HAS_BIAS, A_HAS_RESIDUAL, row, index);
            }
        }
        UNROLL for (uint c = 0; c < 4; c++) {
            UNROLL for (uint i = 0; i < MICRO_M / SIDES; i++) {
                const uint row = t.first_row + i * ACROSS_M + own.x;
#if A_HAS_TWIN
                const float result = gated(A_GLU, sums[i][first + c], sums[i + MICRO_M / 2][first + c], p.twin.shape);
#else
                const float result = sums[i][first + c];
#endif
                if (row < rows && columns[c] != NO_COLUMN) ((global float *)p.dst)[columns[c] * rows + row] = result;
            }
        }
    }
}
