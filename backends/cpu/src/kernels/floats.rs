//! Conversions and products of the types without blocks.

use bytemuck::cast_slice;
use ggbay_core::DType;

use super::formats::coding;
use super::quantized_tiles::{line, store_transposed};
use super::unpack::dequantize;
use super::{Columns, Matrix, Sums};
use crate::simd::{MAX_WIDTH, Simd};

const F32: u32 = DType::F32.id();

#[inline(always)]
const fn size<const DTYPE: u32>() -> usize {
    const { DType::from_id(DTYPE).expect("a type's id").block_bytes() }
}

/// Lists the types once, each with how a vector of it is loaded. Kernels take a type by its id.
macro_rules! floats {
    (|$s:ident, $bytes:ident| $($name:ident => $load:expr,)*) => {
        /// Whether the type has the kernels for floats.
        pub(crate) fn is_float(dtype: DType) -> bool {
            matches!(dtype, $(DType::$name)|*)
        }

        #[inline(always)]
        fn load<S: Simd, const DTYPE: u32>($s: S, $bytes: &[u8]) -> S::F {
            $(if const { DTYPE == DType::$name.id() } { return $load; })*
            unreachable!("not the id of a float")
        }

        #[inline(always)]
        pub(super) fn widen<S: Simd>(s: S, matrix: Matrix<'_>, out: &mut [f32], stride: usize) {
            match matrix.dtype {
                $(DType::$name => widen_as::<S, { DType::$name.id() }>(s, matrix, out, stride),)*
                dtype => dequantize(s, coding(dtype).expect("a readable type"), matrix, out, stride),
            }
        }

        #[inline(always)]
        pub(super) fn float_dots<S: Simd>(s: S, matrix: Matrix<'_>, x: &[f32], out: &mut [f32]) {
            match matrix.dtype {
                $(DType::$name => dots_as::<S, { DType::$name.id() }>(s, matrix, x, out),)*
                dtype => unreachable!("{dtype} is not a float"),
            }
        }
    };
}

floats! {
    |s, bytes|
    F32 => s.with_bits(s.load_bytes(bytes)),
    F16 => s.load_f16(bytes),
    BF16 => s.load_bf16(bytes),
    F8_E4M3 => {
        // As a 16-bit float it is 256 times too small, with its sign in the exponent's top bit
        // too. The carry clears that, or sets it for NaN.
        let mut halves = [0i16; MAX_WIDTH];
        for (half, byte) in halves.iter_mut().zip(&bytes[..S::WIDTH]) {
            let moved = i16::from(byte.cast_signed()) << 7;
            *half = moved ^ (moved + 0x80) & 0x4000;
        }
        s.mul(s.load_f16(cast_slice(&halves)), s.splat(256.0))
    },
}

/// Less than a vector, with zeros after it.
#[inline(always)]
fn load_rest<S: Simd, const DTYPE: u32>(s: S, bytes: &[u8]) -> S::F {
    let mut padded = [0; 4 * MAX_WIDTH];
    padded[..bytes.len()].copy_from_slice(bytes);
    load::<S, DTYPE>(s, &padded)
}

#[inline(always)]
fn widen_as<S: Simd, const DTYPE: u32>(s: S, matrix: Matrix<'_>, out: &mut [f32], stride: usize) {
    for row in 0..matrix.rows {
        matrix.prefetch_next(s, row, matrix.len * size::<DTYPE>());
        let from = matrix.row(row)[..matrix.len * size::<DTYPE>()]
            .chunks_exact(S::WIDTH * size::<DTYPE>());
        let mut to = out[row * stride..][..matrix.len].chunks_exact_mut(S::WIDTH);
        let rest = from.remainder();
        for (from, to) in from.zip(&mut to) {
            s.store(to, load::<S, DTYPE>(s, from));
        }
        if !rest.is_empty() {
            let words = s.words(load_rest::<S, DTYPE>(s, rest));
            to.into_remainder().copy_from_slice(&words[..rest.len() / size::<DTYPE>()]);
        }
    }
}

#[inline(always)]
pub(super) fn narrow_to_f16<S: Simd>(s: S, values: &[f32], out: &mut [u8]) {
    let (from, mut to) = (values.chunks_exact(S::WIDTH), out.chunks_exact_mut(2 * S::WIDTH));
    let rest = from.remainder();
    for (from, to) in from.zip(&mut to) {
        s.store_f16(to, s.load(from));
    }
    if !rest.is_empty() {
        let mut halves = [0; 2 * MAX_WIDTH];
        s.store_f16(&mut halves, load_rest::<S, F32>(s, cast_slice(rest)));
        to.into_remainder().copy_from_slice(&halves[..2 * rest.len()]);
    }
}

