// A matrix product in plain OpenCL C. A work-group decodes TILE_M rows and TILE_N columns into
// local memory, one group of each at a time, and each thread sums MICRO_M by MICRO_N results in
// runs of four. The next group's loads are under way meanwhile.
// The columns are those of `source`, or else the patches of `slide`.

#include "lib/slide.cl"
#include "product/columns.cl"
#include "product/source.cl"

#define ACROSS_M (TILE_M / MICRO_M)
#define ACROSS_N (TILE_N / MICRO_N)
// A thread loads half a group at a time.
#define A_LOADS CEIL_DIV(2 * TILE_M, THREADS)
#define X_LOADS CEIL_DIV(2 * TILE_N, THREADS)

INLINE void put4(local float *column, uint pitch, float4 x) {
    column[0] = x.x;
    column[pitch] = x.y;
    column[2 * pitch] = x.z;
    column[3 * pitch] = x.w;
}

// A thread decodes one side of a group. Where that is all floats, it fetches only that side.
#if A_DENSE && !A_RAW_HALVES && !A_RAW_BYTES
typedef float16 Fetched;
#define fetch_side(row, group, side) (float16)(A_load8(row, 32 * (group) + 16 * (side)), A_load8(row, 32 * (group) + 16 * (side) + 8))
#define scales_of(fetched, group) 1.0f
#define values_of(fetched, scales, i) ((i) % 4 == 0 ? (fetched).s0123 : (i) % 4 == 1 ? (fetched).s4567 : (i) % 4 == 2 ? (fetched).s89ab : (fetched).scdef)
#else
typedef A_Group Fetched;
#define fetch_side(row, group, side) A_fetch(row, group)
#define scales_of A_group_scales
#define values_of A_values
#endif

// The taps of a group's elements, which all patches share.
INLINE void list_taps(local uint4 *taps, Slide slide, uint group) {
    UNROLL for (uint first = 0; first < 32; first += THREADS) {
        const uint e = first + get_local_id(0);
        if (e < 32) taps[e] = tap_of(slide, 32 * group + e);
    }
}

INLINE float4 patch_load4(Slide s, uint4 corner, local const uint4 *taps) {
    return (float4)(element_at(s, corner + taps[0]), element_at(s, corner + taps[1]),
                    element_at(s, corner + taps[2]), element_at(s, corner + taps[3]));
}

