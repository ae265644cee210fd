//! Quantized rows against many columns.
//!
//! A panel of rows is unpacked once, with each word of a vector on a row of its own: for each
//! group, its codes four to a word, then its scale, then its offset. Every column then passes over
//! the panel, and no sum ever crosses a vector.

use super::quantized::{accumulate, is_signed, settle};
use super::span::{Coding, SIGNED};
use super::unpack::{Parts, Vector};
use super::{Columns, Matrix, Sums};
use crate::simd::Simd;

#[inline(always)]
pub(super) fn pack_quantized<S: Simd>(s: S, coding: Coding, matrix: Matrix<'_>, panel: &mut [f32]) {
    match coding.group {
        16 => pack::<S, 16>(s, matrix, panel),
        _ => pack::<S, 32>(s, matrix, panel),
    }
}

#[inline(always)]
fn pack<S: Simd, const GROUP: usize>(s: S, matrix: Matrix<'_>, panel: &mut [f32]) {
    let (height, runs, lines) = (2 * S::WIDTH, GROUP / 16, GROUP / 4 + 2);
    let (quads, mut parts) = (matrix.len.div_ceil(4 * GROUP), Parts::default());
    for half in 0..2 {
        let mut rows = [matrix.lanes::<S>(0, 0); 4];
        unroll!(row in [0, 1, 2, 3] below 4 => {
            rows[row] = matrix.lanes::<S>(half * S::WIDTH + row, 4);
        });
        for (quad, out) in panel.chunks_exact_mut(4 * lines * height).take(quads).enumerate() {
            parts.unpack(s, &matrix, &rows, quad);
            let out = &mut out[half * S::WIDTH..];
            for (run, codes) in parts.codes[..4 * runs].iter().enumerate() {
                let line = run / runs * lines + run % runs * 4;
                store_transposed(s, loaded(s, codes), &mut out[line * height..], height);
            }
            for (line, factors) in (lines - 2..).zip(&parts.scaling) {
                store_transposed(s, loaded(s, factors), &mut out[line * height..], lines * height);
            }
        }
    }
}

#[inline(always)]
fn loaded<S: Simd>(s: S, [a, b, c, d]: &[Vector; 4]) -> [S::I; 4] {
    [s.to_bits(s.load(a)), s.to_bits(s.load(b)), s.to_bits(s.load(c)), s.to_bits(s.load(d))]
}

/// Stores word `i` of every lane of four vectors at `i * step`.
#[inline(always)]
pub(super) fn store_transposed<S: Simd>(s: S, vectors: [S::I; 4], out: &mut [f32], step: usize) {
    let words = s.transpose(vectors);
    unroll!(word in [0, 1, 2, 3] below 4 => {
        s.store(&mut out[word * step..], s.with_bits(words[word]));
    });
}

#[inline(always)]
pub(super) fn quantized_tiles<S: Simd>(
    s: S,
    coding: Coding,
    panel: &[f32],
    depth: usize,
    x: Columns<'_>,
    sums: Sums<'_>,
) {
    match (coding.group, coding.top) {
        (16, ..=7) => tiles::<S, 16, 7>(s, panel, depth, x, sums),
        (16, SIGNED) => tiles::<S, 16, SIGNED>(s, panel, depth, x, sums),
        (16, _) => tiles::<S, 16, 63>(s, panel, depth, x, sums),
        (_, ..=15) => tiles::<S, 32, 15>(s, panel, depth, x, sums),
        (_, SIGNED) => tiles::<S, 32, SIGNED>(s, panel, depth, x, sums),
        _ => tiles::<S, 32, 31>(s, panel, depth, x, sums),
    }
}

#[inline(always)]
fn tiles<S: Simd, const GROUP: usize, const TOP: usize>(
    s: S,
    panel: &[f32],
    depth: usize,
    x: Columns<'_>,
    sums: Sums<'_>,
) {
    let mut done = 0;
    while done < x.starts.len() {
        let x = Columns { words: x.words, starts: &x.starts[done..] };
        let sums = Sums { words: &mut sums.words[done * sums.stride..], stride: sums.stride };
        done += match x.starts.len() {
            6.. if S::MANY_REGISTERS => tile::<S, GROUP, TOP, 6>(s, panel, depth, x, sums),
            4.. => tile::<S, GROUP, TOP, 4>(s, panel, depth, x, sums),
            2.. => tile::<S, GROUP, TOP, 2>(s, panel, depth, x, sums),
            _ => tile::<S, GROUP, TOP, 1>(s, panel, depth, x, sums),
        };
    }
}

