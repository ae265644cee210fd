//! A rotation with a norm of each head before it, and a factor and a write to the cache after.

use ggbay_core::{Op, Tensor};

use super::Fused;
use super::flow::{Flow, Fusion};
use super::norm::{WeightedRms, weighted_rms};
use crate::ops::Choice;
use crate::ops::norm::RowNorm;
use crate::ops::rope::Rope;

/// The norm at `at`, together with the rotation that alone reads it.
pub(super) fn with_norm(flow: &Flow<'_>, at: usize) -> Option<Fused> {
    let WeightedRms { x, weight, eps, fusion, last } = weighted_rms(flow, at)?;
    let (next, 0) = flow.only_reader(last)? else { return None };
    let Choice::Rope(rope) = flow.choice(next)? else { return None };
    let fusion = fusion.extended(flow, (last, next), in_place_on(x))?;
    let rope = Rope { x, norm: Some(RowNorm { weight: weight.into(), eps }), ..*rope.clone() };
    (rope.dst.layout.shape() == x.layout.shape()).then(|| extend(flow, next, fusion, rope))
}

pub(super) fn with_readers(flow: &Flow<'_>, at: usize) -> Option<Fused> {
    let Choice::Rope(rope) = flow.choice(at)? else { return None };
    Some(extend(flow, at, Fusion::of(at), *rope.clone()))
}

/// A thread reads its pair before it writes it.
fn in_place_on(x: Tensor) -> impl Fn(&Tensor, &Tensor) -> bool {
    move |read, write| read == write && *read == x
}

fn extend(flow: &Flow<'_>, mut at: usize, mut fusion: Fusion, mut rope: Rope) -> Fused {
    if let Some((next, 0)) = flow.only_reader(at)
        && let Op::Scale { scale, bias: 0.0 } = *flow.node(next).op()
        && flow.node(next).dst().layout == rope.dst.layout
        && let Some(longer) = fusion.extended(flow, (at, next), in_place_on(rope.x))
    {
        (fusion, at, rope.scale, rope.dst) = (longer, next, scale, flow.node(next).dst());
    }
    if let Some(next) = cache_write(flow, at)
        && let Some(longer) = fusion.extended(flow, (at, next), |_, _| false)
    {
        (fusion, rope.dst, rope.ids) = (longer, flow.node(next).dst(), flow.node(next).src(1));
    }
    (fusion, Choice::Rope(rope.into()))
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
