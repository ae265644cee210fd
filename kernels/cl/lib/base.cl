// What every program starts with.
//
// A kernel's switches and arguments are one struct in the compiler crate. From that come:
//   a #define    for each switch, in capitals. An optional field adds HAS_NAME, and a tensor NAME_TYPE
//   PARAMETERS   the kernel's parameter list, with numbers packed since each parameter costs time
//   ARGUMENTS    a statement that unpacks it into variables with the fields' names. An absent one
//                is zero or null, and a group of fields fills the struct of its type's name
//   BUILD_name   which tells a file of several kernels the one that is wanted
//   THREADS      the work-group's size, which with SIZED the compiler is told
//   NULL_REPEATS a buffer that is null stands for the first
//   the switches of vendor/portable.cl
//
// The compiler crate also resolves #include, once for each file. Files that depend on a weight
// type name everything TY_…, and are included once for each operand, with that operand's prefix
// in place of TY. A file with no such prefix of its own gives one: #include A "file.cl".

#define INLINE static inline __attribute__((always_inline))
#if SIZED
#define ENTRY kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) IN_WAVES_OF(SHUFFLE_LANES) void
#else
#define ENTRY kernel void
#endif
// chain.cl has other forms of these four.
#if !CHAINED
#define KERNEL ENTRY
#define GROUP_ID get_group_id(0)
#define GLOBAL_ID get_global_id(0)
#define LOCAL(type, name, count) local type name[count]
#endif
// What a kernel in a train waits for before it loads its weights, and all else; see train.cl.
typedef struct {
    global uint *tally;
    uint before_weights, before_rest;
} Turn;
#if !IN_TRAIN
#define TURN {0}
#define AWAIT(turn, count) (void)0
#endif
#define BUFFER(buffer) (NULL_REPEATS && !buffer ? buffer0 : buffer)
#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define BYTES4(b) ((b) * 0x01010101u)

INLINE float sum4(float4 x) {
    return (x.x + x.y) + (x.z + x.w);
}

INLINE float max4(float4 x) {
    return fmax(fmax(x.x, x.y), fmax(x.z, x.w));
}

// Component `i` of a vector; free where `i` is a constant.
INLINE uint word_of(uint4 v, uint i) {
    return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w;
}

INLINE uint byte_of(uint word, uint i) {
    return (word >> 8 * i) & 255;
}
