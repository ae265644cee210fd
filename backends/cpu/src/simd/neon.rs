#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::{Lanes, Simd};

/// NEON, with the dot product instructions if `DOT`.
#[derive(Clone, Copy)]
pub(crate) struct Neon<const DOT: bool>(());

impl<const DOT: bool> Neon<DOT> {
    pub(crate) fn detect() -> Option<Self> {
        let dot = is_aarch64_feature_detected!("dotprod");
        (is_aarch64_feature_detected!("neon") && (dot || !DOT)).then_some(Self(()))
    }
}

#[target_feature(enable = "neon,dotprod")]
fn with_dot<R>(f: impl FnOnce() -> R) -> R {
    f()
}

/// The intrinsics for this and for 16-bit floats are not stable in our oldest compiler.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn signed_dot(mut sum: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction is enabled, and touches only these registers.
    unsafe {
        asm!("sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", inout(vreg) sum, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags));
    }
    sum
}

/// The arguments of `accumulate_signed`, multiplied and added.
#[inline(always)]
unsafe fn products<const DOT: bool>(sum: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the caller holds a `Neon<DOT>`.
    unsafe {
        let (a, b) = (vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
        if DOT {
            return signed_dot(sum, a, b);
        }
        let (low, high) = (vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
        vpadalq_s16(sum, vpaddq_s16(low, high))
    }
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type F = float32x4_t;
    type I = int32x4_t;

    const LANES: usize = 1;
    const MANY_REGISTERS: bool = true;

    #[inline(always)]
    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        // SAFETY: `detect` found these features.
        if DOT { unsafe { with_dot(f) } } else { f() }
    }

    intrinsics! {
        fn splat(x: f32) -> float32x4_t { vdupq_n_f32(x) }
        fn load(from: &[f32]) -> float32x4_t { vld1q_f32(from[..4].as_ptr()) }
        fn load_f16(from: &[u8]) -> float32x4_t {
            let wide: float32x4_t;
            asm!("fcvtl {0:v}.4s, {1:v}.4h", lateout(vreg) wide,
                in(vreg) vld1_u8(from[..8].as_ptr()), options(pure, nomem, nostack));
            wide
        }
        fn load_bf16(from: &[u8]) -> float32x4_t {
            let halves = vreinterpret_u16_u8(vld1_u8(from[..8].as_ptr()));
            vreinterpretq_f32_u32(vshll_n_u16::<16>(halves))
        }
        fn store(to: &mut [f32], v: float32x4_t) { vst1q_f32(to[..4].as_mut_ptr(), v) }
        fn store_f16(to: &mut [u8], v: float32x4_t) {
            let halves: uint8x8_t;
            asm!("fcvtn {0:v}.4h, {1:v}.4s", lateout(vreg) halves, in(vreg) v,
                options(pure, nomem, nostack));
            vst1_u8(to[..8].as_mut_ptr(), halves)
        }
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t { vaddq_f32(a, b) }
        fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmulq_f32(a, b) }
        fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
            vfmaq_f32(c, a, b)
        }
        fn to_float(v: int32x4_t) -> float32x4_t { vcvtq_f32_s32(v) }
        fn to_bits(v: float32x4_t) -> int32x4_t { vreinterpretq_s32_f32(v) }
        fn with_bits(v: int32x4_t) -> float32x4_t { vreinterpretq_f32_s32(v) }

        fn gather(lanes: &Lanes<'_>, at: usize) -> int32x4_t {
            vreinterpretq_s32_u8(vld1q_u8(lanes[0][at..][..16].as_ptr()))
        }
        fn repeat(from: &[u8]) -> int32x4_t { vreinterpretq_s32_u8(vld1q_u8(from[..16].as_ptr())) }
        fn and(a: int32x4_t, b: int32x4_t) -> int32x4_t { vandq_s32(a, b) }
        fn xor(a: int32x4_t, b: int32x4_t) -> int32x4_t { veorq_s32(a, b) }
        fn shift_right(v: int32x4_t, by: usize) -> int32x4_t {
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(v), vdupq_n_s32(-(by as i32))))
        }
        fn shift_left(v: int32x4_t, by: usize) -> int32x4_t { vshlq_s32(v, vdupq_n_s32(by as i32)) }
        fn min_bytes(a: int32x4_t, b: int32x4_t) -> int32x4_t {
            vreinterpretq_s32_u8(vminq_u8(vreinterpretq_u8_s32(a), vreinterpretq_u8_s32(b)))
        }
        fn look_up(table: int32x4_t, indices: int32x4_t) -> int32x4_t {
            let (table, indices) = (vreinterpretq_u8_s32(table), vreinterpretq_u8_s32(indices));
            vreinterpretq_s32_u8(vqtbl1q_u8(table, indices))
        }
        fn zip(a: int32x4_t, b: int32x4_t) -> [int32x4_t; 2] { [vzip1q_s32(a, b), vzip2q_s32(a, b)] }
        fn add_ints(a: int32x4_t, b: int32x4_t) -> int32x4_t { vaddq_s32(a, b) }
        fn mul_halves(a: int32x4_t, b: int32x4_t) -> int32x4_t {
            vreinterpretq_s32_s16(vmulq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)))
        }
        fn pair_sums(a: int32x4_t, b: int32x4_t, _bound: usize) -> int32x4_t { vpaddq_s32(a, b) }

        // Unsigned codes stay below 128 where there are signed products.
        fn accumulate(partial: int32x4_t, codes: int32x4_t, x: int32x4_t) -> int32x4_t {
            products::<DOT>(partial, codes, x)
        }
        fn settle(partial: int32x4_t) -> int32x4_t { partial }
        fn accumulate_signed(sum: int32x4_t, codes: int32x4_t, x: int32x4_t) -> int32x4_t {
            products::<DOT>(sum, codes, x)
        }
    }
}
