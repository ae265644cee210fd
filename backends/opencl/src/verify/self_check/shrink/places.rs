//! Where operands lie once their sizes have changed.

use ggbay_core::{Layout, Tensor};

/// Offsets and strides keep their remainders by this, which is all that kernels are chosen by.
const ALIGNMENT: usize = 128;

/// An operand with its new layout.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Resized {
    pub(super) old: Tensor,
    pub(super) layout: Layout,
    /// The operand that it is a view of, and its offset there.
    within: Option<(usize, usize)>,
}

impl Resized {
    pub(super) fn new(old: Tensor, shape: [usize; 4]) -> Option<Self> {
        Some(Self { old, layout: resized(&old.layout, shape)?, within: None })
    }

    /// A view of the operand `whole`, which is number `index`. It sees the same share of that.
    pub(super) fn within(
        old: Tensor,
        shape: [usize; 4],
        index: usize,
        whole: &Self,
    ) -> Option<Self> {
        let (before, after) = (whole.old.layout, whole.layout);
        let start = old.place.offset.checked_sub(whole.old.place.offset)?;
        let end = before.extent().checked_sub(start + old.layout.extent())?;
        if old.layout == before || !before.is_contiguous() {
            return (old.layout == before).then_some(Self {
                old,
                layout: after,
                within: Some((index, 0)),
            });
        }
        // A distance keeps its whole rows, and its share of a row.
        let moved = |bytes: usize| {
            let (mut rest, mut sum) = (bytes, 0);
            for dim in (1..4).rev().filter(|&dim| before.shape()[dim] > 1) {
                sum += rest / before.strides()[dim] * after.strides()[dim];
                rest %= before.strides()[dim];
            }
            sum + if rest <= 8 { rest } else { rest * after.row_bytes() / before.row_bytes() }
        };
        let layout = if old.layout.is_contiguous() {
            Layout::new(old.layout.dtype(), &shape)
        } else {
            Layout::strided(old.layout.dtype(), shape, old.layout.strides().map(moved))
        };
        let room = after.extent().checked_sub(layout.as_ref().ok()?.extent())?;
        let offset = if end == 0 && start > 0 { room } else { moved(start) };
        (offset <= room).then_some(Self {
            old,
            layout: layout.ok()?,
            within: Some((index, offset)),
        })
    }
}

/// The least number from `least` on that is aligned as `like` is.
fn aligned_like(least: usize, like: usize) -> usize {
    least + like.wrapping_sub(least) % ALIGNMENT
}

/// A layout of another shape, with its dimensions in the same order and gaps in the same places.
fn resized(old: &Layout, shape: [usize; 4]) -> Option<Layout> {
    let (dtype, old_strides) = (old.dtype(), old.strides());
    if old.is_contiguous() {
        return Layout::new(dtype, &shape).ok();
    }
    let steps = |shape: [usize; 4], dim| shape[dim] / if dim == 0 { dtype.block_len() } else { 1 };
    let mut order: Vec<_> = (0..4).filter(|&d| old.shape()[d] > 1 && old_strides[d] > 0).collect();
    order.sort_by_key(|&dim| old_strides[dim]);
    let (mut strides, mut old_span, mut span) =
        (old_strides, dtype.block_bytes(), dtype.block_bytes());
    for dim in order {
        let stride = old_strides[dim];
        let is_narrow_gap = span == old_span && (span..=2 * span).contains(&stride);
        strides[dim] = match (stride == old_span, is_narrow_gap) {
            (true, _) => span,
            (_, true) => stride,
            _ => aligned_like(span + 1, stride),
        };
        old_span = stride.checked_mul(steps(old.shape(), dim))?;
        span = strides[dim].checked_mul(steps(shape, dim))?;
    }
    Layout::strided(dtype, shape, strides).ok()
}

/// Whether two tensors are one, or the same rows of it at two lengths.
fn are_alike(a: &Resized, b: &Resized) -> bool {
    let rows = |Resized { old, layout: new, .. }: &Resized| {
        let ([_, shape @ ..], [_, strides @ ..]) = (new.shape(), new.strides());
        let steps: [_; 3] = std::array::from_fn(|dim| (shape[dim] > 1).then_some(strides[dim]));
        (old.place, new.dtype(), new.has_dense_rows(), shape, steps)
    };
    a == b || (a.layout.rows() > 1 && a.layout.has_dense_rows() && rows(a) == rows(b))
}

/// Lays resized tensors out in one buffer, in their old order. Those that were apart stay apart.
/// Where one of the `results` lies, those that started together still do, and the rest start
/// close enough to overlap again. Elsewhere each has its own bytes, so that no input garbles another.
pub(super) fn place(resized: &[Resized], results: &[Tensor]) -> Vec<Tensor> {
    let start = |index: usize| (resized[index].old.place.slot, resized[index].old.place.offset);
    let is_written = |tensor: &Tensor| results.iter().any(|result| result.overlaps(tensor));
    let mut order: Vec<_> = (0..resized.len()).filter(|&it| resized[it].within.is_none()).collect();
    order.sort_by_key(|&index| start(index));
    let mut offsets = vec![0; resized.len()];
    for (done, &index) in order.iter().enumerate() {
        let own = &resized[index].old;
        let clear_of = |&earlier: &usize| {
            let Resized { old: other, layout, .. } = &resized[earlier];
            let shares = other.overlaps(own) && is_written(other) && is_written(own);
            let gap =
                if shares { (start(earlier) != start(index)).into() } else { layout.extent() };
            offsets[earlier] + gap
        };
        let least = order[..done].iter().map(clear_of).max().unwrap_or(0);
        let twin =
            order[..done].iter().find(|&&earlier| are_alike(&resized[earlier], &resized[index]));
        offsets[index] = twin.map_or(aligned_like(least, own.place.offset), |&twin| offsets[twin]);
    }
    let tensor =
        |(index, &Resized { old: Tensor { mut place, .. }, layout, within }): (usize, &Resized)| {
            let (whole, offset) = within.unwrap_or((index, 0));
            (place.slot, place.offset) = (0, offsets[whole] + offset);
            Tensor::new(layout, place)
        };
    resized.iter().enumerate().map(tensor).collect()
}
