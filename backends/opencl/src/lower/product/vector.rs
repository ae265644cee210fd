//! The matrix-vector route.

use ggbay_core::{DType, Layout};
use ggbay_kernels as files;

use super::{Batch, Columns, Prologue, Route};
use crate::lower::ops::Rotation;
use crate::lower::{Lowering, Target};
use crate::plan::{Arg, Launch, Scratch};
use crate::variant::{Storage, Variant};

/// Local memory left for a kernel's norm.
const RESERVED_LOCAL_BYTES: usize = 2 << 10;
/// The bytes of a row that a thread has under way at most; more would spill registers.
const BYTES_UNDER_WAY: usize = 40;

/// One column as `vector_stage.cl` lays it out.
fn column_bytes(x: &Layout, integer: bool) -> usize {
    x.shape()[0].div_ceil(32) * if integer { 48 } else { 144 }
}

pub(super) fn staged_bytes(x: &Layout, integer: bool) -> usize {
    (column_bytes(x, integer) + 16).saturating_mul(x.rows())
}

/// How columns are laid out for the kernel.
#[derive(Debug, Clone, Copy)]
struct Form {
    /// As 8-bit integers, not floats.
    integer: bool,
    /// `dense.cl`'s `WOVEN`, or 0.
    woven: usize,
}

impl Form {
    fn of(lowering: &Lowering<'_>, batch: &Batch) -> Self {
        let Target { facts, tuning, .. } = lowering.target;
        let has_dot =
            facts.features.ptx || facts.features.dot_extension || tuning.vector_integer == 1;
        let integer = has_dot
            && batch.route == (Route::Vector { bytes: true })
            && batch.parts.iter().all(|part| part.weights.layout.dtype().is_quantized());
        let size = batch.parts[0].weights.layout.dtype().block_bytes();
        let weaves = batch.parts.iter().all(|part| {
            part.weights.layout.dtype().block_bytes() == size
                && lowering.storage(&part.weights, 256) == Storage::Aligned
        });
        Self { integer, woven: if weaves { 16 / size } else { 0 } }
    }

    fn define(self, variant: &mut Variant, columns: &Columns, staged: bool) {
        columns.define(variant);
        variant.define("INTEGER", self.integer).define("WOVEN", self.woven);
        variant.define("STAGED", staged).include(&[files::PRODUCT_VECTOR_STAGE]);
    }
}

/// How the work falls to threads; see `vector_part.cl`.
#[derive(Debug, Clone, Copy)]
struct Shape {
    threads: usize,
    columns: usize,
    /// The sets of that many columns.
    sets: usize,
    pairs: usize,
    /// The runs of that many pairs of rows, in all matrices.
    runs: usize,
    lanes: usize,
    depth: usize,
}

impl Shape {
    fn of(target: &Target, batch: &Batch, form: Form) -> Self {
        let Target { facts, tuning, .. } = target;
        let [length, count, planes, cubes] = batch.columns.x.layout.shape();
        let groups = length.div_ceil(32);
        let columns = if batch.experts.is_some() { 1 } else { count.next_power_of_two().min(4) };
        let sets =
            batch.experts.map_or(count.div_ceil(columns) * planes * cubes, |ids| ids.layout.len());
        let pairs = tuning.vector_pairs.min(8 / columns);
        let runs = batch
            .parts
            .iter()
            .map(|part| (part.rows() * part.matrices()).div_ceil(2 * pairs))
            .sum();
        // Floats and further columns need more registers than the largest work-group has.
        let most = match (sets, form.integer && columns == 1) {
            (2.., _) => 256,
            (_, false) => 512,
            (_, true) => 1024,
        };
        let threads = target.threads(tuning.vector_threads.min(most));

        let mut lanes =
            groups.next_power_of_two().min(tuning.vector_lanes).max(pairs * columns).min(threads);
        // Few long rows are shared among more threads, or most of the device would be idle.
        while 2 * lanes <= groups.min(threads)
            && 2 * lanes * runs * sets <= facts.compute_units * tuning.vector_fill.min(2 * most)
        {
            lanes *= 2;
        }
        let group_bytes = |dtype: DType| 32 * dtype.block_bytes() / dtype.block_len();
        let widest = batch
            .parts
            .iter()
            .map(|part| group_bytes(part.weights.layout.dtype()))
            .fold(1, usize::max);
        let depth = tuning
            .vector_depth
            .min(BYTES_UNDER_WAY / widest)
            .min(4 / columns)
            .min(groups / lanes)
            .max(1);
        Self { threads, columns, sets, pairs, runs, lanes, depth: 1 << depth.ilog2() }
    }

