//! Types without blocks.

use ggbay_core::DType;
use half::{bf16, f16};

use super::Codec;

macro_rules! plain {
    ($dtype:ident, $digest:literal, $type:ty) => {
        plain!($dtype, $digest, $type, |x| x as f32, |x| x as $type)
    };
    ($dtype:ident, $digest:literal, $type:ty, $widen:expr, $narrow:expr) => {
        Codec {
            dtype: DType::$dtype,
            decode: |bytes, values| {
                let stored = bytes.as_chunks().0.iter().map(|b| <$type>::from_le_bytes(*b));
                values.iter_mut().zip(stored.map($widen)).for_each(|(value, x)| *value = x);
            },
            encode: Some(|values, bytes| {
                let stored = values.iter().copied().map($narrow).map(<$type>::to_le_bytes);
                bytes.as_chunks_mut().0.iter_mut().zip(stored).for_each(|(b, x)| *b = x);
            }),
            set_scale: None,
            tables: &[],
            digest: $digest,
        }
    };
}

pub(super) const CODECS: &[Codec] = &[
    plain!(F32, 0xd155_ed1f, f32, |x| x, |x| x),
    plain!(F16, 0x5f50_6ffb, f16, f16::to_f32, f16::from_f32),
    plain!(BF16, 0x0caa_6f65, bf16, bf16::to_f32, bf16::from_f32),
    plain!(F8_E4M3, 0x1495_a2aa, u8, e4m3::to_f32, e4m3::from_f32),
    plain!(I8, 0xf355_8525, i8),
    plain!(I16, 0x7c92_283d, i16),
    plain!(I32, 0xe5b5_bc86, i32),
    plain!(I64, 0x8fd1_28c3, i64),
];

/// Floats of one sign bit, four exponent bits and three mantissa bits, with no infinity.
pub(super) mod e4m3 {
    pub const NAN: u8 = 0x7f;
    /// The code of 448.
    pub const LARGEST: u8 = 0x7e;
    pub const LEAST_NORMAL: f32 = 1.0 / 64.0;
    /// What the bits of an `f32` lie above a code's, once both have three mantissa bits.
    const REBIAS: u32 = (127 - 7) << 3;

    /// What the low seven bits stand for, as if none were NaN.
    pub fn magnitude(code: u8) -> f32 {
        match code & 0x7f {
            subnormal @ ..8 => f32::from(subnormal) / 512.0,
            normal => f32::from_bits((u32::from(normal) + REBIAS) << 20),
        }
    }

    pub fn to_f32(code: u8) -> f32 {
        let size = if code & NAN == NAN { f32::NAN } else { magnitude(code) };
        size.copysign(code.cast_signed().into())
    }

    /// The nearest code, the even one in a tie, and the largest for all beyond it.
    pub fn from_f32(x: f32) -> u8 {
        let (sign, bits) = (u8::from(x.is_sign_negative()) << 7, x.abs().to_bits());
        sign | match x.abs() {
            448.0.. => LARGEST,
            LEAST_NORMAL.. => (((bits + 0x7_ffff + (bits >> 20 & 1)) >> 20) - REBIAS) as u8,
            small @ 0.0.. => (small * 512.0).round_ties_even() as u8,
            _ => return NAN,
        }
    }
}
