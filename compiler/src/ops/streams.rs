//! Hyper-connections, which widen a model's residual to several streams.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need};
use crate::kernel::kernel;
use crate::plan::Cost;

/// One thread holds the square of this.
const MAX_STREAMS: usize = 16;

kernel! {
    struct Mix = "hyper_mix" in OPS_STREAMS {
        switches {
            streams: usize,
        }
        arguments {
            dst: Tensor,
            mixes: Tensor,
            scales: Tensor,
            base: Tensor,
            eps: f32,
            iterations: u32,
        }
    }
}

kernel! {
    struct Pre = "hyper_pre" in OPS_STREAMS {
        switches {
            is_gated: bool,
        }
        arguments {
            dst: Tensor,
            x: Tensor,
            weights: Tensor,
            scale: f32,
        }
    }
}

kernel! {
    struct Post = "hyper_post" in OPS_STREAMS {
        arguments {
            dst: Tensor,
            x: Tensor,
            residual: Tensor,
            weights: Tensor,
            shares: Option<Tensor>,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    match site.op() {
        Op::HyperMix { eps, iterations } => {
            let [dst, mixes, scales, base] = site.floats()?;
            let [streams, _, tokens, _] = dst.layout.shape();
            need(streams <= MAX_STREAMS)?;
            let kernel = Mix { streams, dst, mixes, scales, base, eps, iterations };
            site.ready(|out| out.cover(&kernel, 32, tokens, Cost::moving(&[mixes.layout; 2])))
        }
        Op::HyperPre { scale, gated } => {
            let [dst, x, weights] = site.floats()?;
            site.for_each_element(&Pre { is_gated: gated, dst, x, weights, scale })
        }
        Op::HyperPost => {
            let ([dst, x, residual, weights], shares) = (site.floats()?, site.node.src(3));
            need(shares.iter().all(is_floats))?;
            site.for_each_element(&Post { dst, x, residual, weights, shares })
        }
        _ => None,
    }
}
