// Attention on tensor cores. Each warp takes 16 rows of a band, and walks the keys TILE at a time.
// Values load while scores are computed, and the next keys while values are summed.

#define ROWS (THREADS / 2)
// Rows in local memory, in 16-byte pieces: whole steps of 16 elements, and an odd length so that
// matrix loads meet no bank twice.
#define K_STEPS CEIL_DIV(DK, 16)
#define V_STEPS CEIL_DIV(DV, 16)
#define K_PITCH (2 * K_STEPS + 1)
#define V_PITCH (2 * V_STEPS + 1)

// Defines T##_stage, which fills a tile from key `first`, with zeros past `end` and past a head.
#define DEFINE_STAGE(T, size, pitch, piece_of)                                                      \
    INLINE void T##_stage(local uint4 *tile, Tensor t, Keys keys, uint2 where, uint first, uint end) { \
        UNROLL for (uint n = 0; n < TILE * (pitch - 1); n += THREADS) {                             \
            const uint i = n + get_local_id(0), key = i / (pitch - 1), piece = i % (pitch - 1);     \
            if (TILE * (pitch - 1) % THREADS != 0 && key >= TILE) break;                            \
            const T##_Row row = T##_row(t, cell_of(keys, min(first + key, end - 1)), where.x, where.y); \
            const bool valid = first + key < end && 8 * piece < size;                               \
            piece_of(T, tile + key * pitch + piece, row, min(8 * piece, size - 8u), valid);         \
        }                                                                                           \
        commit_copies();                                                                            \
    }
#define COPIED(T, to, row, e, valid) copy_async(to, row.data + 2 * e, valid)
#define DECODED(T, to, row, e, valid)                                                               \
    const float8 x = T##_load8(row, e);                                                             \
    *(to) = valid ? to_pairs(x.lo, x.hi) : (uint4)(0)

#if K_ALIGNED && K_TYPE == F16
DEFINE_STAGE(K, DK, K_PITCH, COPIED)
#else
DEFINE_STAGE(K, DK, K_PITCH, DECODED)
#endif
#if V_ALIGNED && V_TYPE == F16
DEFINE_STAGE(V, DV, V_PITCH, COPIED)
#else
DEFINE_STAGE(V, DV, V_PITCH, DECODED)
#endif

// The mask at an even key and the next; keys from `end` on are hidden.
INLINE float2 mask_pair(global const uchar *row, ulong stride, Keys keys, uint key, uint end) {
#if MASK_PAIRS
    const float2 pair = from_half2(*(global const uint *)(row + 2 * min(key, end - 2)));
    const float2 bias = key < end ? pair : (float2)(-INFINITY);
#else
    const float2 bias = (float2)(key < end ? mask_value(row, stride, key) : -INFINITY,
                                 key + 1 < end ? mask_value(row, stride, key + 1) : -INFINITY);
#endif
    return (float2)(unless_padding(keys, min(key, end - 1), bias.x), unless_padding(keys, min(key + 1, end - 1), bias.y));
}

