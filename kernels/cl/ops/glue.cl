// Glue as a launch of its own; see glue/program.cl. A team of LANES threads takes a row of `length`
// elements, UNIT at a time. `share` of a work-group's teams have one.
// With ONCE, that is one turn for each thread. No branch then keeps a load waiting for a reduction.

KERNEL glue(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GLUE_REDUCES ? ROW_SCRATCH(LANES) : 1);
    const uint team = get_local_id(0) / LANES, row = GROUP_ID * share + team;
    const uint real = min(row, rows - 1), first = get_local_id(0) % LANES * UNIT;
    const uint end = team < share && row < rows ? length : 0;
    reduce_row(&program, real, LANES, ONCE, scratch);
#if ONCE
    const Results results = find_results(&program, real * length + min(first, length - UNIT));
    keep_results(&program, results, first < end);
#else
    UNROLL_BY(1) for (uint e = first; e < end; e += LANES * UNIT) keep_results(&program, find_results(&program, row * length + e), true);
#endif
}
