//! The matrix-vector route.

use ggbay_core::{DType, Layout, Tensor};

use super::batch::{Batch, Columns, Part, ends, fields};
use crate::emit::Emitter;
use crate::kernel::{Grid, Local, Prefixed, Ptr, Scratch, Sharing, Storage, kernel};
use crate::ops::rope::Rotation;
use crate::ops::site::is_aligned;
use crate::target::Target;

/// Local memory left for a kernel's norm.
const RESERVED_LOCAL_BYTES: usize = 2 << 10;
/// What each work-group may load to stage columns for itself. More takes longer than a launch.
const MAX_REPEATED_BYTES: usize = 256 << 10;
/// The same for small work-groups, of which a compute unit has many, in a product that needs no more.
const MAX_SMALL_BYTES: usize = 8 << 10;

kernel! {
    struct Stage = "stage_vector" in PRODUCT_VECTOR_STAGE {
        switches {
            integer: bool,
            woven: usize,
            sharers: usize,
        }
        arguments {
            rows: Grid,
            staged: Ptr<[u32; 4]>,
            source: fields::Source,
        }
    }
}

kernel! {
    /// See `vector.cl` and `vector_part.cl`.
    struct Vector = "product_vector" in PRODUCT_VECTOR {
        switches {
            integer: bool,
            woven: usize,
            sharers: usize,
            columns: usize,
            pairs: usize,
            lanes: usize,
            depth: usize,
            early: bool,
            even: bool,
        }
        arguments {
            source: fields::Source,
            /// One of these two holds the columns.
            staged: Option<Ptr<[u32; 4]>>,
            own_columns: Option<Local<[u32; 4]>>,
            ends: [usize; 4],
            /// Where there are several sets of columns: the work-groups of one, and the sets.
            sets: Option<Grid>,
            sharing: Option<Sharing>,
            experts: Option<Tensor>,
            rotation: Option<Rotation>,
            a: Prefixed<fields::Part>,
            b: Option<Prefixed<fields::Part>>,
            c: Option<Prefixed<fields::Part>>,
            d: Option<Prefixed<fields::Part>>,
        }
    }
}

/// One column as `vector_stage.cl` lays it out.
fn column_bytes(x: &Layout, integer: bool) -> usize {
    x.shape()[0].div_ceil(32) * if integer { 48 } else { 144 }
}

pub(super) fn staged_bytes(x: &Layout, integer: bool) -> usize {
    (column_bytes(x, integer) + 16).saturating_mul(x.rows())
}

/// The threads that stage half a group, so that few of a work-group's are idle meanwhile.
fn sharers(x: &Layout, threads: usize) -> usize {
    let halves = 2 * x.shape()[0].div_ceil(32);
    [4, 2].into_iter().find(|sharers| sharers * halves <= threads).unwrap_or(1)
}

/// How columns are laid out for the kernel.
#[derive(Debug, Clone, Copy)]
struct Form {
    /// As 8-bit integers, not floats.
    integer: bool,
    /// The elements in 16 bytes, if `dense.cl` weaves the weights; else 0.
    woven: usize,
}

