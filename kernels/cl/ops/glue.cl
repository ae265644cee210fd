// Glue as a launch of its own; see glue/program.cl. A team of LANES threads takes a row of `length`
// elements, UNIT at a time. `share` of a work-group's teams have one.

KERNEL glue(PARAMETERS) {
    ARGUMENTS;
    LOCAL(float, scratch, GLUE_REDUCES ? ROW_SCRATCH(LANES) : 1);
    const uint team = get_local_id(0) / LANES, row = GROUP_ID * share + team;
    reduce_row(&program, min(row, rows - 1), LANES, scratch);
    const uint end = team < share && row < rows ? length : 0;
    UNROLL_BY(1) for (uint e = get_local_id(0) % LANES * UNIT; e < end; e += LANES * UNIT) {
        keep_results(&program, find_results(&program, row * length + e));
    }
}