KERNEL attention_tensor(ATTENTION_ARGS, uint sharing) {
    local uint4 k_tile[TILE * K_PITCH], v_tile[TILE * V_PITCH];
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32, column = lane % 4 * 2;
    const Band band = OPEN_BAND(ROWS, TILE);
    const Keys keys = OPEN_KEYS(band.batch);
    const uint2 span = band.span, k_at = band.k_at, v_at = band.v_at;
    if (span.x < span.y) K_stage(k_tile, TENSOR(k), keys, k_at, span.x, span.y);

    uint queries[K_STEPS][4];
    global const uchar *masks[2];
    float slope[2], top[2], total[2], sum[2 * V_STEPS][4] = {{0.0f}};
    UNROLL for (uint r = 0; r < 2; r++) {
        const uint2 row = band_row(band, warp * 16 + r * 8 + lane / 4);
        global const uchar *q = at(TENSOR(q), (uint4)(column, row, band.batch));
        UNROLL for (uint i = 0; i < 2 * K_STEPS; i++) {
            global const uchar *pair = q + 8 * i * q_nb.x;
            queries[i / 2][i % 2 * 2 + r] = 8 * i < DK ? to_pair(load(pair, F32), load(pair + q_nb.x, F32)) : 0;
        }
        masks[r] = mask_row(TENSOR(mask), row.x, row.y, band.batch);
        slope[r] = head_slope(alibi, row.y);
        top[r] = NO_SCORE;
        total[r] = 0.0f;
    }

    for (uint first = span.x; first < span.y; first += TILE) {
        float2 bias[TILE / 8][2];
        UNROLL for (uint i = 0; i < TILE / 4; i++) bias[i / 2][i % 2] = mask_pair(masks[i % 2], mask_nb.x, keys, first + i / 2 * 8 + column, span.y);
        WAIT_FOR_COPIES(0);
        BARRIER;
        V_stage(v_tile, TENSOR(v), keys, v_at, first, span.y);

        float score[TILE / 8][4] = {{0.0f}};
        UNROLL for (uint step = 0; step < K_STEPS; step++) {
            UNROLL for (uint n = 0; n < TILE / 8; n += 2) {
                const uint4 b = load_matrices(k_tile + (8 * n + lane / 16 * 8 + lane % 8) * K_PITCH + 2 * step + lane / 8 % 2);
                mma(score[n], queries[step], b.x, b.y);
                mma(score[n + 1], queries[step], b.z, b.w);
            }
        }

        uint weights[TILE / 16][4];
        UNROLL for (uint r = 0; r < 2; r++) {
            float highest = top[r];
            UNROLL for (uint n = 0; n < TILE / 8; n++) {
                float *own = score[n] + 2 * r;
                own[0] = biased_score(own[0] * scale, cap, slope[r], bias[n][r].x);
                own[1] = biased_score(own[1] * scale, cap, slope[r], bias[n][r].y);
                highest = fmax(highest, fmax(own[0], own[1]));
            }
            team_reduce(&highest, 1, 4, true, 0);
            const float kept = fast_exp(top[r] - highest);
            top[r] = highest;
            total[r] *= kept;
            UNROLL for (uint i = 0; i < 4 * V_STEPS; i++) sum[i / 2][2 * r + i % 2] *= kept;
            UNROLL for (uint n = 0; n < TILE / 8; n++) {
                const float a = fast_exp(score[n][2 * r] - highest), b = fast_exp(score[n][2 * r + 1] - highest);
                total[r] += a + b;
                weights[n / 2][n % 2 * 2 + r] = to_pair(a, b);
            }
        }

        WAIT_FOR_COPIES(0);
        BARRIER;
        if (first + TILE < span.y) K_stage(k_tile, TENSOR(k), keys, k_at, first + TILE, span.y);
        UNROLL for (uint step = 0; step < TILE / 16; step++) {
            UNROLL for (uint n = 0; n < 2 * V_STEPS; n += 2) {
                const uint4 b = load_matrices_transposed(v_tile + (16 * step + lane % 16) * V_PITCH + n + lane / 16);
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
    UNROLL for (uint r = 0; r < 2; r++) {
        const uint place = warp * 16 + r * 8 + lane / 4;
        if (band.first_row + place >= band.rows) continue;
        const uint2 row = band_row(band, place);
        global float *out = result_row(POINTER(float, dst), q_ne, row.x, row.y, band.batch, band.split, splits);
        const float factor = close_row(out, column == 0, top[r], total[r], OPTIONAL(SINKS, float, sinks), row.y);
        if (MASKED && isnan(spoilt[r])) {
            SUM_AGAIN(out, row, lane % 4, 4, top[r], factor);
            continue;
        }
        UNROLL for (uint n = 0; n < DV / 8; n++) vstore2((float2)(sum[n][2 * r], sum[n][2 * r + 1]) * factor, 0, out + 8 * n + column);
    }
}
