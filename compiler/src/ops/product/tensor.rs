//! The route for many columns on a matrix unit.

use ggbay_kernels::Source;

use super::batch::{Batch, Part, fields};
use super::places::{Places, Spread};
use crate::emit::Emitter;
use crate::kernel::{Prefixed, Ptr, group, kernel};
use crate::plan::Cost;
use crate::target::{Facts, MatrixUnit, Target};

/// The most scratch memory that staged columns may take.
const MAX_STAGED_BYTES: usize = 512 << 20;
/// The columns of the widest tile, and of the narrowest.
pub(super) const WIDEST: usize = 128;
const NARROWEST: usize = 64;
/// The columns of a chunk that a compute unit with warp groups has local memory for.
const BUFFERED_COLUMNS: usize = 512;
/// More would leave each too few registers.
const MAX_WARPS: usize = 16;

kernel! {
    struct Stage = "stage_tensor" in PRODUCT_TENSOR_STAGE {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            warp_groups: bool,
            /// The pieces of a column that a thread keeps in registers.
            held: usize,
        }
        arguments {
            staged: Ptr<[u32; 4]>,
            factors: Ptr<f32>,
            places: Places,
            source: fields::Source,
        }
    }
}

group! {
    /// See `tensor_tile.cl`.
    struct Staged {
        switches {
            warps: Option<Source>,
            warp_groups: Option<Source>,
            bfloat: bool,
            warps_m: usize,
            warps_n: usize,
            frags_m: usize,
            frags_n: usize,
            stages: usize,
        }
        arguments {
            values: Ptr<[u32; 4]>,
            factors: Ptr<f32>,
            ne: [usize; 4],
            places: Places,
        }
    }
}

kernel! {
    struct ByWarps = "product_tensor" in PRODUCT_TENSOR {
        arguments {
            first_tile: usize,
            staged: Staged,
            a: Prefixed<fields::Part>,
        }
    }
}

kernel! {
    struct ByWarpGroups = "product_warp_group" in PRODUCT_WARP_GROUP {
        switches {
            batch: usize,
            ways: usize,
        }
        arguments {
            first_tile: usize,
            staged: Staged,
            a: Prefixed<fields::Part>,
        }
    }
}

/// A work-group's arrangement; see `tensor_tile.cl`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    /// Along rows and columns.
    warps: [usize; 2],
    /// Of 16 rows and of 8 columns, for each warp.
    fragments: [usize; 2],
    stages: usize,
    /// For `warp_group.cl`, the steps decoded at a time; 0 for `tensor.cl`.
    batch: usize,
    /// The sets of such warps that share out the sums.
    ways: usize,
}

const fn warps(warps: [usize; 2], fragments: [usize; 2], stages: usize) -> Shape {
    Shape { warps, fragments, stages, batch: 0, ways: 1 }
}

const fn groups(count: usize, fragments: [usize; 2], stages: usize, batch: usize) -> Shape {
    Shape { warps: [4 * count, 1], fragments, stages, batch, ways: 1 }
}

/// Each list starts with its largest tile.
const WARP_GROUP_SHAPES: &[Shape] = &[
    groups(2, [1, 16], 3, 2),
    groups(1, [1, 16], 3, 8),
    groups(2, [1, 8], 3, 2),
    groups(1, [1, 8], 3, 2),
];
const WIDE_SHAPES: &[Shape] = &[warps([4, 1], [2, 8], 3), warps([4, 1], [1, 8], 3)];

impl Shape {
    pub(super) fn columns(&self) -> usize {
        8 * self.warps[1] * self.fragments[1]
    }

    pub(super) fn threads(&self) -> usize {
        32 * self.ways * self.warps.iter().product::<usize>()
    }

    pub(super) fn tiles(&self, part: &Part, spread: &Spread) -> usize {
        let along_rows =
            (part.rows() * part.matrices()).div_ceil(16 * self.warps[0] * self.fragments[0]);
        along_rows * spread.tiles(self.columns()) * spread.batches
    }

    /// The largest of a list that the columns fill and that keeps the device busy.
    pub(super) fn choose(shapes: &[Self], target: &Target, part: &Part, spread: &Spread) -> Self {
        let forced = target.tuning.tensor_shape.checked_sub(1).and_then(|index| shapes.get(index));
        let suits = |shape: &&Self| {
            shape.columns() <= (2 * spread.typical() - 1).max(NARROWEST)
                && 8 * shape.tiles(part, spread) >= 7 * target.facts.compute_units
        };
        let shape = forced.or_else(|| shapes.iter().find(suits));
        shape.unwrap_or(&shapes[shapes.len() - 1]).shared_out(target, part, spread)
    }

