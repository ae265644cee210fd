//! Fused attention: a vector kernel for few queries, and tiled ones for many.

use ggbay_core::op::Attention;
use ggbay_core::{DType, Layout, Op, Signature, Tensor};
use ggbay_kernels::{self as files, Source};

use super::soft_max::{alibi, include_scores};
use crate::facts::Facts;
use crate::lower::{Lowering, Target, is_aligned, is_countable, layouts, sources};
use crate::plan::{Cost, Launch, Pointer, Scratch};
use crate::variant::{Variant, type_files};

/// A thread holds this many elements of a head.
const SLICE: usize = 8;
const MAX_HEAD: usize = 256;
/// Keys that are worth a work-group of their own.
const KEYS_PER_SPLIT: usize = 128;
const MAX_SPLITS: usize = 64;
/// Rows (queries times heads that share their keys) from which tensor cores win.
const TENSOR_ROWS: usize = 16;
/// The same for the portable tiled kernel.
const TILED_ROWS: usize = 32;

/// Threads that hold one key or value.
fn lanes(k: &Layout, v: &Layout) -> usize {
    (k.shape()[0].max(v.shape()[0]) / SLICE).next_power_of_two()
}

pub(super) fn accepts(signature: &Signature, facts: &Facts) -> bool {
    let ([q, k, v], dst) = (layouts(signature), signature.dst());
    let is_cache = |cache: &Layout| {
        let (dtype, [head, ..]) = (cache.dtype(), cache.shape());
        (dtype.is_float() || (type_files(dtype).is_some() && cache.has_dense_rows()))
            && head.is_multiple_of(SLICE)
            && head <= MAX_HEAD
            && !cache.is_empty()
            && cache.rows() < 1 << 27
    };
    [q.dtype(), dst.dtype()] == [DType::F32; 2]
        && dst.is_contiguous()
        && is_countable(&q)
        && is_countable(dst)
        && is_cache(&k)
        && is_cache(&v)
        && lanes(&k, &v) <= facts.max_threads
        && signature
            .src(3)
            .is_none_or(|mask| mask.dtype().is_float() && !mask.is_empty() && mask.rows() < 1 << 27)
}

struct Operands {
    params: Attention,
    dst: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    sinks: Option<Tensor>,
    /// The row of the cache for each key.
    cells: Option<Tensor>,
}

impl Operands {
    fn keys(&self) -> usize {
        self.cells.map_or(self.k.layout.shape()[1], |cells| cells.layout.shape()[0])
    }

    /// How many neighbouring heads have the same keys, values and mask.
    fn sharing(&self) -> usize {
        let heads = |tensor: Tensor| tensor.layout.shape()[2];
        let alike = heads(self.k) == heads(self.v) && self.mask.is_none_or(|mask| heads(mask) == 1);
        if alike { heads(self.q) / heads(self.k) } else { 1 }
    }

    /// Into how many parts to cut the keys, so that `groups` work-groups become about `wanted`.
    fn splits(&self, groups: usize, wanted: usize) -> usize {
        (wanted / groups).min(self.keys() / KEYS_PER_SPLIT).clamp(1, MAX_SPLITS)
    }
}

/// A kernel with its launch shape.
struct Choice {
    variant: Variant,
    /// Work-groups for each split.
    groups: usize,
    splits: usize,
    source: Source,
}

pub(super) fn emit(lowering: &mut Lowering<'_>, at: usize) {
    let node = lowering.flow.node(at);
    let (Op::FlashAttention(params) | Op::IndexedAttention(params)) = *node.op() else { return };
    let [q, k, v] = sources(node);
    let op = Operands {
        params,
        dst: node.dst(),
        q,
        k,
        v,
        mask: node.src(3),
        sinks: node.src(4),
        cells: node.src(5),
    };
    let ([dk, queries, heads, _], [dv, ..], rows) =
        (q.layout.shape(), v.layout.shape(), q.layout.rows());

    let banded =
        (queries > 1).then(|| tensor(lowering, &op).or_else(|| tiled(lowering, &op))).flatten();
    let sharing = banded.is_some().then(|| op.sharing());
    let Choice { mut variant, groups, splits, source } =
        banded.unwrap_or_else(|| vector(lowering, &op));
    // One query sees most of its keys, and a launch to find out would cost more than it saves.
    let spans = op.mask.filter(|_| queries > 1).map(|mask| spans(lowering, at, mask));

    variant
        .define("DK", dk)
        .define("DV", dv)
        .define("SPLIT", splits > 1)
        .define("SPANS", spans.is_some());
    variant.define("SOFTCAP", params.softcap != 0.0).define("INDEXED", op.cells.is_some());
    for (prefix, cache) in [("Q", q), ("K", k), ("V", v)] {
        variant.operand(prefix, cache.layout.dtype(), lowering.storage(&cache, SLICE));
    }
    include_scores(&mut variant, op.mask, op.sinks.is_some())
        .include(&[files::ATTENTION_FRAME, source]);

    let out = match splits {
        1 => op.dst.into(),
        _ => lowering.scratch(Scratch::Work, rows * splits * (dv + 2) * 4),
    };
    let cost = Cost {
        sizes: [dk, op.keys(), queries],
        flops: (2 * (dk + dv) * rows).saturating_mul(op.keys()),
        ..Cost::moving(&[q.layout, k.layout, v.layout, op.dst.layout])
    };
    let scale = if params.softcap == 0.0 { params.scale } else { params.scale / params.softcap };
    let launch =
        Launch::new(variant, groups * splits, cost).pointer(out).tensor(q).tensor(k).tensor(v);
    let launch = launch.tensor(op.mask).value(scale).value(params.softcap);
    let launch = launch
        .value(alibi(op.params.max_bias, heads))
        .count(splits)
        .optional(op.sinks)
        .optional(spans)
        .optional(op.cells);
    lowering.push(sharing.into_iter().fold(launch, Launch::count));

    if splits > 1 {
        let mut variant = lowering.variant("attention_merge", 128);
        variant.define("MAX_SPLITS", MAX_SPLITS);
        include_scores(&mut variant, None, op.sinks.is_some()).include(&[files::ATTENTION_MERGE]);
        let launch =
            Launch::new(variant, rows, Cost::moving(&[op.dst.layout])).pointer(op.dst).pointer(out);
        lowering.push(launch.pointer(op.sinks).count(dv).count(heads).count(splits));
    }
}

