//! Quantized rows against one column, with each lane on a row of its own.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Matrix;
use super::formats::{self, Visitor};
use super::math::ROUNDER;
use super::span::{Coding, Format, SIGNED, Span};
use crate::simd::Simd;

/// Keeps the inverse of a scale finite.
const SMALLEST: f32 = 1e-35;

/// Every 32 elements get a scale of their own. Elements past the column's end are zeros.
#[inline(always)]
pub(super) fn quantize<S: Simd>(_: S, coding: Coding, values: &[f32], out: &mut [f32]) {
    let on_sums = match coding.zero::<S>() {
        0 => 1,
        zero => -i32::from(zero),
    };
    match coding.group {
        16 => quantize_groups::<16>(values, on_sums, out),
        _ => quantize_groups::<32>(values, on_sums, out),
    }
}

#[inline(always)]
fn quantize_groups<const GROUP: usize>(values: &[f32], on_sums: i32, out: &mut [f32]) {
    for (values, quad) in values.chunks(4 * GROUP).zip(out.chunks_exact_mut(GROUP + 8)) {
        quad.fill(0.0);
        let (codes, scaling) = quad.split_at_mut(GROUP);
        let codes = cast_slice_mut::<f32, i8>(codes).as_chunks_mut::<32>().0;
        for (block, (values, codes)) in values.as_chunks::<32>().0.iter().zip(codes).enumerate() {
            // Compared as integers, so that a NaN is the largest and spreads to the result.
            let mut largest = SMALLEST.to_bits();
            for value in values {
                largest = value.abs().to_bits().max(largest);
            }
            let largest = f32::from_bits(largest);
            let (scale, factor) = (largest / 127.0, 127.0 / largest);
            for (code, value) in codes.iter_mut().zip(values) {
                *code = (value * factor + ROUNDER).to_bits() as i8;
            }
            for (part, codes) in codes.chunks_exact(GROUP).enumerate() {
                let sum = codes.iter().fold(0i32, |sum, &code| sum.wrapping_add(code.into()));
                let group = block * (32 / GROUP) + part;
                (scaling[group], scaling[4 + group]) = (scale, scale * (on_sums * sum) as f32);
            }
        }
    }
}

/// Whether codes up to `top` go through [`Simd::accumulate_signed`], and so have no offset.
pub(super) const fn is_signed<S: Simd>(top: usize) -> bool {
    top == SIGNED && S::SIGNED_PRODUCTS
}

/// One step of a sum of products of codes up to `top`.
#[inline(always)]
pub(super) fn accumulate<S: Simd>(s: S, top: usize, partial: S::I, codes: S::I, x: S::I) -> S::I {
    if is_signed::<S>(top) {
        s.accumulate_signed(partial, codes, x)
    } else {
        s.accumulate(partial, codes, x)
    }
}

/// The end of a sum that [`accumulate`] made.
#[inline(always)]
pub(super) fn settle<S: Simd>(s: S, top: usize, partial: S::I) -> S::I {
    if is_signed::<S>(top) { partial } else { s.settle(partial) }
}

#[inline(always)]
pub(super) fn quantized_dots<S: Simd>(s: S, matrix: Matrix<'_>, x: &[f32], out: &mut [f32]) {
    formats::dispatch(s, matrix.dtype, Dots { matrix, x, out });
}

struct Dots<'a> {
    matrix: Matrix<'a>,
    x: &'a [f32],
    out: &'a mut [f32],
}

impl<S: Simd> Visitor<S> for Dots<'_> {
    #[inline(always)]
    fn visit<F: Format>(self, s: S) {
        let Self { matrix, x, out } = self;
        let (whole, span_words) = (matrix.len / F::SPAN, F::QUADS * F::CODING.quad_words());
        // Lanes take rows far apart, so that each reads one long stream.
        let step = matrix.rows.div_ceil(S::LANES);
        for first in 0..step {
            let (rows, mut sums) = (matrix.lanes::<S>(first, step), [s.splat(0.0); 2]);
            for (index, x) in x[..whole * span_words].chunks_exact(span_words).enumerate() {
                let span = Span::<F>::new::<S>(&rows, index, F::BLOCKS);
                span.prefetch(s);
                add_span(s, &span, x, &mut sums);
            }
            if F::BLOCKS > 1 && matrix.len > whole * F::SPAN {
                let span =
                    Span::<F>::new::<S>(&rows, whole, Span::<F>::blocks_at(whole, matrix.len));
                add_span(s, &span, &x[whole * span_words..][..span_words], &mut sums);
            }
            let words = s.words(s.add(sums[0], sums[1]));
            for (lane, &[a, b, c, d]) in words.as_chunks().0[..S::LANES].iter().enumerate() {
                out[(first + lane * step).min(matrix.rows - 1)] = (a + b) + (c + d);
            }
        }
    }
}

