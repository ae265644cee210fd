// Attention for many queries in plain OpenCL C. A team of 16 threads takes four rows of a band.
// For each TILE keys, a thread scores some of the keys, and then sums some of the values' elements.
// Keys and values take turns in one buffer of local memory.

#define ROWS (THREADS / 4)
// The odd length of a row, in fours, keeps neighbouring keys on different banks.
#define PITCH ((DK > DV ? DK : DV) / 4 + 1)
#define OWN_KEYS (TILE / 16)
#define OWN_FOURS CEIL_DIV(DV, 64)

// Fills the buffer from key `first`, with zeros past `end`.
#define STAGE(T, size, tensor, where, first, end)                                          \
    for (uint i = thread; i < TILE * (size / 8); i += THREADS) {                           \
        const uint key = i / (size / 8), piece = i % (size / 8);                           \
        const T##_Row row = T##_row(tensor, cell_of(keys, min(first + key, end - 1)), where.x, where.y); \
        const float8 x = first + key < end ? T##_load8(row, 8 * piece) : (float8)(0.0f);   \
        tile[key * PITCH + 2 * piece] = x.lo;                                              \
        tile[key * PITCH + 2 * piece + 1] = x.hi;                                          \
    }

KERNEL attention_tiled(ATTENTION_ARGS, uint sharing) {
    // Queries and weights hold a team's four rows side by side.
    local float4 queries[ROWS / 4][DK + 1], weights[ROWS / 4][TILE + 1], tile[TILE * PITCH];
    local float scratch[TEAM_SCRATCH(4, 16)];
    const uint thread = get_local_id(0), team = thread / 16, lane = thread % 16;
    const Band band = OPEN_BAND(ROWS, TILE);
    const Keys keys = OPEN_KEYS(band.batch);

    global const uchar *masks[4], *query_rows[4];
    float slope[4], top[4], total[4];
    float4 sum[4][OWN_FOURS];
    UNROLL for (uint r = 0; r < 4; r++) {
        const uint2 i = band_row(band, 4 * team + r);
        query_rows[r] = at(TENSOR(q), (uint4)(0, i, band.batch));
        masks[r] = mask_row(TENSOR(mask), i.x, i.y, band.batch);
        slope[r] = head_slope(alibi, i.y);
        top[r] = NO_SCORE;
        total[r] = 0.0f;
        UNROLL for (uint f = 0; f < OWN_FOURS; f++) sum[r][f] = 0.0f;
    }
    for (uint e = lane; e < DK; e += 16) {
        const ulong offset = e * q_nb.x;
        queries[team][e] = scale * (float4)(load(query_rows[0] + offset, F32), load(query_rows[1] + offset, F32),
                                            load(query_rows[2] + offset, F32), load(query_rows[3] + offset, F32));
    }

    for (uint first = band.span.x; first < band.span.y; first += TILE) {
        STAGE(K, DK, TENSOR(k), band.k_at, first, band.span.y)
        BARRIER;
        float4 products[OWN_KEYS];
        UNROLL for (uint j = 0; j < OWN_KEYS; j++) products[j] = 0.0f;
        UNROLL_BY(4) for (uint e = 0; e < DK; e += 4) {
            local const float4 *q = queries[team] + e;
            UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                const float4 key = tile[(lane + 16 * j) * PITCH + e / 4];
                products[j] = products[j] + q[0] * key.x + q[1] * key.y + q[2] * key.z + q[3] * key.w;
            }
        }
        float score[4][OWN_KEYS], highest[4];
        UNROLL for (uint r = 0; r < 4; r++) {
            highest[r] = top[r];
            UNROLL for (uint j = 0; j < OWN_KEYS; j++) {
                const uint key = first + lane + 16 * j;
                const float bias = key < band.span.y ? unless_padding(keys, key, mask_value(masks[r], mask_nb.x, key)) : -INFINITY;
                const float product = as_float(word_of(as_uint4(products[j]), r));
                score[r][j] = biased_score(product, cap, slope[r], bias);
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
        BARRIER;

        STAGE(V, DV, TENSOR(v), band.v_at, first, band.span.y)
        BARRIER;
        UNROLL_BY(4) for (uint key = 0; key < TILE; key++) {
            const float4 weight = weights[team][key];
            UNROLL for (uint f = 0; f < OWN_FOURS; f++) {
                const float4 value = tile[key * PITCH + min(lane + 16 * f, DV / 4 - 1u)];
                sum[0][f] += weight.x * value;
                sum[1][f] += weight.y * value;
                sum[2][f] += weight.z * value;
                sum[3][f] += weight.w * value;
            }
        }
        BARRIER;
    }

    // NaN where a row has a sum that is not finite, else 0.
    float spoilt[4] = {0.0f};
    UNROLL for (uint i = 0; i < 4 * OWN_FOURS; i++) spoilt[i % 4] += sum4(sum[i % 4][i / 4] * 0.0f);
    team_reduce(spoilt, 4, 16, false, scratch);
    team_reduce(total, 4, 16, false, scratch);
    UNROLL for (uint r = 0; r < 4; r++) {
        const uint2 i = band_row(band, 4 * team + r);
        const bool real = band.first_row + 4 * team + r < band.rows;
        global float *out = result_row(POINTER(float, dst), q_ne, i.x, i.y, band.batch, band.split, splits);
        const float factor = close_row(out, real && lane == 0, top[r], total[r], OPTIONAL(SINKS, float, sinks), i.y);
        if (MASKED && real && isnan(spoilt[r])) {
            SUM_AGAIN(out, i, lane, 16, top[r], factor);
            continue;
        }
        UNROLL for (uint f = 0; f < OWN_FOURS; f++) {
            if (real && lane + 16 * f < DV / 4) vstore4(sum[r][f] * factor, lane + 16 * f, out);
        }
    }
}
