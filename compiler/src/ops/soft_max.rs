//! Soft-max, and what attention shares with it.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need};
use crate::kernel::{Grid, Ptr, group, kernel};
use crate::plan::Cost;

group! {
    /// See `scores.cl`.
    pub(super) struct Alibi {
        arguments {
            step: f32,
            heads: f32,
        }
    }
}

impl Alibi {
    pub(super) fn new(max_bias: f32, heads: usize) -> Self {
        let heads = (1usize << heads.max(1).ilog2()) as f32;
        Self { step: -max_bias.max(0.0) / heads, heads }
    }
}

kernel! {
    struct SoftMax = "soft_max" in OPS_SOFT_MAX {
        arguments {
            dst: Tensor,
            x: Tensor,
            rows: Grid,
            mask: Option<Tensor>,
            sinks: Option<Ptr<f32>>,
            scale: f32,
            alibi: Alibi,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::SoftMax { scale, max_bias }, [dst, x]) = (site.op(), site.floats()?) else {
        return None;
    };
    let (mask, sinks) = (site.node.src(1), site.node.src(2).map(Ptr::from));
    need(mask.iter().all(is_floats))?;
    let [length, _, heads, _] = x.layout.shape();
    let (rows, alibi) = (Grid::of_rows(&x.layout), Alibi::new(max_bias, heads));
    let kernel = SoftMax { dst, x, rows, mask, sinks, scale, alibi };
    site.ready(|out| {
        out.for_each_row(&kernel, length, x.layout.rows(), Cost::moving(&[x.layout; 2]))
    })
}
