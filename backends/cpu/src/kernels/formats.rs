//! How each quantized type unpacks. A type is one entry at the end, and has no other code here.

use ggbay_core::DType;

use super::codebook::odd;
use super::fields::{bits, four, pick, six_bit_scaling, with_minima};
use super::span::{Coding, Format, SIGNED, Span, quads, read};
use crate::simd::Simd;

/// What codes of 4 bits stand for in the type's table, plus its zero.
#[inline(always)]
fn levels<S: Simd, F: Format>(s: S, codes: S::I) -> S::I {
    s.look_up(s.repeat(&const { stretched::<16>(F::LEVELS, 1, F::CODING.zero) }), codes)
}

/// Eight elements of an IQ1 type as 0, 8 or 16, from the low 8 and the high 3 bits of their code.
#[inline(always)]
fn iq1_entry(low: u8, high: u16) -> u64 {
    static EIGHTHS: [u8; IQ1_S::LEVELS.len()] = stretched(IQ1_S::LEVELS, 8, 8);
    read(&EIGHTHS, 8 * (usize::from(low) | usize::from(high & 7) << 8))
}

/// `level * factor + zero` for each level.
const fn stretched<const N: usize>(levels: &[i8], factor: i8, zero: u8) -> [u8; N] {
    let (mut codes, mut index) = ([0; N], 0);
    while index < N {
        codes[index] = zero.wrapping_add_signed(levels[index] * factor);
        index += 1;
    }
    codes
}

/// Work that is generic over the type.
pub(super) trait Visitor<S: Simd> {
    fn visit<F: Format>(self, s: S);
}

