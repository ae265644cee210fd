//! The routes for many columns by dot products of bytes, or by a matrix instruction that
//! `fragments/contract.cl` describes. Both stage their columns in planes; see `planar.cl`.

use ggbay_core::op::{Precision, Rounding};
use ggbay_core::{DType, Layout};

use super::batch::{Batch, Part, Route, fields};
use super::places::{Places, Spread};
use crate::emit::Emitter;
use crate::kernel::{Prefixed, Ptr, group, kernel};
use crate::ops::wave::Wave;
use crate::target::{Fragments, Target};

/// The most scratch memory that staged columns may take.
const MAX_STAGED_BYTES: usize = 512 << 20;

kernel! {
    struct Stage = "stage_planar" in PRODUCT_PLANAR_STAGE {
        switches {
            integer: bool,
            planes: usize,
        }
        arguments {
            values: Ptr<[u32; 4]>,
            factors: Ptr<f32>,
            groups: usize,
            places: Places,
            source: fields::Source,
        }
    }
}

group! {
    struct Planar {
        switches {
            planes: usize,
            groups: usize,
            tile_m: usize,
            tile_n: usize,
            micro_m: usize,
            micro_n: usize,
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
    struct ByDots = "product_dot" in PRODUCT_DOT {
        arguments {
            first_tile: usize,
            columns: Planar,
            a: Prefixed<fields::Part>,
        }
    }
}

kernel! {
    struct ByFragments = "product_matrix" in PRODUCT_MATRIX {
        arguments {
            first_tile: usize,
            wave: Wave,
            columns: Planar,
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

/// By falling need of registers. A thread's rows are even, for gated units.
const SHAPES: [Shape; 11] = [
    Shape { tile: [128, 128], micro: [4, 16] },
    Shape { tile: [128, 64], micro: [4, 16] },
    Shape { tile: [128, 64], micro: [4, 8] },
    Shape { tile: [128, 64], micro: [2, 16] },
    Shape { tile: [64, 64], micro: [2, 16] },
    Shape { tile: [64, 32], micro: [2, 8] },
    Shape { tile: [64, 16], micro: [2, 4] },
    Shape { tile: [32, 32], micro: [2, 8] },
    Shape { tile: [32, 16], micro: [2, 4] },
    Shape { tile: [32, 16], micro: [2, 8] },
    Shape { tile: [16, 8], micro: [2, 4] },
];

impl Shape {
    /// The threads along rows and along columns.
    fn across(&self) -> [usize; 2] {
        [0, 1].map(|dim| self.tile[dim] / self.micro[dim])
    }

    fn threads(&self) -> usize {
        self.across().iter().product()
    }

    fn tiles(&self, part: &Part, spread: &Spread) -> usize {
        let along_rows = (part.rows() * part.matrices()).div_ceil(self.tile[0]);
        along_rows * spread.tiles(self.tile[1]) * spread.batches
    }
}

/// One of the two routes on a device.
#[derive(Clone, Copy)]
struct Form<'a> {
    target: &'a Target,
    fragments: Option<Fragments>,
}

impl Form<'_> {
    /// The words of 16 bytes that a group of 32 elements becomes.
    fn planes(&self) -> usize {
        if self.fragments.is_some() { 4 } else { 3 }
    }

    /// A column's groups, padded to those that a work-group takes at a time.
    fn groups(&self, length: usize) -> usize {
        length.div_ceil(32).next_multiple_of(self.target.tuning.planar_groups)
    }

    /// The bytes of the staged columns, in tiles of `width`, and of their factors.
    fn staged_bytes(&self, length: usize, spread: &Spread, width: usize) -> [usize; 2] {
        let places = spread.tiles(width) * width * spread.batches;
        [places.saturating_mul(16 * self.planes() * self.groups(length)), 4 * places]
    }

    /// The shapes that the device can run.
    fn shapes(self) -> impl Iterator<Item = Shape> {
        let Target { facts, tuning, .. } = self.target;
        SHAPES.into_iter().skip(tuning.planar_first).filter(move |shape| {
            let (threads, [across_m, across_n]) = (shape.threads(), shape.across());
            let words = (shape.tile[0] + shape.tile[1] + 2) * tuning.planar_groups * self.planes();
            let exchanged = self.fragments.map_or(0, |it| it.exchanged_bytes(threads));
            self.target.threads(threads) == threads
                && 16 * words + exchanged <= facts.local_bytes
                && self
                    .fragments
                    .is_none_or(|it| shape.micro[1] >= 8 && it.tile(across_m, across_n))
        })
    }

    /// The largest that the columns fill and that keeps the device busy, or else the smallest
    /// that is still a whole wave on any GPU.
    fn choose(self, part: &Part, spread: &Spread) -> Shape {
        let suits = |shape: &Shape| {
            let busy = 8 * shape.tiles(part, spread) >= 7 * self.target.facts.compute_units;
            (shape.tile[1] < 2 * spread.typical() && busy)
                || (shape.tile[1] <= 16 && shape.threads() <= 64)
        };
        let found = self.shapes().find(suits).or_else(|| self.shapes().last());
        found.unwrap_or(SHAPES[SHAPES.len() - 2])
    }
}

/// The better of the two routes, if the device and the host's limit on rounding allow one.
pub(super) fn route(
    target: &Target,
    weights: &Layout,
    spread: &Spread,
    precision: Precision,
) -> Option<Route> {
    let dtype = weights.dtype();
    let fits_halves =
        !matches!(dtype, DType::F32 | DType::BF16) && precision.allows_columns(Rounding::F16);
    let fits_bytes = dtype.is_quantized() && precision.allows_columns(Rounding::Q8);
    let in_halves = target.fragments().filter(|_| fits_halves).map(Some);
    let in_bytes = (fits_bytes && target.tuning.tiled_integer == 1).then_some(None);
    let has_room = |&fragments: &Option<Fragments>| {
        let (form, widest) = (Form { target, fragments }, (2 * spread.typical()).clamp(16, 128));
        let [values, factors] = form.staged_bytes(weights.shape()[0], spread, widest);
        form.shapes().next().is_some()
            && values.saturating_add(2 * factors)
                <= MAX_STAGED_BYTES.min(target.facts.max_alloc / 2)
    };
    in_halves.into_iter().chain(in_bytes).find(has_room).map(Route::Planar)
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch, fragments: Option<Fragments>) {
    let (target, spread, x) = (out.target, Spread::of(batch), batch.columns.x.layout);
    let form = Form { target, fragments };
    // Experts' columns are sorted into tiles of one width.
    let chooser = |part| if batch.experts.is_some() { &batch.parts[0] } else { part };
    let shapes: Vec<_> = batch.parts.iter().map(|it| form.choose(chooser(it), &spread)).collect();
    let width = shapes.iter().map(|shape| shape.tile[1]).fold(1, usize::max);
    let [value_bytes, factor_bytes] = form.staged_bytes(x.shape()[0], &spread, width);
    let (places, start) = spread.place(out, width, value_bytes + factor_bytes);
    let (planes, values, factors) = (form.planes(), start.into(), start.plus(value_bytes).into());

    let stage = Stage {
        integer: fragments.is_none(),
        planes,
        values,
        factors,
        groups: form.groups(x.shape()[0]),
        places: places.clone(),
        source: batch.columns.source(),
    };
    let columns = if batch.experts.is_some() { places.padded } else { x.rows() };
    out.launch(&stage, 128, columns, batch.columns.cost());

    for (part, shape) in batch.parts.iter().zip(shapes) {
        let Shape { tile: [tile_m, tile_n], micro: [micro_m, micro_n] } = shape;
        let columns = || Planar {
            planes,
            groups: target.tuning.planar_groups,
            tile_m,
            tile_n,
            micro_m,
            micro_n,
            values,
            factors,
            ne: x.shape(),
            places: places.clone(),
        };
        let (tiles, cost) = (shape.tiles(part, &spread), batch.cost(&[*part]));
        if let Some(fragments) = fragments {
            let kernel = |first_tile| {
                let (wave, columns, a) = (fragments.into(), columns(), part.fields());
                ByFragments { first_tile, wave, columns, a }
            };
            out.in_turns(kernel, shape.threads(), tiles, cost);
        } else {
            let kernel = |first_tile| ByDots { first_tile, columns: columns(), a: part.fields() };
            out.in_turns(kernel, shape.threads(), tiles, cost);
        }
    }
}
