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
/// The columns of the widest tile.
pub(super) const WIDEST: usize = 128;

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
        switches {
            warps_k: usize,
        }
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
    /// Along rows, columns and the sum.
    warps: [usize; 3],
    /// Of 16 rows and of 8 columns, for each warp.
    fragments: [usize; 2],
    stages: usize,
    /// For `warp_group.cl`, the steps decoded at a time; 0 for `tensor.cl`.
    batch: usize,
}

const fn warps(warps: [usize; 3], fragments: [usize; 2], stages: usize) -> Shape {
    Shape { warps, fragments, stages, batch: 0 }
}

const fn groups(count: usize, fragments: [usize; 2], stages: usize, batch: usize) -> Shape {
    Shape { warps: [4 * count, 1, 1], fragments, stages, batch }
}

/// Each list starts with its largest tile.
const WARP_GROUP_SHAPES: &[Shape] =
    &[groups(2, [1, 16], 3, 2), groups(1, [1, 16], 3, 8), groups(1, [1, 8], 4, 8)];
const WIDE_SHAPES: &[Shape] = &[warps([4, 1, 1], [2, 8], 3), warps([4, 1, 1], [1, 8], 3)];
const NARROW_SHAPES: &[Shape] =
    &[warps([1, 1, 8], [2, 4], 0), warps([1, 1, 8], [2, 2], 0), warps([1, 1, 8], [1, 1], 0)];

impl Shape {
    pub(super) fn columns(&self) -> usize {
        8 * self.warps[1] * self.fragments[1]
    }

    pub(super) fn threads(&self) -> usize {
        32 * self.warps.iter().product::<usize>()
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
            shape.columns() < 2 * spread.typical()
                && 8 * shape.tiles(part, spread) >= 7 * target.facts.compute_units
        };
        *forced.or_else(|| shapes.iter().find(suits)).unwrap_or(&shapes[shapes.len() - 1])
    }
}

/// The bytes of the staged columns, in tiles of `width`, and of their factors.
fn staged_bytes(length: usize, spread: &Spread, width: usize) -> [usize; 2] {
    let places = spread.tiles(width) * width * spread.batches;
    [places.saturating_mul(2 * length.next_multiple_of(128)), 4 * places]
}

pub(super) fn fits(length: usize, spread: &Spread, facts: &Facts) -> bool {
    let [values, factors] = staged_bytes(length, spread, WIDEST.min(4 * spread.typical()));
    values.saturating_add(2 * factors) <= MAX_STAGED_BYTES.min(facts.max_alloc / 2)
}

/// The shapes to choose from, and the file for warp groups if they are theirs.
pub(super) fn shapes_for(
    target: &Target,
    unit: MatrixUnit,
    spread: &Spread,
) -> (&'static [Shape], Option<Source>) {
    match (spread.typical(), unit.warp_groups) {
        (..=48, _) => (NARROW_SHAPES, None),
        (_, Some(file)) if target.tuning.tensor_warp_groups == 1 => (WARP_GROUP_SHAPES, Some(file)),
        _ => (WIDE_SHAPES, None),
    }
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch, unit: MatrixUnit, bfloat: bool) {
    let (target, spread, x) = (out.target, Spread::of(batch), batch.columns.x.layout);
    let (list, warp_groups) = shapes_for(target, unit, &spread);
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
        staging.multiply(out, shape, &part.fields(), tiles, cost);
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
        let Shape {
            warps: [warps_m, warps_n, warps_k],
            fragments: [frags_m, frags_n],
            stages,
            batch,
        } = shape;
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
            let kernel =
                |first_tile| ByWarpGroups { batch, first_tile, staged: staged(), a: a.clone() };
            out.in_turns(kernel, threads, tiles, cost);
        } else {
            let kernel =
                |first_tile| ByWarps { warps_k, first_tile, staged: staged(), a: a.clone() };
            out.in_turns(kernel, threads, tiles, cost);
        }
    }
}
