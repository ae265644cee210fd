// The gated delta rule. A team of LANES threads keeps one row of a head's state, D elements, in its
// registers, and yields one element for each token. A work-group's teams have the same head, and take
// its tokens in chunks of CHUNK, which wait in local memory: a step then reads nothing slower.
// With EACH_DECAYS, every element of a row has a decay of its own.

#include "lib/carry.cl"

#define TEAMS (THREADS / LANES)
// A thread's runs of four elements, and a row with zeros to fill them.
#define HELD CEIL_DIV(D, 4 * LANES)
#define PADDED (4 * LANES * HELD)
#if HELD <= 8
#define EACH_HELD UNROLL for (uint h = 0, run = lane; h < HELD; h++, run += LANES)
#else
#define EACH_HELD for (uint h = 0, run = lane; h < HELD; h++, run += LANES)
#endif

INLINE float element_or_zero(Tensor t, global const uchar *row, uint e) {
    const float x = get_in(t, row, min(e, D - 1u));
    return e < D ? x : 0.0f;
}

INLINE float4 run_of(Tensor t, global const uchar *row, uint run) {
    if (ALIGNED) return *(global const float4 *)(row + 16 * run);
    return (float4)(element_or_zero(t, row, 4 * run), element_or_zero(t, row, 4 * run + 1),
                    element_or_zero(t, row, 4 * run + 2), element_or_zero(t, row, 4 * run + 3));
}

INLINE void keep_run(Carry carry, global float *own, uint start, uint run, float4 x) {
#if ALIGNED
    if (HAS_TO) ((global float4 *)(carry.to.data + start))[run] = x;
    if (!HAS_TO || carry.to.both) ((global float4 *)(own + start))[run] = x;
#else
    UNROLL for (uint i = 0; i < 4; i++) {
        if (4 * run + i < D) keep_state(carry, own, start + 4 * run + i, as_float(word_of(as_uint4(x), i)));
    }
#endif
}

// A row of a tensor whose heads and sequences repeat to those of the values.
INLINE global const uchar *shared_row(Tensor x, uint4 ne, uint head, uint token, uint seq) {
    return at(x, (uint4)(0, head % x.ne.y, token, seq / (ne.w / x.ne.w)));
}

KERNEL gated_delta_net(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(3, LANES)], values[CHUNK][TEAMS];
    local float4 queries[CHUNK][PADDED / 4], keys[CHUNK][PADDED / 4], decays[CHUNK][EACH_DECAYS ? PADDED / 4 : 1];
    // The decay and the strength.
    local float2 gates[CHUNK];
    const uint4 ne = v.ne, job = unravel(get_group_id(0), (uint4)(CEIL_DIV(D, TEAMS), ne.y, ne.w, 1));
    const uint thread = get_local_id(0), lane = thread % LANES, team = thread / LANES, head = job.y, seq = job.z;
    // Teams past the end repeat the last one's work, since they must reach its barriers.
    const uint row = min(job.x * TEAMS + team, D - 1u), width = D * ne.y;
    const bool is_real = job.x * TEAMS + team < D, exists = find_states(&states, carry);
    float4 state[HELD];
    EACH_HELD state[h] = run_of(states, at(states, (uint4)(0, row, head, seq)), run);

    for (uint first = 0; first < ne.z; first += CHUNK) {
        const uint count = min((uint)CHUNK, ne.z - first);
        BARRIER;
        for (uint n = thread; n < count * (PADDED / 4); n += THREADS) {
            const uint token = n / (PADDED / 4), run = n % (PADDED / 4);
            const float4 query = run_of(q, shared_row(q, ne, head, first + token, seq), run);
            const float4 key = run_of(k, shared_row(k, ne, head, first + token, seq), run);
            queries[token][run] = query;
            keys[token][run] = key;
            if (EACH_DECAYS) decays[token][run] = exp(run_of(gate, at(gate, (uint4)(0, head, first + token, seq)), run));
        }
        for (uint n = thread; n < count * TEAMS; n += THREADS) {
            const uint4 i = (uint4)(0, head, first + n / TEAMS, seq);
            const float value = get_in(v, at(v, i), min(job.x * TEAMS + n % TEAMS, D - 1u));
            const float2 both = (float2)(exp(get(gate, i)), get(beta, i));
            values[n / TEAMS][n % TEAMS] = value;
            if (n % TEAMS == 0) gates[n / TEAMS] = both;
        }
        BARRIER;
        if (first == 0 && !exists) EACH_HELD state[h] = 0.0f;

        for (uint token = 0; token < count; token++) {
            // The new row's product with the query follows from these, so one reduction is enough.
            float4 with_key = 0.0f, with_query = 0.0f, between = 0.0f, key[HELD];
            EACH_HELD {
                const float4 query = queries[token][run];
                key[h] = keys[token][run];
                state[h] *= EACH_DECAYS ? decays[token][EACH_DECAYS * run] : (float4)(gates[token].x);
                with_key += state[h] * key[h];
                with_query += state[h] * query;
                between += key[h] * query;
            }
            float dots[3] = {sum4(with_key), sum4(with_query), sum4(between)};
            team_reduce(dots, 3, LANES, false, scratch);
            const float change = (values[token][team] - dots[0]) * gates[token].y;
            EACH_HELD state[h] += key[h] * change;

            const uint age = ne.z - 1 - first - token;
            if (is_real && lane == 0) dst[(seq * ne.z + first + token) * width + head * D + row] = (dots[1] + change * dots[2]) * rsqrt((float)D);
            if (is_real && age < snapshots) {
                EACH_HELD keep_run(carry, dst + width * ne.z * ne.w, ((age * ne.w + seq) * width + head * D + row) * D, run, state[h]);
            }
        }
    }
}
