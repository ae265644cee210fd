// Rotary embedding. A team of LANES threads takes a head, and each thread some of its pairs.

#include "lib/rotation.cl"

KERNEL rope(PARAMETERS) {
    ARGUMENTS;
    const uint head = GLOBAL_ID / LANES;
    if (head >= x.ne.y * x.ne.z * x.ne.w) return;
    const uint4 i = unravel_row(head, x.ne);
    global const uchar *in = at(x, i);
    global uchar *out = at(dst, i);
    for (uint pair = get_local_id(0) % LANES; 2 * pair < x.ne.x; pair += LANES) {
        // The last element of an odd head pairs with itself, and is not rotated.
        const uint2 e = min(pair_elements(rotation, ROPE, pair), (uint2)(x.ne.x - 1));
        const float2 turn = pair_turn(rotation, ROPE, HAS_FACTORS, i.z, pair) * (float2)(1.0f, BACKWARD ? -1.0f : 1.0f);
        float2 value = (float2)(get_in(x, in, e.x), get_in(x, in, e.y));
        if (pair < rotation.pairs) value = turned(value, turn);
        put_in(dst, out, e.x, value.x);
        put_in(dst, out, e.y, value.y);
    }
}