/// Adds a span's products to two sums, which alternate so that neither holds up the next quad.
#[inline(always)]
fn add_span<S: Simd, F: Format>(s: S, span: &Span<'_, F>, x: &[f32], sums: &mut [S::F; 2]) {
    if F::HAS_CODEBOOK {
        // No shift depends on the quad here, so a loop is as fast, and far less to compile.
        for quad in 0..F::QUADS {
            add_quad(s, span, quad, x, sums);
        }
    } else {
        unroll!(quad in [0, 1, 2, 3] below F::QUADS => { add_quad(s, span, quad, x, sums) });
    }
}

#[inline(always)]
fn add_quad<S: Simd, F: Format>(
    s: S,
    span: &Span<'_, F>,
    quad: usize,
    x: &[f32],
    sums: &mut [S::F; 2],
) {
    let x: &[u8] = cast_slice(&x[quad * F::CODING.quad_words()..]);
    let totals = match const { S::LANES == 2 && F::IN_PAIRS } {
        true => totals_along_rows(s, span, quad, x),
        false => totals_across_rows(s, span, quad, x),
    };
    let [scales, offsets] = F::scaling(s, span, quad);
    let x_scales = s.with_bits(s.repeat(&x[4 * F::GROUP..]));
    let x_sums = s.with_bits(s.repeat(&x[4 * F::GROUP + 16..]));
    let sum = if is_signed::<S>(F::CODING.top) {
        s.mul_add(totals, s.mul(scales, x_scales), sums[0])
    } else if F::CODING.zero::<S>() > 0 {
        s.mul_add(scales, s.mul_add(totals, x_scales, x_sums), sums[0])
    } else {
        s.mul_add(totals, s.mul(scales, x_scales), s.mul_add(offsets, x_sums, sums[0]))
    };
    *sums = [sums[1], sum];
}

/// The products of each group of a quad with the column's bytes.
#[inline(always)]
fn totals_across_rows<S: Simd, F: Format>(s: S, span: &Span<'_, F>, quad: usize, x: &[u8]) -> S::F {
    let (top, runs) = (F::CODING.top, F::GROUP / 16);
    let mut groups = [s.splat_word(0); 4];
    unroll!(group in [0, 1, 2, 3] below 4 => {
        unroll!(part in [0, 1] below runs => {
            let run = group * runs + part;
            let (codes, x) = (span.codes(s, 4 * runs * quad + run), s.repeat(&x[16 * run..]));
            groups[group] = accumulate(s, top, groups[group], codes, x);
        });
    });
    s.to_float(match is_signed::<S>(top) {
        true => s.totals(groups, 4 * 127 * top * runs),
        false => s.partial_totals(groups, top * runs),
    })
}

/// The same for two lanes and groups of 16, with one shuffle in place of many half loads.
#[inline(always)]
fn totals_along_rows<S: Simd, F: Format>(s: S, span: &Span<'_, F>, quad: usize, x: &[u8]) -> S::F {
    let mut pairs = [s.splat_word(0); 4];
    unroll!(index in [0, 1, 2, 3] below 4 => {
        let (lane, run) = (index / 2, index % 2 * 2);
        let (codes, x) = (span.neighbours(s, lane, 4 * quad + run), s.load_bytes(&x[16 * run..]));
        pairs[index] = s.accumulate(pairs[index], codes, x);
    });
    let w = s.words(s.to_float(s.partial_totals(pairs, F::CODING.top)));
    s.load(&[w[0], w[4], w[1], w[5], w[2], w[6], w[3], w[7]])
}
