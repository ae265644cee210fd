// Attention on matrix units.
//
// A warp takes 16 rows of a band, and walks the keys TILE at a time. It keeps its queries and sums
// in registers, so SHARES warps divide a large head's elements, and add up their scores through
// local memory. Values load while scores are computed, and the next keys while values are summed.
// With V_IN_K, the two tiles of local memory take keys in turn instead.

#include "attention/band.cl"

#define ROWS (THREADS / 2 / SHARES)
// A warp's share of a head, in steps of 16 elements.
#define K_STEPS CEIL_DIV(DK, 16 * SHARES)
#define V_STEPS CEIL_DIV(DV, 16 * SHARES)
// Rows in local memory, in 16-byte pieces. With an odd length, matrix loads meet no bank twice.
#define K_PITCH (2 * K_STEPS * SHARES + 1)
#define V_PITCH (V_IN_K ? K_PITCH : 2 * V_STEPS * SHARES + 1)

// Defines T##_stage, which fills a tile from key `first`, with zeros past the span and past a head.
#define DEFINE_STAGE(T, row_of, size, pitch)                                                    \
    INLINE void T##_stage(local uint4 *tile, Attention a, Band b, uint first) {                 \
        UNROLL for (uint n = 0; n < TILE * (pitch - 1); n += THREADS) {                         \
            const uint i = n + get_local_id(0), key = i / (pitch - 1), piece = i % (pitch - 1); \
            if (TILE * (pitch - 1) % THREADS != 0 && key >= TILE) break;                        \
            const T##_Row row = row_of(a, b.cache, min(first + key, b.span.y - 1));             \
            const uint e = min(8 * piece, size - 8u);                                           \
            const bool valid = first + key < b.span.y && 8 * piece < size;                      \
            if (T##_ALIGNED && T##_TYPE == F16) {                                               \
                copy_async(tile + key * pitch + piece, row.data + 2 * e, valid);                \
            } else {                                                                            \
                const float8 x = T##_load8(row, e);                                             \
                tile[key * pitch + piece] = valid ? to_pairs(x.lo, x.hi) : (uint4)(0);          \
            }                                                                                   \
        }                                                                                       \
        commit_copies();                                                                        \
    }

DEFINE_STAGE(K, key_row, DK8, K_PITCH)
DEFINE_STAGE(V, value_row, DV8, V_PITCH)

// The bias of an even key and the next.
INLINE float2 bias_pair(Attention a, Band b, global const uchar *masks, uint key) {
    const uint end = b.span.y;
    if (!MASK_PAIRS) return (float2)(bias_of(a, b.cache, masks, key, end), bias_of(a, b.cache, masks, key + 1, end));
    const uint real = min(key, end - 2);
    const float2 pair = from_half2(*(global const uint *)(masks + 2 * real));
    return key < end ? (float2)(unless_padding(b.cache, real, pair.x), unless_padding(b.cache, real + 1, pair.y)) : (float2)(-INFINITY);
}

// An even element of a query and the next, or zeros past its end. No branch guards a load, or each
// would wait for the one before.
INLINE uint query_pair(Attention a, global const uchar *row, uint e) {
    if (DK % (16 * SHARES) == 0) return to_pair(get_in(a.q, row, e), get_in(a.q, row, e + 1));
    const float2 pair = (float2)(get_in(a.q, row, min(e, DK - 1u)), get_in(a.q, row, min(e + 1, DK - 1u)));
    return to_pair(e < DK ? pair.x : 0.0f, e + 1 < DK ? pair.y : 0.0f);
}

