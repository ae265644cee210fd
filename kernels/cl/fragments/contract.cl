// A matrix instruction, as products and attention see it.
//
// A wave of WAVE_LANES threads multiplies a left and a right side of 16 halves a row. Both come from
// tiles of lib/pieces.cl, as an even piece and the next. A lane owns one of the right side's
// WAVE_WIDTH rows, and sums its products with eight neighbouring rows of the left side. SHARERS
// lanes own the same right row, and take the left side's rows in order.
//
// An instruction's file gives:
//   Left, Right    a lane's registers of each side
//   load_left      the left side, given the first of this lane's eight rows
//   load_right     the right side, given this lane's row
//   multiply_add   adds the products to eight sums. The whole work-group must call it
// With STAND_IN, it says instead of `multiply_add` where the instruction finds what; see stand_in.cl.

#define SHARERS (WAVE_LANES / WAVE_WIDTH)
#define WAVE_LANE ((uint)get_local_id(0) % WAVE_LANES)

typedef struct {
    local ushort *exchange;
} Wave;

// The stand-in has barriers, each copy of which costs PoCL seconds.
#if STAND_IN
#define EACH_FRAGMENT UNROLL_BY(1)
#define OPEN_WAVE(wave) local ushort exchange[32 * THREADS]; wave.exchange = exchange
#else
#define EACH_FRAGMENT UNROLL
#define OPEN_WAVE(wave) wave.exchange = 0
#endif

// A thread's right row among `across`, and its rank among the threads that own that row.
INLINE uint2 place_in_waves(uint across) {
    const uint wave = get_local_id(0) / WAVE_LANES, waves = across / WAVE_WIDTH;
    return (uint2)(wave % waves * WAVE_WIDTH + WAVE_LANE % WAVE_WIDTH, wave / waves * SHARERS + WAVE_LANE / WAVE_WIDTH);
}

// Component `i` of a vector; free where `i` is a constant.
INLINE float float_of(float8 v, uint i) {
    return as_float(word_of(as_uint4(i < 4 ? v.lo : v.hi), i % 4));
}
