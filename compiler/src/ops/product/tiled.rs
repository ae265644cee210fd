//! The portable route for many columns.

use super::batch::{Batch, fields};
use super::places::{Places, Spread};
use crate::emit::Emitter;
use crate::kernel::{Prefixed, kernel};
use crate::ops::slide::Slide;
use crate::plan::Cost;
use crate::target::Target;

kernel! {
    struct Tiled = "product_tiled" in PRODUCT_TILED {
        switches {
            tile_m: usize,
            tile_n: usize,
            micro_m: usize,
            micro_n: usize,
            /// How far the inner loop is unrolled.
            steps: usize,
        }
        arguments {
            first_tile: usize,
            source: Option<fields::Source>,
            slide: Option<Slide>,
            places: Places,
            a: Prefixed<fields::Part>,
        }
    }
}

/// Rows and columns: of a work-group's tile, and of a thread's.
#[derive(Debug, Clone, Copy)]
struct Shape {
    tile: [usize; 2],
    micro: [usize; 2],
}

/// From the largest to one that every device can run.
const SHAPES: [Shape; 7] = [
    Shape { tile: [128, 128], micro: [8, 16] },
    Shape { tile: [128, 64], micro: [8, 8] },
    Shape { tile: [64, 64], micro: [8, 4] },
    Shape { tile: [64, 32], micro: [8, 4] },
    Shape { tile: [64, 32], micro: [4, 4] },
    Shape { tile: [32, 16], micro: [4, 4] },
    Shape { tile: [16, 16], micro: [4, 4] },
];

impl Shape {
    fn threads(&self) -> usize {
        self.tile[0] / self.micro[0] * (self.tile[1] / self.micro[1])
    }

    /// A thread's sums, and the half groups that it has under way.
    fn registers(&self) -> usize {
        let loads = self.tile.map(|side| (2 * side).div_ceil(self.threads()));
        self.micro[0] * self.micro[1] + 16 * (loads[0] + loads[1])
    }

    fn tiles(&self, rows: usize, spread: &Spread) -> usize {
        rows.div_ceil(self.tile[0]) * spread.tiles(self.tile[1]) * spread.batches
    }

    /// The largest that the device can run, that the columns fill, and that keeps the device busy.
    /// Its kernel takes `extra` bytes of local memory besides the tiles.
    fn choose(target: &Target, rows: usize, spread: &Spread, extra: usize) -> Self {
        let Target { facts, tuning, .. } = target;
        let runs = |shape: &&Self| {
            target.threads(shape.threads()) == shape.threads()
                && shape.registers() <= SHAPES[tuning.tiled_first].registers().max(64)
                && 128 * (shape.tile[0] + shape.tile[1]) + extra <= facts.local_bytes
        };
        let suits = |shape: &&Self| {
            let busy = 8 * shape.tiles(rows, spread) >= 7 * facts.compute_units;
            shape.tile[1] <= 16 || (shape.tile[1] < 2 * spread.typical() && busy)
        };
        let mut shapes = SHAPES.iter().skip(tuning.tiled_first);
        *shapes.find(|shape| runs(shape) && suits(shape)).unwrap_or(&SHAPES[SHAPES.len() - 1])
    }
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch) {
    let (spread, source) = (Spread::of(batch), batch.columns.source());
    for part in &batch.parts {
        let (columns, cost) = ((Some(&source), None), batch.cost(&[*part]));
        multiply(out, &spread, part.rows(), columns, &part.fields(), cost);
    }
}

/// Launches the product of `a` with the columns of a matrix, or else of an image.
pub(super) fn multiply(
    out: &mut Emitter<'_>,
    spread: &Spread,
    rows: usize,
    (source, slide): (Option<&fields::Source>, Option<&Slide>),
    a: &Prefixed<fields::Part>,
    cost: Cost,
) {
    let taps = slide.map_or(0, |_| size_of::<[[u32; 4]; 32]>());
    let (shape, steps) =
        (Shape::choose(out.target, rows, spread, taps), out.target.tuning.tiled_unroll);
    let Shape { tile: [tile_m, tile_n], micro: [micro_m, micro_n] } = shape;
    let (places, _) = spread.place(out, tile_n, 0);
    let kernel = |first_tile| {
        let (source, slide, places, a) =
            (source.cloned(), slide.cloned(), places.clone(), a.clone());
        Tiled { tile_m, tile_n, micro_m, micro_n, steps, first_tile, source, slide, places, a }
    };
    out.in_turns(kernel, shape.threads(), shape.tiles(rows, spread), cost);
}
