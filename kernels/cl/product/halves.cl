// Decodes weights to the 16-bit floats that a matrix unit takes, two in a register.

// The scales of a group's halves, then their minimums, each twice.
INLINE uint4 TY_scale_pairs(TY_Group w, uint group) {
    const float4 s = TY_group_scales(w, group);
    return (uint4)(to_pair(s.x, s.x), to_pair(s.y, s.y), to_pair(s.z, s.z), to_pair(s.w, s.w));
}

// Elements 4i to 4i + 3 of a group.
INLINE uint2 TY_weight_pairs(TY_Group w, uint4 scales, uint i) {
#if TY_DENSE && TY_RAW_HALVES
    return i % 2 ? w.words[i / 2].zw : w.words[i / 2].xy;
#elif TY_DENSE
    const float4 x = TY_values(w, (float4)1.0f, i);
    return (uint2)(to_pair(x.x, x.y), to_pair(x.z, x.w));
#else
    // A byte under 0x64 is the half 1024 + byte.
    const uint codes = TY_unsigned_codes(TY_codes(w, i)), zero = (0x6400 + TY_UNSIGNED_ZERO) * 0x10001u;
    const uint2 own = i < 4 ? scales.xz : scales.yw;
    return (uint2)(half2_fma(half2_sub(permute_bytes(codes, 0x64, 0x4140), zero), own.x, own.y),
                   half2_fma(half2_sub(permute_bytes(codes, 0x64, 0x4342), zero), own.x, own.y));
#endif
}

// The same in the order 0, 2, 1, 3, in which nibbles need no shuffling.
INLINE uint2 TY_crossed_pairs(TY_Group w, uint4 scales, uint i) {
#if TY_DENSE
    const uint2 pairs = TY_weight_pairs(w, scales, i);
    return (uint2)(permute_bytes(pairs.x, pairs.y, 0x5410), permute_bytes(pairs.x, pairs.y, 0x7632));
#else
#ifdef TY_PLAIN_NIBBLES
    // A high nibble under 0x54 is the half 64 + nibble.
    const uint base = i < 4 ? 0x64006400 : 0x54005400, mask = i < 4 ? 0x000f000f : 0x00f000f0, word = word_of(w.lo, i % 4);
    const uint2 raised = (uint2)(masked_or(word, mask, base), masked_or(word >> 8, mask, base));
    const uint zero = base + (TY_ZERO << i / 4 * 4) * 0x10001u;
#else
    const uint codes = TY_unsigned_codes(TY_codes(w, i)), zero = (0x6400 + TY_UNSIGNED_ZERO) * 0x10001u;
    const uint2 raised = (uint2)(permute_bytes(codes, 0x64, 0x4240), permute_bytes(codes, 0x64, 0x4341));
#endif
    const uint2 own = i < 4 ? scales.xz : scales.yw;
    return (uint2)(half2_fma(half2_sub(raised.x, zero), own.x, own.y), half2_fma(half2_sub(raised.y, zero), own.x, own.y));
#endif
}
