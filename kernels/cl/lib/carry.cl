// Lets a recurrent op take its state from a host's cache, and put it back, with no copy between.

typedef struct {
    // The states are a row of a table, which an id names.
    struct {
        global const uint *id;
        ulong pitch;
        uint rows, padding;
    } from;
    // The new states go here, and with `both` to the op's result too.
    struct {
        global float *data;
        uint both, padding;
    } to;
} Carry;

// Moves `states` to its row. Without one, the states are zeros.
INLINE bool find_states(Tensor *states, Carry carry) {
    if (!HAS_FROM) return true;
    const uint id = *carry.from.id;
    if (id < carry.from.rows) states->data += id * carry.from.pitch;
    return id < carry.from.rows;
}

// Stores element `n` of the new states, which in the result start at `own`.
INLINE void keep_state(Carry carry, global float *own, uint n, float x) {
    if (HAS_TO) carry.to.data[n] = x;
    if (!HAS_TO || carry.to.both) own[n] = x;
}
