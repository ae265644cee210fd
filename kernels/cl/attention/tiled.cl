// Attention for many queries in plain OpenCL C.
//
// A team of LANES threads takes four rows of a band. For each TILE keys, thread l scores keys l,
// l + LANES and so on, and then sums its share of the values' elements, in fours. Keys and values
// take turns in one buffer of local memory, CHUNK elements of each at a time.
// With HALVES, all of that is in pairs of halves (words.cl), and keys l and l + LANES are such a pair.

#include "attention/staging.cl"
#include "attention/words.cl"

#define ROWS (THREADS / LANES * 4)
#define ACROSS (4 * LANES)
// The odd length of a row, in four words, keeps neighbouring keys on different banks.
#define K_PITCH (CHUNK / 4 / PER_WORD | 1)
#define V_PITCH (CHUNK / 4 + 1)
#define OWN_KEYS (TILE / LANES)
#define OWN_FOURS CEIL_DIV(DV, ACROSS)
// The words of a score that make a run.
#define RUN 16

// Fills the buffer with a chunk of the keys from `first` on, and zeros past the band's span.
#define STAGE_FLOATS(T, row_of)                                                                          \
    for (uint i = thread_at(first); i < TILE * (size / 8); i += THREADS) {                               \
        const uint key = i / (size / 8), piece = i % (size / 8);                                         \
        const T##_Row row = row_of(a, band.cache, min(first + key, band.span.y - 1));                    \
        const float8 x = first + key < band.span.y ? T##_load8(row, start + 8 * piece) : (float8)(0.0f); \
        tile[key * V_PITCH + 2 * piece] = as_uint4(x.lo);                                                \
        tile[key * V_PITCH + 2 * piece + 1] = as_uint4(x.hi);                                            \
    }

INLINE void stage_keys(local uint4 *tile, Attention a, Band band, uint first, uint start, uint size) {
#if HALVES
    for (uint i = thread_at(first); i < TILE * (size / 8); i += THREADS) {
        const uint key = i / (size / 8), piece = i % (size / 8);
        tile[key * K_PITCH + piece] = key_halves(a, band, first + key, start + 8 * piece);
    }
#else
    STAGE_FLOATS(K, key_row)
#endif
}

INLINE void stage_values(local uint4 *tile, Attention a, Band band, uint first, uint start, uint size) {
#if HALVES
    for (uint i = thread_at(first); i < TILE / 2 * (size / 8); i += THREADS) {
        const uint pair = i / (size / 8), piece = i % (size / 8), key = first + pair / LANES * 2 * LANES + pair % LANES;
        const uint8 pairs = value_pairs(a, band, key, key + LANES, start + 8 * piece);
        tile[pair * V_PITCH + 2 * piece] = pairs.lo;
        tile[pair * V_PITCH + 2 * piece + 1] = pairs.hi;
    }
#else
    STAGE_FLOATS(V, value_row)
#endif
}

// Element e of four queries, or zeros past their end.
INLINE float4 query_elements(Attention a, global const uchar *const *rows, uint e) {
    const uint d = min(e, DK - 1u);
    const float4 own = (float4)(get_in(a.q, rows[0], d), get_in(a.q, rows[1], d), get_in(a.q, rows[2], d), get_in(a.q, rows[3], d));
    return (e < DK ? a.scale : 0.0f) * own;
}

// What four queries are divided by. Below 2^-5, no narrow sum of their products with halves overflows.
INLINE float4 query_sizes(Attention a, global const uchar *const *rows, local float *scratch) {
#if HALVES
    float4 own = 0x1p-60f;
    for (uint e = get_local_id(0) % LANES; e < DK; e += LANES) own = fmax(own, fabs(query_elements(a, rows, e)));
    float largest[4] = {own.x, own.y, own.z, own.w};
    team_reduce(largest, 4, LANES, true, scratch);
    return as_float4(as_uint4((float4)(largest[0], largest[1], largest[2], largest[3])) & 0x7f800000u) * (NARROW_SUMS ? 64.0f : 1.0f / HEADROOM);
#else
    return 1.0f;
#endif
}

