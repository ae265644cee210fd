//! Dense products of many columns through CLBlast, with our own launches behind them.

use std::mem::take;

use ggbay_core::op::Rounding;
use ggbay_core::{DType, Tensor};

use super::batch::Batch;
use crate::access::MAX_COUNT;
use crate::kernel::{Memory, Pointer, Ptr, Scratch, kernel};
use crate::ops::Choice;
use crate::ops::site::{Site, is_aligned, is_floats, need};
use crate::plan::{Cost, Gemm, GemmRoute};

/// Fewer columns leave most of the library's tiles empty.
const MIN_COLUMNS: usize = 16;
/// Each matrix of a batch is a call of its own.
const MAX_BATCHES: usize = 256;
const MAX_STAGED_BYTES: usize = 512 << 20;
/// Sums in half precision lose about 2e-8 of their square with each term.
const MAX_HALF_LENGTH: usize = 1 << 14;
/// What the library's widest loads need.
const ALIGNMENT: usize = 64;

/// The next `bytes` of scratch memory, after the `used` ones.
fn set_aside(used: &mut usize, bytes: usize) -> Pointer {
    let offset = std::mem::replace(used, *used + bytes.next_multiple_of(ALIGNMENT));
    Pointer { memory: Memory::Scratch(Scratch::Work), offset, end: *used }
}

kernel! {
    struct Stage = "stage_gemm" in OPS_GEMM {
        switches {
            staged_type: DType,
        }
        arguments {
            x: Tensor,
            staged: Ptr,
            pitch: u64,
            factors: Option<Ptr<f32>>,
        }
    }
}

kernel! {
    struct Finish = "finish_gemm" in OPS_GEMM {
        switches {
            staged_type: DType,
        }
        arguments {
            dst: Tensor,
            staged: Ptr,
            pitch: u64,
            factors: Option<Ptr<f32>>,
        }
    }
}

/// Dense rows, with their strides along dimensions 1 to 3.
#[derive(Clone, Copy)]
struct Operand {
    start: Pointer,
    strides: [usize; 3],
}

impl Operand {
    /// The tensor as it lies, if the library can take it as `dtype`.
    fn direct(tensor: &Tensor, dtype: DType) -> Option<Self> {
        let ([_, strides @ ..], size) = (tensor.layout.strides(), dtype.block_bytes());
        let fits = tensor.layout.dtype() == dtype
            && is_aligned(tensor, 1, ALIGNMENT)
            && strides[0] >= tensor.layout.row_bytes()
            && tensor.range().end.max(strides[0]) / size <= MAX_COUNT;
        fits.then(|| Self { start: (*tensor).into(), strides })
    }

    /// Room for the tensor as `dtype`, after the `used` bytes of scratch memory.
    fn staged(tensor: &Tensor, dtype: DType, used: &mut usize) -> Self {
        let [length, rows, planes, _] = tensor.layout.shape();
        let pitch = (length * dtype.block_bytes()).next_multiple_of(ALIGNMENT);
        let start = set_aside(used, pitch * tensor.layout.rows());
        Self { start, strides: [pitch, pitch * rows, pitch * rows * planes] }
    }

    /// Its start and its pitch, unless it is the tensor itself.
    fn apart_from(&self, tensor: Tensor) -> Option<(Ptr, u64)> {
        (self.start != tensor.into()).then(|| (self.start.into(), self.strides[0] as u64))
    }

    fn at(&self, index: [usize; 3]) -> (Pointer, usize) {
        let offset = index.iter().zip(self.strides).map(|(i, stride)| i * stride).sum();
        (self.start.plus(offset), self.strides[0])
    }
}

/// The choice of CLBlast for a single product, if it suits that.
pub(super) fn select(site: &Site<'_>, own: &Batch) -> Option<Choice> {
    let (target, [dst, w, x]) = (site.target, site.operands()?);
    let (weights, [length, columns, planes, cubes]) = (w.layout.dtype(), x.layout.shape());
    need(target.tuning.clblast == 1 && own.experts.is_none() && is_floats(&w))?;
    // A matrix unit takes the 16-bit types many times faster.
    need(weights == DType::F32 || target.capabilities.matrix_unit.is_none())?;
    need(columns >= MIN_COLUMNS && planes * cubes <= MAX_BATCHES)?;
    let precision = site.node.signature().precision();
    let halves = weights == DType::F16
        && target.facts.half_arithmetic
        && precision.allows_sums(Rounding::F16)
        && precision.allows_columns(Rounding::F16)
        && length <= MAX_HALF_LENGTH;
    let staged_type = if halves { DType::F16 } else { DType::F32 };

    // In half precision, the columns are scaled on their way in, and the results on their way out.
    let mut used = 0;
    let factors = halves.then(|| set_aside(&mut used, 4 * x.layout.rows()).into());
    let [a, b, c] = [(&w, false), (&x, halves), (&dst, halves)].map(|(tensor, scaled)| {
        let direct = Operand::direct(tensor, staged_type).filter(|_| !scaled);
        direct.unwrap_or_else(|| Operand::staged(tensor, staged_type, &mut used))
    });
    need(used <= MAX_STAGED_BYTES.min(target.facts.max_alloc))?;

    site.ready(|out| {
        out.scratch(Scratch::Work, used);
        for (x, operand, factors) in [(w, a, None), (x, b, factors)] {
            if let Some((staged, pitch)) = operand.apart_from(x) {
                let kernel = Stage { staged_type, x, staged, pitch, factors };
                out.launch(&kernel, 256, x.layout.rows(), Cost::moving(&[x.layout; 2]));
            }
        }
        let before = take(&mut out.work.launches);
        if let Some((staged, pitch)) = c.apart_from(dst) {
            let kernel = Finish { staged_type, dst, staged, pitch, factors };
            out.launch(&kernel, 256, dst.layout.rows(), Cost::moving(&[dst.layout; 2]));
        }
        let after = take(&mut out.work.launches);
        own.emit(out);

        // As many calls as our own product has launches, for the same watchdog.
        let [_, rows, w_planes, w_cubes] = w.layout.shape();
        let turns = out.work.launches.len().div_ceil(planes * cubes);
        let step = columns.div_ceil(turns).next_multiple_of(MIN_COLUMNS);
        let mut calls = Vec::new();
        for (i2, i3) in (0..planes * cubes).map(|batch| (batch % planes, batch / planes)) {
            let matrix = a.at([0, i2 / (planes / w_planes), i3 / (cubes / w_cubes)]);
            calls.extend((0..columns).step_by(step).map(|column| Gemm {
                sizes: [rows, step.min(columns - column), length],
                operands: [matrix, b.at([column, i2, i3]), c.at([column, i2, i3])],
            }));
        }
        out.work.gemms = Some(Box::new(GemmRoute { before, halves, calls, after }));
    })
}
