// Rotary embedding. A team of LANES threads takes a head, and each thread some of its pairs.
// With a norm, a head is first RMS-normalized and weighted. With ids, each token's heads go side
// by side to a row of a cache.

#include "lib/rotation.cl"
#include "lib/row_norm.cl"

KERNEL rope(PARAMETERS) {
    ARGUMENTS;
    const uint heads = x.ne.y * x.ne.z * x.ne.w, head = GLOBAL_ID / LANES, lane = get_local_id(0) % LANES;
    const uint4 i = unravel_row(min(head, heads - 1), x.ne);
    global const uchar *in = at(x, i);

    float factor = 1.0f;
#if HAS_NORM
    LOCAL(float, scratch, TEAM_SCRATCH(1, LANES));
    float squares = 0.0f;
    for (uint e = lane; e < x.ne.x; e += LANES) {
        const float value = get_in(x, in, e);
        squares += value * value;
    }
    team_reduce(&squares, 1, LANES, false, scratch);
    factor = 1.0f / sqrt(squares / x.ne.x + norm.eps);
#endif
    const uint row = HAS_IDS ? get_index(ids, (uint4)(i.z, 0, 0, 0)) : i.y;
    global uchar *out = at(dst, HAS_IDS ? (uint4)(i.y * x.ne.x, row, 0, 0) : i);
    const bool active = head < heads && row < dst.ne.y;

    for (uint pair = lane; active && 2 * pair < x.ne.x; pair += LANES) {
        // The last element of an odd head pairs with itself, and is not rotated.
        const uint2 e = min(pair_elements(rotation, pair), (uint2)(x.ne.x - 1));
        float2 value = (float2)(get_in(x, in, e.x), get_in(x, in, e.y));
        if (HAS_NORM) value *= factor * (float2)(norm.weight[e.x], norm.weight[e.y]);
        if (pair < rotation.pairs) value = turned(value, pair_turn(rotation, i.z, pair) * (float2)(1.0f, BACKWARD ? -1.0f : 1.0f));
        value *= scale;
        put_in(dst, out, e.x, value.x);
        put_in(dst, out, e.y, value.y);
    }
}
