//! Sorting, and the largest elements of each row. Equal elements keep their order.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need};
use crate::kernel::{Divisor, Grid, Ptr, Scratch, kernel};
use crate::plan::Cost;

/// Keys that a work-group sorts in local memory, in half of the least that a device has.
const RUN: usize = 512;

kernel! {
    struct SortRuns = "sort_runs" in OPS_SORT {
        switches {
            run: usize,
        }
        arguments {
            dst: Tensor,
            /// Where keys go, if runs are still to be merged.
            to: Option<Ptr<u64>>,
            x: Tensor,
            runs: Divisor,
            rows: Grid,
            flip: u32,
        }
    }
}

kernel! {
    struct SortMerge = "sort_merge" in OPS_SORT {
        arguments {
            dst: Tensor,
            to: Ptr<u64>,
            from: Ptr<u64>,
            count: usize,
            length: usize,
            run: usize,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let flip = match site.op() {
        Op::ArgSort { descending: false } => 0,
        Op::ArgSort { .. } | Op::TopK => u32::MAX,
        _ => return None,
    };
    let [dst, x] = site.operands()?;
    let (length, count, cost) = (x.layout.shape()[0], x.layout.len(), Cost::moving(&[x.layout]));
    need(is_floats(&x))?;
    // Merges pass the keys between two copies.
    let bytes = if length > RUN { 8 * count } else { 0 };
    need(2 * bytes <= site.target.facts.max_alloc)?;
    site.ready(|out| {
        let keys = out.scratch(Scratch::Work, 2 * bytes);
        let [mut to, mut from] = [keys, keys.plus(bytes)].map(Ptr::from);
        let (runs, rows) = (Divisor(length.div_ceil(RUN)), Grid::of_rows(&x.layout));
        let first = SortRuns { run: RUN, dst, to: (bytes > 0).then_some(to), x, runs, rows, flip };
        let threads = if length <= 64 { 64 } else { 256 };
        out.launch(&first, threads, x.layout.rows() * runs.0, cost);
        for run in (0..).map(|pass| RUN << pass).take_while(|&run| run < length) {
            (to, from) = (from, to);
            out.cover(&SortMerge { dst, to, from, count, length, run }, 256, count, cost);
        }
    })
}
