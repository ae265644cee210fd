// Attention by the matrix instruction of fragments/contract.cl.
//
// A band's rows are its right side, so a thread owns one row, with PARTS - 1 others. For each TILE
// keys, they share out the keys in eights to score them, and then the values' elements to sum them.
// Keys and values take turns in one buffer of local memory.

#include "attention/staging.cl"

#define ROWS (THREADS / PARTS)
#define K_PIECES (CEIL_DIV(DK, 16) * 2)
#define OWN_KEYS (TILE / 8 / PARTS)
#define OWN_VALUES CEIL_DIV(DV, 8 * PARTS)
#define V_ROWS (8 * PARTS * OWN_VALUES)
#define K_ROOM PIECES(TILE, K_PIECES)
#define V_ROOM PIECES(V_ROWS, TILE / 8)

// The rows of this tile are a value's elements.
INLINE void stage_values(local uint4 *tile, Attention a, Band band, uint first) {
    for (uint i = thread_at(first); i < TILE / 2 * (V_ROWS / 8); i += THREADS) {
        const uint pair = i % 16 + i / (2 * V_ROWS) * 16, e = i / 16 % (V_ROWS / 8) * 8;
        const float8 pairs = as_float8(value_pairs(a, band, first + 2 * pair, first + 2 * pair + 1, e));
        UNROLL for (uint v = 0; v < 8; v++) ((local uint *)(tile + PIECE_AT(V_ROWS, e + v, pair / 4)))[pair % 4] = as_uint(float_of(pairs, v));
    }
}

// Joins what a row's threads have each left in `shared`.
INLINE float across_parts(local const float *shared, uint row, bool is_max) {
    float all = shared[row];
    UNROLL for (uint part = 1; part < PARTS; part++) all = combine(all, shared[part * ROWS + row], is_max);
    return all;
}

KERNEL attention_matrix(PARAMETERS) {
    ARGUMENTS;
    OPEN_WAVE(wave);
    local uint4 queries[PIECES(ROWS, K_PIECES)], weights[PIECES(ROWS, TILE / 8)], tile[K_ROOM > V_ROOM ? K_ROOM : V_ROOM];
    local float shared[THREADS];
    const uint2 own = place_in_waves(ROWS);
    const uint row = own.x, part = own.y;
    const Band band = open_band(a, ROWS, TILE);
    const uint2 query = band_row(band, row);
    global const uchar *masks = mask_row(a.mask, query.x, query.y, band.batch);
    const float slope = head_slope(a.alibi, query.y);
    for (uint piece = part; piece < K_PIECES; piece += PARTS) {
        const float8 x = Q_load8(Q_row(a.q, query.x, query.y, band.batch), min(8 * piece, DK8 - 8u));
        queries[PIECE_AT(ROWS, row, piece)] = 8 * piece < DK8 ? to_halves8(x) : (uint4)(0);
    }

    float top = NO_SCORE, total = 0.0f;
    float8 sums[OWN_VALUES];
    UNROLL for (uint f = 0; f < OWN_VALUES; f++) sums[f] = 0.0f;
    for (uint first = band.span.x; first < band.span.y; first += TILE) {
        for (uint i = thread_at(first); i < TILE * K_PIECES; i += THREADS) {
            tile[PIECE_AT(TILE, i / K_PIECES, i % K_PIECES)] = key_halves(a, band, first + i / K_PIECES, i % K_PIECES * 8);
        }
        BARRIER;
        float8 products[OWN_KEYS];
        UNROLL for (uint f = 0; f < OWN_KEYS; f++) products[f] = 0.0f;
        UNROLL_BY(1) for (uint piece = 0; piece < ROLLED(K_PIECES); piece += 2) {
            const Right q = load_right(queries, ROWS, row, piece);
            EACH_FRAGMENT for (uint f = 0; f < OWN_KEYS; f++) {
                products[f] = multiply_add(wave, load_left(tile, TILE, 8 * (f * PARTS + part), piece), q, products[f]);
            }
        }
        float scores[OWN_KEYS][8], highest = top;
        UNROLL for (uint i = 0; i < 8 * OWN_KEYS; i++) {
            const float bias = bias_of(a, band.cache, masks, first + 8 * (i / 8 * PARTS + part) + i % 8, band.span.y);
            scores[i / 8][i % 8] = biased_score(a, float_of(products[i / 8], i % 8) * a.scale, slope, bias);
            highest = fmax(highest, scores[i / 8][i % 8]);
        }
        shared[part * ROWS + row] = highest;
        BARRIER;

        highest = across_parts(shared, row, true);
        const float kept = fast_exp(top - highest);
        top = highest;
        total *= kept;
        UNROLL for (uint f = 0; f < OWN_VALUES; f++) sums[f] *= kept;
        UNROLL for (uint f = 0; f < OWN_KEYS; f++) {
            float *w = scores[f];
            UNROLL for (uint v = 0; v < 8; v++) total += w[v] = fast_exp(w[v] - top);
            weights[PIECE_AT(ROWS, row, f * PARTS + part)] = to_halves8((float8)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]));
        }
        stage_values(tile, a, band, first);
        BARRIER;
        UNROLL_BY(1) for (uint piece = 0; piece < ROLLED(TILE / 8); piece += 2) {
            const Right w = load_right(weights, ROWS, row, piece);
            EACH_FRAGMENT for (uint f = 0; f < OWN_VALUES; f++) {
                sums[f] = multiply_add(wave, load_left(tile, V_ROWS, 8 * (f * PARTS + part), piece), w, sums[f]);
            }
        }
        BARRIER;
    }

    shared[part * ROWS + row] = total;
    BARRIER;
    if (band.first_row + row >= band.rows) return;
    global float *out = result_row(a, query.x, query.y, band.batch, band.split);
    const float factor = close_row(a, out, part == 0, top, across_parts(shared, row, false), query.y);
    // NaN where a sum is not finite, else 0.
    float spoilt = 0.0f;
    UNROLL for (uint f = 0; f < OWN_VALUES; f++) spoilt += sum4(sums[f].lo * 0.0f + sums[f].hi * 0.0f);
    if (HAS_MASK && isnan(spoilt)) {
        sum_again(a, band, query, out, 8 * part, DV, 8 * PARTS, top, factor);
        return;
    }
    UNROLL for (uint i = 0; i < 8 * OWN_VALUES; i += 2) {
        const float2 pair = (float2)(float_of(sums[i / 8], i % 8), float_of(sums[i / 8], i % 8 + 1));
        put_pair(out, 8 * (i / 8 * PARTS + part) + i % 8, pair * factor);
    }
}
