//! Types whose codes are floats of one sign bit, two exponent bits and one mantissa bit.

use ggbay_core::DType;

use super::bits::{Field, bits, nibble, put_codes};
use super::plain::e4m3;
use super::{Codec, Fit, Format, Table, extreme};

pub(super) const CODECS: &[Codec] =
    &[Codec::writing::<Mxfp4>(0x5b8a_38bd), Codec::writing::<Nvfp4>(0x87dd_9808)];

/// Twice each float, so that all are integers. The scales make up for it.
const LEVELS: Table = Table {
    name: "FP4_LEVELS",
    width: 1,
    levels: &[0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12],
};

/// The first of the codes that come nearest.
fn nearest(x: f32, scale: f32) -> u8 {
    let miss = |code: &u8| (f32::from(LEVELS.level(*code, 0)) * scale - x).abs();
    (0..16).min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(0)
}

/// The scale is a power of 2.
struct Mxfp4;

impl Format for Mxfp4 {
    const DTYPE: DType = DType::MXFP4;
    const TABLES: &[Table] = &[LEVELS];

    fn level(block: &[u8], index: usize) -> i8 {
        LEVELS.level(nibble(1, index).get(block), 0)
    }

    fn scale(block: &[u8], _: usize) -> f32 {
        libm::ldexpf(1.0, i32::from(block[0]) - 128)
    }

    fn set_scale(block: &mut [u8], scale: f32) {
        block[0] = (scale.abs().log2().round() + 128.0) as u8;
    }
}

impl Fit for Mxfp4 {
    fn fit(values: &[f32], block: &mut [u8]) {
        block[0] = (extreme(values).abs().log2().floor() + 125.0) as u8;
        let scale = Self::scale(block, 0);
        put_codes(values, block, |index| nibble(1, index), |_, x| nearest(x, scale));
    }
}

/// Four groups, each with an 8-bit float for a scale, and with its codes in 8 bytes.
struct Nvfp4;

impl Nvfp4 {
    fn code(index: usize) -> Field {
        bits(4 + index / 16 * 8 + index % 8, index / 8 % 2 * 4, 4)
    }

    /// As ggml rounds: ties go up, a subnormal stays one, and from 248 on all become the largest.
    fn scale_code(x: f32) -> u8 {
        match x {
            248.0.. => e4m3::LARGEST,
            e4m3::LEAST_NORMAL.. => e4m3::from_f32(f32::from_bits(x.to_bits() | 1)),
            _ => ((x * 512.0 + 0.5) as u8).min(7),
        }
    }
}

impl Format for Nvfp4 {
    const DTYPE: DType = DType::NVFP4;
    const GROUP: usize = 16;
    const TABLES: &[Table] = &[LEVELS];

    fn level(block: &[u8], index: usize) -> i8 {
        LEVELS.level(Self::code(index).get(block), 0)
    }

    fn scale(block: &[u8], group: usize) -> f32 {
        if block[group] == e4m3::NAN { 0.0 } else { e4m3::magnitude(block[group]) / 2.0 }
    }

    fn set_scale(block: &mut [u8], scale: f32) {
        for byte in &mut block[..4] {
            let own = scale.abs() * (1.0 + f32::from(*byte) / 128.0);
            *byte = e4m3::from_f32(own).max(u8::from(own > 0.0));
        }
    }
}

impl Fit for Nvfp4 {
    fn fit(values: &[f32], block: &mut [u8]) {
        for (byte, values) in block.iter_mut().zip(values.chunks(16)) {
            *byte = Self::scale_code(extreme(values).abs() / 6.0);
        }
        let scales: [f32; 4] = std::array::from_fn(|group| Self::scale(block, group));
        put_codes(values, block, Self::code, |index, x| nearest(x, scales[index / 16]));
    }
}
