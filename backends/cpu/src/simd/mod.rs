//! The few vector operations that all kernels are written in, once for each instruction set.
//!
//! A vector is one, two or four lanes of 16 bytes. Nothing but loads and stores crosses lanes, so
//! a kernel can give each lane a row of its own and work at any width.

/// Defines methods that call intrinsics, on a type that proves that the processor has them.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, reason = "some methods only pass a value on")]
        fn $name(self, $($arg: $type),*) $(-> $result)? {
            // SAFETY: `self` exists only where its instructions do. Every pointer comes from a
            // slice that was just cut to the size of the access, which needs no alignment.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(test)]
pub(crate) mod emulated;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;

/// The most 32-bit words in a vector.
pub(crate) const MAX_WIDTH: usize = 16;

/// What each lane reads from. Entries past the last lane are ignored.
pub(crate) type Lanes<'a> = [&'a [u8]; 4];

/// An instruction set. A value is the proof that the processor has it.
///
/// Code that uses these must be inlined all the way into [`Simd::enter`], or it is correct but
/// very slow. Loads and stores use the start of their slice, and panic if it is too short.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    /// A vector of `f32`.
    type F: Copy;
    /// A vector of bytes, or of 32-bit integers.
    type I: Copy;

    const LANES: usize;
    /// 32-bit words in a vector.
    const WIDTH: usize = 4 * Self::LANES;
    /// There are 32 vector registers, not 16.
    const MANY_REGISTERS: bool;
    /// A partial sum takes steps of [`Simd::accumulate`] whose largest codes add up to this.
    const HEADROOM: usize = usize::MAX;
    /// Whether [`Simd::accumulate_signed`] exists. If not, `accumulate` takes codes up to 255.
    const SIGNED_PRODUCTS: bool = true;

    /// Runs `f` with this instruction set enabled.
    fn enter<R>(self, f: impl FnOnce() -> R) -> R;

    fn splat(self, x: f32) -> Self::F;
    fn load(self, from: &[f32]) -> Self::F;
    fn load_f16(self, from: &[u8]) -> Self::F;
    fn load_bf16(self, from: &[u8]) -> Self::F;
    fn store(self, to: &mut [f32], v: Self::F);
    fn store_f16(self, to: &mut [u8], v: Self::F);
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    /// `a * b + c`
    fn mul_add(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F;
    /// The value of each 32-bit integer.
    fn to_float(self, v: Self::I) -> Self::F;
    fn to_bits(self, v: Self::F) -> Self::I;
    fn with_bits(self, v: Self::I) -> Self::F;

    /// The 16 bytes at `at` of each lane's slice.
    fn gather(self, lanes: &Lanes<'_>, at: usize) -> Self::I;
    /// The same 16 bytes in every lane.
    fn repeat(self, from: &[u8]) -> Self::I;
    fn and(self, a: Self::I, b: Self::I) -> Self::I;
    fn xor(self, a: Self::I, b: Self::I) -> Self::I;
    /// Shifts 32-bit integers, with zeros coming in.
    fn shift_right(self, v: Self::I, by: usize) -> Self::I;
    fn shift_left(self, v: Self::I, by: usize) -> Self::I;
    fn min_bytes(self, a: Self::I, b: Self::I) -> Self::I;
    /// The byte of `table`'s lane that each index below 16 names, or 0 for an index of 128.
    fn look_up(self, table: Self::I, indices: Self::I) -> Self::I;
    /// `[a0, b0, a1, b1]` and `[a2, b2, a3, b3]`, in each lane.
    fn zip(self, a: Self::I, b: Self::I) -> [Self::I; 2];
    fn add_ints(self, a: Self::I, b: Self::I) -> Self::I;
    /// The low half of each product of 16-bit integers.
    fn mul_halves(self, a: Self::I, b: Self::I) -> Self::I;
    /// `[a0 + a1, a2 + a3, b0 + b1, b2 + b3]`, in each lane. No integer is beyond `±bound`.
    fn pair_sums(self, a: Self::I, b: Self::I, bound: usize) -> Self::I;

    /// Adds the products of unsigned `codes` and of bytes within `±127` to a partial sum, which
    /// starts as zeros.
    fn accumulate(self, partial: Self::I, codes: Self::I, x: Self::I) -> Self::I;
    /// A partial sum as integers, each for the four bytes in its place.
    fn settle(self, partial: Self::I) -> Self::I;
    /// As `accumulate` with signed codes, on a sum that is settled and stays so.
    fn accumulate_signed(self, sum: Self::I, codes: Self::I, x: Self::I) -> Self::I;

    /// The total of each of four vectors of integers within `±bound`, in each lane.
    #[inline(always)]
    fn totals(self, [a, b, c, d]: [Self::I; 4], bound: usize) -> Self::I {
        self.pair_sums(self.pair_sums(a, b, bound), self.pair_sums(c, d, bound), 2 * bound)
    }

    /// The same for partial sums of steps whose largest codes add up to `codes`.
    #[inline(always)]
    fn partial_totals(self, [a, b, c, d]: [Self::I; 4], codes: usize) -> Self::I {
        let settled = [self.settle(a), self.settle(b), self.settle(c), self.settle(d)];
        self.totals(settled, 4 * 127 * codes)
    }

    /// Asks for the memory at this address, which need not exist, to be cached.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    #[inline(always)]
    fn splat_word(self, word: u32) -> Self::I {
        self.to_bits(self.splat(f32::from_bits(word)))
    }

    #[inline(always)]
    fn splat_byte(self, byte: u8) -> Self::I {
        self.splat_word(u32::from_ne_bytes([byte; 4]))
    }

    #[inline(always)]
    fn words(self, v: Self::F) -> [f32; MAX_WIDTH] {
        let mut words = [0.0; MAX_WIDTH];
        self.store(&mut words, v);
        words
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> Self::I {
        let (mut words, len) = ([0.0f32; MAX_WIDTH], 4 * Self::WIDTH);
        bytemuck::bytes_of_mut(&mut words)[..len].copy_from_slice(&from[..len]);
        self.to_bits(self.load(&words))
    }

    /// The sum of all words.
    #[inline(always)]
    fn total(self, v: Self::F) -> f32 {
        let (words, mut quad) = (self.words(v), [-0.0; 4]);
        for (index, word) in words[..Self::WIDTH].iter().enumerate() {
            quad[index % 4] += word;
        }
        (quad[0] + quad[2]) + (quad[1] + quad[3])
    }

    /// Swaps the rows and columns of the four words by four vectors in each lane.
    #[inline(always)]
    fn transpose(self, [a, b, c, d]: [Self::I; 4]) -> [Self::I; 4] {
        let ([low_ac, high_ac], [low_bd, high_bd]) = (self.zip(a, c), self.zip(b, d));
        let ([first, second], [third, fourth]) =
            (self.zip(low_ac, low_bd), self.zip(high_ac, high_bd));
        [first, second, third, fourth]
    }
}
