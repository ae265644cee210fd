// What a type's file may leave out.

#ifndef TY_S_AT
#define TY_S_AT 0
#endif
#ifndef TY_S_BYTES
#define TY_S_BYTES 0
#endif
#ifndef TY_D_AT
#define TY_D_AT 0
#endif
#ifndef TY_D_BYTES
#define TY_D_BYTES 0
#endif
#ifndef TY_ZERO
#define TY_ZERO 0
#endif
#ifndef TY_SIGNED
#define TY_SIGNED 0
#endif
#ifndef TY_HAS_MIN
#define TY_HAS_MIN 0
#endif
#ifndef TY_TWO_SCALES
#define TY_TWO_SCALES 0
#endif

// Four bytes of a block in ggml's layout.
INLINE uint TY_block_word(global const uchar *p) {
    return TY_ALIGNMENT == 1 ? as_uint(vload4(0, p)) : load_u32(p, false);
}
