//! Types of -1, 0 and 1, or of signs alone, with one scale a block.

use ggbay_core::DType;

use super::bits::{get_half, packed, put_codes, put_half, two_bits};
use super::{Codec, Fit, Format, extreme, inverse};

pub(super) const CODECS: &[Codec] = &[
    Codec::writing::<Q1_0>(0x8a2b_72fd),
    Codec::writing::<Q2_0>(0x8077_cf6f),
    Codec::writing::<TQ1_0>(0xe184_7ab3),
    Codec::writing::<TQ2_0>(0x710d_59c8),
];

/// Stores the largest magnitude as the scale, and gives what rounds a value to its level plus 1.
fn fit_scale<F: Format>(values: &[f32], block: &mut [u8]) -> impl Fn(usize, f32) -> u8 + use<F> {
    let scale = extreme(values).abs();
    F::set_scale(block, scale);
    move |_, x| ((x * inverse(scale)).round().clamp(-1.0, 1.0) as i8 + 1).cast_unsigned()
}

struct Q1_0;

impl Format for Q1_0 {
    const DTYPE: DType = DType::Q1_0;

    fn level(block: &[u8], index: usize) -> i8 {
        2 * packed(2, 1, index).get(block).cast_signed() - 1
    }
}

impl Fit for Q1_0 {
    fn fit(values: &[f32], block: &mut [u8]) {
        Self::set_scale(block, values.iter().map(|x| x.abs()).sum::<f32>() / 128.0);
        put_codes(values, block, |index| packed(2, 1, index), |_, x| (x >= 0.0).into());
    }
}

/// A type with two bits an element. The fourth code stands for 2, and no encoder writes it.
macro_rules! two_bits {
    ($name:ident, scale at $scale:literal, codes at $code:expr) => {
        struct $name;

        impl Format for $name {
            const DTYPE: DType = DType::$name;

            fn level(block: &[u8], index: usize) -> i8 {
                $code(index).get(block).cast_signed() - 1
            }

            fn scale(block: &[u8], _: usize) -> f32 {
                get_half(block, $scale)
            }

            fn set_scale(block: &mut [u8], scale: f32) {
                put_half(block, $scale, scale);
            }
        }

        impl Fit for $name {
            fn fit(values: &[f32], block: &mut [u8]) {
                let pick = fit_scale::<Self>(values, block);
                put_codes(values, block, $code, pick);
            }
        }
    };
}

two_bits!(Q2_0, scale at 0, codes at |i| packed(2, 2, i));
two_bits!(TQ2_0, scale at 64, codes at |i| two_bits(0, i));

/// Each of 52 bytes is a fraction of 256, whose first five digits in base 3 are codes.
struct TQ1_0;

impl TQ1_0 {
    /// An element's byte, and the digits that come before its own.
    fn place(index: usize) -> (usize, u32) {
        let (start, stretch, index) = match index {
            0..160 => (0, 32, index),
            160..240 => (32, 16, index - 160),
            _ => (48, 4, index - 240),
        };
        (start + index % stretch, (index / stretch) as u32)
    }
}

impl Format for TQ1_0 {
    const DTYPE: DType = DType::TQ1_0;

    fn level(block: &[u8], index: usize) -> i8 {
        let (byte, before) = Self::place(index);
        let fraction = block[byte].wrapping_mul(3u8.pow(before));
        (u16::from(fraction) * 3 / 256) as i8 - 1
    }

    fn scale(block: &[u8], _: usize) -> f32 {
        get_half(block, 52)
    }

    fn set_scale(block: &mut [u8], scale: f32) {
        put_half(block, 52, scale);
    }
}

impl Fit for TQ1_0 {
    fn fit(values: &[f32], block: &mut [u8]) {
        let pick = fit_scale::<Self>(values, block);
        for (index, &value) in values.iter().enumerate() {
            let (byte, before) = Self::place(index);
            block[byte] += pick(index, value) * 3u8.pow(4 - before);
        }
        // Rounded up, so that cutting off digits gives them back.
        for byte in &mut block[..52] {
            *byte = (u16::from(*byte) * 256).div_ceil(243) as u8;
        }
    }
}
