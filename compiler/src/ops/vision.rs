//! The windows, positions and time steps of vision encoders and diffusion models.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::Site;
use crate::kernel::kernel;

kernel! {
    struct Partition = "partition" in OPS_VISION {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct Unpartition = "unpartition" in OPS_VISION {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct GetPositions = "get_positions" in OPS_VISION {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct AddPositions = "add_positions" in OPS_VISION {
        arguments {
            dst: Tensor,
            x: Tensor,
            across: Tensor,
            down: Tensor,
        }
    }
}

kernel! {
    struct EmbedSteps = "embed_steps" in OPS_VISION {
        arguments {
            dst: Tensor,
            x: Tensor,
            log_period: f32,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [dst, x] = site.floats()?;
    match site.op() {
        Op::WinPart { .. } => site.for_each_element(&Partition { dst, x }),
        Op::WinUnpart { .. } => site.for_each_element(&Unpartition { dst, x }),
        Op::GetRelPos => site.for_each_element(&GetPositions { dst, x }),
        Op::AddRelPos => {
            let [_, _, across, down] = site.floats()?;
            site.for_each_element(&AddPositions { dst, x, across, down })
        }
        Op::TimestepEmbedding { max_period, .. } => {
            site.for_each_element(&EmbedSteps { dst, x, log_period: (max_period as f32).ln() })
        }
        _ => None,
    }
}
