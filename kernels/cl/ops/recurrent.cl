// Ops that carry an F32 state from token to token. A team of LANES threads keeps one row of a
// head's state, D elements, in its registers, and yields one element for each token.

#include "lib/carry.cl"

#define HELD CEIL_DIV(D, LANES)
#if HELD <= 32
#define EACH_HELD UNROLL for (uint h = 0, e = lane; h < HELD; h++, e += LANES) if (D % LANES == 0 || e < D)
#else
#define EACH_HELD for (uint h = 0, e = lane; h < HELD; h++, e += LANES) if (D % LANES == 0 || e < D)
#endif

// Linear attention yields from the columns of its state, so there a team keeps one of those.
#ifdef BUILD_linear_attention
#define IN_STATE(own, e) ((e) * D + (own))
#else
#define IN_STATE(own, e) ((own) * D + (e))
#endif

// A team's place: the row, the head, 0 and the sequence. `ne` is the shape of the yields.
// Teams past the end repeat the last one's work, since they must reach its barriers.
typedef struct {
    uint4 i, ne;
    bool is_spare;
} Team;

INLINE Team own_team(uint4 ne) {
    const uint team = get_global_id(0) / LANES, teams = ne.x * ne.y * ne.w;
    Team t;
    t.i = unravel(min(team, teams - 1), (uint4)(ne.xy, 1, ne.w));
    t.ne = ne;
    t.is_spare = team >= teams;
    return t;
}

// Stores a token's yield, and the state if it is among the last `snapshots`.
INLINE void record(global float *dst, Carry carry, Team t, uint token, uint snapshots, float yield, const float *state) {
    const uint lane = get_local_id(0) % LANES, age = t.ne.z - 1 - token;
    const uint width = t.ne.x * t.ne.y, row = t.i.y * t.ne.x + t.i.x;
    if (t.is_spare) return;
    if (lane == 0) dst[(t.i.w * t.ne.z + token) * width + row] = yield;
    if (age >= snapshots) return;
    const uint start = ((age * t.ne.w + t.i.w) * width + row - t.i.x) * D;
    EACH_HELD keep_state(carry, dst + width * t.ne.z * t.ne.w, start + IN_STATE(t.i.x, e), state[h]);
}

// Loads a team's share of square states that follow each other, in a tensor of any shape.
INLINE void recall(float *state, Tensor states, Carry carry, Team t) {
    const uint lane = get_local_id(0) % LANES, start = (t.i.w * t.ne.y + t.i.y) * D * D;
    const bool exists = find_states(&states, carry);
    EACH_HELD state[h] = exists ? nth(states, start + IN_STATE(t.i.x, e)) : 0.0f;
}

#ifdef BUILD_ssm_scan
// A sequence whose slot is out of range starts from zeros. With EACH_DECAYS, every element of a
// row has a decay of its own.
KERNEL ssm_scan(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(1, LANES)];
    const Team t = own_team(x.ne);
    const uint lane = get_local_id(0) % LANES, head = t.i.y, seq = t.i.w, group = head / (x.ne.y / b.ne.y);
    const uint slot = get_index(ids, (uint4)(seq, 0, 0, 0));
    global const uchar *decays = at(a, (uint4)(0, head, 0, 0));
    float state[HELD];
    EACH_HELD state[h] = slot < states.ne.w ? get(states, (uint4)(e, t.i.xy, slot)) : 0.0f;

    for (uint token = 0; token < x.ne.z; token++) {
        const float raw = get(dt, (uint4)(head, token, seq, 0));
        const float time = raw > 20.0f ? raw : log1p(exp(raw)), kept = exp(time * get_in(a, decays, 0));
        const float input = time * get(x, (uint4)(t.i.xy, token, seq));
        const uint4 shared = (uint4)(0, group, token, seq);
        global const uchar *b_row = at(b, shared), *c_row = at(c, shared);
        float yield = 0.0f;
        EACH_HELD {
            state[h] = state[h] * (EACH_DECAYS ? exp(time * get_in(a, decays, e)) : kept) + get_in(b, b_row, e) * input;
            yield += state[h] * get_in(c, c_row, e);
        }
        team_reduce(&yield, 1, LANES, false, scratch);
        record(dst, carry, t, token, snapshots, yield, state);
    }
}
#endif

#ifdef BUILD_linear_attention
// With a bonus this is RWKV 6, where that weighs a token's own key in place of the decay.
KERNEL linear_attention(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(1, LANES)];
    const Team t = own_team(v.ne);
    const uint lane = get_local_id(0) % LANES;
    float state[HELD], bonuses[HELD];
    recall(state, states, carry, t);
    EACH_HELD bonuses[h] = HAS_BONUS ? nth(bonus, t.i.y * D + e) : 0.0f;

    for (uint token = 0; token < v.ne.z; token++) {
        const uint4 own = (uint4)(0, t.i.y, token, t.i.w);
        global const uchar *q_row = at(q, own), *k_row = at(k, own), *decays = at(decay, own);
        const float value = get_in(v, at(v, own), t.i.x);
        float yield = 0.0f;
        EACH_HELD {
            const float gained = get_in(k, k_row, e) * value, next = state[h] * get_in(decay, decays, e) + gained;
            yield += get_in(q, q_row, e) * (HAS_BONUS ? state[h] + bonuses[h] * gained : next);
            state[h] = next;
        }
        team_reduce(&yield, 1, LANES, false, scratch);
        record(dst, carry, t, token, 1, yield * scale, state);
    }
}
#endif

#ifdef BUILD_rwkv7
KERNEL rwkv7(PARAMETERS) {
    ARGUMENTS;
    local float scratch[TEAM_SCRATCH(3, LANES)];
    const Team t = own_team(v.ne);
    const uint lane = get_local_id(0) % LANES;
    float state[HELD], gain[HELD];
    recall(state, states, carry, t);

    for (uint token = 0; token < v.ne.z; token++) {
        const uint4 own = (uint4)(0, t.i.y, token, t.i.w);
        global const uchar *r_row = at(r, own), *decays = at(decay, own), *k_row = at(k, own);
        global const uchar *a_row = at(a, own), *b_row = at(b, own);
        const float value = get_in(v, at(v, own), t.i.x);
        // As in the delta rule, one reduction is enough.
        float dots[3] = {0.0f, 0.0f, 0.0f};
        EACH_HELD {
            const float query = get_in(r, r_row, e);
            gain[h] = get_in(b, b_row, e);
            dots[0] += state[h] * get_in(a, a_row, e);
            state[h] = state[h] * get_in(decay, decays, e) + get_in(k, k_row, e) * value;
            dots[1] += state[h] * query;
            dots[2] += gain[h] * query;
        }
        team_reduce(dots, 3, LANES, false, scratch);
        EACH_HELD state[h] += gain[h] * dots[0];
        record(dst, carry, t, token, 1, dots[1] + dots[0] * dots[2], state);
    }
}
#endif
