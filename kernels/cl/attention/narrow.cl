// Attention on matrix units, for one query and up to eight `heads` that share their keys.
//
// No key is needed twice, so warps take KEYS of them in turn, straight from the cache into their
// fragments. Any order of a head's elements gives the same sums, so a lane takes eight neighbours.
// Scores have a row for each head, and sums a column: a lane's weights are then its own fragment.
// The warps merge through local memory at the end.

#include "attention/staging.cl"

#define TEAMS (THREADS / 32)
#define K_SLICES CEIL_DIV(DK, 32)
#define V_SLICES CEIL_DIV(DV, 64)
// A lane has the scores and the values of this many keys.
#define OWN (KEYS / 4)

INLINE uint own_key(uint first, uint i) {
    return first + i / 2 * 8 + get_local_id(0) % 4 * 2 + i % 2;
}

KERNEL attention_narrow(PARAMETERS) {
    ARGUMENTS;
    local float sums[TEAMS][8][64 * V_SLICES + 1];
    local float2 states[TEAMS][8];
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32, quad = lane / 4, column = lane % 4 * 2;
    const Band band = open_band(a, heads, KEYS);
    const uint2 row = band_row(band, min(quad, heads - 1));
    global const uchar *masks = mask_row(a.mask, row.x, row.y, band.batch);
    const float slope = head_slope(a.alibi, row.y);

    uint4 queries[K_SLICES];
    UNROLL for (uint s = 0, e = 4 * column; s < K_SLICES; s++, e += 32) {
        const float8 x = Q_load8(Q_row(a.q, row.x, row.y, band.batch), min(e, DK8 - 8u));
        queries[s] = e < DK8 ? to_pairs(x.lo, x.hi) : (uint4)(0);
    }

    float top = NO_SCORE, total = 0.0f, sum[4 * V_SLICES][4] = {{0.0f}};
    for (uint first = band.span.x + warp * KEYS; first < band.span.y; first += TEAMS * KEYS) {
        float bias[OWN];
        bool any_visible = false;
        UNROLL for (uint i = 0; i < OWN; i++) {
            bias[i] = bias_of(a, band.cache, masks, own_key(first, i), band.span.y);
            any_visible |= bias[i] != -INFINITY;
        }
        if (!any_lane(any_visible)) continue;

        uint4 keys[KEYS / 8][K_SLICES], values[OWN][V_SLICES];
        UNROLL for (uint n = 0; n < KEYS / 8; n++) {
            const K_Row key = key_row(a, band.cache, min(first + 8 * n + quad, band.span.y - 1));
            UNROLL for (uint s = 0, e = 4 * column; s < K_SLICES; s++, e += 32) keys[n][s] = K_halves8(key, min(e, DK8 - 8u), e < DK8);
        }
        // A hidden value may be anything, so zeros take its place.
        UNROLL for (uint i = 0; i < OWN; i++) {
            const V_Row value = value_row(a, band.cache, min(own_key(first, i), band.span.y - 1));
            UNROLL for (uint s = 0, e = 8 * quad; s < V_SLICES; s++, e += 64) values[i][s] = V_halves8(value, min(e, DV8 - 8u), bias[i] != -INFINITY);
        }

        float products[KEYS / 8][4] = {{0.0f}};
        UNROLL for (uint s = 0; s < K_SLICES; s++) {
            const uint lo[4] = {queries[s].x, 0, queries[s].y, 0}, hi[4] = {queries[s].z, 0, queries[s].w, 0};
            UNROLL for (uint n = 0; n < KEYS / 8; n++) mma(products[n], lo, keys[n][s].x, keys[n][s].y);
            UNROLL for (uint n = 0; n < KEYS / 8; n++) mma(products[n], hi, keys[n][s].z, keys[n][s].w);
        }
        float score[OWN], highest = top;
        UNROLL for (uint i = 0; i < OWN; i++) {
            score[i] = biased_score(a, products[i / 2][i % 2] * a.scale, slope, bias[i]);
            highest = fmax(highest, score[i]);
        }
        team_reduce(&highest, 1, 4, true, 0);
        const float kept = fast_exp(top - highest);
        top = highest;
        total *= kept;
        UNROLL for (uint c = 0; c < 2; c++) {
            const float of_column = shuffle_xor(kept, lane ^ 4 * (column + c));
            UNROLL for (uint i = 0; i < 8 * V_SLICES; i++) sum[i / 2][i % 2 * 2 + c] *= of_column;
        }
        UNROLL for (uint i = 0; i < OWN; i += 4) {
            const float4 weight = (float4)(fast_exp(score[i] - top), fast_exp(score[i + 1] - top), fast_exp(score[i + 2] - top), fast_exp(score[i + 3] - top));
            total += weight.x + weight.y + weight.z + weight.w;
            UNROLL for (uint s = 0; s < V_SLICES; s++) {
                uint lo[8], hi[8];
                vstore8(paired(values[i][s], values[i + 1][s]), 0, lo);
                vstore8(paired(values[i + 2][s], values[i + 3][s]), 0, hi);
                UNROLL for (uint e = 0; e < 8; e += 2) {
                    const uint fragment[4] = {lo[e], lo[e + 1], hi[e], hi[e + 1]};
                    mma(sum[4 * s + e / 2], fragment, to_pair(weight.x, weight.y), to_pair(weight.z, weight.w));
                }
            }
        }
    }

    team_reduce(&total, 1, 4, false, 0);
    if (column == 0) states[warp][quad] = (float2)(top, total);
    UNROLL for (uint i = 0; i < 16 * V_SLICES; i++) sums[warp][column + i % 2][i / 16 * 64 + 8 * quad + i % 16 / 2] = sum[i / 4][i % 4];
    BARRIER;
    for (uint h = warp; h < heads; h += TEAMS) {
        float highest = NO_SCORE, all = 0.0f, weights[TEAMS];
        UNROLL for (uint w = 0; w < TEAMS; w++) highest = fmax(highest, states[w][h].x);
        UNROLL for (uint w = 0; w < TEAMS; w++) {
            weights[w] = fast_exp(states[w][h].x - highest);
            all += weights[w] * states[w][h].y;
        }
        const uint head = band_row(band, h).y;
        global float *out = result_row(a, row.x, head, band.batch, band.split);
        const float factor = close_row(a, out, lane == 0, highest, all, head);
        for (uint d = lane; d < DV; d += 32) {
            float value = 0.0f;
            UNROLL for (uint w = 0; w < TEAMS; w++) value += weights[w] * sums[w][h][d];
            out[d] = value * factor;
        }
    }
}
