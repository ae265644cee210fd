// Light ops, fused into one expression. Its terms are numbered from 1, and each is one of the files
// beside this, included with the prefix T1, T2 and so on. A term's switches name its operands by
// their numbers, and its arguments are its member of `Glue`.
//
// A term's `value` is that of element `n` of its tensor, counted as if it were contiguous. Where the
// term is wide, `n` is a multiple of 4 and the value has four elements; otherwise only x counts.
// The compiler lists the terms in GLUE_MEMBERS, GLUE_REDUCTIONS and GLUE_STORES.

#include "lib/activation.cl"
#include "lib/rotation.cl"

#define TERM(number, what) TERM_NAMED(number, what)
#define TERM_NAMED(number, what) T##number##_##what

// How four neighbours lie: as one element, side by side and aligned, or anywhere.
#define SAME 1
#define DENSE 2
#define APART 3

typedef struct {
    uint start, step;
    uint3 second, third, fourth;
} Map;

typedef struct {
    global uchar *data;
    struct {
        global const uchar *ids;
        ulong pitch;
        uint rows, padding;
    } lookup;
} Access;

typedef struct {
    float4 k;
} Formula;

typedef struct {
    uint length;
    float result;
} Reduce;

typedef struct {
    uint span, split;
} Concat;

typedef struct {
    Rotation rotation;
} Rope;

// These two have no arguments.
typedef uint View;
typedef uint Fold;

typedef struct {
    GLUE_MEMBERS
} Glue;

// Term 0 is an operand that is left out.
INLINE float4 T0_value(const Glue *g, uint n) {
    return 0.0f;
}

INLINE uint T0_index(const Glue *g, uint n) {
    return n;
}
