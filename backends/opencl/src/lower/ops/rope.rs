//! Rotary embeddings, with a norm of each head before, and a factor and a write to the cache after.

use std::f32::consts::TAU;

use ggbay_core::op::{Rope, RopeMode};
use ggbay_core::{Node, Op, Signature, Tensor};
use ggbay_kernels as files;

use super::norm::WeightedRms;
use crate::facts::Facts;
use crate::lower::flow::{Flow, Fusion};
use crate::lower::{Lowering, is_countable, layouts, sources};
use crate::plan::{Cost, Launch};
use crate::variant::Variant;

fn mode_name(mode: RopeMode) -> Option<&'static str> {
    match mode {
        RopeMode::Normal => Some("ROPE_NORMAL"),
        RopeMode::Neox => Some("ROPE_NEOX"),
        RopeMode::Multi => Some("ROPE_MULTI"),
        RopeMode::Interleaved => Some("ROPE_INTERLEAVED"),
        RopeMode::Vision => Some("ROPE_VISION"),
        _ => None,
    }
}

/// What `rotation.cl` needs of a node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::lower) struct Rotation {
    rope: Rope,
    positions: Tensor,
    factors: Option<Tensor>,
    tokens: usize,
}

impl Rotation {
    pub(in crate::lower) fn of(node: &Node) -> Option<Self> {
        let Op::Rope(rope) = *node.op() else { return None };
        let tokens = node.dst().layout.shape()[2];
        Some(Self { rope, positions: node.src(1)?, factors: node.src(2), tokens })
    }

    pub(in crate::lower) fn define(rotation: Option<&Self>, variant: &mut Variant) {
        if let Some(Self { rope, factors, .. }) = rotation {
            variant
                .define("ROPE", mode_name(rope.mode).unwrap_or_default())
                .define("ROPE_FACTORS", factors.is_some());
        }
        variant.include(&[files::ROTATION]);
    }

    /// Adds a `ROTATION_ARG`.
    pub(in crate::lower) fn pass(rotation: Option<&Self>, launch: Launch) -> Launch {
        let Some(Self { rope, positions, factors, tokens }) = rotation else {
            return launch;
        };
        let dims = rope.dims as f32;
        let pairs = if rope.mode == RopeMode::Vision { rope.dims } else { rope.dims / 2 };
        // Angles fall by this power of two from one pair to the next.
        let ratio = -2.0 * rope.freq_base.log2() / dims;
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
        launch
            .counts([pairs as usize, *tokens, rope.offset as usize, 0])
            .value(rope.sections)
            .value([ratio, rope.freq_scale, rope.ext_factor, magnitude])
            .value(ramp)
            .pointer(*positions)
            .optional(*factors)
    }
}

pub(super) fn accepts(signature: &Signature, _: &Facts) -> bool {
    let [x] = layouts(signature);
    let known = |rope: &Rope| {
        mode_name(rope.mode).is_some()
            && rope.offset.is_multiple_of(2)
            && rope.sections.iter().all(|&pairs| pairs < 1 << 24)
    };
    matches!(signature.op(), Op::Rope(rope) if known(rope))
        && x.dtype().is_float()
        && signature.dst().dtype().is_float()
        && is_countable(&x)
        // A team of threads takes each head.
        && x.rows() < 1 << 26
}

pub(super) fn emit(lowering: &mut Lowering<'_>, at: usize) {
    let [x] = sources(lowering.flow.node(at));
    launch(lowering, at, Fusion::of(at), x, None);
}

/// Lowers a norm together with the rotation that alone reads it, if there is one.
pub(super) fn absorb_norm(lowering: &mut Lowering<'_>, norm: WeightedRms) -> bool {
    let WeightedRms { x, weight, eps, mut fusion, last } = norm;
    let Some((at, 0)) = lowering.flow.only_reader(last) else { return false };
    let node = lowering.flow.node(at);
    fusion.link(last, at);
    let fits = matches!(node.op(), Op::Rope(_))
        && node.dst().layout.shape() == x.layout.shape()
        && lowering.flow.allows(&fusion, |read, write| read == write && *read == x);
    if fits {
        launch(lowering, at, fusion, x, Some((weight, eps)));
    }
    fits
}

/// The node that alone reads a rotation, if it writes each token's heads as one row.
fn cache_write(flow: &Flow<'_>, at: usize) -> Option<usize> {
    let (next, 0) = flow.only_reader(at)? else { return None };
    let node = flow.node(next);
    let [head, heads, tokens, batches] = flow.node(at).dst().layout.shape();
    let fits = *node.op() == Op::SetRows
        && node.src(0)?.layout.shape() == [head * heads, tokens, 1, batches]
        && batches == 1
        && node.src(1)?.layout.is_contiguous()
        && node.dst().layout.dtype().is_float();
    fits.then_some(next)
}

fn launch(
    lowering: &mut Lowering<'_>,
    at: usize,
    mut fusion: Fusion,
    x: Tensor,
    norm: Option<(Tensor, f32)>,
) {
    let flow = &mut lowering.flow;
    let rotation = Rotation::of(flow.node(at));
    let (mut at, mut scale) = (at, 1.0);
    if let Some((next, 0)) = flow.only_reader(at)
        && let Op::Scale { scale: factor, bias: 0.0 } = *flow.node(next).op()
        && flow.node(next).dst().layout == flow.node(at).dst().layout
    {
        let mut longer = fusion.clone();
        longer.link(at, next);
        if flow.allows(&longer, |read, write| read == write && *read == x) {
            (fusion, at, scale) = (longer, next, factor);
        }
    }
    let (mut dst, mut ids) = (flow.node(at).dst(), None);
    if let Some(next) = cache_write(flow, at) {
        let mut longer = fusion.clone();
        longer.link(at, next);
        if flow.allows(&longer, |_, _| false) {
            (fusion, dst, ids) = (longer, flow.node(next).dst(), flow.node(next).src(1));
        }
    }
    flow.take(&fusion);

    let mut variant = lowering.variant("rope", 128);
    let lanes = variant.threads.min(32);
    Rotation::define(rotation.as_ref(), &mut variant);
    variant.define("LANES", lanes).define("NORMED", norm.is_some());
    variant.define("SRC", x.layout.dtype()).define("DST", dst.layout.dtype());
    if let Some(ids) = ids {
        variant.define("IDS", ids.layout.dtype());
    }
    variant.include(&[files::ROPE]);
    let launch =
        Launch::covering(variant, x.layout.rows() * lanes, Cost::moving(&[x.layout, x.layout]));
    let launch = Rotation::pass(rotation.as_ref(), launch.tensor(dst).tensor(x));
    let (weight, eps) = norm.unzip();
    lowering.push(launch.pointer(weight).value([eps.unwrap_or_default(), scale]).pointer(ids));
}
