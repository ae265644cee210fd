//! Takes quantized rows apart a quad at a time. Only that step is compiled for each type, and the
//! kernels that make panels or floats of the parts serve them all.

use bytemuck::cast_slice;

use super::Matrix;
use super::formats::{self, Visitor};
use super::span::{Coding, Format, Span};
use crate::simd::{Lanes, Simd};

/// One quad of up to four vectors of rows.
pub(super) struct Parts<S: Simd> {
    /// [`Span::codes`], by run.
    pub(super) codes: [[S::I; 4]; 8],
    /// [`Format::scaling`]
    pub(super) scaling: [[S::I; 4]; 2],
}

impl<S: Simd> Parts<S> {
    #[inline(always)]
    pub(super) fn new(s: S) -> Self {
        let zeros = [s.splat_word(0); 4];
        Self { codes: [zeros; 8], scaling: [zeros; 2] }
    }

    /// Takes a quad of `rows`, which are some of the matrix's.
    #[inline(always)]
    pub(super) fn unpack(&mut self, s: S, matrix: &Matrix<'_>, rows: &[Lanes<'_>], quad: usize) {
        formats::dispatch(s, matrix.dtype, Unpack { rows, len: matrix.len, quad, parts: self });
    }
}

struct Unpack<'a, S: Simd> {
    rows: &'a [Lanes<'a>],
    len: usize,
    quad: usize,
    parts: &'a mut Parts<S>,
}

impl<S: Simd> Visitor<S> for Unpack<'_, S> {
    #[inline(always)]
    fn visit<F: Format>(self, s: S) {
        let Self { rows, len, quad, parts } = self;
        let (index, within, runs) = (quad / F::QUADS, quad % F::QUADS, F::GROUP / 4);
        let blocks = Span::<F>::blocks_at(index, len);
        for (row, lanes) in rows.iter().enumerate() {
            let span = Span::<F>::new::<S>(lanes, index, blocks);
            if within == 0 {
                span.prefetch(s);
            }
            unroll!(run in [0, 1, 2, 3, 4, 5, 6, 7] below runs => {
                parts.codes[run][row] = span.codes(s, runs * within + run);
            });
            let [scales, offsets] = F::scaling(s, &span, within);
            (parts.scaling[0][row], parts.scaling[1][row]) =
                (s.to_bits(scales), s.to_bits(offsets));
        }
    }
}

#[inline(always)]
pub(super) fn dequantize<S: Simd>(
    s: S,
    coding: Coding,
    matrix: Matrix<'_>,
    out: &mut [f32],
    stride: usize,
) {
    let (runs, zero, mut parts) = (coding.group / 4, coding.zero::<S>(), Parts::new(s));
    let row_bytes = matrix.len / matrix.dtype.block_len() * matrix.dtype.block_bytes();
    for first in (0..matrix.rows).step_by(S::WIDTH) {
        let count = S::WIDTH.min(matrix.rows - first);
        let (mut rows, vectors) = ([[&[][..]; 4]; 4], count.div_ceil(S::LANES));
        for (vector, lanes) in rows[..vectors].iter_mut().enumerate() {
            *lanes = matrix.lanes::<S>(first + vector * S::LANES, 1);
        }
        (first..first + count).for_each(|row| matrix.prefetch_next(s, row, row_bytes));
        for quad in 0..matrix.len.div_ceil(16 * runs) {
            parts.unpack(s, &matrix, &rows[..vectors], quad);
            let elements = 16 * runs * quad..matrix.len.min(16 * runs * (quad + 1));
            for row in 0..count {
                let (vector, lane) = (row / S::LANES, row % S::LANES);
                let scales = s.words(s.with_bits(parts.scaling[0][vector]));
                let offsets = match coding.has_offsets() {
                    true => s.words(s.with_bits(parts.scaling[1][vector])),
                    false => s.words(s.splat(-0.0)),
                };
                let out = out[(first + row) * stride..][elements.clone()].as_chunks_mut::<16>().0;
                for (run, (out, codes)) in out.iter_mut().zip(&parts.codes).enumerate() {
                    let codes = s.words(s.with_bits(codes[vector]));
                    let codes = cast_slice::<f32, u8>(&codes).as_chunks::<16>().0[lane];
                    let group = 4 * lane + (run >> (runs / 8)) % 4;
                    let (scale, offset) = (scales[group], offsets[group]);
                    for (out, code) in out.iter_mut().zip(codes) {
                        *out = f32::from(code.wrapping_sub(zero).cast_signed()) * scale + offset;
                    }
                }
            }
        }
    }
}
