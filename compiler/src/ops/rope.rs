//! Rotary embeddings.

use std::f32::consts::TAU;

use ggbay_core::op::RopeMode;
use ggbay_core::{Node, Op, Tensor};

use super::Choice;
use super::site::{Site, need};
use crate::kernel::{Ptr, group, kernel};
use crate::plan::Cost;

const THREADS: usize = 128;

group! {
    /// See `rotation.cl`.
    pub(crate) struct Rotation {
        switches {
            rope: &'static str,
        }
        arguments {
            positions: Ptr<i32>,
            factors: Option<Ptr<f32>>,
            pairs: u32,
            tokens: usize,
            offset: u32,
            sections: [u32; 4],
            ratio: f32,
            freq_scale: f32,
            ext_factor: f32,
            magnitude: f32,
            ramp_start: f32,
            ramp_slope: f32,
        }
    }
}

kernel! {
    struct Rope = "rope" in OPS_ROPE {
        switches {
            lanes: usize,
            backward: bool,
        }
        arguments {
            dst: Tensor,
            x: Tensor,
            rotation: Rotation,
        }
    }
}

impl Rotation {
    /// How far an element lies from its partner, or else the elements that rotate as neighbours.
    pub(crate) fn partner_step(&self) -> usize {
        self.pairs as usize * if self.rope == "ROPE_NORMAL" { 2 } else { 1 }
    }

    pub(crate) fn of(node: &Node) -> Option<Self> {
        let (Op::Rope(rope) | Op::RopeBack(rope)) = node.op() else { return None };
        let mode = match rope.mode {
            RopeMode::Normal => "ROPE_NORMAL",
            RopeMode::Neox => "ROPE_NEOX",
            RopeMode::Multi => "ROPE_MULTI",
            RopeMode::Interleaved => "ROPE_INTERLEAVED",
            RopeMode::Vision => "ROPE_VISION",
            _ => return None,
        };
        need(rope.offset.is_multiple_of(2) && rope.sections.iter().all(|&pairs| pairs < 1 << 24))?;
        let dims = rope.dims as f32;
        let (mut magnitude, mut ramp) = (rope.attn_factor, [0.0; 2]);
        if rope.ext_factor != 0.0 {
            let pair_with = |turns: f32| {
                dims * (rope.original_context as f32 / (turns * TAU)).ln()
                    / (2.0 * rope.freq_base.ln())
            };
            let (low, high) = (pair_with(rope.beta_fast), pair_with(rope.beta_slow));
            let (low, high) =
                if rope.exact_ramp { (low, high) } else { (low.floor(), high.ceil()) };
            let (low, high) = (low.max(0.0), high.min(dims - 1.0));
            ramp = [low, 1.0 / (high - low).max(0.001)];
            magnitude *= 1.0 - 0.1 * rope.freq_scale.ln();
        }
        Some(Self {
            rope: mode,
            positions: node.src(1)?.into(),
            factors: node.src(2).map(Ptr::from),
            pairs: if rope.mode == RopeMode::Vision { rope.dims } else { rope.dims / 2 },
            tokens: node.dst().layout.shape()[2],
            offset: rope.offset,
            sections: rope.sections,
            ratio: -2.0 * rope.freq_base.log2() / dims,
            freq_scale: rope.freq_scale,
            ext_factor: rope.ext_factor,
            magnitude,
            ramp_start: ramp[0],
            ramp_slope: ramp[1],
        })
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let rotation = Rotation::of(site.node)?;
    let ([dst, x], backward) = (site.floats()?, matches!(site.op(), Op::RopeBack(_)));
    // A team of threads takes each head.
    need(x.layout.rows() < 1 << 26)?;
    let lanes = site.target.threads(THREADS).min(32);
    let (kernel, cost) = (Rope { lanes, backward, dst, x, rotation }, Cost::moving(&[x.layout; 2]));
    site.ready(|out| out.cover(&kernel, THREADS, x.layout.rows() * lanes, cost))
}