// `first_tile` lets the host cut a long product into several launches.
KERNEL product_tiled(PARAMETERS) {
    ARGUMENTS;
    local float4 a_tile[32 * TILE_M / 4], x_tile[32 * TILE_N / 4];
#if HAS_SLIDE
    local uint4 taps[32];
    const uint4 x_ne = (uint4)(a.w.ne.x, slide.places.x * slide.places.y * slide.places.z * slide.places.w, 1, 1);
#else
    const uint4 x_ne = source.x.ne;
#endif
    const uint4 tile = tile_at(first_tile + get_group_id(0), a, places, x_ne, TILE_M, TILE_N);
    const Columns columns = open_columns(a, places, x_ne, tile, TILE_N);
    const uint thread = get_local_id(0), rows = a.w.ne.y, groups = columns.is_void ? 0 : CEIL_DIV(x_ne.x, 32);
    const uint2 matrix = columns.matrix;

    A_Row a_rows[A_LOADS];
    Fetched a_next[A_LOADS];
#if HAS_SLIDE
    uint4 corners[X_LOADS];
#define LOAD4(l, e) patch_load4(slide, corners[l], taps + (e) % 32)
#else
    global const uchar *x_columns[X_LOADS];
#define LOAD4(l, e) column_load4(x_columns[l], source.x, e)
#endif
    float4 x_next[X_LOADS][4];
    UNROLL for (uint l = 0; l < A_LOADS; l++) {
        a_rows[l] = A_row(a.w, min(tile.y * TILE_M + (thread + l * THREADS) % TILE_M, rows - 1), matrix.x, matrix.y);
    }
    UNROLL for (uint l = 0; l < X_LOADS; l++) {
        const uint place = (thread + l * THREADS) % TILE_N;
#if HAS_EXPERTS
        const uint choice = result_column(columns, place);
        const uint4 i = source_of_choice(places, x_ne, choice == NO_COLUMN ? 0 : choice);
#else
        const uint4 i = (uint4)(0, min(tile.x * TILE_N + place, x_ne.y - 1), tile.zw);
#endif
#if HAS_SLIDE
        corners[l] = corner_of(slide, i.y);
#else
        x_columns[l] = source.x.data + column_offset(source, i.y, i.z, i.w);
#endif
    }
#define FETCH(group)                                                                                \
    UNROLL for (uint l = 0; l < A_LOADS; l++) {                                                     \
        a_next[l] = fetch_side(a_rows[l], group, (thread + l * THREADS) / TILE_M % 2);              \
    }                                                                                               \
    UNROLL for (uint l = 0; l < 4 * X_LOADS; l++) {                                                 \
        const uint side = (thread + l / 4 * THREADS) / TILE_N % 2;                                  \
        x_next[l / 4][l % 4] = LOAD4(l / 4, 32 * (group) + 16 * side + 4 * (l % 4));                \
    }

    // Eight neighbouring threads take neighbouring rows, so that a SIMD group reads few words.
    const uint band = ACROSS_M < 8 ? ACROSS_M : 8;
    const uint m = thread % band + thread / (band * ACROSS_N) * band, n = thread / band % ACROSS_N;
    float4 sums[MICRO_N][MICRO_M / 4];
    UNROLL for (uint i = 0; i < MICRO_N * MICRO_M / 4; i++) sums[i % MICRO_N][i / MICRO_N] = 0.0f;

#if HAS_SLIDE
    list_taps(taps, slide, 0);
    BARRIER;
    FETCH(0)
    BARRIER;
#else
    if (groups > 0) { FETCH(0) }
#endif
    for (uint group = 0; group < groups; group++) {
        UNROLL for (uint l = 0; l < A_LOADS; l++) {
            const uint unit = thread + l * THREADS;
            local float *to = (local float *)a_tile + unit % TILE_M;
            const float4 scales = scales_of(a_next[l], group);
            if (unit < TILE_M) {
                UNROLL for (uint i = 0; i < 4; i++) put4(to + 4 * i * TILE_M, TILE_M, values_of(a_next[l], scales, i));
            } else if (unit < 2 * TILE_M) {
                UNROLL for (uint i = 4; i < 8; i++) put4(to + 4 * i * TILE_M, TILE_M, values_of(a_next[l], scales, i));
            }
        }
        UNROLL for (uint l = 0; l < 4 * X_LOADS; l++) {
            const uint unit = thread + l / 4 * THREADS, e = unit / TILE_N * 16 + 4 * (l % 4);
            if (unit < 2 * TILE_N) put4((local float *)x_tile + e * TILE_N + unit % TILE_N, TILE_N, x_next[l / 4][l % 4]);
        }
#if HAS_SLIDE
        list_taps(taps, slide, group + 1);
#endif
        BARRIER;
        FETCH(min(group + 1, groups - 1))
        UNROLL_BY(STEPS) for (uint e = 0; e < 32; e++) {
            float4 w[MICRO_M / 4];
            UNROLL for (uint i = 0; i < MICRO_M / 4; i++) w[i] = a_tile[e * (TILE_M / 4) + i * ACROSS_M + m];
            UNROLL for (uint j = 0; j < MICRO_N; j += 4) {
                const float4 x = x_tile[e * (TILE_N / 4) + j / 4 * ACROSS_N + n];
                UNROLL for (uint i = 0; i < MICRO_M / 4; i++) {
                    sums[j][i] += w[i] * x.x;
                    sums[j + 1][i] += w[i] * x.y;
                    sums[j + 2][i] += w[i] * x.z;
                    sums[j + 3][i] += w[i] * x.w;
                }
            }
        }
        BARRIER;
    }

#if A_HAS_SCATTER
    UNROLL for (uint j = 0; j < MICRO_N; j += 2) {
        const uint2 pair = result_pair(columns, 4 * (j / 4 * ACROSS_N + n) + j % 4);
        UNROLL for (uint i = 0; i < MICRO_M; i++) {
            const uint2 bits = (uint2)(word_of(as_uint4(sums[j][i / 4]), i % 4), word_of(as_uint4(sums[j + 1][i / 4]), i % 4));
            scatter_pair(a, tile.y * TILE_M + 4 * (i / 4 * ACROSS_M + m) + i % 4, pair, as_float2(bits));
        }
    }
#else
    UNROLL for (uint j = 0; j < MICRO_N; j++) {
        const uint column = result_column(columns, 4 * (j / 4 * ACROSS_N + n) + j % 4);
        const ulong start = (ulong)column * rows;
        UNROLL for (uint i = 0; i < MICRO_M; i++) {
            const uint row = tile.y * TILE_M + 4 * (i / 4 * ACROSS_M + m) + i % 4;
            const float sum = as_float(word_of(as_uint4(sums[j][i / 4]), i % 4));
            if (row < rows && column != NO_COLUMN) {
                ((global float *)a.dst)[start + row] = sum + addend(a, A_HAS_BIAS, A_HAS_RESIDUAL, row, start + row);
            }
        }
    }
#endif
}
