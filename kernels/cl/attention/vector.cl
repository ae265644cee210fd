// Attention for one query and HEADS heads that share their keys, values and mask.
//
// A team of LANES threads holds a key and its value in slices: thread l has elements 8l to 8l + 7
// of each. It keeps a running soft-max over its own keys, KEYS at a time, and the teams of the
// work-group take keys in turn. They merge through local memory at the end.

#include "attention/frame.cl"

#define TEAMS (THREADS / LANES)
#define SLICE (8 * LANES)
#define K_SLICES CEIL_DIV(DK, SLICE)
#define V_SLICES CEIL_DIV(DV, SLICE)

KERNEL attention_vector(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(KEYS * HEADS, LANES)];
    local float sums[TEAMS * DV8];
    local float totals[TEAMS], top_scratch[GROUP_SCRATCH];
    const uint thread = get_local_id(0), team = thread / LANES, e = thread % LANES * 8;
    const uint4 job = point_of(jobs, get_group_id(0));
    const uint head = job.x * HEADS, split = job.y, query = job.z, batch = job.w;
    const Cache cache = open_cache(a, head, batch);
    global const uchar *masks = mask_row(a.mask, query, head, batch);
    const uint2 span = share_of(a, visible_keys(a, query, head, batch), split, TEAMS);

    float8 queries[HEADS][K_SLICES], sum[HEADS][V_SLICES];
    float top[HEADS], total[HEADS], slope[HEADS];
    UNROLL for (uint h = 0; h < HEADS; h++) {
        UNROLL for (uint s = 0, d = e; s < K_SLICES; s++, d += SLICE) {
            queries[h][s] = Q_load8(Q_row(a.q, query, head + h, batch), min(d, DK8 - 8u)) * (d < DK ? a.scale : 0.0f);
        }
        UNROLL for (uint s = 0; s < V_SLICES; s++) sum[h][s] = 0.0f;
        top[h] = NO_SCORE;
        total[h] = 0.0f;
        slope[h] = head_slope(a.alibi, head + h);
    }

    for (uint first = span.x; first < span.y; first += TEAMS * KEYS) {
        float bias[KEYS], score[KEYS * HEADS];
        bool any_visible = false;
        UNROLL for (uint i = 0; i < KEYS; i++) {
            bias[i] = bias_of(a, cache, masks, first + i * TEAMS + team, span.y);
            any_visible |= bias[i] != -INFINITY;
        }
#if LANES <= SHUFFLE_LANES
        if (!any_lane(any_visible)) continue;
#endif
        // A hidden key reads the first one again, which is cached, so no load waits on a branch.
        float8 keys[KEYS][K_SLICES], values[KEYS][V_SLICES];
        UNROLL for (uint i = 0; i < KEYS; i++) {
            const uint key = bias[i] == -INFINITY ? span.x : first + i * TEAMS + team;
            UNROLL for (uint s = 0; s < K_SLICES; s++) keys[i][s] = K_load8(key_row(a, cache, key), min(e + s * SLICE, DK8 - 8u));
            UNROLL for (uint s = 0; s < V_SLICES; s++) {
                values[i][s] = V_IN_K ? keys[i][s % K_SLICES] : V_load8(value_row(a, cache, key), min(e + s * SLICE, DV8 - 8u));
            }
        }
        UNROLL for (uint i = 0; i < KEYS * HEADS; i++) {
            score[i] = dot8(queries[i / KEYS][0], keys[i % KEYS][0]);
            UNROLL for (uint s = 1; s < K_SLICES; s++) score[i] += dot8(queries[i / KEYS][s], keys[i % KEYS][s]);
        }
        team_reduce(score, KEYS * HEADS, LANES, false, scratch);
        UNROLL for (uint i = 0; i < KEYS * V_SLICES; i++) {
            values[i % KEYS][i / KEYS] = bias[i % KEYS] == -INFINITY ? (float8)(0.0f) : values[i % KEYS][i / KEYS];
        }
        UNROLL for (uint h = 0; h < HEADS; h++) {
            float *own = score + h * KEYS, highest = top[h];
            UNROLL for (uint i = 0; i < KEYS; i++) {
                own[i] = biased_score(a, own[i], slope[h], bias[i]);
                highest = fmax(highest, own[i]);
            }
            const float kept = fast_exp(top[h] - highest);
            top[h] = highest;
            UNROLL for (uint s = 0; s < V_SLICES; s++) sum[h][s] *= kept;
            total[h] *= kept;
            UNROLL for (uint i = 0; i < KEYS; i++) {
                const float weight = fast_exp(own[i] - highest);
                UNROLL for (uint s = 0; s < V_SLICES; s++) sum[h][s] += weight * values[i][s];
                total[h] += weight;
            }
        }
    }

    UNROLL for (uint h = 0; h < HEADS; h++) {
        const float highest = group_max(top[h], top_scratch), weight = fast_exp(top[h] - highest);
        if (h > 0) BARRIER;
        UNROLL for (uint s = 0, d = e; s < V_SLICES; s++, d += SLICE) {
            if (d < DV) vstore8(sum[h][s] * weight, 0, sums + team * DV8 + d);
        }
        if (e == 0) totals[team] = total[h] * weight;
        BARRIER;
        global float *out = result_row(a, query, head + h, batch, split);
        for (uint d = thread; d < DV; d += THREADS) {
            float all = 0.0f, value = 0.0f;
            UNROLL_BY(16) for (uint t = 0; t < TEAMS; t++) {
                all += totals[t];
                value += sums[t * DV8 + d];
            }
            out[d] = value * close_row(a, out, d == 0, highest, all, head + h);
        }
    }
}