impl Form {
    fn of(target: &Target, batch: &Batch, may_round: bool) -> Self {
        let has_dot = target.capabilities.dot_product || target.tuning.vector_integer == 1;
        let dtype = |part: &Part| part.weights.layout.dtype();
        let integer =
            may_round && has_dot && batch.parts.iter().all(|part| dtype(part).is_quantized());
        let size = dtype(&batch.parts[0]).block_bytes();
        let weaves = batch.parts.iter().all(|part| {
            part.storage == Storage::Aligned
                && dtype(part).block_bytes() == size
                && is_aligned(&part.weights, 256, 16)
        });
        Self { integer, woven: if weaves { 16 / size } else { 0 } }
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
    lanes: usize,
    depth: usize,
}

/// The runs of this many pairs of rows in a matrix.
fn runs(part: &Part, pairs: usize) -> usize {
    (part.rows() * part.matrices()).div_ceil(2 * pairs)
}

/// The bytes of the widest group of weights.
fn group_bytes(batch: &Batch) -> usize {
    let bytes = |dtype: DType| (32 * dtype.block_bytes()).div_ceil(dtype.block_len());
    batch.parts.iter().map(|part| bytes(part.weights.layout.dtype())).fold(1, usize::max)
}

/// Shares `count` work-groups out among matrices of these bytes, each of which gets one at least.
fn deal(bytes: &[usize], count: usize) -> Vec<usize> {
    let (all, spare) = (bytes.iter().sum::<usize>(), count.saturating_sub(bytes.len()));
    let mut counts: Vec<_> = bytes.iter().map(|own| (spare * own / all).max(1)).collect();
    for _ in counts.iter().sum()..count {
        let busiest = counts.iter_mut().zip(bytes).max_by_key(|(count, own)| *own / **count);
        busiest.into_iter().for_each(|(count, _)| *count += 1);
    }
    counts
}

impl Shape {
    fn of(target: &Target, batch: &Batch, form: Form) -> Self {
        let Target { facts, capabilities, tuning, .. } = target;
        let [length, count, planes, cubes] = batch.columns.x.layout.shape();
        let groups = length.div_ceil(32);
        // A small matrix leaves room for each column to have work-groups of its own, side by side.
        let rows: usize = batch.parts.iter().map(|part| part.rows() * part.matrices()).sum();
        let threads_wanted = (rows * groups.min(32)).saturating_mul(count * planes * cubes);
        let is_small = threads_wanted <= facts.compute_units * tuning.vector_fill;
        let is_single = batch.experts.is_some() || is_small;
        let columns = if is_single { 1 } else { count.next_power_of_two().min(4) };
        let sets =
            batch.experts.map_or(count.div_ceil(columns) * planes * cubes, |ids| ids.layout.len());
        let pairs = tuning.vector_pairs.min(8 / columns);
        let runs: usize = batch.parts.iter().map(|part| runs(part, pairs)).sum();
        // Floats and further columns need more registers than the largest work-group has.
        let most = match (sets, form.integer && columns == 1) {
            // A train has one work-group on each compute unit, and few sets leave few of those idle.
            (2.., _) if capabilities.resident && 4 * sets <= facts.compute_units => 512,
            (2.., _) => 256,
            (_, false) => 512,
            (_, true) => 1024,
        };
        let threads = target.threads(tuning.vector_threads.min(most));

        let mut lanes = groups.next_power_of_two().min(tuning.vector_lanes);
        if sets > 1 && columns == 1 {
            lanes = lanes.min(tuning.vector_set_lanes);
        }
        lanes = lanes.max(pairs * columns).min(threads);
        // Few long rows are shared among more threads, or most of the device would be idle.
        while 2 * lanes <= groups.min(threads)
            && 2 * lanes * runs * sets <= facts.compute_units * tuning.vector_fill.min(2 * most)
        {
            lanes *= 2;
        }
        // Groups in ggml's layout take so much code that several no longer stay in registers.
        let is_gathered = batch.parts.iter().any(|part| part.storage == Storage::Strided);
        let most = if is_gathered { 1 } else { tuning.vector_depth };
        let deepest = most.min(tuning.vector_bytes / group_bytes(batch)).min(4 / columns);
        let depth = (1..=deepest.min(groups / lanes))
            .rfind(|depth| depth.is_power_of_two() || groups.is_multiple_of(lanes * depth))
            .unwrap_or(1);
        Self { threads, columns, sets, pairs, lanes, depth }
    }