fn vector(lowering: &Lowering<'_>, op: &Operands) -> Choice {
    let (facts, tuning) = (&lowering.target.facts, &lowering.target.tuning);
    let (rows, lanes) = (op.q.layout.rows(), lanes(&op.k.layout, &op.v.layout));
    // A short context is a matter of latency, so every head gets a work-group. In a long one,
    // heads that share their keys read them once.
    let short = op.keys() <= tuning.attention_whole && rows <= 2 * facts.compute_units;
    let heads = if short {
        1
    } else {
        (1..=4).rev().find(|&n| op.sharing().is_multiple_of(n)).unwrap_or(1)
    };
    let keys = if heads == 1 { tuning.attention_keys } else { tuning.attention_keys.min(4) };
    let mut threads =
        lowering.target.threads(if short { tuning.attention_threads } else { 128 }).max(lanes);
    while threads > lanes
        && threads * 4 * (SLICE + 3 + 2 * keys * heads * usize::from(!facts.features.ptx))
            > facts.local_bytes
    {
        threads /= 2;
    }

    let mut variant = lowering.variant("attention_vector", threads);
    variant.define("LANES", lanes).define("HEADS", heads).define("KEYS", keys);
    let groups = rows / heads;
    let splits = if short { 1 } else { op.splits(groups, 3 * facts.compute_units) };
    Choice { variant, groups, splits, source: files::ATTENTION_VECTOR }
}

/// A kernel whose work-groups each take a band of `height` rows.
fn in_bands(
    lowering: &Lowering<'_>,
    op: &Operands,
    variant: Variant,
    height: usize,
    source: Source,
) -> Choice {
    let [_, queries, heads, batches] = op.q.layout.shape();
    let groups = (queries * op.sharing()).div_ceil(height) * (heads / op.sharing()) * batches;
    Choice {
        variant,
        groups,
        splits: op.splits(groups, 2 * lowering.target.facts.compute_units),
        source,
    }
}

fn tensor(lowering: &Lowering<'_>, op: &Operands) -> Option<Choice> {
    let ([dk, queries, ..], [dv, ..]) = (op.q.layout.shape(), op.v.layout.shape());
    // Values beyond half precision would overflow.
    let is_wide =
        [op.k, op.v].iter().any(|cache| matches!(cache.layout.dtype(), DType::F32 | DType::BF16));
    if !lowering.target.facts.features.tensor_cores
        || is_wide
        || queries * op.sharing() < TENSOR_ROWS
    {
        return None;
    }
    let mut variant =
        lowering.variant("attention_tensor", lowering.target.tuning.attention_tensor_threads);
    let tile: usize = if dk.max(dv) > 128 { 32 } else { 64 };
    let in_pairs =
        op.mask.is_some_and(|mask| mask.layout.dtype() == DType::F16 && is_aligned(&mask, 2, 4));
    variant.define("TILE", tile).define("MASK_PAIRS", in_pairs).include(&[files::TENSOR_CORE]);
    let height = variant.threads / 2;
    Some(in_bands(lowering, op, variant, height, files::ATTENTION_TENSOR))
}

fn tiled(lowering: &Lowering<'_>, op: &Operands) -> Option<Choice> {
    let ([dk, queries, ..], [dv, ..]) = (op.q.layout.shape(), op.v.layout.shape());
    let Target { facts, tuning, .. } = lowering.target;
    let fits = |&(threads, tile): &(usize, usize)| {
        let fours = threads / 16 * (dk + tile + 2) + tile * (dk.max(dv) / 4 + 1) + 2 * threads;
        lowering.target.threads(threads) == threads && 16 * fours <= facts.local_bytes
    };
    let (threads, tile) = [(128, 32), (64, 32), (64, 16), (32, 16)].into_iter().find(fits)?;
    (tuning.attention_tiled == 1 && queries * op.sharing() >= TILED_ROWS).then(|| {
        let mut variant = lowering.variant("attention_tiled", threads);
        variant.define("TILE", tile);
        in_bands(lowering, op, variant, threads / 4, files::ATTENTION_TILED)
    })
}

/// The visible keys of each row of a mask. Layers share a mask, so they share these too.
fn spans(lowering: &mut Lowering<'_>, at: usize, mask: Tensor) -> Pointer {
    let spans = lowering.scratch(Scratch::Spans, mask.layout.rows() * 8);
    let known = lowering.spans.replace((mask, at));
    if known.is_none_or(|(held, since)| held != mask || lowering.flow.overwrites(&mask, since, at))
    {
        let mut variant = lowering.variant("mask_spans", 256);
        include_scores(&mut variant, Some(mask), false).include(&[files::ATTENTION_SPANS]);
        let launch = Launch::new(variant, mask.layout.rows(), Cost::moving(&[mask.layout]));
        lowering.push(launch.pointer(spans).tensor(mask));
    }
    spans
}
