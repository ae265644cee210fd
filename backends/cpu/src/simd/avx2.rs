#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Lanes, Simd};

/// AVX2 with FMA and F16C.
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        present.then_some(Self(()))
    }

    intrinsics! {
        fn fold_partials(a: __m256i, b: __m256i) -> __m256i {
            _mm256_add_epi16(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b))
        }
    }
}

/// The first 16 bytes.
#[inline(always)]
pub(super) fn lane(from: &[u8]) -> __m128i {
    // SAFETY: SSE2 is part of x86-64, and the slice has the 16 bytes.
    unsafe { _mm_loadu_si128(from[..16].as_ptr().cast()) }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn enabled<R>(f: impl FnOnce() -> R) -> R {
    f()
}

impl Simd for Avx2 {
    type F = __m256;
    type I = __m256i;

    const LANES: usize = 2;
    const MANY_REGISTERS: bool = false;
    // Partial sums have 16 bits, and each step adds two products to one.
    const HEADROOM: usize = i16::MAX as usize / (2 * 127);

    #[inline(always)]
    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        // SAFETY: `detect` found these features.
        unsafe { enabled(f) }
    }

    /// Multiplications are scarce, so sums stay in 16 bits for as long as they fit.
    #[inline(always)]
    fn partial_totals(self, [a, b, c, d]: [__m256i; 4], codes: usize) -> __m256i {
        assert!(2 * codes <= Self::HEADROOM);
        let (even, odd) = (self.fold_partials(a, c), self.fold_partials(b, d));
        if 4 * codes <= Self::HEADROOM {
            return self.settle(self.fold_partials(even, odd));
        }
        let [low, high] = self.zip(self.settle(even), self.settle(odd));
        self.add_ints(low, high)
    }

    intrinsics! {
        fn splat(x: f32) -> __m256 { _mm256_set1_ps(x) }
        fn load(from: &[f32]) -> __m256 { _mm256_loadu_ps(from[..8].as_ptr()) }
        fn load_f16(from: &[u8]) -> __m256 { _mm256_cvtph_ps(lane(from)) }
        fn load_bf16(from: &[u8]) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(lane(from))))
        }
        fn store(to: &mut [f32], v: __m256) { _mm256_storeu_ps(to[..8].as_mut_ptr(), v) }
        fn store_f16(to: &mut [u8], v: __m256) {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v);
            _mm_storeu_si128(to[..16].as_mut_ptr().cast(), halves)
        }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn to_float(v: __m256i) -> __m256 { _mm256_cvtepi32_ps(v) }
        fn to_bits(v: __m256) -> __m256i { _mm256_castps_si256(v) }
        fn with_bits(v: __m256i) -> __m256 { _mm256_castsi256_ps(v) }

        fn gather(lanes: &Lanes<'_>, at: usize) -> __m256i {
            _mm256_set_m128i(lane(&lanes[1][at..]), lane(&lanes[0][at..]))
        }
        fn repeat(from: &[u8]) -> __m256i { _mm256_broadcastsi128_si256(lane(from)) }
        fn and(a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn shift_right(v: __m256i, by: usize) -> __m256i {
            _mm256_srl_epi32(v, _mm_cvtsi32_si128(by as i32))
        }
        fn shift_left(v: __m256i, by: usize) -> __m256i {
            _mm256_sll_epi32(v, _mm_cvtsi32_si128(by as i32))
        }
        fn min_bytes(a: __m256i, b: __m256i) -> __m256i { _mm256_min_epu8(a, b) }
        fn look_up(table: __m256i, indices: __m256i) -> __m256i {
            _mm256_shuffle_epi8(table, indices)
        }
        fn zip(a: __m256i, b: __m256i) -> [__m256i; 2] {
            [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)]
        }
        fn add_ints(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi32(a, b) }
        fn mul_halves(a: __m256i, b: __m256i) -> __m256i { _mm256_mullo_epi16(a, b) }
        fn pair_sums(a: __m256i, b: __m256i, bound: usize) -> __m256i {
            if bound <= i16::MAX as usize {
                _mm256_madd_epi16(_mm256_packs_epi32(a, b), _mm256_set1_epi16(1))
            } else {
                _mm256_hadd_epi32(a, b)
            }
        }

        fn accumulate(partial: __m256i, codes: __m256i, x: __m256i) -> __m256i {
            _mm256_add_epi16(partial, _mm256_maddubs_epi16(codes, x))
        }
        fn settle(partial: __m256i) -> __m256i { _mm256_madd_epi16(partial, _mm256_set1_epi16(1)) }
        fn accumulate_signed(sum: __m256i, codes: __m256i, x: __m256i) -> __m256i {
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(x, codes));
            _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        }
        fn prefetch(address: *const u8) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