    /// The local memory that its sums take without shuffles.
    fn reduction_bytes(&self) -> usize {
        4 * (2 * self.pairs * self.columns + 2) * (self.threads + self.threads / self.lanes)
    }
}

/// `columns_last`: the columns are still whole while results are written.
pub(super) fn emit(lowering: &mut Lowering<'_>, batch: &Batch, columns_last: bool) {
    let Target { facts, tuning, .. } = lowering.target;
    let form = Form::of(lowering, batch);
    let shape = Shape::of(lowering.target, batch, form);
    let Shape { threads, columns, sets, pairs, runs, lanes, depth } = shape;

    let local_bytes = columns * column_bytes(&batch.columns.x.layout, form.integer);
    let reserved =
        RESERVED_LOCAL_BYTES + if facts.features.ptx { 0 } else { shape.reduction_bytes() };
    let is_local =
        tuning.vector_local == 1 && columns_last && local_bytes + reserved <= facts.local_bytes;
    // Each work-group that stages for itself repeats that work, so there are only enough to fill
    // the device once.
    let needed = runs.div_ceil(threads / lanes);
    let resident = facts.compute_units * (tuning.vector_occupancy / threads).max(1);
    let spread = match (is_local, sets) {
        (false, _) => needed,
        (true, 1) => resident.min(2 * needed),
        (true, _) => resident.div_ceil(sets).min(needed),
    };

    let mut variant = lowering.variant("product_vector", threads);
    variant
        .define("COLUMNS", columns)
        .define("PAIRS", pairs)
        .define("LANES", lanes)
        .define("DEPTH", depth);
    variant
        .define("EXPERTS", batch.experts.is_some())
        .define("BATCHED", sets > 1)
        .define("PARTS", batch.parts.len());
    variant.define(
        "EARLY",
        is_local && form.integer && batch.parts.len() == 1 && depth <= tuning.vector_early,
    );
    let groups = batch.columns.x.layout.shape()[0].div_ceil(32);
    variant.define("EVEN", lanes >= 8 && groups.is_multiple_of(lanes * depth));
    variant.define("STREAMING", facts.features.ptx && (sets == 1 || batch.experts.is_some()));
    let (seen, staged) = match is_local {
        true => (batch.columns, Arg::Local(local_bytes)),
        false => (
            Columns { prologue: Prologue::None, ..batch.columns },
            stage(lowering, &batch.columns, form),
        ),
    };
    form.define(&mut variant, &seen, !is_local);
    Rotation::define(batch.rotation.as_ref(), &mut variant);
    variant.include(&[files::PRODUCT_OUTPUT]);
    for (prefix, part) in ["A", "B", "C"].into_iter().zip(&batch.parts) {
        part.define(lowering, prefix, &mut variant);
        variant.define_for(prefix, "ROPE", part.head.is_some()).define_for(
            prefix,
            "CACHE",
            part.dst.layout.dtype(),
        );
        variant.define_for(prefix, "IDS", part.ids.map_or(DType::I32, |ids| ids.layout.dtype()));
        variant.include_for(prefix, &[files::PRODUCT_VECTOR_PART]);
    }
    variant.include(&[files::PRODUCT_VECTOR]);

    let launch =
        seen.pass(Launch::new(variant, spread * sets, batch.cost(&batch.parts))).arg(staged);
    let launch = launch.value(batch.parts[0].glu_shape()).count(spread);
    let launch = Rotation::pass(
        batch.rotation.as_ref(),
        batch.experts.into_iter().fold(launch, Launch::tensor),
    );
    lowering.push(batch.parts.iter().fold(launch, |launch, part| part.pass(launch)));
}

/// Stages all columns in scratch memory, which it returns.
fn stage(lowering: &mut Lowering<'_>, columns: &Columns, form: Form) -> Arg {
    let x = columns.x.layout;
    let staged = lowering.scratch(Scratch::Work, staged_bytes(&x, form.integer));
    let mut variant =
        lowering.variant("stage_vector", if x.shape()[0] > 4096 { 1024 } else { 256 });
    variant.define("STAGE_KERNEL", true);
    form.define(&mut variant, columns, true);
    lowering.push(columns.pass(Launch::new(variant, x.rows(), columns.cost()).pointer(staged)));
    Arg::Buffer(staged.memory)
}
