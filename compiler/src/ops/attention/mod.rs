//! Fused attention: a vector or a narrow kernel for few queries, and tiled ones for many.

mod kernels;
mod tensor;
mod tiled;

use ggbay_core::{DType, Op, Tensor, op};
use kernels::{Attention, Merge, Spans, Vector};

use super::Choice;
use super::site::{Site, are_f32, is_readable, need};
use super::soft_max::Alibi;
use crate::emit::Emitter;
use crate::kernel::{Grid, Kernel, Ptr, Rows, Scratch, Sharing};
use crate::plan::Cost;
use crate::target::Target;

/// A thread loads this many elements of a head at once.
const SLICE: usize = 8;
const MAX_HEAD: usize = 1024;
/// The largest head that one warp, or one pass through local memory, takes whole.
const WHOLE_HEAD: usize = 256;
/// Keys that are worth a work-group of their own.
const KEYS_PER_SPLIT: usize = 128;
/// Each adds to the time that merging takes.
const MAX_SPLITS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Operands {
    params: op::Attention,
    dst: Tensor,
    q: Rows,
    k: Rows,
    v: Rows,
    mask: Option<Tensor>,
    sinks: Option<Tensor>,
    /// The row of the cache for each key.
    cells: Option<Tensor>,
    /// Where the spans of [`Operands::spanned_mask`] lie in scratch memory, and whether an earlier
    /// step has left them there.
    pub(crate) spans_at: usize,
    pub(crate) has_spans: bool,
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::FlashAttention(params) | Op::IndexedAttention(params)) = site.op() else {
        return None;
    };
    let ([dst, q, k, v], [mask, sinks, cells]) =
        (site.operands()?, [3, 4, 5].map(|at| site.node.src(at)));
    let has_rows = |tensor: &Tensor| !tensor.layout.is_empty() && tensor.layout.rows() < 1 << 27;
    let is_cache = |cache: &Tensor| {
        is_readable(&cache.layout) && has_rows(cache) && cache.layout.shape()[0] <= MAX_HEAD
    };
    need(are_f32(&[q, dst]) && dst.layout.is_contiguous() && is_cache(&k) && is_cache(&v))?;
    need(mask.is_none_or(|mask| mask.layout.dtype().is_float() && has_rows(&mask)))?;
    let [q, k, v] = [q, k, v].map(|tensor| site.rows(tensor, SLICE));
    Some(Choice::Attention(
        Operands { params, dst, q, k, v, mask, sinks, cells, spans_at: 0, has_spans: false }.into(),
    ))
}

fn shape(rows: Rows) -> [usize; 4] {
    rows.tensor.layout.shape()
}

impl Operands {
    /// The mask, if the launch that finds its rows' visible keys pays. One query sees most of its keys.
    pub(crate) fn spanned_mask(&self) -> Option<Tensor> {
        self.mask.filter(|_| shape(self.q)[1] > 1)
    }

    fn keys(&self) -> usize {
        self.cells.map_or(shape(self.k)[1], |cells| cells.layout.shape()[0])
    }

    /// The head sizes of keys and of values.
    fn heads(&self) -> [usize; 2] {
        [shape(self.k)[0], shape(self.v)[0]]
    }

    /// Whether each value is the start of its key, as in latent attention.
    fn has_v_in_k(&self) -> bool {
        let [k, v] =
            [self.k, self.v].map(|Rows { tensor: Tensor { layout, place, .. }, .. }| {
                let ([_, outer @ ..], strides) = (layout.shape(), layout.strides());
                let steps: [_; 3] =
                    std::array::from_fn(|dim| (outer[dim] > 1).then_some(strides[dim + 1]));
                (place, layout.dtype(), strides[0], outer, steps)
            });
        k == v && shape(self.v)[0] <= shape(self.k)[0]
    }

    /// How many neighbouring heads have the same keys, values and mask.
    fn sharing(&self) -> usize {
        let alike = shape(self.k)[2] == shape(self.v)[2]
            && self.mask.is_none_or(|mask| mask.layout.shape()[2] == 1);
        if alike { shape(self.q)[2] / shape(self.k)[2] } else { 1 }
    }

    /// The most of those heads, up to `most`, that divide them evenly.
    fn heads_together(&self, most: usize) -> usize {
        (1..=most).rfind(|&n| self.sharing().is_multiple_of(n)).unwrap_or(1)
    }

    /// Whether the cache's types keep it within half precision, beyond which a value would overflow.
    fn fits_halves(&self) -> bool {
        let is_wide = |cache: Rows| matches!(cache.tensor.layout.dtype(), DType::F32 | DType::BF16);
        !(is_wide(self.k) || is_wide(self.v))
    }

    /// Into how many parts to cut the keys, so that `groups` work-groups become about `wanted`.
    fn splits(&self, groups: usize, wanted: usize) -> usize {
        (wanted / groups).min(self.keys() / KEYS_PER_SPLIT).clamp(1, MAX_SPLITS)
    }

    pub(super) fn emit(&self, out: &mut Emitter<'_>) {
        if let Some(mask) = self.spanned_mask().filter(|_| !self.has_spans) {
            let kernel = Spans { spans: self.spans(out, mask), mask };
            out.launch(&kernel, 256, mask.layout.rows(), Cost::moving(&[mask.layout]));
        }
        // For one query, a band of heads pays only where reading the keys once does.
        let is_long = self.keys() > out.target.tuning.attention_whole;
        let many = is_long || (shape(self.q)[1] > 1 && !self.is_short(out.target));
        let in_tiles = many && self.on_matrix_unit(out).is_some();
        if !(in_tiles || self.narrow(out).is_some() || (many && self.tiled(out).is_some())) {
            self.vector(out);
        }
    }

