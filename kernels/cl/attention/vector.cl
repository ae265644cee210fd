// Attention for one query and HEADS heads that share their keys, values and mask.
// A team of LANES threads holds a key or value, eight elements a thread, and keeps a running
// soft-max over its own keys, KEYS at a time. The teams merge at the end.

#define TEAMS (THREADS / LANES)

KERNEL attention_vector(ATTENTION_ARGS) {
    local float scratch[TEAM_SCRATCH(KEYS * HEADS, LANES)];
    local float sums[TEAMS * DV];
    local float totals[TEAMS], top_scratch[GROUP_SCRATCH];
    const uint thread = get_local_id(0), team = thread / LANES, e = thread % LANES * 8;
    const uint4 job = unravel(get_group_id(0), (uint4)(q_ne.z / HEADS, splits, q_ne.y, q_ne.w));
    const uint head = job.x * HEADS, split = job.y, query = job.z, batch = job.w;
    const uint2 k_at = (uint2)(head, batch) / (q_ne.zw / k_ne.zw), v_at = (uint2)(head, batch) / (q_ne.zw / v_ne.zw);
    global const uchar *masks = mask_row(TENSOR(mask), query, head, batch);
    const Keys cache = OPEN_KEYS(batch);
    const uint2 span = share_of(visible_keys(OPTIONAL(SPANS, uint2, spans), mask_ne, KEY_COUNT, query, head, batch), split, splits, TEAMS);

    float8 queries[HEADS], sum[HEADS];
    float top[HEADS], total[HEADS], slope[HEADS];
    UNROLL for (uint h = 0; h < HEADS; h++) {
        queries[h] = Q_load8(Q_row(TENSOR(q), query, head + h, batch), min(e, DK - 8u)) * (e < DK ? scale : 0.0f);
        sum[h] = 0.0f;
        top[h] = NO_SCORE;
        total[h] = 0.0f;
        slope[h] = head_slope(alibi, head + h);
    }

    for (uint first = span.x; first < span.y; first += TEAMS * KEYS) {
        float bias[KEYS], score[KEYS * HEADS];
        bool any_visible = false;
        UNROLL for (uint i = 0; i < KEYS; i++) {
            const uint key = first + i * TEAMS + team;
            const uint real = min(key, span.y - 1);
            const float masked = unless_padding(cache, real, mask_value(masks, mask_nb.x, real));
            bias[i] = key < span.y ? masked : -INFINITY;
            any_visible |= bias[i] != -INFINITY;
        }
#if PTX
        if (!any_in_warp(any_visible)) continue;
#endif
        // A hidden key reads the first one again, which is cached, so no load waits on a branch.
        float8 keys[KEYS], values[KEYS];
        UNROLL for (uint i = 0; i < KEYS; i++) {
            const uint key = cell_of(cache, bias[i] == -INFINITY ? span.x : first + i * TEAMS + team);
            keys[i] = K_load8(K_row(TENSOR(k), key, k_at.x, k_at.y), min(e, DK - 8u));
            values[i] = V_load8(V_row(TENSOR(v), key, v_at.x, v_at.y), min(e, DV - 8u));
        }
        UNROLL for (uint i = 0; i < KEYS * HEADS; i++) score[i] = dot8(queries[i / KEYS], keys[i % KEYS]);
        team_reduce(score, KEYS * HEADS, LANES, false, scratch);
        UNROLL for (uint i = 0; i < KEYS; i++) values[i] = bias[i] == -INFINITY ? (float8)(0.0f) : values[i];

        UNROLL for (uint h = 0; h < HEADS; h++) {
            float *own = score + h * KEYS, highest = top[h];
            UNROLL for (uint i = 0; i < KEYS; i++) {
                own[i] = biased_score(own[i], cap, slope[h], bias[i]);
                highest = fmax(highest, own[i]);
            }
            const float kept = fast_exp(top[h] - highest);
            top[h] = highest;
            sum[h] *= kept;
            total[h] *= kept;
            UNROLL for (uint i = 0; i < KEYS; i++) {
                const float weight = fast_exp(own[i] - highest);
                sum[h] += weight * values[i];
                total[h] += weight;
            }
        }
    }

    UNROLL for (uint h = 0; h < HEADS; h++) {
        const float highest = group_max(top[h], top_scratch), weight = fast_exp(top[h] - highest);
        if (h > 0) BARRIER;
        if (e < DV) vstore8(sum[h] * weight, 0, sums + team * DV + e);
        if (e == 0) totals[team] = total[h] * weight;
        BARRIER;
        global float *out = result_row(POINTER(float, dst), q_ne, query, head + h, batch, split, splits);
        for (uint d = thread; d < DV; d += THREADS) {
            float all = 0.0f, value = 0.0f;
            UNROLL_BY(16) for (uint t = 0; t < TEAMS; t++) {
                all += totals[t];
                value += sums[t * DV + d];
            }
            out[d] = value * close_row(out, d == 0, highest, all, OPTIONAL(SINKS, float, sinks), head + h);
        }
    }
}