    /// With more warp groups, if each compute unit would have too few to hide their waits.
    fn shared_out(self, target: &Target, part: &Part, spread: &Spread) -> Self {
        let on_each = self.tiles(part, spread).div_ceil(target.facts.compute_units);
        // Two buffers for each must fit, and each should have a few chunks.
        let room = BUFFERED_COLUMNS / (2 * self.columns() * on_each);
        let most = room.min(part.weights.layout.shape()[0] / 256).min(target.tuning.tensor_ways);
        match most.min(MAX_WARPS / self.warps[0]) {
            most @ 2.. if self.batch > 0 => Self { ways: 1 << most.ilog2(), stages: 2, ..self },
            _ => self,
        }
    }
}

/// The bytes of the staged columns, in tiles of `width`, and of their factors.
fn staged_bytes(length: usize, spread: &Spread, width: usize) -> [usize; 2] {
    let places = spread.tiles(width) * width * spread.batches;
    [places.saturating_mul(2 * length.next_multiple_of(128)), 4 * places]
}

pub(super) fn fits(length: usize, spread: &Spread, facts: &Facts) -> bool {
    let [values, factors] =
        staged_bytes(length, spread, WIDEST.min(4 * spread.typical()).max(NARROWEST));
    values.saturating_add(2 * factors) <= MAX_STAGED_BYTES.min(facts.max_alloc / 2)
}

/// The shapes to choose from, and the file for warp groups if they are theirs.
pub(super) fn shapes_for(target: &Target, unit: MatrixUnit) -> (&'static [Shape], Option<Source>) {
    let file = unit.warp_groups.filter(|_| target.tuning.tensor_warp_groups == 1);
    (if file.is_some() { WARP_GROUP_SHAPES } else { WIDE_SHAPES }, file)
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch, unit: MatrixUnit, bfloat: bool) {
    let (target, spread, x) = (out.target, Spread::of(batch), batch.columns.x.layout);
    let (list, warp_groups) = shapes_for(target, unit);
    // Experts' columns are sorted into tiles of one width.
    let chooser = |part| if batch.experts.is_some() { &batch.parts[0] } else { part };
    let shapes: Vec<_> = batch
        .parts
        .iter()
        .map(|part| Shape::choose(list, target, chooser(part), &spread))
        .collect();
    let width = shapes.iter().map(Shape::columns).fold(8, usize::max);
    let [value_bytes, factor_bytes] = staged_bytes(x.shape()[0], &spread, width);
    let (places, start) = spread.place(out, width, value_bytes + factor_bytes);
    let (warps, values, factors) = (Some(unit.warps), start.into(), start.plus(value_bytes).into());

    let pieces = x.shape()[0].div_ceil(16);
    let threads = target.threads(pieces.next_power_of_two().clamp(32, 512));
    let stage = Stage {
        warps,
        bfloat,
        warp_groups: warp_groups.is_some(),
        held: pieces.div_ceil(threads).min(2),
        staged: values,
        factors,
        places: places.clone(),
        source: batch.columns.source(),
    };
    let columns = if batch.experts.is_some() { places.padded } else { x.rows() };
    out.launch(&stage, threads, columns, batch.columns.cost());

    let staging = Staging { unit, warp_groups, bfloat, values, factors, ne: x.shape(), places };
    for (part, shape) in batch.parts.iter().zip(shapes) {
        let (tiles, cost) = (shape.tiles(part, &spread), batch.cost(&[*part]));
        let fields = if spread.has_experts() { part.fields() } else { part.open_fields() };
        staging.multiply(out, shape, &fields, tiles, cost);
    }
}

/// Columns of the shape `ne`, once they are staged.
pub(super) struct Staging {
    pub(super) unit: MatrixUnit,
    pub(super) warp_groups: Option<Source>,
    pub(super) bfloat: bool,
    pub(super) values: Ptr<[u32; 4]>,
    pub(super) factors: Ptr<f32>,
    pub(super) ne: [usize; 4],
    pub(super) places: Places,
}

impl Staging {
    pub(super) fn multiply(
        &self,
        out: &mut Emitter<'_>,
        shape: Shape,
        a: &Prefixed<fields::Part>,
        tiles: usize,
        cost: Cost,
    ) {
        let Self { unit, warp_groups, bfloat, values, factors, ne, .. } = *self;
        let Shape { warps: [warps_m, warps_n], fragments: [frags_m, frags_n], stages, .. } = shape;
        let Shape { batch, ways, .. } = shape;
        let staged = || Staged {
            warps: Some(unit.warps),
            warp_groups,
            bfloat,
            warps_m,
            warps_n,
            frags_m,
            frags_n,
            stages,
            values,
            factors,
            ne,
            places: self.places.clone(),
        };
        let threads = shape.threads();
        if warp_groups.is_some() {
            let kernel = |first_tile| ByWarpGroups {
                batch,
                ways,
                first_tile,
                staged: staged(),
                a: a.clone(),
            };
            out.in_turns(kernel, threads, tiles, cost);
        } else {
            let kernel = |first_tile| ByWarps { first_tile, staged: staged(), a: a.clone() };
            out.in_turns(kernel, threads, tiles, cost);
        }
    }
}
