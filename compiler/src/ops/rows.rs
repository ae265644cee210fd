//! Copies, row lookups and row writes.

use ggbay_core::{DType, Layout, Op, Tensor};

use super::Choice;
use super::site::{Site, is_any_float, is_countable, is_readable, need, takes_fours, words_of};
use crate::access::MAX_COUNT;
use crate::kernel::{Format, Rows, Storage, group, kernel};
use crate::plan::Cost;

group! {
    struct Move {
        switches {
            /// One of those in `rows.cl`.
            conversion: &'static str,
            /// The elements that a thread takes.
            unit: usize,
            /// What a block of the result is made of.
            word: &'static str,
            words: usize,
        }
        arguments {
            dst: Rows,
            src: Rows,
            units: usize,
        }
    }
}

kernel! {
    struct CopyAll = "copy" in OPS_ROWS {
        arguments {
            moving: Move,
        }
    }
}

kernel! {
    struct GetRows = "get_rows" in OPS_ROWS {
        arguments {
            moving: Move,
            ids: Tensor,
        }
    }
}

kernel! {
    struct SetRows = "set_rows" in OPS_ROWS {
        arguments {
            moving: Move,
            ids: Tensor,
        }
    }
}

impl Move {
    /// How to move `count` elements.
    fn new(site: &Site<'_>, dst: Tensor, src: Tensor, count: usize) -> Option<Self> {
        let (from, to) = (src.layout.dtype(), dst.layout.dtype());
        let is_number = |dtype: DType| is_any_float(dtype) || dtype == DType::I32;
        let in_runs =
            |run| [dst, src].iter().all(|side| side.layout.shape()[0].is_multiple_of(run));
        let [mut dst_rows, mut src_rows] = [dst, src].map(|side| Rows::new(side, Storage::Opaque));
        let (conversion, unit) = if from == to && !from.is_float() {
            // A lookup's table may be repacked.
            need(!from.is_quantized() || site.op() != Op::GetRows)?;
            ("RAW", from.block_len())
        } else if is_number(from) && is_number(to) {
            ("NUMBERS", if takes_fours(&src) && takes_fours(&dst) { 4 } else { 1 })
        } else if from.is_quantized() {
            need(to.is_float() && is_readable(&src.layout) && in_runs(32))?;
            src_rows = site.rows(src, 32);
            ("DECODE", 32)
        } else {
            // Short floats often round from a tie, where ggml's own backends differ.
            let rounds_alike = from == DType::F32 || (from.is_float() && site.op() != Op::Copy);
            need(rounds_alike && Format::of(to)?.encodes && in_runs(to.block_len()))?;
            dst_rows.storage = Storage::Encoded;
            ("ENCODE", to.block_len())
        };
        let (word, words) = words_of(to);
        Some(Self {
            conversion,
            unit,
            word,
            words,
            dst: dst_rows,
            src: src_rows,
            units: count / unit,
        })
    }
}

/// Contiguous numbers in the shape of the blocks on a copy's other side, so that rows hold whole
/// blocks. Any other tensor stays as it is.
fn shaped_like(tensor: Tensor, other: Tensor) -> Tensor {
    let fits = tensor.layout.is_contiguous() && other.layout.dtype().is_quantized();
    match Layout::new(tensor.layout.dtype(), &other.layout.shape()) {
        Ok(layout) if fits && !layout.dtype().is_quantized() => Tensor::new(layout, tensor.place),
        _ => tensor,
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [mut dst, mut src] = site.operands()?;
    if site.op() == Op::Copy {
        (dst, src) = (shaped_like(dst, src), shaped_like(src, dst));
    }
    let (walked, indexed) = match site.op() {
        Op::Copy | Op::GetRows => (dst.layout, src.layout),
        Op::SetRows => (src.layout, dst.layout),
        _ => return None,
    };
    need(is_countable(&walked) && indexed.rows() <= MAX_COUNT)?;
    let moving = Move::new(site, dst, src, walked.len())?;
    let (units, cost) = (moving.units, Cost::moving(&[walked; 2]));
    site.ready(|out| match (site.op(), site.node.src(1)) {
        (Op::GetRows, Some(ids)) => out.cover(&GetRows { moving, ids }, 256, units, cost),
        (_, Some(ids)) => out.cover(&SetRows { moving, ids }, 256, units, cost),
        (_, None) => out.cover(&CopyAll { moving }, 256, units, cost),
    })
}
