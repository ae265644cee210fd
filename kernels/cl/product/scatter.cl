// Stores a convolution's results, which are dense planes: a row is a filter, and a column a place.
// With A_SPREADS, a filter has a row for each phase, and its planes are that many times as large.
// With A_PAIRED, planes are F32, even, and aligned for stores of two.

#include "product/part.cl"
#include "product/places.cl"

INLINE uint plane_index(Part p, uint row, uint column) {
    const uint plane = p.scatter.size.x * p.scatter.size.y, place = p.scatter.first + column;
    return (place / plane * (p.scatter.filters - 1) + row) * plane + place;
}

INLINE void scatter(Part p, uint row, uint column, float result) {
#if A_SPREADS
    const uint2 size = p.scatter.size, phases = p.scatter.phases;
    const uint4 place = unravel(p.scatter.first + column, (uint4)(p.scatter.places, UINT_MAX, 1));
    const uint4 phase = unravel(row, (uint4)(phases, UINT_MAX, 1));
    const uint2 i = place.xy * phases + phase.xy;
    const uint index = ((place.z * p.scatter.filters + phase.z) * size.y + i.y) * size.x + i.x;
    const bool inside = i.x < size.x && i.y < size.y;
#else
    const uint index = plane_index(p, row, column);
    const bool inside = true;
#endif
    if (inside && column != NO_COLUMN && row < p.w.ne.y) store(p.dst + (ulong)index * SIZE_OF(A_RESULT_TYPE), A_RESULT_TYPE, result);
}

// A row's results for an even column and the next.
INLINE void scatter_pair(Part p, uint row, uint2 columns, float2 results) {
#if A_PAIRED
    if (columns.x != NO_COLUMN && row < p.w.ne.y) *(global float2 *)((global float *)p.dst + plane_index(p, row, columns.x)) = results;
#else
    scatter(p, row, columns.x, results.x);
    scatter(p, row, columns.y, results.y);
#endif
}
