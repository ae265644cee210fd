//! Types with blocks of 256, whose groups scale the block's own scale by a small integer.

use ggbay_core::DType;

use super::bits::{Field, bits, get_half, nibble, put_codes, put_half, two_bits};
use super::small::Iq4Nl;
use super::{Codec, Fit, Format, Table, extreme, inverse, span};

pub(super) const CODECS: &[Codec] = &[
    Codec::writing::<Q2K>(0xd42f_1ee4),
    Codec::writing::<Q3K>(0x7827_4633),
    Codec::writing::<Q4K>(0xc721_4e21),
    Codec::writing::<Q5K>(0xe299_c22e),
    Codec::writing::<Q6K>(0xaa72_91ed),
    Codec::writing::<Iq4Xs>(0xf1eb_179c),
];

/// 256 codes in the 128 bytes at `start`: two runs of 32 share each 32 bytes.
fn four_bits(start: usize, index: usize) -> Field {
    bits(start + index / 64 * 32 + index % 32, index / 32 % 2 * 4, 4)
}

/// 256 codes in the 32 bytes at `start`.
fn one_bit(start: usize, index: usize) -> Field {
    bits(start + index % 32, index / 32, 1)
}

/// The scale (`which` is 0) or the minimum (1) of a group of Q4_K or Q5_K.
fn six_bits(group: usize, which: usize) -> Field {
    let byte = 4 + 4 * which + group % 4;
    match group {
        0..4 => bits(byte, 0, 6),
        _ => bits(8 + group, 4 * which, 4).then(bits(byte, 6, 2)),
    }
}

/// A type whose elements are `d * scale * code - dmin * minimum`, all but `d` and `dmin` unsigned.
macro_rules! with_minimum {
    ($name:ident = $dtype:ident, group $group:literal, d at $d:literal,
     codes to $top:literal at $code:expr, factors to $most:literal at $factor:expr) => {
        struct $name;

        impl Format for $name {
            const DTYPE: DType = DType::$dtype;
            const GROUP: usize = $group;

            fn level(block: &[u8], index: usize) -> i8 {
                $code(index).get(block).cast_signed()
            }

            fn scale(block: &[u8], group: usize) -> f32 {
                get_half(block, $d) * f32::from($factor(group, 0).get(block))
            }

            fn offset(block: &[u8], group: usize) -> f32 {
                -get_half(block, $d + 2) * f32::from($factor(group, 1).get(block))
            }

            fn set_scale(block: &mut [u8], scale: f32) {
                put_half(block, $d, scale);
                put_half(block, $d + 2, scale * $top / 2.0);
            }
        }

        impl Fit for $name {
            fn fit(values: &[f32], block: &mut [u8]) {
                let spans = values.chunks($group).map(span).map(|(low, high)| (low.min(0.0), high));
                let (scales, minima): (Vec<_>, Vec<_>) =
                    spans.map(|(low, high)| ((high - low) / $top, -low)).unzip();
                for (which, wanted) in [scales, minima].iter().enumerate() {
                    let unit = extreme(wanted) / $most;
                    put_half(block, $d + 2 * which, unit);
                    for (group, x) in wanted.iter().enumerate() {
                        let factor = (x * inverse(unit)).round().min($most);
                        $factor(group, which).put(block, factor as u8);
                    }
                }
                store_nearest::<Self>(values, block, $code, |x| x.round().min($top) as u8);
            }
        }
    };
}

/// A type whose elements are `d * scale * level`, with signed scales and levels.
macro_rules! signed {
    ($name:ident = $dtype:ident, group $group:literal, d at $d:literal,
     codes at $code:expr, levels $level:expr, nearest $nearest:expr,
     factors within $most:literal at $factor:expr, stored plus $bias:literal
     $(, table $table:expr)?) => {
        struct $name;

        impl Format for $name {
            const DTYPE: DType = DType::$dtype;
            const GROUP: usize = $group;
            $(const TABLES: &[Table] = &[$table];)?

            fn level(block: &[u8], index: usize) -> i8 {
                $level($code(index).get(block))
            }

            fn scale(block: &[u8], group: usize) -> f32 {
                let factor = $factor(group).get(block).wrapping_sub($bias).cast_signed();
                get_half(block, $d) * f32::from(factor)
            }

            fn set_scale(block: &mut [u8], scale: f32) {
                put_half(block, $d, scale);
            }
        }

        impl Fit for $name {
            fn fit(values: &[f32], block: &mut [u8]) {
                let groups = values.chunks($group);
                let scales: Vec<_> = groups.map(|x| extreme(x) / f32::from($level(0))).collect();
                let unit = extreme(&scales) / -$most;
                put_half(block, $d, unit);
                for (group, scale) in scales.iter().enumerate() {
                    let factor = (scale * inverse(unit)).round().clamp(-$most, $most - 1.0) as i8;
                    $factor(group).put(block, factor.cast_unsigned().wrapping_add($bias));
                }
                store_nearest::<Self>(values, block, $code, $nearest);
            }
        }
    };
}

/// Stores the codes, once the scales are stored. `nearest` gives the code for a level.
fn store_nearest<F: Format>(
    values: &[f32],
    block: &mut [u8],
    place: impl Fn(usize) -> Field,
    nearest: impl Fn(f32) -> u8,
) {
    let scalings: Vec<_> = (0..256 / F::GROUP)
        .map(|group| (F::scale(block, group), F::offset(block, group)))
        .collect();
    put_codes(values, block, place, |index, x| {
        let (scale, offset) = scalings[index / F::GROUP];
        nearest((x - offset) * inverse(scale))
    });
}

with_minimum!(Q2K = Q2_K, group 16, d at 80,
    codes to 3.0 at |i| two_bits(16, i),
    factors to 15.0 at |group, which: usize| bits(group, 4 * which, 4));

with_minimum!(Q4K = Q4_K, group 32, d at 0,
    codes to 15.0 at |i| four_bits(16, i),
    factors to 63.0 at six_bits);

with_minimum!(Q5K = Q5_K, group 32, d at 0,
    codes to 31.0 at |i| four_bits(48, i).then(one_bit(16, i)),
    factors to 63.0 at six_bits);

signed!(Q3K = Q3_K, group 16, d at 108,
    codes at |i| two_bits(32, i).then(one_bit(0, i)),
    levels |code: u8| code.cast_signed() - 4,
    nearest |x| (x + 4.0).round().min(7.0) as u8,
    factors within 32.0
        at |g: usize| bits(96 + g % 8, g / 8 * 4, 4).then(bits(104 + g % 4, g / 4 * 2, 2)),
    stored plus 32);

signed!(Q6K = Q6_K, group 16, d at 208,
    codes at |i: usize| bits(i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4).then(two_bits(128, i)),
    levels |code: u8| code.cast_signed() - 32,
    nearest |x| (x + 32.0).round().min(63.0) as u8,
    factors within 128.0 at |g: usize| bits(192 + g, 0, 8),
    stored plus 0);

signed!(Iq4Xs = IQ4_XS, group 32, d at 0,
    codes at |i: usize| nibble(8 + i / 32 * 16, i % 32),
    levels |code: u8| Iq4Nl::LEVELS.level(code, 0),
    nearest Iq4Nl::nearest,
    factors within 32.0
        at |g: usize| bits(4 + g / 2, g % 2 * 4, 4).then(bits(2 + g / 4, g % 4 * 2, 2)),
    stored plus 32,
    table Iq4Nl::LEVELS);