macro_rules! formats {
    (|$s:ident, $span:ident, $run:ident, $quad:ident|
     $($name:ident, groups of $group:literal, codes to $top:tt $(around $zero:literal)?
       $(, in $pairs:ident)? =>
       $codes:expr, $scaling:expr;)*) => {
        $(
            #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "ggml's names")]
            struct $name;

            impl Format for $name {
                const DTYPE: DType = DType::$name;
                const CODING: Coding = Coding { group: $group, top: $top, zero: 0 $(+ $zero)? };
                const IN_PAIRS: bool = matches!(stringify!($($pairs)?).as_bytes(), b"pairs");

                #[inline(always)]
                fn codes<S: Simd>($s: S, $span: &Span<'_, Self>, $run: usize) -> S::I {
                    $codes
                }

                #[inline(always)]
                #[allow(unused_variables, reason = "small blocks have one quad to a span")]
                fn scaling<S: Simd>($s: S, $span: &Span<'_, Self>, $quad: usize) -> [S::F; 2] {
                    $scaling
                }
            }
        )*

        /// How a type unpacks, if it is quantized and has kernels.
        pub(crate) fn coding(dtype: DType) -> Option<Coding> {
            match dtype {
                $(DType::$name => Some($name::CODING),)*
                _ => None,
            }
        }

        /// Runs `visitor` for a type that has a [`coding`], in a function of its own.
        #[inline(always)]
        pub(super) fn dispatch<S: Simd>(s: S, dtype: DType, visitor: impl Visitor<S>) {
            #[inline(never)]
            fn apart<S: Simd, F: Format>(s: S, visitor: impl Visitor<S>) {
                s.enter(#[inline(always)] || visitor.visit::<F>(s));
            }
            match dtype {
                $(DType::$name => apart::<S, $name>(s, visitor),)*
                _ => unreachable!("{dtype} has no coding"),
            }
        }
    };
}

formats! {
    |s, span, run, quad|

    Q4_0, groups of 32, codes to 15 around 8 =>
        span.nibbles(s, run, 2), [span.half(s, 0); 2];

    Q4_1, groups of 32, codes to 15 =>
        span.nibbles(s, run, 4), [span.half(s, 0), span.half(s, 2)];

    Q5_0, groups of 32, codes to 31 around 16 =>
        span.five_bits(s, run, 2), [span.half(s, 0); 2];

    Q5_1, groups of 32, codes to 31 =>
        span.five_bits(s, run, 4), [span.half(s, 0), span.half(s, 2)];

    Q8_0, groups of 32, codes to SIGNED =>
        span.bytes(s, run / 2, 2 + run % 2 * 16), [span.half(s, 0); 2];

    IQ4_NL, groups of 32, codes to SIGNED =>
        levels::<S, Self>(s, span.nibbles(s, run, 2)), [span.half(s, 0); 2];

    MXFP4, groups of 32, codes to 31 around 12 =>
        levels::<S, Self>(s, span.nibbles(s, run, 1)), {
        // 2 to the power of the byte less 128. The two subnormal powers count as 0: blocks of zeros
        // have them, and must give exactly 0 although each code is 12 too high.
        let powers = span.each_group(s, #[inline(always)] |block, _| {
            u32::from(block[0].saturating_sub(1)) << 23
        });
        [s.with_bits(powers); 2]
    };

    Q2_K, groups of 16, codes to 7, in pairs => span.plane(s, run, [16, 32, 2, 0]), {
        let both = four(s, span.bytes(s, 0, 0), 4 * quad);
        with_minima(s, span, 80, [bits(s, both, 0, 4, 0), s.shift_right(both, 4)])
    };

    Q3_K, groups of 16, codes to 7 around 4, in pairs =>
        s.xor(span.plane(s, run, [32, 32, 2, 0]), span.plane(s, run, [0, 32, 1, 2])), {
        // The scales start at byte 96, but a load from there would pass the block's end.
        let tail = span.bytes(s, 0, 94);
        let low = bits(s, four(s, tail, 2 + quad % 2 * 4), quad / 2 * 4, 4, 0);
        let high = bits(s, four(s, tail, 10), 2 * quad, 2, 4);
        let factors = s.add(s.to_float(s.xor(low, high)), s.splat(-32.0));
        [s.mul(span.half(s, 108), factors); 2]
    };

    Q4_K, groups of 32, codes to 15 =>
        span.plane(s, run, [16, 32, 4, 0]), six_bit_scaling(s, span, quad);

    Q5_K, groups of 32, codes to 31 =>
        s.xor(span.plane(s, run, [48, 32, 4, 0]), span.plane(s, run, [16, 32, 1, 4])),
        six_bit_scaling(s, span, quad);

    Q6_K, groups of 16, codes to 63 around 32, in pairs =>
        s.xor(span.plane(s, run, [0, 64, 4, 0]), span.plane(s, run, [128, 32, 2, 4])), {
        // At the top of a word, a signed byte is itself times 2 to the 24th.
        let tops = quads(s, [0, 1, 2, 3].map(|group| [128, 128, 128, 4 * quad as u8 + group]));
        let unit = s.mul(span.half(s, 208), s.splat(1.0 / 16_777_216.0));
        [s.mul(unit, s.to_float(s.look_up(span.bytes(s, 0, 192), tops))); 2]
    };

    IQ4_XS, groups of 32, codes to SIGNED =>
        levels::<S, Self>(s, bits(s, span.bytes(s, 0, 8 + run / 2 * 16), run % 2 * 4, 4, 0)), {
        // Each group's bits are masked where they lie, and moved into place by a multiplication.
        let (head, low, high) = (span.bytes(s, 0, 0), 4 + 2 * quad as u8, 2 + quad as u8);
        let low = s.and(pick(s, head, [low, low, low + 1, low + 1]), quads(s, [15, 240, 15, 240]));
        let high = s.and(pick(s, head, [high; 4]), quads(s, [3, 12, 48, 192]));
        let low_places = s.with_bits(quads(s, [1.0f32, 0.0625, 1.0, 0.0625]));
        let high_places = s.with_bits(quads(s, [16.0f32, 4.0, 1.0, 0.25]));
        let factors = s.mul_add(s.to_float(low), low_places, s.splat(-32.0));
        let factors = s.mul_add(s.to_float(high), high_places, factors);
        [s.mul(span.half(s, 0), factors); 2]
    };

    NVFP4, groups of 16, codes to 31 around 12 => {
        // A group's 8 bytes serve its first half with their low bits, and then its second.
        let [low, high] = [0x0302_0100, 0x0706_0504].map(|at| at + run as u32 % 2 * 0x0808_0808);
        let twice = s.look_up(span.bytes(s, 0, 4 + run / 2 * 16), quads(s, [low, high, low, high]));
        let first = s.and(twice, quads(s, [[15u8; 4], [15; 4], [0; 4], [0; 4]]));
        let second = s.and(s.shift_right(twice, 4), quads(s, [[0u8; 4], [0; 4], [15; 4], [15; 4]]));
        levels::<S, Self>(s, s.xor(first, second))
    }, {
        // Half of an 8-bit float, as an integer times a power of 2: subnormal floats would be slow.
        let codes = four(s, span.bytes(s, 0, 0), 0);
        let exponents = bits(s, codes, 3, 4, 0);
        let is_normal = s.min_bytes(exponents, s.splat_word(1));
        let whole = s.to_float(s.xor(bits(s, codes, 0, 3, 0), s.shift_left(is_normal, 3)));
        let biased = s.add_ints(exponents, s.xor(is_normal, s.splat_word(117)));
        // The code of NaN counts as 0.
        let is_number = s.to_float(s.min_bytes(s.xor(codes, s.splat_word(0x7f)), s.splat_word(1)));
        [s.mul(s.mul(whole, is_number), s.with_bits(s.shift_left(biased, 23))); 2]
    };

    Q1_0, groups of 32, codes to 15 => span.flags(s, run, 2), {
        let scale = span.half(s, 0);
        [s.add(scale, scale), s.mul(scale, s.splat(-1.0))]
    };

    Q2_0, groups of 32, codes to 15 around 1 => {
        // Each byte goes to four, which keep their own bits: as a code, or as four times that.
        let own = quads(s, [0, 1, 2, 3].map(|byte| [4 * (run % 4) as u8 + byte; 4]));
        let kept = s.and(s.look_up(span.bytes(s, run / 4, 2), own), s.splat_word(0xc030_0c03));
        let low = s.and(s.xor(kept, s.shift_right(kept, 4)), s.splat_byte(15));
        s.look_up(quads(s, [0x0302_0100u32, 1, 2, 3]), low)
    }, [span.half(s, 0); 2];

    TQ1_0, groups of 32, codes to 15 around 1 => {
        // A byte is a fraction. Times a power of 3, it has a later digit in front.
        let power = |digit: usize| [1, 3, 9, 27, 81][digit] * 0x1_0001;
        let (bytes, powers) = match run {
            0..10 => (span.bytes(s, 0, run % 2 * 16), s.splat_word(power(run / 2))),
            10..15 => (span.bytes(s, 0, 32), s.splat_word(power(run - 10))),
            _ => (
                s.look_up(span.bytes(s, 0, 36), s.splat_word(0x0f0e_0d0c)),
                quads(s, [power(0), power(1), power(2), power(3)]),
            ),
        };
        let mut digits = [bytes, s.shift_right(bytes, 8)];
        unroll!(odd in [0, 1] below 2 => {
            let fractions = s.and(s.mul_halves(digits[odd], powers), s.splat_word(0x00ff_00ff));
            let thrice = s.mul_halves(fractions, s.splat_word(0x3_0003));
            digits[odd] = s.and(thrice, s.splat_word(0x0300_0300));
        });
        s.xor(s.shift_right(digits[0], 8), digits[1])
    }, [span.half(s, 52); 2];

    TQ2_0, groups of 32, codes to 15 around 1 =>
        span.plane(s, run, [0, 32, 2, 0]), [span.half(s, 64); 2];

    IQ1_S, groups of 32, codes to 31 => span.pieces(s, run, #[inline(always)] |block, i| {
        iq1_entry(block[2 + i], read::<u16>(block, 34 + i / 4 * 2) >> (i % 4 * 3))
    }), {
        let tops = span.each_group(s, #[inline(always)] |block, group| {
            block[35 + 8 * quad + 2 * group].into()
        });
        let [scales, _] = span.scaled(s, odd(s, bits(s, tops, 4, 3, 0)), 0.125);
        let moves = s.mul_add(s.to_float(s.shift_right(tops, 7)), s.splat(-2.0), s.splat(-7.0));
        [scales, s.mul(scales, moves)]
    };

    IQ1_M, groups of 16, codes to 31 around 9 => {
        let entries = span.pieces(s, run, #[inline(always)] |block, i| {
            iq1_entry(block[i], u16::from(block[32 + i / 2]) >> (i % 2 * 4))
        });
        // An entry that is not moved down is 2 higher.
        let rest = s.look_up(span.bytes(s, 0, 32), s.splat_byte(run as u8));
        let down = s.and(rest, quads(s, [[8u8; 4], [8; 4], [128; 4], [128; 4]]));
        s.xor(entries, s.xor(s.min_bytes(down, s.splat_byte(2)), s.splat_byte(2)))
    }, {
        let scale = span.halves(s, #[inline(always)] |block| {
            let tops = read::<u64>(block, 48) >> 12 & 0x000f_000f_000f_000f;
            (tops | tops >> 12 | tops >> 24 | tops >> 36) as u16
        });
        [s.mul(s.mul(scale, s.splat(0.125)), span.odd_factors(s, 48 + 2 * quad, 3)); 2]
    };

    IQ2_XXS, groups of 32, codes to SIGNED => {
        let magnitudes = span.entries::<S, u64>(s, run, #[inline(always)] |block, i| {
            block[2 + i / 4 * 8 + i % 4].into()
        });
        span.with_even_signs(s, run, magnitudes, #[inline(always)] |block, i| {
            read::<u32>(block, 6 + i / 4 * 8) >> (i % 4 * 7)
        })
    }, {
        let tops = span.each_group(s, #[inline(always)] |block, group| {
            read(block, 6 + 32 * quad + 8 * group)
        });
        span.scaled(s, odd(s, s.shift_right(tops, 28)), 0.125)
    };

    IQ2_XS, groups of 16, codes to SIGNED => {
        let magnitudes = span.entries::<S, u64>(s, run, #[inline(always)] |block, i| {
            u32::from(read::<u16>(block, 2 + 2 * i)) & 511
        });
        span.with_even_signs(s, run, magnitudes, #[inline(always)] |block, i| {
            u32::from(block[3 + 2 * i]) >> 1
        })
    }, span.scaled(s, span.odd_factors(s, 66 + 2 * quad, 4), 0.125);

    IQ2_S, groups of 16, codes to SIGNED => {
        let magnitudes = span.entries::<S, u64>(s, run, #[inline(always)] |block, i| {
            u32::from(block[2 + i]) | u32::from(block[66 + i / 4]) << (8 - i % 4 * 2) & 0x300
        });
        span.with_signs(s, run, magnitudes, 34)
    }, span.scaled(s, span.odd_factors(s, 74 + 2 * quad, 4), 0.125);

    IQ3_XXS, groups of 32, codes to SIGNED => {
        let magnitudes =
            span.entries::<S, u32>(s, run, #[inline(always)] |block, i| block[2 + i].into());
        span.with_even_signs(s, run, magnitudes, #[inline(always)] |block, i| {
            read::<u32>(block, 66 + i / 4 * 4) >> (i % 4 * 7)
        })
    }, {
        let factors = s.shift_right(span.bytes(s, 0, 66 + 16 * quad), 28);
        span.scaled(s, odd(s, factors), 0.25)
    };

    IQ3_S, groups of 32, codes to SIGNED => {
        let magnitudes = span.entries::<S, u32>(s, run, #[inline(always)] |block, i| {
            u32::from(block[2 + i]) | u32::from(block[66 + i / 8]) << (8 - i % 8) & 0x100
        });
        span.with_signs(s, run, magnitudes, 74)
    }, span.scaled(s, span.odd_factors(s, 106 + 2 * quad, 4), 1.0);
}
