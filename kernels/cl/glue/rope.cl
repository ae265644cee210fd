// Term OF, rotated. The maps ELEMENT and TOKEN give an element's place in its head, and its token.
// It is always wide, and the rotated pairs start and end at multiples of four elements.

INLINE float2 TY_turn(Rotation r, uint token, uint pair) {
    return pair_turn(r, TY_ROPE, TY_HAS_FACTORS, token, pair);
}

INLINE float4 TY_value(const Glue *g, uint n) {
    const Rotation r = g->TY_SELF.rotation;
    // Elements before the pairs wrap around to after them.
    const uint e = TERM(TY_ELEMENT, index)(g, n) - r.offset, token = TERM(TY_TOKEN, index)(g, n);
    const bool turns = e < 2 * r.pairs;
    const float4 x = TERM(TY_OF, value)(g, n);
#if TY_ROPE == ROPE_NORMAL
    const uint pair = turns ? e / 2 : 0;
    const float4 result = (float4)(turned(x.xy, TY_turn(r, token, pair)), turned(x.zw, TY_turn(r, token, pair + 1)));
#else
    const bool is_first = e < r.pairs;
    const uint pair = is_first ? e : turns ? e - r.pairs : 0;
    const float4 partner = TERM(TY_OF, value)(g, is_first ? n + r.pairs : turns ? n - r.pairs : n);
    const float8 turn = (float8)(TY_turn(r, token, pair), TY_turn(r, token, pair + 1), TY_turn(r, token, pair + 2), TY_turn(r, token, pair + 3));
    const float4 result = x * turn.even + (is_first ? -partner : partner) * turn.odd;
#endif
    return turns ? result : x;
}