KERNEL attention_tiled(PARAMETERS) {
    ARGUMENTS;
    // Queries and weights hold a team's four rows side by side.
    local uint4 queries[ROWS / 4][DK8 / PER_WORD + 1], weights[ROWS / 4][TILE / PER_WORD + 1];
    local uint4 tile[TILE / PER_WORD * (V_PITCH + HALVES)];
    local float scratch[TEAM_SCRATCH(4, LANES)];
    // What each row needs once for each tile: its place in the mask, its slope and its query's size.
    local uint4 constants[ROWS];
    uint team = get_local_id(0) / LANES, lane = get_local_id(0) % LANES;
    const Band band = open_band(a, ROWS, TILE);

    global const uchar *query_rows[4];
    float top[4], total[4];
    float4 sum[4][OWN_FOURS];
    UNROLL for (uint r = 0; r < 4; r++) {
        query_rows[r] = at(a.q, (uint4)(0, band_row(band, 4 * team + r), band.batch));
        top[r] = NO_SCORE;
        total[r] = 0.0f;
        UNROLL for (uint f = 0; f < OWN_FOURS; f++) sum[r][f] = 0.0f;
    }
    const float4 sizes = query_sizes(a, query_rows, scratch);
    if (lane < 4) {
        const uint2 i = band_row(band, 4 * team + lane);
        const ulong place = HAS_MASK ? mask_row(a.mask, i.x, i.y, band.batch) - a.mask.data : 0;
        constants[4 * team + lane] = (uint4)(as_uint2(place), as_uint(head_slope(a.alibi, i.y)), word_of(as_uint4(sizes), lane));
    }
    for (uint word = lane; word < DK8 / PER_WORD; word += LANES) {
        const uint e = PER_WORD * word;
        queries[team][word] = to_words(query_elements(a, query_rows, e) / sizes, query_elements(a, query_rows, e + HALVES) / sizes);
    }

    for (uint first = band.span.x; first < band.span.y; first += TILE) {
        float4 products[OWN_KEYS];
        UNROLL for (uint j = 0; j < OWN_KEYS; j++) products[j] = 0.0f;
        UNROLL for (uint start = 0; start < DK8; start += CHUNK) {
            const uint size = DK8 - start < CHUNK ? DK8 - start : CHUNK;
            if (start > 0) BARRIER;
            stage_keys(tile, a, band, first, start, size);
            BARRIER;
            UNROLL_BY(1) for (uint word = 0; word < ROLLED(size / PER_WORD); word += RUN) {
                Run runs[OWN_KEYS];
                UNROLL for (uint j = 0; j < OWN_KEYS; j++) runs[j] = open_run(products[j]);
                UNROLL_BY(STEPS) for (uint step = 0; step < ROLLED(RUN); step += 4) {
                    const uint e = word + step;
                    if (size / PER_WORD % RUN != 0 && e >= size / PER_WORD) continue;
                    local const uint4 *q = queries[team] + start / PER_WORD + e;
                    UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                        const uint4 key = tile[(lane + LANES * j) * K_PITCH + e / 4];
                        UNROLL for (uint i = 0; i < 4; i++) runs[j] = add_products(runs[j], q[i], word_of(key, i));
                    }
                }
                UNROLL for (uint j = 0; j < OWN_KEYS; j++) products[j] = close_run(runs[j], products[j]);
            }
        }

        float score[4][OWN_KEYS], highest[4];
        UNROLL for (uint r = 0; r < 4; r++) {
            const uint4 own = constants[4 * team + r];
            highest[r] = top[r];
            UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                const float bias = bias_of(a, band.cache, a.mask.data + as_ulong(own.xy), first + lane + LANES * j, band.span.y);
                score[r][j] = biased_score(a, as_float(word_of(as_uint4(products[j]), r)) * as_float(own.w), as_float(own.z), bias);
                highest[r] = fmax(highest[r], score[r][j]);
            }
        }
        team_reduce(highest, 4, LANES, true, scratch);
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
#define SCORES(j) (HEADROOM * (float4)(score[0][j], score[1][j], score[2][j], score[3][j]))
        UNROLL for (uint j = 0; j < OWN_KEYS; j += PER_WORD) weights[team][lane + LANES * j / PER_WORD] = to_words(SCORES(j), SCORES(j + HALVES));

        UNROLL for (uint start = 0; start < DV8; start += CHUNK) {
            const uint size = DV8 - start < CHUNK ? DV8 - start : CHUNK;
            BARRIER;
            stage_values(tile, a, band, first, start, size);
            BARRIER;
            Run runs[CEIL_DIV(CHUNK, ACROSS)][4];
            UNROLL for (uint i = 0; i < 4 * CEIL_DIV(size, ACROSS); i++) runs[i / 4][i % 4] = open_run(sum[i % 4][start / ACROSS + i / 4]);
            UNROLL_BY(STEPS) for (uint word = 0; word < ROLLED(TILE / PER_WORD); word++) {
                const uint4 weight = weights[team][word];
                UNROLL for (uint f = 0; f < CEIL_DIV(size, ACROSS); f++) {
                    const uint4 value = tile[word * V_PITCH + min(LANES * f + lane, size / 4 - 1)];
                    UNROLL for (uint r = 0; r < 4; r++) runs[f][r] = add_products(runs[f][r], value, word_of(weight, r));
                }
            }
            UNROLL for (uint i = 0; i < 4 * CEIL_DIV(size, ACROSS); i++) {
                sum[i % 4][start / ACROSS + i / 4] = close_run(runs[i / 4][i % 4], sum[i % 4][start / ACROSS + i / 4]);
            }
        }
        BARRIER;
    }

    team = thread_at(band.span.y) / LANES;
    // NaN where a row has a sum that is not finite, else 0. Large values do that to narrow sums.
    float spoilt[4] = {0.0f};
    UNROLL for (uint i = 0; i < 4 * OWN_FOURS; i++) spoilt[i % 4] += sum4(sum[i % 4][i / 4] * 0.0f);
    team_reduce(spoilt, 4, LANES, false, scratch);
    team_reduce(total, 4, LANES, false, scratch);
    float factor[4];
    UNROLL for (uint r = 0; r < 4; r++) {
        const uint2 i = band_row(band, 4 * team + r);
        const bool real = band.first_row + 4 * team + r < band.rows;
        global float *out = result_row(a, i.x, i.y, band.batch, band.split);
        factor[r] = close_row(a, out, real && lane == 0, top[r], total[r], i.y);
        spoilt[r] = (HAS_MASK || NARROW_SUMS) && real ? spoilt[r] : 0.0f;
        UNROLL for (uint f = 0, e = 4 * lane; f < OWN_FOURS; f++, e += ACROSS) {
            if (!real || isnan(spoilt[r])) continue;
            put_pair(out, e, sum[r][f].lo * (factor[r] / HEADROOM));
            put_pair(out, e + 2, sum[r][f].hi * (factor[r] / HEADROOM));
        }
    }
    // One copy of the slow code serves all rows.
    const uint4 spoilts = as_uint4(vload4(0, spoilt)), tops = as_uint4(vload4(0, top)), factors = as_uint4(vload4(0, factor));
    UNROLL_BY(1) for (uint r = 0; r < 4; r++) {
        if (!isnan(as_float(word_of(spoilts, r)))) continue;
        const uint2 i = band_row(band, 4 * team + r);
        global float *out = result_row(a, i.x, i.y, band.batch, band.split);
        sum_again(a, band, i, out, 8 * lane, DV, 8 * LANES, as_float(word_of(tops, r)), as_float(word_of(factors, r)));
    }
}
