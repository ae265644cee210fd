//! Types with blocks of 32. Caches use them, so they round as ggml does.

use ggbay_core::DType;

use super::bits::{Field, get_half, nibble, packed, put_codes, put_half};
use super::{Codec, Fit, Format, Table, extreme, inverse, span};

pub(super) const CODECS: &[Codec] = &[
    Codec::writing::<Q4_0>(0xe8d8_e8c9),
    Codec::writing::<Q4_1>(0x1eb7_c7be),
    Codec::writing::<Q5_0>(0x0113_e2de),
    Codec::writing::<Q5_1>(0xb350_2e19),
    Codec::writing::<Q8_0>(0x924c_d3c8),
    Codec::writing::<Iq4Nl>(0xbf1c_ad91),
];

/// As [`nibble`], after four bytes with each code's fifth bit.
fn five_bits(start: usize, index: usize) -> Field {
    nibble(start + 4, index).then(packed(start, 1, index))
}

/// A type with codes from 0 to `2 * $zero - 1`, of which `$zero` stands for 0.
macro_rules! centred {
    ($name:ident, $code:ident, $zero:literal) => {
        struct $name;

        impl Format for $name {
            const DTYPE: DType = DType::$name;

            fn level(block: &[u8], index: usize) -> i8 {
                $code(2, index).get(block).cast_signed() - $zero
            }
        }

        impl Fit for $name {
            fn fit(values: &[f32], block: &mut [u8]) {
                let zero = $zero as f32;
                let scale = extreme(values) / -zero;
                put_half(block, 0, scale);
                let factor = inverse(scale);
                let pick = |_, x: f32| ((x * factor + (zero + 0.5)) as u8).min(2 * $zero - 1);
                put_codes(values, block, |index| $code(2, index), pick);
            }
        }
    };
}

/// A type with codes from 0 to `$top` that span a block's values.
macro_rules! spanning {
    ($name:ident, $code:ident, $top:literal) => {
        struct $name;

        impl Format for $name {
            const DTYPE: DType = DType::$name;

            fn level(block: &[u8], index: usize) -> i8 {
                $code(4, index).get(block).cast_signed()
            }

            fn offset(block: &[u8], _: usize) -> f32 {
                get_half(block, 2)
            }

            fn set_scale(block: &mut [u8], scale: f32) {
                put_half(block, 0, scale);
                put_half(block, 2, scale * f32::from($top) / -2.0);
            }
        }

        impl Fit for $name {
            fn fit(values: &[f32], block: &mut [u8]) {
                let (low, high) = span(values);
                let scale = (high - low) / f32::from($top);
                put_half(block, 0, scale);
                put_half(block, 2, low);
                let pick = |_, x: f32| (((x - low) * inverse(scale) + 0.5) as u8).min($top);
                put_codes(values, block, |index| $code(4, index), pick);
            }
        }
    };
}

centred!(Q4_0, nibble, 8);
centred!(Q5_0, five_bits, 16);
spanning!(Q4_1, nibble, 15u8);
spanning!(Q5_1, five_bits, 31u8);

struct Q8_0;

impl Format for Q8_0 {
    const DTYPE: DType = DType::Q8_0;

    fn level(block: &[u8], index: usize) -> i8 {
        block[2 + index].cast_signed()
    }
}

impl Fit for Q8_0 {
    fn fit(values: &[f32], block: &mut [u8]) {
        let scale = extreme(values).abs() / 127.0;
        put_half(block, 0, scale);
        let pick = |_, x: f32| ((x * inverse(scale)).round() as i8).cast_unsigned();
        put_codes(values, block, |index| packed(2, 8, index), pick);
    }
}

pub(super) struct Iq4Nl;

impl Iq4Nl {
    pub(super) const LEVELS: Table = Table {
        name: "IQ4_LEVELS",
        width: 1,
        levels: &[-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113],
    };

    fn value(code: u8) -> f32 {
        Self::LEVELS.level(code, 0).into()
    }

    /// The code of the nearest level; the higher one in a tie.
    pub(super) fn nearest(x: f32) -> u8 {
        let below = |&code: &u8| x - Self::value(code) < Self::value(code + 1) - x;
        (0..15).find(below).unwrap_or(15)
    }
}

impl Format for Iq4Nl {
    const DTYPE: DType = DType::IQ4_NL;
    const TABLES: &[Table] = &[Self::LEVELS];

    fn level(block: &[u8], index: usize) -> i8 {
        Self::LEVELS.level(nibble(2, index).get(block), 0)
    }
}

impl Fit for Iq4Nl {
    fn fit(values: &[f32], block: &mut [u8]) {
        if extreme(values).abs() < 1e-15 {
            return;
        }
        let factor = inverse(extreme(values) / Self::value(0));
        let pick = |x: f32| Self::nearest(x * factor);
        put_codes(values, block, |index| nibble(2, index), |_, x| pick(x));
        // The scale with the least squared error for these codes, weighted by each value's square.
        let (cross, energy) = values.iter().fold((0.0, 0.0), |(cross, energy), &x| {
            let level = Self::value(pick(x));
            (cross + x * x * level * x, energy + x * x * level * level)
        });
        put_half(block, 0, if energy > 0.0 { cross / energy } else { 0.0 });
    }
}
