//! Products whose columns are an image's patches, and whose rows of results are planes.
//!
//! The portable route reads patches straight from the image. For a matrix unit they are staged a
//! slab at a time, which is multiplied while it is still in the cache.

use ggbay_core::op::Precision;
use ggbay_core::{DType, Tensor};
use ggbay_kernels::Source;

use super::batch::Part;
use super::batch::fields::{self, Scatter};
use super::places::{Places, Spread};
use super::tensor::{self, Shape, Staging};
use super::{tiled, unit_for};
use crate::emit::Emitter;
use crate::kernel::{Prefixed, Ptr, Rows, Scratch, Storage, kernel};
use crate::ops::slide::Slide;
use crate::plan::Cost;
use crate::target::{Facts, MatrixUnit};

/// A slab's bytes for each compute unit, since the last cache grows with their number.
const SLAB_BYTES: usize = 256 << 10;
/// The threads of a product that keep a compute unit busy.
const BUSY_THREADS: usize = 256;
/// The columns that a work-group of `tensor_gather.cl` takes.
const SPAN: usize = 32;

kernel! {
    struct FindPeaks = "find_peaks" in PRODUCT_PEAKS {
        switches {
            dense: bool,
            /// The loads that a thread has under way.
            depth: usize,
        }
        arguments {
            peaks: Ptr<f32>,
            x: Tensor,
        }
    }
}

kernel! {
    struct Gather = "gather_tensor" in PRODUCT_TENSOR_GATHER {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            warp_groups: bool,
        }
        arguments {
            staged: Ptr<[u32; 4]>,
            factors: Ptr<f32>,
            peaks: Ptr<f32>,
            peak_count: usize,
            first: usize,
            count: usize,
            padded: usize,
            slide: Slide,
        }
    }
}

impl Scatter {
    /// Into planes of this size, if `dst` is contiguous.
    pub(crate) fn new(
        dst: Tensor,
        size: [usize; 2],
        filters: usize,
        phases: [usize; 2],
    ) -> Option<Self> {
        let (result_type, spreads) = (dst.layout.dtype(), phases != [1, 1]);
        let paired = (result_type, spreads) == (DType::F32, false)
            && (size[0] * size[1]).is_multiple_of(2)
            && dst.place.offset.is_multiple_of(8);
        let places = [0, 1].map(|dim| size[dim].div_ceil(phases[dim]));
        let scatter =
            Self { result_type, spreads, paired, first: 0, filters, size, places, phases };
        dst.layout.is_contiguous().then_some(scatter)
    }
}

pub(in crate::ops) struct Convolution {
    /// Aligned rows of whole groups, with zeros past the length of a patch.
    pub(in crate::ops) filters: Tensor,
    pub(in crate::ops) image: Tensor,
    pub(in crate::ops) slide: Slide,
    pub(in crate::ops) dst: Tensor,
    pub(in crate::ops) scatter: Scatter,
}

impl Convolution {
    pub(in crate::ops) fn emit(&self, out: &mut Emitter<'_>, precision: Precision) {
        let (dtype, spread) = (self.filters.layout.dtype(), Spread::plain(self.slide.patches()));
        let unit = unit_for(out.target, dtype, precision)
            .filter(|_| self.staged_bytes(tensor::WIDEST) <= most_staged(&out.target.facts));
        if let Some(unit) = unit {
            self.in_slabs(out, unit, &spread);
        } else {
            let (rows, cost) = (self.part().rows(), self.cost(self.slide.patches()));
            tiled::multiply(out, &spread, rows, (None, Some(&self.slide)), &self.fields(0), cost);
        }
    }

    fn part(&self) -> Part {
        Part::new(Rows::new(self.filters, Storage::Aligned), self.dst)
    }

    /// The matrix, for columns that start at this patch.
    fn fields(&self, first: usize) -> Prefixed<fields::Part> {
        let scatter = Some(Scatter { first, ..self.scatter.clone() });
        Prefixed(fields::Part { scatter, ..self.part().fields().0 })
    }

    fn cost(&self, columns: usize) -> Cost {
        let (layout, [length, rows, ..]) = (self.filters.layout, self.filters.layout.shape());
        let flops = (2 * layout.len()).saturating_mul(columns);
        Cost { sizes: [rows, length, columns], bytes: layout.extent(), flops }
    }

    fn staged_bytes(&self, columns: usize) -> usize {
        2 * self.slide.length().next_multiple_of(128) * columns
    }

    /// The columns of a slab: as many whole rounds of the compute units as suit the cache, or one.
    fn slab(&self, facts: &Facts, shape: Shape) -> usize {
        let (width, units) = (shape.columns(), facts.compute_units);
        let at_once = units * BUSY_THREADS / shape.threads();
        let round = (at_once / shape.tiles(&self.part(), &Spread::plain(width))).max(1);
        let rounds = (units * SLAB_BYTES / self.staged_bytes(round * width)).max(1);
        (rounds * round).min(most_staged(facts) / self.staged_bytes(width)) * width
    }

    fn in_slabs(&self, out: &mut Emitter<'_>, unit: MatrixUnit, spread: &Spread) {
        let (target, part, patches) = (out.target, self.part(), self.slide.patches());
        let (list, warp_groups) = tensor::shapes_for(target, unit);
        let shape = Shape::choose(list, target, &part, spread);
        // The last slab may be half as large again, so that no sliver is left.
        let slab = self.slab(&target.facts, shape);
        let slabs = ((patches + slab / 2) / slab).max(1);
        let count_of = |index| if index + 1 < slabs { slab } else { patches - index * slab };
        let padded = count_of(0).max(count_of(slabs - 1)).next_multiple_of(shape.columns());

        let (depth, threads, x) = (8, target.threads(1024), self.image);
        let peak_count = x.layout.len().div_ceil(depth * threads).min(target.facts.compute_units);
        let factors_at = self.staged_bytes(padded);
        let peaks_at = factors_at + 4 * padded;
        let start = out.scratch(Scratch::Work, peaks_at + 4 * peak_count);
        let (values, factors) = (start.into(), start.plus(factors_at).into());
        let (peaks, dense) = (start.plus(peaks_at).into(), x.layout.is_contiguous());
        let find = FindPeaks { dense, depth, peaks, x };
        out.launch(&find, threads, peak_count, Cost::moving(&[x.layout]));

        let (bfloat, length) = (part.weights.layout.dtype() == DType::BF16, self.slide.length());
        for index in 0..slabs {
            let (first, count) = (index * slab, count_of(index));
            let gather = Gather {
                warps: Some(unit.warps),
                bfloat,
                warp_groups: warp_groups.is_some(),
                staged: values,
                factors,
                peaks,
                peak_count,
                first,
                count,
                padded,
                slide: self.slide.clone(),
            };
            let cost =
                Cost { sizes: [length, count, 0], bytes: self.staged_bytes(count), flops: 0 };
            out.launch(&gather, 128, count.div_ceil(SPAN) * length.div_ceil(128), cost);

            let (ne, places) = ([length, count, 1, 1], Places { padded, experts: None });
            let staging = Staging { unit, warp_groups, bfloat, values, factors, ne, places };
            let tiles = shape.tiles(&part, &Spread::plain(count));
            staging.multiply(out, shape, &self.fields(first), tiles, self.cost(count));
        }
    }
}

/// The most scratch memory for a slab. With the filters and a longer last slab, it fits a buffer.
fn most_staged(facts: &Facts) -> usize {
    (facts.max_alloc / 4).min(128 << 20)
}