KERNEL attention_tensor(PARAMETERS) {
    ARGUMENTS;
    local uint4 tiles[TILE * (K_PITCH + V_PITCH)];
#if SHARES > 1
    local float4 shares[THREADS / 32][TILE / 8][32];
#endif
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32, column = lane % 4 * 2;
    const uint share = warp % SHARES, first_row = warp / SHARES * 16 + lane / 4;
    const Band band = open_band(a, ROWS, TILE);
    const uint2 span = band.span;
    local uint4 *k_tile = tiles, *other_tile = tiles + TILE * K_PITCH;
    if (span.x < span.y) K_stage(k_tile, a, band, span.x);

    uint queries[K_STEPS][4];
    global const uchar *masks[2];
    float slope[2], top[2], total[2], sum[2 * V_STEPS][4] = {{0.0f}};
    UNROLL for (uint r = 0; r < 2; r++) {
        const uint2 row = band_row(band, first_row + r * 8);
        global const uchar *q = at(a.q, (uint4)(0, row, band.batch));
        UNROLL for (uint i = 0; i < 2 * K_STEPS; i++) {
            queries[i / 2][i % 2 * 2 + r] = query_pair(a, q, 16 * K_STEPS * share + 8 * i + column);
        }
        masks[r] = mask_row(a.mask, row.x, row.y, band.batch);
        slope[r] = head_slope(a.alibi, row.y);
        top[r] = NO_SCORE;
        total[r] = 0.0f;
    }

    for (uint first = span.x; first < span.y; first += TILE) {
        float2 bias[TILE / 8][2];
        UNROLL for (uint i = 0; i < TILE / 4; i++) bias[i / 2][i % 2] = bias_pair(a, band, masks[i % 2], first + i / 2 * 8 + column);
        WAIT_FOR_COPIES(0);
        BARRIER;
        if (!V_IN_K) V_stage(other_tile, a, band, first);
        else if (first + TILE < span.y) K_stage(other_tile, a, band, first + TILE);

        float score[TILE / 8][4] = {{0.0f}};
        local const uint4 *keys = k_tile + 2 * K_STEPS * share;
        UNROLL for (uint step = 0; step < K_STEPS; step++) {
            UNROLL for (uint n = 0; n < TILE / 8; n += 2) {
                const uint4 b = load_matrices(keys + (8 * n + lane / 16 * 8 + lane % 8) * K_PITCH + 2 * step + lane / 8 % 2);
                mma(score[n], queries[step], b.x, b.y);
                mma(score[n + 1], queries[step], b.z, b.w);
            }
        }
#if SHARES > 1
        UNROLL for (uint n = 0; n < TILE / 8; n++) shares[warp][n][lane] = vload4(0, score[n]);
        BARRIER;
        UNROLL for (uint n = 0; n < TILE / 8; n++) {
            float4 whole = 0.0f;
            UNROLL for (uint s = 0; s < SHARES; s++) whole += shares[warp - share + s][n][lane];
            vstore4(whole, 0, score[n]);
        }
#endif

        uint weights[TILE / 16][4];
        UNROLL for (uint r = 0; r < 2; r++) {
            float highest = top[r];
            UNROLL for (uint n = 0; n < TILE / 8; n++) {
                float *own = score[n] + 2 * r;
                own[0] = biased_score(a, own[0] * a.scale, slope[r], bias[n][r].x);
                own[1] = biased_score(a, own[1] * a.scale, slope[r], bias[n][r].y);
                highest = fmax(highest, fmax(own[0], own[1]));
            }
            team_reduce(&highest, 1, 4, true, 0);
            const float kept = fast_exp(top[r] - highest);
            top[r] = highest;
            total[r] *= kept;
            UNROLL for (uint i = 0; i < 4 * V_STEPS; i++) sum[i / 2][2 * r + i % 2] *= kept;
            UNROLL for (uint n = 0; n < TILE / 8; n++) {
                const float even = fast_exp(score[n][2 * r] - highest), odd = fast_exp(score[n][2 * r + 1] - highest);
                total[r] += even + odd;
                weights[n / 2][n % 2 * 2 + r] = to_pair(even, odd);
            }
        }

#if V_IN_K
        local uint4 *v_tile = k_tile;
        k_tile = other_tile;
        other_tile = v_tile;
#else
        WAIT_FOR_COPIES(0);
        BARRIER;
        if (first + TILE < span.y) K_stage(k_tile, a, band, first + TILE);
#endif
        local const uint4 *values = other_tile + 2 * V_STEPS * share;
        UNROLL for (uint step = 0; step < TILE / 16; step++) {
            UNROLL for (uint n = 0; n < 2 * V_STEPS; n += 2) {
                const uint4 b = load_matrices_transposed(values + (16 * step + lane % 16) * V_PITCH + n + lane / 16);
                mma(sum[n], weights[step], b.x, b.y);
                mma(sum[n + 1], weights[step], b.z, b.w);
            }
        }
    }

    // NaN where a row has a sum that is not finite, else 0.
    float spoilt[2] = {0.0f};
    UNROLL for (uint i = 0; i < 8 * V_STEPS; i++) spoilt[i / 2 % 2] += sum[i / 4][i % 4] * 0.0f;
    team_reduce(spoilt, 2, 4, false, 0);
    team_reduce(total, 2, 4, false, 0);
    const uint start = 16 * V_STEPS * share;
    float factor[2];
    UNROLL for (uint r = 0; r < 2; r++) {
        const uint2 row = band_row(band, first_row + r * 8);
        const bool real = band.first_row + first_row + r * 8 < band.rows;
        global float *out = result_row(a, row.x, row.y, band.batch, band.split);
        factor[r] = close_row(a, out, real && column + share == 0, top[r], total[r], row.y);
        spoilt[r] = HAS_MASK && real ? spoilt[r] : 0.0f;
        if (!real || isnan(spoilt[r])) continue;
        UNROLL for (uint n = 0; n < 2 * V_STEPS; n++) put_pair(out, start + 8 * n + column, (float2)(sum[n][2 * r], sum[n][2 * r + 1]) * factor[r]);
    }
    // One copy of the slow code serves both rows. An array with a varying index would leave the registers.
    const float4 firsts = (float4)(spoilt[0], top[0], factor[0], 0.0f), seconds = (float4)(spoilt[1], top[1], factor[1], 0.0f);
    UNROLL_BY(1) for (uint r = 0; r < 2; r++) {
        const float4 own = r ? seconds : firsts;
        if (!isnan(own.x)) continue;
        const uint2 row = band_row(band, first_row + r * 8);
        global float *out = result_row(a, row.x, row.y, band.batch, band.split);
        sum_again(a, band, row, out, start + 4 * column, start + 16 * V_STEPS, 32, own.y, own.z);
    }
}
