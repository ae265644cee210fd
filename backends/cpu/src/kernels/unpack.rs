//! Takes quantized rows apart a quad at a time. Only that step is compiled for each type, and the
//! kernels that make panels or floats of the parts serve them all.

use bytemuck::cast_slice;

use super::Matrix;
use super::formats::{self, Visitor};
use super::span::{Coding, Format, SIGNED, Span};
use crate::simd::{Lanes, MAX_WIDTH, Simd};

/// Room for a vector of any width.
pub(super) type Vector = [f32; MAX_WIDTH];

/// What [`Simd::look_up`] takes to make a word of each of 16 bytes.
const SPREAD: [u8; 64] = {
    let (mut indices, mut byte) = ([128; 64], 0);
    while byte < 16 {
        indices[4 * byte] = byte as u8;
        byte += 1;
    }
    indices
};

/// One quad of up to four vectors of rows.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Parts {
    /// [`Span::codes`], by run.
    pub(super) codes: [[Vector; 4]; 8],
    /// [`Format::scaling`]
    pub(super) scaling: [[Vector; 4]; 2],
}

impl Parts {
    /// Takes a quad of `rows`, which are some of the matrix's.
    #[inline(always)]
    pub(super) fn unpack<S: Simd>(
        &mut self,
        s: S,
        matrix: &Matrix<'_>,
        rows: &[Lanes<'_>],
        quad: usize,
    ) {
        formats::dispatch(s, matrix.dtype, Unpack { rows, len: matrix.len, quad, parts: self });
    }
}

struct Unpack<'a> {
    rows: &'a [Lanes<'a>],
    len: usize,
    quad: usize,
    parts: &'a mut Parts,
}

impl<S: Simd> Visitor<S> for Unpack<'_> {
    #[inline(always)]
    fn visit<F: Format>(self, s: S) {
        let Self { rows, len, quad, parts } = self;
        let (index, within, runs) = (quad / F::QUADS, quad % F::QUADS, F::GROUP / 4);
        let blocks = Span::<F>::blocks_at(index, len);
        for (row, lanes) in (0..4).zip(rows) {
            let span = Span::<F>::new::<S>(lanes, index, blocks);
            if within == 0 {
                span.prefetch(s);
            }
            unroll!(run in [0, 1, 2, 3, 4, 5, 6, 7] below runs => {
                s.store(&mut parts.codes[run][row], s.with_bits(span.codes(s, runs * within + run)));
            });
            let [scales, offsets] = F::scaling(s, &span, within);
            s.store(&mut parts.scaling[0][row], scales);
            s.store(&mut parts.scaling[1][row], offsets);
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
    let (runs, mut parts) = (coding.group / 4, Parts::default());
    // Signed codes are made unsigned, unless they already are.
    let zero = if coding.top == SIGNED { 128 } else { coding.zero };
    let (flip, less_zero) = (s.splat_byte(zero - coding.zero::<S>()), s.splat(-f32::from(zero)));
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
                let [scales, offsets] =
                    [0, 1].map(|i| parts.scaling[i][vector].as_chunks::<4>().0[lane]);
                let offsets = if coding.has_offsets() { offsets } else { [-0.0; 4] };
                let out = out[(first + row) * stride..][elements.clone()].as_chunks_mut::<16>().0;
                for (run, (out, codes)) in out.iter_mut().zip(&parts.codes).enumerate() {
                    let codes = s.xor(s.repeat(cast_slice(&codes[vector][4 * lane..])), flip);
                    let group = (run >> (runs / 8)) % 4;
                    let (scale, offset) = (s.splat(scales[group]), s.splat(offsets[group]));
                    unroll!(part in [0, 1, 2, 3] below 16 / S::WIDTH => {
                        let words = s.look_up(codes, s.load_bytes(&SPREAD[4 * S::WIDTH * part..]));
                        let levels = s.add(s.to_float(words), less_zero);
                        s.store(&mut out[S::WIDTH * part..], s.mul_add(levels, scale, offset));
                    });
                }
            }
        }
    }
}
