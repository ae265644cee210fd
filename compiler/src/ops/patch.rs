//! Ops that change a patch of a tensor: a copy of the whole, then a copy or a sum into a view.

use ggbay_core::op::{Binary, Patch};
use ggbay_core::{Layout, Node, Op, Place, Tensor};

use super::site::Site;
use super::{Choice, elementwise, rows};

/// The patch's layout, unless its rows overlap: threads would race for those elements.
fn placed(patch: &Patch, part: &Layout) -> Option<Layout> {
    let (dtype, shape, [s1, s2, s3]) = (part.dtype(), part.shape(), patch.strides);
    let strides = [dtype.block_bytes(), s1, s2, s3];
    let mut steps: Vec<_> = strides.into_iter().zip(shape).filter(|&(_, len)| len > 1).collect();
    steps.sort_unstable();
    steps.into_iter().try_fold(dtype.block_bytes(), |extent, (stride, len)| {
        (stride >= extent).then(|| extent.saturating_add(stride.saturating_mul(len - 1)))
    })?;
    Layout::strided(dtype, shape, strides).ok()
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::Set(patch) | Op::Acc(patch), [dst, base, part]) = (site.op(), site.operands()?) else {
        return None;
    };
    let start = Place::new(dst.place.slot, dst.place.offset + patch.offset);
    let view = Tensor::new(placed(&patch, &part.layout)?, start);
    let step = |op, dst, srcs: &[_]| {
        let site = Site { node: &Node::new(op, dst, srcs).ok()?, ..*site };
        match rows::select(&site).or_else(|| elementwise::select(&site))? {
            Choice::Ready(work) => Some(work),
            _ => None,
        }
    };
    let whole = step(Op::Copy, dst, &[Some(base)])?;
    let change = match site.op() {
        Op::Set(_) => step(Op::Copy, view, &[Some(part)])?,
        _ => step(Op::Binary(Binary::Add), view, &[Some(view), Some(part)])?,
    };
    let in_place = (base.place.slot, base.place.offset) == (dst.place.slot, dst.place.offset);
    let steps = [whole, change].into_iter().skip(in_place.into());
    site.ready(|out| steps.for_each(|work| out.work.launches.extend_from_slice(&work.launches)))
}
