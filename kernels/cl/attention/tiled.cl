// Attention for many queries in plain OpenCL C.
//
// A team of 16 threads takes four rows of a band. For each TILE keys, thread l scores keys l,
// l + 16 and so on, and then sums every 16th four of the values' elements. Keys and values take
// turns in one buffer of local memory, CHUNK elements of each at a time.

#include "attention/band.cl"

#define ROWS (THREADS / 4)
// The odd length of a row, in fours, keeps neighbouring keys on different banks.
#define PITCH (CHUNK / 4 + 1)
#define OWN_KEYS (TILE / 16)
#define OWN_FOURS CEIL_DIV(DV, 64)

// Fills the buffer with a chunk of the keys from `first` on, and zeros past the band's span.
#define STAGE(T, row_of, start, size)                                                       \
    for (uint i = thread; i < TILE * (size / 8); i += THREADS) {                            \
        const uint key = i / (size / 8), piece = i % (size / 8);                            \
        const T##_Row row = row_of(a, band.cache, min(first + key, band.span.y - 1));       \
        const float8 x = first + key < band.span.y ? T##_load8(row, start + 8 * piece) : (float8)(0.0f); \
        tile[key * PITCH + 2 * piece] = x.lo;                                               \
        tile[key * PITCH + 2 * piece + 1] = x.hi;                                           \
    }

KERNEL attention_tiled(PARAMETERS) {
    ARGUMENTS;
    // Queries and weights hold a team's four rows side by side.
    local float4 queries[ROWS / 4][DK8 + 1], weights[ROWS / 4][TILE + 1], tile[TILE * PITCH];
    local float scratch[TEAM_SCRATCH(4, 16)];
    const uint thread = get_local_id(0), team = thread / 16, lane = thread % 16;
    const Band band = open_band(a, ROWS, TILE);

    global const uchar *masks[4], *query_rows[4];
    float slope[4], top[4], total[4];
    float4 sum[4][OWN_FOURS];
    UNROLL for (uint r = 0; r < 4; r++) {
        const uint2 i = band_row(band, 4 * team + r);
        query_rows[r] = at(a.q, (uint4)(0, i, band.batch));
        masks[r] = mask_row(a.mask, i.x, i.y, band.batch);
        slope[r] = head_slope(a.alibi, i.y);
        top[r] = NO_SCORE;
        total[r] = 0.0f;
        UNROLL for (uint f = 0; f < OWN_FOURS; f++) sum[r][f] = 0.0f;
    }
    for (uint e = lane; e < DK8; e += 16) {
        const uint d = min(e, DK - 1u);
        const float4 own = (float4)(get_in(a.q, query_rows[0], d), get_in(a.q, query_rows[1], d),
                                    get_in(a.q, query_rows[2], d), get_in(a.q, query_rows[3], d));
        queries[team][e] = (e < DK ? a.scale : 0.0f) * own;
    }

    for (uint first = band.span.x; first < band.span.y; first += TILE) {
        float4 products[OWN_KEYS];
        UNROLL for (uint j = 0; j < OWN_KEYS; j++) products[j] = 0.0f;
        UNROLL for (uint start = 0; start < DK8; start += CHUNK) {
            const uint size = DK8 - start < CHUNK ? DK8 - start : CHUNK;
            if (start > 0) BARRIER;
            STAGE(K, key_row, start, size)
            BARRIER;
            UNROLL_BY(4) for (uint e = 0; e < size; e += 4) {
                local const float4 *q = queries[team] + start + e;
                UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                    const float4 key = tile[(lane + 16 * j) * PITCH + e / 4];
                    products[j] = products[j] + q[0] * key.x + q[1] * key.y + q[2] * key.z + q[3] * key.w;
                }
            }
        }

        float score[4][OWN_KEYS], highest[4];
        UNROLL for (uint r = 0; r < 4; r++) {
            highest[r] = top[r];
            UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                const float bias = bias_of(a, band.cache, masks[r], first + lane + 16 * j, band.span.y);
                score[r][j] = biased_score(a, as_float(word_of(as_uint4(products[j]), r)), slope[r], bias);
                highest[r] = fmax(highest[r], score[r][j]);
            }
        }
        team_reduce(highest, 4, 16, true, scratch);
        UNROLL for (uint r = 0; r < 4; r++) {
            const float kept = fast_exp(top[r] - highest[r]);
            top[r] = highest[r];
            total[r] *= kept;
            UNROLL for (uint f = 0; f < OWN_FOURS; f++) sum[r][f] *= kept;
            UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                score[r][j] = fast_exp(score[r][j] - top[r]);
                total[r] += score[r][j];
            }
        }
        UNROLL for (uint j = 0; j < OWN_KEYS; j++) weights[team][lane + 16 * j] = (float4)(score[0][j], score[1][j], score[2][j], score[3][j]);

        UNROLL for (uint start = 0; start < DV8; start += CHUNK) {
            const uint size = DV8 - start < CHUNK ? DV8 - start : CHUNK;
            BARRIER;
            STAGE(V, value_row, start, size)
            BARRIER;
            UNROLL_BY(4) for (uint key = 0; key < TILE; key++) {
                const float4 weight = weights[team][key];
                UNROLL for (uint own = 0; own < size; own += 64) {
                    const float4 value = tile[key * PITCH + min(own / 4 + lane, size / 4 - 1)];
                    const uint f = (start + own) / 64;
                    sum[0][f] += weight.x * value;
                    sum[1][f] += weight.y * value;
                    sum[2][f] += weight.z * value;
                    sum[3][f] += weight.w * value;
                }
            }
        }
        BARRIER;
    }

    // NaN where a row has a sum that is not finite, else 0.
    float spoilt[4] = {0.0f};
    UNROLL for (uint i = 0; i < 4 * OWN_FOURS; i++) spoilt[i % 4] += sum4(sum[i % 4][i / 4] * 0.0f);
    team_reduce(spoilt, 4, 16, false, scratch);
    team_reduce(total, 4, 16, false, scratch);
    float factor[4];
    UNROLL for (uint r = 0; r < 4; r++) {
        const uint2 i = band_row(band, 4 * team + r);
        const bool real = band.first_row + 4 * team + r < band.rows;
        global float *out = result_row(a, i.x, i.y, band.batch, band.split);
        factor[r] = close_row(a, out, real && lane == 0, top[r], total[r], i.y);
        spoilt[r] = HAS_MASK && real ? spoilt[r] : 0.0f;
        UNROLL for (uint f = 0, e = 4 * lane; f < OWN_FOURS; f++, e += 64) {
            if (!real || isnan(spoilt[r])) continue;
            put_pair(out, e, sum[r][f].lo * factor[r]);
            put_pair(out, e + 2, sum[r][f].hi * factor[r]);
        }
    }
    // One copy of the slow code serves all rows.
    const uint4 spoilts = as_uint4(vload4(0, spoilt)), tops = as_uint4(vload4(0, top)), factors = as_uint4(vload4(0, factor));
    UNROLL_BY(1) for (uint r = 0; r < 4; r++) {
        if (!isnan(as_float(word_of(spoilts, r)))) continue;
        const uint2 i = band_row(band, 4 * team + r);
        global float *out = result_row(a, i.x, i.y, band.batch, band.split);
        sum_again(a, band, i, out, 8 * lane, DV, 128, as_float(word_of(tops, r)), as_float(word_of(factors, r)));
    }
}
