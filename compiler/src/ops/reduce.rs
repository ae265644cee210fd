//! Sums, maxima and the group norm: ops whose results each depend on a row, or more.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need};
use crate::access::MAX_COUNT;
use crate::kernel::{Ptr, Scratch, kernel};
use crate::plan::Cost;

/// The work-groups that share a sum of all elements, at most.
const MAX_SHARES: usize = 256;

kernel! {
    struct SumRows = "sum_rows" in OPS_REDUCE {
        arguments {
            dst: Tensor,
            x: Tensor,
            divisor: f32,
        }
    }
}

kernel! {
    struct SumShares = "sum_shares" in OPS_REDUCE {
        arguments {
            shares: Ptr<f32>,
            x: Tensor,
        }
    }
}

kernel! {
    struct JoinShares = "join_shares" in OPS_REDUCE {
        arguments {
            dst: Tensor,
            shares: Ptr<f32>,
            count: usize,
        }
    }
}

kernel! {
    struct RunningSum = "running_sum" in OPS_REDUCE {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct ArgMax = "arg_max" in OPS_REDUCE {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct GroupNorm = "group_norm" in OPS_REDUCE {
        arguments {
            dst: Tensor,
            x: Tensor,
            /// The elements of an image, and of a run that is normalized together.
            image: usize,
            run: usize,
            eps: f32,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [dst, x] = site.operands()?;
    let ([length, height, channels, images], rows) = (x.layout.shape(), x.layout.rows());
    need(is_floats(&x) && rows <= MAX_COUNT && (is_floats(&dst) || site.op() == Op::ArgMax))?;
    let cost = Cost::moving(&[x.layout]);
    let sum_rows = |divisor| {
        site.ready(|out| out.for_each_row(&SumRows { dst, x, divisor }, length, rows, cost))
    };
    match site.op() {
        Op::SumRows => sum_rows(1.0),
        Op::Mean => sum_rows(length as f32),
        Op::CumSum => {
            site.ready(|out| out.for_each_row(&RunningSum { dst, x }, length, rows, cost))
        }
        Op::ArgMax => site.ready(|out| out.for_each_row(&ArgMax { dst, x }, length, rows, cost)),
        Op::GroupNorm { groups, eps } => {
            let image = length * height * channels;
            let run = length * height * channels.div_ceil(groups as usize);
            let (kernel, runs) =
                (GroupNorm { dst, x, image, run, eps }, image.div_ceil(run.max(1)) * images);
            site.ready(|out| out.for_each_row(&kernel, run, runs, cost))
        }
        // ggml's CPU backend sums a row as if it were dense, so hosts expect another answer.
        Op::Sum if x.layout.has_dense_rows() => site.ready(|out| {
            let count = x.layout.len().div_ceil(4096).clamp(1, MAX_SHARES);
            let shares = out.scratch(Scratch::Work, 4 * count).into();
            out.for_each_row(&SumShares { shares, x }, x.layout.len(), count, cost);
            out.for_each_row(&JoinShares { dst, shares, count }, count, 1, Cost::default());
        }),
        _ => None,
    }
}
