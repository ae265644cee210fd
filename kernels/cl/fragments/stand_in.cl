// A matrix instruction in plain OpenCL C, so that any device can test the kernels around it. It is slow.
// The instruction's file says where its maker's layout has each value:
//   left_at(row, k), right_at(row, k)   the lane, and the half within its registers
//   left_row_of(v)                      the left row of this lane's sum v

INLINE float8 multiply_add(Wave wave, Left left, Right right, float8 sums) {
    local ushort *first = wave.exchange + 32 * (get_local_id(0) - WAVE_LANE);
    union { Left left; Right right; ushort halves[16]; } sides[2];
    sides[0].left = left;
    sides[1].right = right;
    for (uint i = 0; i < sizeof(Left) / 2; i++) first[32 * WAVE_LANE + i] = sides[0].halves[i];
    for (uint i = 0; i < sizeof(Right) / 2; i++) first[32 * WAVE_LANE + 16 + i] = sides[1].halves[i];
    BARRIER;
    float added[8];
    UNROLL_BY(1) for (uint v = 0; v < 8; v++) {
        added[v] = 0.0f;
        UNROLL_BY(1) for (uint k = 0; k < 16; k++) {
            const uint2 a = left_at(left_row_of(v), k), b = right_at(WAVE_LANE % WAVE_WIDTH, k);
            added[v] += from_half(first[32 * a.x + a.y]) * from_half(first[32 * b.x + 16 + b.y]);
        }
    }
    BARRIER;
    return sums + vload8(0, added);
}
