//! Sums, counts, maxima and the group norm: ops whose results each depend on a row, or more.

use ggbay_core::{DType, Op, Tensor};

use super::Choice;
use super::site::{Site, is_countable, is_floats, need};
use crate::access::MAX_COUNT;
use crate::emit::Emitter;
use crate::kernel::{Kernel, Ptr, Scratch, kernel};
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
    struct ClearCount = "clear_count" in OPS_REDUCE {
        arguments {
            words: Ptr<u32>,
        }
    }
}

kernel! {
    struct CountEqual = "count_equal" in OPS_REDUCE {
        arguments {
            words: Ptr<u32>,
            a: Tensor,
            b: Tensor,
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

/// Launches `count` work-groups that each store their share of a sum, and joins those in `dst`.
pub(super) fn add_up<K: Kernel>(
    out: &mut Emitter<'_>,
    dst: Tensor,
    kernel: impl FnOnce(Ptr<f32>) -> K,
    length: usize,
    count: usize,
    cost: Cost,
) {
    let shares = out.scratch(Scratch::Work, 4 * count).into();
    out.for_each_row(&kernel(shares), length, count, cost);
    out.for_each_row(&JoinShares { dst, shares, count }, count, 1, Cost::default());
}

/// The work-groups that go through all elements of a tensor.
fn groups_for(x: Tensor) -> usize {
    x.layout.len().div_ceil(4096).clamp(1, MAX_SHARES)
}

fn count_equal(site: &Site<'_>) -> Option<Choice> {
    let [dst, a, b] = site.operands()?;
    need(is_countable(&a.layout) && dst.layout.dtype() == DType::I64)?;
    let (words, cost) = (dst.into(), Cost::moving(&[a.layout, b.layout]));
    site.ready(|out| {
        out.launch(&ClearCount { words }, 32, 1, Cost::default());
        out.launch(&CountEqual { words, a, b }, 256, groups_for(a), cost);
    })
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    if site.op() == Op::CountEqual {
        return count_equal(site);
    }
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
            add_up(out, dst, |shares| SumShares { shares, x }, x.layout.len(), groups_for(x), cost);
        }),
        _ => None,
    }
}
