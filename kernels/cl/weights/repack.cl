// Converts whole slabs between ggml's layout and the repacked one (see quantized.cl).

INLINE void copy_bytes(global uchar *to, global const uchar *from, uint count) {
    for (uint i = 0; i < count; i++) to[i] = from[i];
}

#ifdef BUILD_pack
INLINE void store_words(global uchar *p, uint4 words, uint count) {
    for (uint i = 0; i < count; i++) ((global uint *)p)[i] = word_of(words, i);
}

// One thread a group.
KERNEL pack(PARAMETERS) {
    ARGUMENTS;
    const uint groups = w.ne.x / 32, rows = w.ne.y;
    const uint n = get_global_id(0), group = n % groups, block = group / W_GROUPS;
    if (n >= groups * rows) return;
    const W_Row from = W_row(w, n / groups, 0, 0), to = W_packed_row(dst, groups, rows, n / groups);
    const W_Group g = W_block_group(from, group);
    store_words(to.data + group * 4 * W_LO_WORDS, g.lo, W_LO_WORDS);
    store_words(to.hi + group * 4 * W_HI_WORDS, g.hi, W_HI_WORDS);
    if (group % W_GROUPS == 0) {
        copy_bytes(to.s + block * W_S_BYTES, from.data + block * W_BYTES + W_S_AT, W_S_BYTES);
        copy_bytes(to.d + block * W_D_BYTES, from.data + block * W_BYTES + W_D_AT, W_D_BYTES);
    }
}
#endif

#ifdef BUILD_unpack
// One thread a block, since groups share bytes in ggml's layout.
KERNEL unpack(PARAMETERS) {
    ARGUMENTS;
    const uint n = get_global_id(0), blocks = w.ne.x / W_BLOCK, block = n % blocks;
    if (n >= blocks * w.ne.y) return;
    global uchar *to = dst + (ulong)n * W_BYTES;
    const W_Row from = W_row(w, n / blocks, 0, 0);
    clear_bytes(to, W_BYTES);
    copy_bytes(to + W_S_AT, from.s + block * W_S_BYTES, W_S_BYTES);
    copy_bytes(to + W_D_AT, from.d + block * W_D_BYTES, W_D_BYTES);
    for (uint group = 0; group < W_GROUPS; group++) W_scatter(to, group, W_fetch(from, block * W_GROUPS + group));
}
#endif
