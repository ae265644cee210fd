#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::avx2::{Avx2, lane};
use super::{Lanes, Simd};

/// AVX-512 F, BW, VL and VNNI.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        Avx2::detect().and(present.then_some(Self(())))
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
fn enabled<R>(f: impl FnOnce() -> R) -> R {
    f()
}

impl Simd for Avx512 {
    type F = __m512;
    type I = __m512i;

    const LANES: usize = 4;
    const MANY_REGISTERS: bool = true;
    const SIGNED_PRODUCTS: bool = false;

    #[inline(always)]
    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        // SAFETY: `detect` found these features, and those of AVX2 that they imply.
        unsafe { enabled(f) }
    }

    fn accumulate_signed(self, _: __m512i, _: __m512i, _: __m512i) -> __m512i {
        unreachable!("SIGNED_PRODUCTS is false")
    }

    intrinsics! {
        fn splat(x: f32) -> __m512 { _mm512_set1_ps(x) }
        fn load(from: &[f32]) -> __m512 { _mm512_loadu_ps(from[..16].as_ptr()) }
        fn load_f16(from: &[u8]) -> __m512 {
            _mm512_cvtph_ps(_mm256_loadu_si256(from[..32].as_ptr().cast()))
        }
        fn load_bf16(from: &[u8]) -> __m512 {
            let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(from[..32].as_ptr().cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
        }
        fn store(to: &mut [f32], v: __m512) { _mm512_storeu_ps(to[..16].as_mut_ptr(), v) }
        fn store_f16(to: &mut [u8], v: __m512) {
            let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v);
            _mm256_storeu_si256(to[..32].as_mut_ptr().cast(), halves)
        }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn to_float(v: __m512i) -> __m512 { _mm512_cvtepi32_ps(v) }
        fn to_bits(v: __m512) -> __m512i { _mm512_castps_si512(v) }
        fn with_bits(v: __m512i) -> __m512 { _mm512_castsi512_ps(v) }

        fn gather(lanes: &Lanes<'_>, at: usize) -> __m512i {
            let low = _mm256_set_m128i(lane(&lanes[1][at..]), lane(&lanes[0][at..]));
            let high = _mm256_set_m128i(lane(&lanes[3][at..]), lane(&lanes[2][at..]));
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
        }
        fn repeat(from: &[u8]) -> __m512i { _mm512_broadcast_i32x4(lane(from)) }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn shift_right(v: __m512i, by: usize) -> __m512i {
            _mm512_srl_epi32(v, _mm_cvtsi32_si128(by as i32))
        }
        fn shift_left(v: __m512i, by: usize) -> __m512i {
            _mm512_sll_epi32(v, _mm_cvtsi32_si128(by as i32))
        }
        fn min_bytes(a: __m512i, b: __m512i) -> __m512i { _mm512_min_epu8(a, b) }
        fn look_up(table: __m512i, indices: __m512i) -> __m512i {
            _mm512_shuffle_epi8(table, indices)
        }
        fn zip(a: __m512i, b: __m512i) -> [__m512i; 2] {
            [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)]
        }
        fn add_ints(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi32(a, b) }
        fn mul_halves(a: __m512i, b: __m512i) -> __m512i { _mm512_mullo_epi16(a, b) }
        fn pair_sums(a: __m512i, b: __m512i, _bound: usize) -> __m512i {
            let (a, b) = (_mm512_castsi512_ps(a), _mm512_castsi512_ps(b));
            let even = _mm512_castps_si512(_mm512_shuffle_ps::<0b10_00_10_00>(a, b));
            let odd = _mm512_castps_si512(_mm512_shuffle_ps::<0b11_01_11_01>(a, b));
            _mm512_add_epi32(even, odd)
        }

        fn accumulate(partial: __m512i, codes: __m512i, x: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(partial, codes, x)
        }
        fn settle(partial: __m512i) -> __m512i { partial }
        fn prefetch(address: *const u8) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
