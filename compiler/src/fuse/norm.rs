//! A norm with the multiplication and the addition that follow it.

use ggbay_core::op::{Binary, Norm};
use ggbay_core::{DType, Op, Tensor};

use super::Fused;
use super::flow::{Flow, Fusion};
use crate::ops::Choice;

/// The node that alone reads `at`, if it combines the value with whole F32 rows, and those rows.
fn followed_by(flow: &Flow<'_>, at: usize, op: Binary) -> Option<(usize, Tensor)> {
    let (next, source) = flow.only_reader(at)?;
    let (node, shape) = (flow.node(next), flow.node(at).dst().layout.shape());
    let other = node.src(1usize.checked_sub(source)?)?;
    let fits = *node.op() == Op::Binary(op)
        && [node.dst().layout.shape(), node.src(source)?.layout.shape()] == [shape; 2]
        && node.srcs().chain([node.dst()]).all(|it| it.layout.dtype() == DType::F32)
        && other.layout.shape()[0] == shape[0];
    fits.then_some((next, other))
}

/// An RMS norm times one row of weights, which other kernels can take in.
pub(super) struct WeightedRms {
    pub(super) x: Tensor,
    pub(super) weight: Tensor,
    pub(super) eps: f32,
    pub(super) fusion: Fusion,
    /// The node of the multiplication.
    pub(super) last: usize,
}

pub(super) fn weighted_rms(flow: &Flow<'_>, at: usize) -> Option<WeightedRms> {
    let Op::Norm { kind: Norm::Rms, eps } = *flow.node(at).op() else { return None };
    let (x, (last, weight)) = (flow.node(at).src(0)?, followed_by(flow, at, Binary::Mul)?);
    let mut fusion = Fusion::of(at);
    fusion.link(at, last);
    let is_row = weight.layout.rows() == 1 && weight.layout.is_contiguous();
    (is_row && x.layout.dtype() == DType::F32).then_some(WeightedRms {
        x,
        weight,
        eps,
        fusion,
        last,
    })
}

pub(super) fn with_readers(flow: &Flow<'_>, at: usize) -> Option<Fused> {
    let Choice::Norm(norm) = flow.choice(at)? else { return None };
    let (mut norm, mut fusion, mut last) = (norm.clone(), Fusion::of(at), at);
    [norm.weight, norm.shift] = [Binary::Mul, Binary::Add].map(|op| {
        let (next, other) = followed_by(flow, last, op)?;
        // A thread writes only elements that it alone still has to read.
        (fusion, last) = (fusion.extended(flow, (last, next), |read, write| read == write)?, next);
        Some(other)
    });
    norm.dst = flow.node(last).dst();
    Some((fusion, Choice::Norm(norm)))
}
