// Division of numbers below 2^31 by one that the host knows. A GPU takes some twenty instructions
// to divide, and a short kernel's first load would wait for several of those.

// A multiplier, a shift, and the number itself.
typedef uint3 Divisor;

INLINE uint quotient(uint n, Divisor by) {
    return (mul_hi(n, by.x) + n) >> by.y;
}

INLINE uint leftover(uint n, Divisor by) {
    return n - quotient(n, by) * by.z;
}

typedef struct {
    Divisor first, second, third;
} Grid;

// The coordinates of the nth point.
INLINE uint4 point_of(Grid grid, uint n) {
    const uint row = quotient(n, grid.first), plane = quotient(row, grid.second), cube = quotient(plane, grid.third);
    return (uint4)(n - row * grid.first.z, row - plane * grid.second.z, plane - cube * grid.third.z, cube);
}

// The coordinates of the start of the nth row, in a grid of rows.
INLINE uint4 row_start(Grid rows, uint n) {
    return (uint4)(0, point_of(rows, n).xyz);
}

typedef struct {
    Divisor planes, cubes;
} Sharing;

// The matrix that serves the one at `i`.
INLINE uint2 shared_matrix(Sharing sharing, uint2 i) {
    return (uint2)(quotient(i.x, sharing.planes), quotient(i.y, sharing.cubes));
}
