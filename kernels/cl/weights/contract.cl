// How kernels read a weight type, and what a type's file must say.
//
// Kernels read a row in groups of 32 elements, through the routines of dense.cl or quantized.cl:
//   TY_row           a row of a tensor
//   TY_fetch         a group's bits. It only loads, so that several groups can be under way
//   TY_group_scales  the scales of the group's two halves, then their minimums
//   TY_values        elements 4i to 4i + 3 of a group
//   TY_load8         eight elements of a row that is not repacked
//
// A quantized type is the file types/NAME.cl. Each of its elements is `scale * (code - TY_ZERO) + min`,
// where a code is a byte, signed if TY_SIGNED. The host defines TY_BLOCK, TY_BYTES and TY_ALIGNMENT.
// From the reference it also gives the type's table: 16 levels as TY_LEVELS, or else in `codebook`.
// The file gives:
//   TY_S_*, TY_D_*   where two runs of a block's bytes lie, which hold all but the codes
//   TY_head          loads what a group needs of those runs
//   TY_scales        decodes a group's. TY_TWO_SCALES and TY_HAS_MIN say which of the four matter
//   TY_gather        loads a group's codes from a block, as TY_LO_WORDS and TY_HI_WORDS words
//   TY_codes         the codes of elements 4i to 4i + 3 of a group
// It may give:
//   TY_scatter       the inverse of TY_gather, on zeros. Then weights are repacked
//   TY_encode        quantizes a block. Then ops can write the type
// bit_planes.cl writes TY_gather, TY_scatter and TY_codes for a type with a bit field for each
// element, and words.cl the first two for one whose groups have neighbouring words.
// one_scale.cl writes TY_head and TY_scales for one with a single half scale.

// A row's start in each plane of the repacked layout. In ggml's, only `data` is used.
typedef struct {
    global uchar *data, *hi, *s, *d;
    global const uint *codebook;
} Planes;

typedef struct {
    uint4 lo, hi, head;
    global const uint *codebook;
} Group;