/// Takes the first `N` columns over the panel, and gives `N`.
#[inline(always)]
fn tile<S: Simd, const GROUP: usize, const TOP: usize, const N: usize>(
    s: S,
    panel: &[f32],
    depth: usize,
    x: Columns<'_>,
    mut sums: Sums<'_>,
) -> usize {
    let (height, steps, groups) = (2 * S::WIDTH, GROUP / 4, depth / GROUP);
    let group_words = (steps + 2) * height;
    // The steps that a partial sum can take before it must be settled.
    let stint = if is_signed::<S>(TOP) { steps } else { steps.min(S::HEADROOM / TOP) };
    // Given the steps as straight code, the compiler reorders them and runs out of registers.
    let hidden_stint = if S::MANY_REGISTERS || N < 4 {
        stint
    } else {
        std::hint::black_box(stint).clamp(1, stint)
    };
    let mut totals = sums.load::<S, N>(s);
    for (quad, panel) in panel[..groups * group_words].chunks(4 * group_words).enumerate() {
        let mut quads = [x.words; N];
        for (words, start) in quads.iter_mut().zip(&x.starts[..N]) {
            *words = &words[start + quad * (GROUP + 8)..][..GROUP + 8];
        }
        for (group, panel) in (0..4).zip(panel.chunks_exact(group_words)) {
            let mut ints = [[s.splat_word(0); 2]; N];
            for first in (0..steps).step_by(stint) {
                let mut partial = [[s.splat_word(0); 2]; N];
                for step in first..first + hidden_stint {
                    let [low, high] = line(s, &panel[step * height..]);
                    for (partial, words) in partial.iter_mut().zip(quads) {
                        let x = s.to_bits(s.splat(words[group * steps + step]));
                        partial[0] = accumulate(s, TOP, partial[0], s.to_bits(low), x);
                        partial[1] = accumulate(s, TOP, partial[1], s.to_bits(high), x);
                    }
                }
                for (ints, partial) in ints.iter_mut().zip(partial) {
                    ints[0] = s.add_ints(ints[0], settle(s, TOP, partial[0]));
                    ints[1] = s.add_ints(ints[1], settle(s, TOP, partial[1]));
                }
            }
            let scales = line(s, &panel[steps * height..]);
            let offsets = line(s, &panel[(steps + 1) * height..]);
            for column in 0..N {
                let words = quads[column];
                let (scale, sum) =
                    (s.splat(words[GROUP + group]), s.splat(words[GROUP + 4 + group]));
                unroll!(half in [0, 1] below 2 => {
                    let total = &mut totals[column][half];
                    if !is_signed::<S>(TOP) {
                        *total = s.mul_add(offsets[half], sum, *total);
                    }
                    let product = s.to_float(ints[column][half]);
                    *total = s.mul_add(product, s.mul(scales[half], scale), *total);
                });
            }
        }
    }
    sums.store(s, totals);
    N
}

/// One word of each of a panel's rows.
#[inline(always)]
pub(super) fn line<S: Simd>(s: S, words: &[f32]) -> [S::F; 2] {
    let words = &words[..2 * S::WIDTH];
    [s.load(words), s.load(&words[S::WIDTH..])]
}

impl Sums<'_> {
    /// A panel's results for the first `N` columns.
    #[inline(always)]
    pub(super) fn load<S: Simd, const N: usize>(&self, s: S) -> [[S::F; 2]; N] {
        let mut totals = [[s.splat(0.0); 2]; N];
        for (column, total) in totals.iter_mut().enumerate() {
            *total = line(s, &self.words[column * self.stride..]);
        }
        totals
    }

    #[inline(always)]
    pub(super) fn store<S: Simd, const N: usize>(&mut self, s: S, totals: [[S::F; 2]; N]) {
        for (column, total) in totals.iter().enumerate() {
            let words = &mut self.words[column * self.stride..][..2 * S::WIDTH];
            s.store(words, total[0]);
            s.store(&mut words[S::WIDTH..], total[1]);
        }
    }
}
