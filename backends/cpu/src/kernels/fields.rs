//! Pieces for types that keep codes and scales in fields of bits.

use super::span::{Format, Span, quads};
use crate::simd::Simd;

impl<F: Format> Span<'_, F> {
    /// A run of a small block whose 16 bytes at `at` hold the low halves, then the high ones.
    #[inline(always)]
    pub(super) fn nibbles<S: Simd>(&self, s: S, run: usize, at: usize) -> S::I {
        bits(s, self.bytes(s, run / 2, at), run % 2 * 4, 4, 0)
    }

    /// As `nibbles`, after four bytes with each code's fifth bit.
    #[inline(always)]
    pub(super) fn five_bits<S: Simd>(&self, s: S, run: usize, at: usize) -> S::I {
        let fifth = ones(s, self.bytes(s, run / 2, at), 2 * (run % 2));
        s.xor(self.nibbles(s, run, at + 4), s.shift_left(fifth, 4))
    }

    /// A run of the single bits that follow one another from `at`, each as a byte.
    #[inline(always)]
    pub(super) fn flags<S: Simd>(&self, s: S, run: usize, at: usize) -> S::I {
        let in_quad = run % (F::GROUP / 4);
        ones(s, self.bytes(s, 0, at + 2 * (run - in_quad)), 2 * in_quad)
    }

    /// A run of a large block's codes of `width` bits, moved up to bit `to`. They lie at `at`, in
    /// stretches of `stretch` bytes whose every byte serves elements `stretch` apart.
    #[inline(always)]
    pub(super) fn plane<S: Simd>(
        &self,
        s: S,
        run: usize,
        [at, stretch, width, to]: [usize; 4],
    ) -> S::I {
        let (first, per_byte) = (16 * run, 8 / width);
        let byte = at + first / (stretch * per_byte) * stretch + first % stretch;
        bits(s, self.bytes(s, 0, byte), first / stretch % per_byte * width, width, to)
    }
}

/// The `width` bits from bit `from` of each byte, moved to bit `to`.
#[inline(always)]
pub(super) fn bits<S: Simd>(s: S, v: S::I, from: usize, width: usize, to: usize) -> S::I {
    let moved = if from >= to { s.shift_right(v, from - to) } else { s.shift_left(v, to - from) };
    s.and(moved, s.splat_byte((((1 << width) - 1) << to) as u8))
}

/// The 16 bits from byte `first` of each lane, each as a byte.
#[inline(always)]
fn ones<S: Simd>(s: S, v: S::I, first: usize) -> S::I {
    let (low, high) = ([first as u8; 4], [first as u8 + 1; 4]);
    let spread = s.look_up(v, quads(s, [low, low, high, high]));
    let own = s.repeat(&[1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128]);
    s.min_bytes(s.and(spread, own), s.splat_byte(1))
}

/// Four bytes of each lane, as integers.
#[inline(always)]
pub(super) fn pick<S: Simd>(s: S, v: S::I, [a, b, c, d]: [u8; 4]) -> S::I {
    s.look_up(
        v,
        quads(s, [[a, 128, 128, 128], [b, 128, 128, 128], [c, 128, 128, 128], [d, 128, 128, 128]]),
    )
}

/// The four bytes from `first` of each lane, as integers.
#[inline(always)]
pub(super) fn four<S: Simd>(s: S, v: S::I, first: usize) -> S::I {
    let first = first as u8;
    pick(s, v, [first, first + 1, first + 2, first + 3])
}

/// The scaling of a block with `d` and `dmin` at `at`, from its integer scales and minima.
#[inline(always)]
pub(super) fn with_minima<S: Simd, F: Format>(
    s: S,
    span: &Span<'_, F>,
    at: usize,
    ints: [S::I; 2],
) -> [S::F; 2] {
    let (d, dmin) = (span.half(s, at), s.mul(span.half(s, at + 2), s.splat(-1.0)));
    [s.mul(d, s.to_float(ints[0])), s.mul(dmin, s.to_float(ints[1]))]
}

/// The scaling of Q4_K and Q5_K.
#[inline(always)]
pub(super) fn six_bit_scaling<S: Simd, F: Format>(
    s: S,
    span: &Span<'_, F>,
    quad: usize,
) -> [S::F; 2] {
    let head = span.bytes(s, 0, 0);
    let (mut ints, rest) = ([four(s, head, 4), four(s, head, 8)], four(s, head, 12));
    unroll!(which in [0, 1] below 2 => {
        ints[which] = match quad {
            0 => bits(s, ints[which], 0, 6, 0),
            _ => s.xor(bits(s, rest, 4 * which, 4, 0), bits(s, ints[which], 6, 2, 4)),
        };
    });
    with_minima(s, span, 0, ints)
}
