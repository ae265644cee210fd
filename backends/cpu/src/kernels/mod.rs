//! The inner loops, on slices. Each is written once and compiled for every instruction set.

/// Repeats a block with a constant index, so that offsets and shifts are fixed when compiled.
macro_rules! unroll {
    ($index:ident in [$($value:literal),*] below $count:expr => $body:block) => {$(
        #[allow(clippy::absurd_extreme_comparisons, reason = "the count may be a constant")]
        if $value < $count {
            let $index: usize = $value;
            $body
        }
    )*};
}

mod codebook;
mod fields;
mod floats;
mod formats;
mod math;
mod quantized;
mod quantized_tiles;
mod rows;
mod span;
mod unpack;

use std::ops::Range;

use ggbay_core::DType;
use ggbay_core::op::Binary;

pub(crate) use floats::is_float;
pub(crate) use formats::coding;
pub(crate) use math::Activation;
pub(crate) use rows::{Recurrence, RunningSoftMax};
pub(crate) use span::Coding;

use crate::simd::{Lanes, Simd};

/// Densely packed rows of one type, a fixed stride apart.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a [u8],
    pub(crate) stride: usize,
    pub(crate) rows: usize,
    /// Elements in a row.
    pub(crate) len: usize,
}

impl<'a> Matrix<'a> {
    /// Some rows, at least one, and of each some whole blocks.
    pub(crate) fn part(&self, rows: Range<usize>, elements: Range<usize>) -> Self {
        let skipped = elements.start / self.dtype.block_len() * self.dtype.block_bytes();
        let bytes = &self.bytes[rows.start * self.stride + skipped..];
        Self { bytes, rows: rows.len(), len: elements.len(), ..*self }
    }

    /// The bytes from a row's start on. The last row stands in for any past it, so that a kernel
    /// needs no special case for the edge.
    #[inline(always)]
    fn row(&self, index: usize) -> &'a [u8] {
        &self.bytes[index.min(self.rows - 1) * self.stride..]
    }

    /// Asks for the row that lies as many rows further on as this matrix has. Those who convert a
    /// few short rows at a time come to it next, in steps too long for the processor to foresee.
    #[inline(always)]
    fn prefetch_next<S: Simd>(&self, s: S, row: usize, bytes: usize) {
        if self.rows > 1 {
            let start = self.row(row).as_ptr().wrapping_add(self.rows.wrapping_mul(self.stride));
            for line in 0..=bytes / 64 {
                s.prefetch(start.wrapping_add(64 * line));
            }
        }
    }

    /// Row `first + lane * step` for each lane.
    #[inline(always)]
    fn lanes<S: Simd>(&self, first: usize, step: usize) -> Lanes<'a> {
        let mut lanes: Lanes<'a> = [&[]; 4];
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            lanes[lane] = self.row(first + lane * step);
        });
        lanes
    }
}

/// The right side of a product: column `i` starts at word `starts[i]` of `words`.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub(crate) words: &'a [f32],
    pub(crate) starts: &'a [usize],
}

/// The results of a product: those of column `i` start at word `i * stride`.
pub(crate) struct Sums<'a> {
    pub(crate) words: &'a mut [f32],
    pub(crate) stride: usize,
}

/// Lists the kernels once, as a trait and as its implementation for every instruction set.
macro_rules! kernels {
    ($($(#[$doc:meta])* $module:ident::$name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// The kernels for one instruction set.
        pub(crate) trait Kernels: Send + Sync {
            /// The rows that [`Kernels::float_tiles`] and [`Kernels::quantized_tiles`] take.
            fn panel_rows(&self) -> usize;

            $($(#[$doc])* fn $name(&self, $($arg: $type),*) $(-> $result)?;)*
        }

        impl<S: Simd> Kernels for S {
            fn panel_rows(&self) -> usize {
                2 * S::WIDTH
            }

            $(fn $name(&self, $($arg: $type),*) $(-> $result)? {
                self.enter(#[inline(always)] || $module::$name(*self, $($arg),*))
            })*
        }
    };
}

kernels! {
    /// Converts rows of any float or quantized type to `f32`, `stride` words apart.
    floats::widen(matrix: Matrix<'_>, out: &mut [f32], stride: usize);
    floats::narrow_to_f16(values: &[f32], out: &mut [u8]);
    /// The dot product of each float row with `x`.
    floats::float_dots(matrix: Matrix<'_>, x: &[f32], out: &mut [f32]);
    /// Transposes a panel's rows of `f32`, each `stride` long, which is a multiple of 4.
    floats::pack_floats(rows: &[f32], stride: usize, panel: &mut [f32]);
    /// Adds the product of a panel and the first `depth` words of each column to `sums`. Word `k`
    /// of the panel's rows is at `k * step`, and the panel has `depth * step` words.
    floats::float_tiles(panel: &[f32], step: usize, depth: usize, x: Columns<'_>, sums: Sums<'_>);

    /// Rounds a column to 8 bits, in [`Coding::column_words`].
    quantized::quantize(coding: Coding, values: &[f32], out: &mut [f32]);
    /// The dot product of each quantized row with a quantized column.
    quantized::quantized_dots(matrix: Matrix<'_>, x: &[f32], out: &mut [f32]);
    /// Unpacks and transposes up to a panel's rows, in [`Coding::panel_words`] for each.
    quantized_tiles::pack_quantized(coding: Coding, matrix: Matrix<'_>, panel: &mut [f32]);
    /// Adds the product of a panel, `depth` elements deep, and quantized columns to `sums`.
    quantized_tiles::quantized_tiles(
        coding: Coding, panel: &[f32], depth: usize, x: Columns<'_>, sums: Sums<'_>
    );

    /// `b` repeats to the length of `a`.
    rows::binary(kind: Binary, a: &[f32], b: &[f32], out: &mut [f32]);
    /// `x * scale + bias`
    rows::affine(x: &[f32], scale: f32, bias: f32, out: &mut [f32]);
    /// Each activation, times `up` if there is one.
    math::activate(kind: Activation, x: &[f32], up: Option<&[f32]>, out: &mut [f32]);
    rows::sum(x: &[f32]) -> f32;
    /// Stores `x - centre`, and gives the sum of its squares.
    rows::centre(x: &[f32], centre: f32, out: &mut [f32]) -> f32;
    rows::scale(x: &mut [f32], factor: f32);
    /// Turns pairs by `turns`, which has each cosine and sine in the places of its pair.
    rows::rotate(x: &[f32], turns: &[f32], neighbours: bool, out: &mut [f32]);
    /// Adds `mask * slope` to the scores, and hides those where it is minus infinity.
    rows::apply_mask(scores: &mut [f32], mask: &[f32], slope: f32);
    /// `cap * tanh(x / cap)`
    math::soft_cap(x: &mut [f32], cap: f32);
    /// Turns more scores into weights that are not yet normalized, and gives the factor on the
    /// earlier ones.
    rows::weigh(running: &mut RunningSoftMax, scores: &mut [f32]) -> f32;
    /// Takes a state through one token, with one yield for each of its rows.
    rows::advance(token: &Recurrence<'_>, state: &mut [f32], yields: &mut [f32]);
}
