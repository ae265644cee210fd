//! What the kernels need of a quantized type: byte codes, and a scale and an offset for each group.

use std::marker::PhantomData;

use ggbay_core::DType;
use ggbay_reference::__private::{Table, tables};

use crate::simd::{Lanes, MAX_WIDTH, Simd};

/// The largest code of a type whose codes are signed.
pub(super) const SIGNED: usize = 128;

/// What a product needs to know of a type once it is unpacked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Coding {
    /// Elements that share a scale: 16 or 32. Four groups are a quad.
    pub(super) group: usize,
    /// The largest code, or [`SIGNED`].
    pub(super) top: usize,
    /// The code that stands for 0, where that is all there is to a group's offset; or else 0.
    pub(super) zero: u8,
}

impl Coding {
    /// As `zero`, for the codes of [`Span::codes`]. Where it is not 0, a column's sums carry it,
    /// and so are multiplied by a group's scale and not its offset.
    pub(super) const fn zero<S: Simd>(self) -> u8 {
        if self.is_biased::<S>() { 128 } else { self.zero }
    }

    const fn is_biased<S: Simd>(self) -> bool {
        self.top == SIGNED && !S::SIGNED_PRODUCTS
    }

    /// Whether groups have offsets of their own.
    pub(super) const fn has_offsets(self) -> bool {
        self.zero == 0 && self.top != SIGNED
    }

    /// The words of a quad of a column: its bytes, its four scales, and its four sums.
    pub(super) const fn quad_words(self) -> usize {
        self.group + 8
    }

    /// The words that a quantized column of `len` elements takes.
    pub(crate) const fn column_words(self, len: usize) -> usize {
        len.div_ceil(4 * self.group) * self.quad_words()
    }

    /// The words that each row of `len` elements takes in a panel.
    pub(crate) const fn panel_words(self, len: usize) -> usize {
        self.column_words(len)
    }
}

/// A quantized type: an element is `scale * (code - zero) + offset`.
pub(super) trait Format: Sized {
    const DTYPE: DType;
    const CODING: Coding;
    /// Whether [`Span::neighbours`] works: an odd run lies 16 bytes after the one before it.
    const IN_PAIRS: bool;

    const BLOCK_LEN: usize = Self::DTYPE.block_len();
    const GROUP: usize = Self::CODING.group;
    /// Blocks in a [`Span`], which is the least that has both whole blocks and whole quads.
    const BLOCKS: usize = (4 * Self::GROUP).div_ceil(Self::BLOCK_LEN);
    const SPAN: usize = Self::BLOCKS * Self::BLOCK_LEN;
    const QUADS: usize = Self::SPAN / Self::GROUP / 4;
    /// The type's table, if it has one.
    const LEVELS: &[i8] = match tables(Self::DTYPE) {
        [table, ..] => table.levels,
        [] => &[],
    };
    /// Whether codes name several elements, and so are looked up one by one.
    const HAS_CODEBOOK: bool = matches!(tables(Self::DTYPE), [Table { width: 2.., .. }, ..]);

    /// The codes of the 16 elements from `16 * run` on.
    fn codes<S: Simd>(s: S, span: &Span<'_, Self>, run: usize) -> S::I;

    /// The scales of a quad's four groups, then their offsets; without those, the scales again.
    fn scaling<S: Simd>(s: S, span: &Span<'_, Self>, quad: usize) -> [S::F; 2];
}

/// The same stretch of one row for each lane.
pub(super) struct Span<'a, F> {
    lanes: Lanes<'a>,
    last_block: usize,
    format: PhantomData<F>,
}

impl<'a, F: Format> Span<'a, F> {
    const BYTES: usize = F::DTYPE.block_bytes();