#[inline(always)]
fn dots_as<S: Simd, const DTYPE: u32>(s: S, matrix: Matrix<'_>, x: &[f32], out: &mut [f32]) {
    let (x, vector) = (&x[..matrix.len], S::WIDTH * size::<DTYPE>());
    // Four rows share each load of `x`. They lie far apart, so that each is one long stream.
    let step = matrix.rows.div_ceil(4);
    for first in 0..step {
        let (mut rows, mut sums) = ([matrix.bytes; 4], [[s.splat(0.0); 2]; 4]);
        unroll!(row in [0, 1, 2, 3] below 4 => {
            rows[row] = &matrix.row(first + row * step)[..matrix.len * size::<DTYPE>()];
        });
        let pairs = x.chunks_exact(2 * S::WIDTH);
        let rest = pairs.remainder();
        for x in pairs {
            let x = line(s, x);
            unroll!(row in [0, 1, 2, 3] below 4 => {
                let (here, later) = rows[row].split_at(2 * vector);
                s.prefetch(here.as_ptr().wrapping_add(1024));
                sums[row][0] = s.mul_add(load::<S, DTYPE>(s, here), x[0], sums[row][0]);
                sums[row][1] = s.mul_add(load::<S, DTYPE>(s, &here[vector..]), x[1], sums[row][1]);
                rows[row] = later;
            });
        }
        unroll!(row in [0, 1, 2, 3] below 4 => {
            let mut sum = s.add(sums[row][0], sums[row][1]);
            for (x, row) in rest.chunks(S::WIDTH).zip(rows[row].chunks(vector)) {
                let x = load_rest::<S, F32>(s, cast_slice(x));
                sum = s.mul_add(load_rest::<S, DTYPE>(s, row), x, sum);
            }
            out[(first + row * step).min(matrix.rows - 1)] = s.total(sum);
        });
    }
}

#[inline(always)]
pub(super) fn pack_floats<S: Simd>(s: S, rows: &[f32], stride: usize, panel: &mut [f32]) {
    let (height, bytes) = (2 * S::WIDTH, cast_slice(rows));
    let matrix = Matrix { dtype: DType::F32, bytes, stride: 4 * stride, rows: height, len: stride };
    for half in 0..2 {
        let mut lanes = [matrix.lanes::<S>(0, 0); 4];
        unroll!(row in [0, 1, 2, 3] below 4 => {
            lanes[row] = matrix.lanes::<S>(half * S::WIDTH + row, 4);
        });
        for (quad, out) in panel[..stride * height].chunks_exact_mut(4 * height).enumerate() {
            let mut vectors = [s.splat_word(0); 4];
            unroll!(row in [0, 1, 2, 3] below 4 => {
                vectors[row] = s.gather(&lanes[row], 16 * quad);
            });
            store_transposed(s, vectors, &mut out[half * S::WIDTH..], height);
        }
    }
}

#[inline(always)]
pub(super) fn float_tiles<S: Simd>(
    s: S,
    panel: &[f32],
    step: usize,
    depth: usize,
    x: Columns<'_>,
    sums: Sums<'_>,
) {
    let mut done = 0;
    while done < x.starts.len() {
        let x = Columns { words: x.words, starts: &x.starts[done..] };
        let sums = Sums { words: &mut sums.words[done * sums.stride..], stride: sums.stride };
        done += match x.starts.len() {
            8.. if S::MANY_REGISTERS => tile::<S, 8>(s, panel, step, depth, x, sums),
            6.. => tile::<S, 6>(s, panel, step, depth, x, sums),
            4.. => tile::<S, 4>(s, panel, step, depth, x, sums),
            3 => tile::<S, 3>(s, panel, step, depth, x, sums),
            2 => tile::<S, 2>(s, panel, step, depth, x, sums),
            _ => tile::<S, 1>(s, panel, step, depth, x, sums),
        };
    }
}

/// Takes the first `N` columns over the panel, and gives `N`.
#[inline(always)]
fn tile<S: Simd, const N: usize>(
    s: S,
    panel: &[f32],
    step: usize,
    depth: usize,
    x: Columns<'_>,
    mut sums: Sums<'_>,
) -> usize {
    let mut columns = [x.words; N];
    for (words, &start) in columns.iter_mut().zip(&x.starts[..N]) {
        *words = &words[start..][..depth];
    }
    let mut totals = sums.load::<S, N>(s);
    for (k, words) in (0..depth).zip(panel.chunks_exact(step.max(2 * S::WIDTH))) {
        let [low, high] = line(s, words);
        for (total, column) in totals.iter_mut().zip(columns) {
            let x = s.splat(column[k]);
            *total = [s.mul_add(low, x, total[0]), s.mul_add(high, x, total[1])];
        }
    }
    sums.store(s, totals);
    N
}
