//! Pieces for types whose codes name four or eight elements of a table.

use bytemuck::{Pod, bytes_of, cast_slice};

use super::span::{Format, Span, quads, read};
use crate::simd::Simd;

/// For seven signs: ones in the byte of each negative element. The eighth makes their count even.
static EVEN_SIGNS: [[u8; 8]; 128] = {
    let (mut masks, mut index) = ([[0; 8]; 128], 0usize);
    while index < 8 * 128 {
        let (seven, element) = (index / 8, index % 8);
        let signs = seven | (seven.count_ones() as usize) << 7;
        masks[seven][element] = 255 * (signs >> element & 1) as u8;
        index += 1;
    }
    masks
};

impl<F: Format> Span<'_, F> {
    /// A run made of what `piece` gives for a block and the number of each piece in it.
    #[inline(always)]
    pub(super) fn pieces<S: Simd, T: Pod>(
        &self,
        s: S,
        run: usize,
        piece: impl Fn(&[u8], usize) -> T,
    ) -> S::I {
        let (mut pieces, count) = ([T::zeroed(); 16], 16 / size_of::<T>());
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            unroll!(index in [0, 1, 2, 3] below count => {
                pieces[lane * count + index] = piece(self.block(lane, 0), run * count + index);
            });
        });
        s.load_bytes(bytes_of(&pieces))
    }

    /// A run of the codebook's entries, each a `T`, by the code that `code` finds for each.
    #[inline(always)]
    pub(super) fn entries<S: Simd, T: Pod>(
        &self,
        s: S,
        run: usize,
        code: impl Fn(&[u8], usize) -> u32,
    ) -> S::I {
        self.pieces(
            s,
            run,
            #[inline(always)]
            |block, index| {
                read::<T>(cast_slice(F::LEVELS), code(block, index) as usize * size_of::<T>())
            },
        )
    }

    /// Gives a run of magnitudes the seven signs that `signs` finds for every eight.
    #[inline(always)]
    pub(super) fn with_even_signs<S: Simd>(
        &self,
        s: S,
        run: usize,
        magnitudes: S::I,
        signs: impl Fn(&[u8], usize) -> u32,
    ) -> S::I {
        let mask = self.pieces(
            s,
            run,
            #[inline(always)]
            |block, index| u64::from_ne_bytes(EVEN_SIGNS[signs(block, index) as usize % 128]),
        );
        negate(s, magnitudes, mask, s.and(mask, s.splat_byte(1)))
    }

    /// Gives a run of magnitudes the signs at `at`, where each element has a bit.
    #[inline(always)]
    pub(super) fn with_signs<S: Simd>(
        &self,
        s: S,
        run: usize,
        magnitudes: S::I,
        at: usize,
    ) -> S::I {
        let ones = self.flags(s, run, at);
        negate(s, magnitudes, s.look_up(s.splat_word(0xff00), ones), ones)
    }

    /// The odd numbers that four factors of `width` bits, in the two bytes at `at`, stand for.
    #[inline(always)]
    pub(super) fn odd_factors<S: Simd>(&self, s: S, at: usize, width: usize) -> S::F {
        // Each is masked where it lies, and moved into place by the multiplication.
        let all = self.each_group(
            s,
            #[inline(always)]
            |block, _| read::<u16>(block, at).into(),
        );
        let places = [1u32, 1 << width, 1 << (2 * width), 1 << (3 * width)];
        let own = s.and(all, quads(s, places.map(|place| place * (places[1] - 1))));
        let twice = s.with_bits(quads(s, places.map(|place| 2.0 / place as f32)));
        s.mul_add(s.to_float(own), twice, s.splat(1.0))
    }

    /// The scaling of a block that starts with its scale, from its groups' factors and their unit.
    #[inline(always)]
    pub(super) fn scaled<S: Simd>(&self, s: S, factors: S::F, unit: f32) -> [S::F; 2] {
        [s.mul(s.mul(self.half(s, 0), s.splat(unit)), factors); 2]
    }
}

/// The odd number that each factor stands for.
#[inline(always)]
pub(super) fn odd<S: Simd>(s: S, factors: S::I) -> S::F {
    s.mul_add(s.to_float(factors), s.splat(2.0), s.splat(1.0))
}

/// Negates the bytes where `mask` is 255 and `ones` is 1. None is 0, so no sum leaves its byte.
#[inline(always)]
fn negate<S: Simd>(s: S, magnitudes: S::I, mask: S::I, ones: S::I) -> S::I {
    s.add_ints(s.xor(magnitudes, mask), ones)
}