    /// Whether there is so little to do that each head of each query may have a work-group.
    fn is_short(&self, Target { facts, tuning, .. }: &Target) -> bool {
        let slices = self.heads().into_iter().fold(1, usize::max).div_ceil(128);
        self.keys() <= tuning.attention_whole
            && self.q.tensor.layout.rows() * slices <= tuning.attention_rows * facts.compute_units
    }

    fn spans(&self, out: &mut Emitter<'_>, mask: Tensor) -> Ptr<[u32; 2]> {
        out.scratch(Scratch::Spans, self.spans_at + span_bytes(&mask)).plus(self.spans_at).into()
    }

    fn vector(&self, out: &mut Emitter<'_>) {
        let target @ Target { facts, capabilities, tuning, .. } = out.target;
        let ([dk, dv], rows) = (self.heads(), self.q.tensor.layout.rows());
        let lanes = dk.max(dv).div_ceil(SLICE).next_power_of_two().min(target.threads(32));
        let slices = dk.max(dv).div_ceil(SLICE * lanes);
        // A short context is a matter of latency, so every head gets a work-group. In a long one,
        // heads that share their keys read them once.
        let short = self.is_short(target);
        let most = if short { 1 } else { 4usize.div_ceil(slices) };
        let heads = self.heads_together(most);
        let keys = if heads == 1 { tuning.attention_keys } else { tuning.attention_keys.min(4) };
        let keys = keys.div_ceil(slices);
        let mut threads = target
            .threads(if short && rows <= facts.compute_units {
                tuning.attention_threads
            } else {
                128
            })
            .max(lanes);
        let scratch = if capabilities.shuffle_lanes == 0 { 2 * keys * heads } else { 0 };
        while threads > lanes
            && threads * 4 * (SLICE * dv.div_ceil(SLICE * lanes) + 3 + scratch) > facts.local_bytes
        {
            threads /= 2;
        }
        let groups = rows / heads;
        let splits = if short { 1 } else { self.splits(groups, 3 * facts.compute_units) };
        let jobs = Grid::of([shape(self.q)[2] / heads, splits, shape(self.q)[1]]);
        self.launch(out, |a| Vector { lanes, heads, keys, jobs, a }, threads, groups, splits);
    }

    /// Launches a kernel whose work-groups each take a band of `height` rows.
    fn in_bands<K: Kernel>(
        &self,
        out: &mut Emitter<'_>,
        kernel: impl FnOnce(Attention) -> K,
        threads: usize,
        height: usize,
    ) {
        let [_, queries, heads, batches] = shape(self.q);
        let groups =
            (queries * self.sharing()).div_ceil(height) * (heads / self.sharing()) * batches;
        // Merging would take longer than a short context does.
        let is_whole = self.keys() <= out.target.tuning.attention_whole;
        let splits =
            if is_whole { 1 } else { self.splits(groups, 2 * out.target.facts.compute_units) };
        self.launch(out, kernel, threads, groups, splits);
    }

    /// Launches `groups` work-groups for each split, and merges the splits.
    fn launch<K: Kernel>(
        &self,
        out: &mut Emitter<'_>,
        kernel: impl FnOnce(Attention) -> K,
        threads: usize,
        groups: usize,
        splits: usize,
    ) {
        let Self { params, dst, q, k, v, mask, .. } = *self;
        let ([dk, dv], [_, queries, heads, _], rows) =
            (self.heads(), shape(q), q.tensor.layout.rows());
        let (cap, sinks) =
            ((params.softcap != 0.0).then_some(params.softcap), self.sinks.map(Ptr::from));
        let parts =
            (splits > 1).then(|| out.scratch(Scratch::Work, rows * splits * (dv + 2) * 4).into());
        let attention = Attention {
            dk,
            dv,
            v_in_k: self.has_v_in_k(),
            split: parts.is_some(),
            dst: parts.unwrap_or(dst.into()),
            q,
            k,
            v,
            mask,
            scale: params.scale / cap.unwrap_or(1.0),
            cap,
            alibi: Alibi::new(params.max_bias, heads),
            sinks,
            spans: self.spanned_mask().map(|mask| self.spans(out, mask)),
            cells: self.cells.map(Ptr::from),
            splits,
            sharing: self.sharing(),
            of_keys: Sharing::of(&q.tensor.layout, &k.tensor.layout),
            of_values: Sharing::of(&q.tensor.layout, &v.tensor.layout),
        };
        let cost = Cost {
            sizes: [dk, self.keys(), queries],
            flops: (2 * (dk + dv) * rows).saturating_mul(self.keys()),
            ..Cost::moving(&[q.tensor.layout, k.tensor.layout, v.tensor.layout, dst.layout])
        };
        out.launch(&kernel(attention), threads, groups * splits, cost);
        if let Some(parts) = parts {
            let merge = Merge { dst: dst.into(), parts, sinks, length: dv, heads, splits };
            let threads = if dv > 128 { 256 } else { 128 };
            out.launch(&merge, threads, rows, Cost::moving(&[dst.layout]));
        }
    }
}

pub(crate) fn span_bytes(mask: &Tensor) -> usize {
    8 * mask.layout.rows()
}
