//! Gradients, losses and optimizers.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::reduce::add_up;
use super::site::{Site, is_floats, need};
use crate::kernel::{Kernel, Ptr, kernel};
use crate::plan::Cost;

kernel! {
    struct RowGradient = "row_gradient" in OPS_TRAINING {
        switches {
            is_norm: bool,
        }
        arguments {
            dst: Tensor,
            gradient: Tensor,
            x: Tensor,
            /// The norm's epsilon, or the soft-max's scale.
            parameter: f32,
        }
    }
}

kernel! {
    struct RowLosses = "row_losses" in OPS_TRAINING {
        arguments {
            shares: Ptr<f32>,
            logits: Tensor,
            labels: Tensor,
        }
    }
}

kernel! {
    struct LossGradient = "loss_gradient" in OPS_TRAINING {
        arguments {
            dst: Tensor,
            gradient: Tensor,
            logits: Tensor,
            labels: Tensor,
        }
    }
}

kernel! {
    struct AddTiles = "add_tiles" in OPS_TRAINING {
        arguments {
            dst: Tensor,
            x: Tensor,
            width: usize,
        }
    }
}

kernel! {
    struct AddRows = "add_rows" in OPS_TRAINING {
        arguments {
            dst: Tensor,
            gradient: Tensor,
            ids: Tensor,
        }
    }
}

kernel! {
    struct Descend = "descend" in OPS_TRAINING {
        arguments {
            w: Tensor,
            gradient: Tensor,
            m: Option<Tensor>,
            v: Option<Tensor>,
            settings: Tensor,
        }
    }
}

/// The choice of a kernel with a work-group for each row of the result.
fn by_rows(site: &Site<'_>, kernel: &impl Kernel) -> Option<Choice> {
    let dst = site.node.dst().layout;
    site.ready(|out| out.for_each_row(kernel, dst.shape()[0], dst.rows(), Cost::moving(&[dst; 3])))
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    match site.op() {
        op @ (Op::RmsNormBack { eps: parameter } | Op::SoftMaxBack { scale: parameter }) => {
            let ([dst, gradient, x], is_norm) =
                (site.floats()?, matches!(op, Op::RmsNormBack { .. }));
            by_rows(site, &RowGradient { is_norm, dst, gradient, x, parameter })
        }
        Op::CrossEntropy => {
            let [dst, logits, labels] = site.floats()?;
            need(!logits.layout.is_empty())?;
            let (all, kernel) = (logits.layout, |shares| RowLosses { shares, logits, labels });
            site.ready(|out| {
                add_up(out, dst, kernel, all.shape()[0], all.rows(), Cost::moving(&[all; 2]));
            })
        }
        Op::CrossEntropyBack => {
            let [dst, gradient, logits, labels] = site.floats()?;
            by_rows(site, &LossGradient { dst, gradient, logits, labels })
        }
        Op::RepeatBack => {
            let ([dst, x], threads) = (site.floats()?, site.target.threads(256));
            let (len, cost) = (dst.layout.len(), Cost::moving(&[x.layout, dst.layout]));
            // Many tiles are shared out, as far as neighbours still load neighbouring elements.
            let has_many = x.layout.len() / 16 >= len;
            let width = threads.min(if has_many { len.next_power_of_two().min(16) } else { 256 });
            let kernel = AddTiles { dst, x, width };
            site.ready(|out| out.launch(&kernel, threads, len.div_ceil(width), cost))
        }
        Op::GetRowsBack => {
            let [dst, gradient, ids] = site.operands()?;
            need(is_floats(&dst) && is_floats(&gradient))?;
            by_rows(site, &AddRows { dst, gradient, ids })
        }
        Op::Sgd => {
            let [w, _, gradient, settings] = site.floats()?;
            site.for_each_element(&Descend { w, gradient, m: None, v: None, settings })
        }
        Op::AdamW => {
            let [w, _, gradient, m, v, settings] = site.floats()?;
            site.for_each_element(&Descend { w, gradient, m: Some(m), v: Some(v), settings })
        }
        _ => None,
    }
}