    /// The local memory that its sums take without shuffles, those of staging included.
    fn reduction_bytes(&self) -> usize {
        4 * (2 * self.pairs * self.columns + 4) * (self.threads + self.threads / self.lanes)
    }
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch, may_round: bool) {
    let Target { facts, capabilities, tuning, .. } = out.target;
    let form @ Form { integer, woven } = Form::of(out.target, batch, may_round);
    let shape = Shape::of(out.target, batch, form);
    let Shape { threads, columns, sets, pairs, lanes, depth } = shape;
    let x = batch.columns.x.layout;

    let local_bytes = columns * column_bytes(&x, integer);
    let reserved = RESERVED_LOCAL_BYTES
        + if capabilities.shuffle_lanes > 0 { 0 } else { shape.reduction_bytes() };
    let each = || batch.parts.iter().map(|part| runs(part, pairs));
    let needed: Vec<_> = each().map(|runs| runs.div_ceil(threads / lanes)).collect();
    let (all, units) = (needed.iter().sum::<usize>(), facts.compute_units);
    let resident = units * (tuning.vector_occupancy / threads).max(1);
    let most = match tuning.vector_local {
        1 => MAX_REPEATED_BYTES,
        _ if all * sets <= resident => MAX_SMALL_BYTES,
        _ => 0,
    };
    let is_local = batch.columns_last
        && columns * batch.columns.read_bytes() <= most
        && local_bytes + reserved <= facts.local_bytes;
    let bytes_of = |part: &Part| part.weights.layout.row_bytes() * part.rows() * part.matrices();
    let bytes: Vec<_> = batch.parts.iter().map(bytes_of).collect();
    // Each work-group that stages for itself repeats that work, so there are only enough to fill
    // the device once.
    let counts = match (is_local, sets) {
        (false, _) => needed,
        (true, 1) => deal(&bytes, resident.min(2 * all).max(units.min(each().sum()))),
        (true, _) => deal(&bytes, resident.min((all * sets).next_multiple_of(units)) / sets),
    };
    let ends = ends(&counts);
    let [length, count, planes, _] = x.shape();
    let [across, down] = batch.experts.map_or([count.div_ceil(columns), planes], |ids| {
        [ids.layout.shape()[0], ids.layout.shape()[1]]
    });

    let staged = (!is_local).then(|| stage(out, &batch.columns, form));
    let streamed = capabilities.streamed_loads && (sets == 1 || batch.experts.is_some());
    let fields = |part: &Part| {
        let storage = match part.storage {
            Storage::Packed { .. } => Storage::Packed { streamed },
            _ if woven > 0 => Storage::Woven { streamed },
            storage => storage,
        };
        Part { storage, ..*part }.fields()
    };
    let kernel = Vector {
        integer,
        woven,
        columns,
        pairs,
        lanes,
        depth,
        sharers: if is_local { sharers(&x, threads) } else { 1 },
        // PoCL overflows its stack on such a kernel.
        early: is_local && capabilities.shuffle_lanes > 0 && depth <= tuning.vector_early,
        even: lanes >= 8 && length.div_ceil(32).is_multiple_of(lanes * depth),
        source: if is_local { batch.columns.source() } else { batch.columns.shape_only() },
        staged,
        own_columns: is_local.then(|| Local::of_bytes(local_bytes)),
        ends,
        sets: (sets > 1 || batch.experts.is_some()).then(|| Grid::of([ends[3], across, down])),
        sharing: (sets > 1 && batch.experts.is_none())
            .then(|| Sharing::of(&x, &batch.parts[0].weights.layout)),
        experts: batch.experts,
        rotation: batch.rotation.clone(),
        a: fields(&batch.parts[0]),
        b: batch.parts.get(1).map(fields),
        c: batch.parts.get(2).map(fields),
        d: batch.parts.get(3).map(fields),
    };
    out.launch(&kernel, threads, ends[3] * sets, batch.cost(&batch.parts));
}

/// Stages all columns in scratch memory, which it returns.
fn stage(out: &mut Emitter<'_>, columns: &Columns, Form { integer, woven }: Form) -> Ptr<[u32; 4]> {
    let x = columns.x.layout;
    let staged = out.scratch(Scratch::Work, staged_bytes(&x, integer)).into();
    let threads = out.target.threads(if x.shape()[0] > 1024 { 1024 } else { 256 });
    let (sharers, rows) = (sharers(&x, threads), Grid::of_rows(&x));
    let kernel = Stage { integer, woven, sharers, rows, staged, source: columns.source() };
    out.launch(&kernel, threads, x.rows(), columns.cost());
    staged
}

#[cfg(test)]
mod tests {
    use super::deal;

    #[test]
    fn work_groups_go_by_bytes_and_leave_no_matrix_out() {
        assert_eq!(deal(&[8000, 1000, 1000], 130), [104, 13, 13]);
        assert_eq!(deal(&[1 << 30, 1, 1 << 29, 1], 32), [20, 1, 10, 1]);
        assert_eq!(deal(&[5, 7, 9], 0), [1, 1, 1]);
    }
}