    /// Span `index` of each row. At a row's end it may have fewer `blocks` than usual, and then
    /// the last one repeats.
    #[inline(always)]
    pub(super) fn new<S: Simd>(rows: &Lanes<'a>, index: usize, blocks: usize) -> Self {
        let mut lanes = *rows;
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            lanes[lane] = &rows[lane][index * F::BLOCKS * Self::BYTES..][..blocks * Self::BYTES];
        });
        Self { lanes, last_block: blocks - 1, format: PhantomData }
    }

    /// The blocks that span `index` has in a row of `len` elements.
    #[inline(always)]
    pub(super) fn blocks_at(index: usize, len: usize) -> usize {
        if F::BLOCKS == 1 { 1 } else { (len / F::BLOCK_LEN - index * F::BLOCKS).min(F::BLOCKS) }
    }

    /// Asks for what lies a little further along each row.
    #[inline(always)]
    pub(super) fn prefetch<S: Simd>(&self, s: S) {
        const AHEAD: usize = 1024;
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            for line in 0..(F::BLOCKS * Self::BYTES).div_ceil(64) {
                s.prefetch(self.lanes[lane].as_ptr().wrapping_add(AHEAD + 64 * line));
            }
        });
    }

    /// [`Format::codes`], made unsigned for an instruction set that needs them so.
    #[inline(always)]
    pub(super) fn codes<S: Simd>(&self, s: S, run: usize) -> S::I {
        let codes = F::codes(s, self, run);
        if F::CODING.is_biased::<S>() { s.xor(codes, s.splat_byte(0x80)) } else { codes }
    }

    /// Runs `run`, which is even, and `run + 1` of one lane's row, in two lanes. That takes whole
    /// loads, for a type that stores them [in pairs](Format::IN_PAIRS).
    #[inline(always)]
    pub(super) fn neighbours<S: Simd>(&self, s: S, lane: usize, run: usize) -> S::I {
        let row = self.lanes[lane];
        Self { lanes: [row, &row[16..], &[], &[]], ..*self }.codes(s, run)
    }

    #[inline(always)]
    fn start(&self, block: usize) -> usize {
        block.min(self.last_block) * Self::BYTES
    }

    /// The block that a group of a span's first quad lies in.
    #[inline(always)]
    pub(super) fn block(&self, lane: usize, group: usize) -> &'a [u8] {
        &self.lanes[lane][self.start(group * F::GROUP / F::BLOCK_LEN)..]
    }

    /// The 16 bytes at `at` in a block.
    #[inline(always)]
    pub(super) fn bytes<S: Simd>(&self, s: S, block: usize, at: usize) -> S::I {
        s.gather(&self.lanes, self.start(block) + at)
    }

    /// The 16-bit float that `f` finds in the block of each group of a quad.
    #[inline(always)]
    pub(super) fn halves<S: Simd>(&self, s: S, f: impl Fn(&[u8]) -> u16) -> S::F {
        let mut halves = [0u64; 4];
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            unroll!(group in [0, 1, 2, 3] below 4 => {
                halves[lane] |= u64::from(f(self.block(lane, group))) << (16 * group);
            });
        });
        s.load_f16(bytemuck::bytes_of(&halves))
    }

    /// The 16-bit float at `at` in the block of each group of a quad.
    #[inline(always)]
    pub(super) fn half<S: Simd>(&self, s: S, at: usize) -> S::F {
        if F::BLOCKS > 1 {
            return self.halves(
                s,
                #[inline(always)]
                |block| read(block, at),
            );
        }
        // Four are converted, so that a neighbour costs no second conversion.
        let (first, mut halves) = ((at - at % 4).min(Self::BYTES - 8), [0u64; 4]);
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            halves[lane] = read(self.lanes[lane], first);
        });
        let (words, byte) = (s.load_f16(bytemuck::bytes_of(&halves)), 2 * (at - first) as u8);
        s.with_bits(
            s.look_up(s.to_bits(words), quads(s, [[byte, byte + 1, byte + 2, byte + 3]; 4])),
        )
    }

    /// What `f` gives for each group of a quad, from its block and its place in the quad.
    #[inline(always)]
    pub(super) fn each_group<S: Simd>(&self, s: S, f: impl Fn(&[u8], usize) -> u32) -> S::I {
        let mut words = [0.0; MAX_WIDTH];
        unroll!(lane in [0, 1, 2, 3] below S::LANES => {
            unroll!(group in [0, 1, 2, 3] below 4 => {
                words[4 * lane + group] = f32::from_bits(f(self.block(lane, group), group));
            });
        });
        s.to_bits(s.load(&words))
    }
}

/// The number at `at`.
#[inline(always)]
pub(super) fn read<T: bytemuck::Pod>(bytes: &[u8], at: usize) -> T {
    bytemuck::pod_read_unaligned(&bytes[at..][..size_of::<T>()])
}

/// The same four words in every lane.
#[inline(always)]
pub(super) fn quads<S: Simd, T: bytemuck::Pod>(s: S, words: [T; 4]) -> S::I {
    s.repeat(bytemuck::cast_slice(&words))
}
