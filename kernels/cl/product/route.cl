// Sorts the choices of experts into whole tiles of `width` places, for places.cl. There is one
// work-group an expert; each counts all choices, to learn where its own tiles begin.
// The choices that name no expert count as one more, the last of `experts`.
// After their `counts` come two more: of this expert's places so far, and of the tiles before it.

#include "product/places.cl"

KERNEL route(PARAMETERS) {
    ARGUMENTS;
    const uint thread = get_local_id(0), expert = get_group_id(0), choices = ids.ne.x * ids.ne.y;
    global uint *places = routes, *owners = places + padded;
#define CHOICE(n) min(get_index(ids, (uint4)((n) % ids.ne.x, (n) / ids.ne.x, 0, 0)), experts - 1)

    for (uint e = thread; e < experts + 2; e += THREADS) counts[e] = 0;
    BARRIER;
    for (uint n = thread; n < choices; n += THREADS) atomic_inc(counts + CHOICE(n));
    BARRIER;

    for (uint e = thread; e < expert; e += THREADS) atomic_add(counts + experts + 1, CEIL_DIV(counts[e], width));
    BARRIER;
    const uint first = counts[experts + 1], own = counts[expert], end = first + CEIL_DIV(own, width);
    // The last expert also marks the tiles that nobody needs.
    const uint last = expert + 1 == experts ? padded / width : end;
    for (uint tile = first + thread; tile < last; tile += THREADS) owners[tile] = tile < end ? expert : NO_COLUMN;
    for (uint place = first * width + own + thread; place < last * width; place += THREADS) places[place] = NO_COLUMN;
    for (uint n = thread; n < choices; n += THREADS) {
        if (CHOICE(n) == expert) places[first * width + atomic_inc(counts + experts)] = n;
    }
}
