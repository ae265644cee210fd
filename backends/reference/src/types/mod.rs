//! Conversions between `f32` and every type.
//!
//! Each family of types has a file, which holds their decoders, their tables and their entries in
//! its `CODECS`. Nothing else lists them.

mod bits;
mod fp4;
mod iq1;
mod iq2;
mod iq3;
mod large;
mod plain;
mod random;
mod small;
mod table;
mod ternary;
#[cfg(test)]
mod tests;

use ggbay_core::{DType, Error, Result};

pub use random::random;
pub use table::Table;

const FAMILIES: &[&[Codec]] = &[
    plain::CODECS,
    small::CODECS,
    large::CODECS,
    fp4::CODECS,
    ternary::CODECS,
    iq1::CODECS,
    iq2::CODECS,
    iq3::CODECS,
];

type Encode = fn(&[f32], &mut [u8]);
type SetScale = fn(&mut [u8], f32);

/// Converts whole blocks of one type. Both sides must have the same number.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    dtype: DType,
    pub(crate) decode: fn(&[u8], &mut [f32]),
    encode: Option<Encode>,
    /// [`Format::set_scale`], if the type has blocks.
    set_scale: Option<SetScale>,
    tables: &'static [Table],
    /// A digest of what ggml decodes from the bytes that `tests.rs` makes.
    #[cfg_attr(not(test), expect(dead_code, reason = "it lies here to keep a type in one file"))]
    digest: u32,
}

impl Codec {
    /// The codec of a type that is only read.
    const fn reading<F: Format>(digest: u32) -> Self {
        Self {
            dtype: F::DTYPE,
            decode: decode::<F>,
            encode: None,
            set_scale: Some(F::set_scale),
            tables: F::TABLES,
            digest,
        }
    }

    /// The codec of a type that is also written.
    const fn writing<F: Fit>(digest: u32) -> Self {
        Self { encode: Some(encode::<F>), ..Self::reading::<F>(digest) }
    }

    pub(crate) fn encoder(&self) -> Result<Encode> {
        let lacking = || format!("writing the type {}, which can only be read", self.dtype);
        self.encode.ok_or_else(|| Error::Unsupported(lacking()))
    }
}

/// A quantized type. An element is `scale * level + offset`: it has a small integer of its own, and
/// shares the other two with a group of neighbours. How a block stores them is up to the type.
trait Format {
    const DTYPE: DType;
    /// Elements in a group.
    const GROUP: usize = 32;
    /// The tables that levels come from.
    const TABLES: &[Table] = &[];

    fn level(block: &[u8], index: usize) -> i8;

    fn scale(block: &[u8], _group: usize) -> f32 {
        bits::get_half(block, 0)
    }

    /// The default changes no number, not even the sign of a zero.
    fn offset(_block: &[u8], _group: usize) -> f32 {
        -0.0
    }

    /// Makes a block of random bytes valid, with values around 0 and in proportion to `scale`.
    fn set_scale(block: &mut [u8], scale: f32) {
        bits::put_half(block, 0, scale);
    }
}

/// A quantized type that has an encoder.
trait Fit: Format {
    /// Fills a block that is all zeros.
    fn fit(values: &[f32], block: &mut [u8]);
}

fn decode<F: Format>(bytes: &[u8], values: &mut [f32]) {
    let values = values.chunks_exact_mut(F::DTYPE.block_len());
    for (block, values) in bytes.chunks_exact(F::DTYPE.block_bytes()).zip(values) {
        for (group, values) in values.chunks_exact_mut(F::GROUP).enumerate() {
            let (scale, offset) = (F::scale(block, group), F::offset(block, group));
            for (i, value) in values.iter_mut().enumerate() {
                *value = scale * f32::from(F::level(block, group * F::GROUP + i)) + offset;
            }
        }
    }
}

fn encode<F: Fit>(values: &[f32], bytes: &mut [u8]) {
    bytes.fill(0);
    let blocks = bytes.chunks_exact_mut(F::DTYPE.block_bytes());
    values.chunks_exact(F::DTYPE.block_len()).zip(blocks).for_each(|(v, b)| F::fit(v, b));
}

const fn find(dtype: DType) -> Option<&'static Codec> {
    let mut families = FAMILIES;
    while let [family, later @ ..] = families {
        let mut codecs = *family;
        while let [codec, later @ ..] = codecs {
            if codec.dtype.id() == dtype.id() {
                return Some(codec);
            }
            codecs = later;
        }
        families = later;
    }
    None
}

pub(crate) fn codec(dtype: DType) -> Result<Codec> {
    find(dtype).copied().ok_or_else(|| Error::Unsupported(format!("the type {dtype}")))
}

/// Whether [`quantize`](crate::quantize) can write this type.
pub const fn can_encode(dtype: DType) -> bool {
    matches!(find(dtype), Some(Codec { encode: Some(_), .. }))
}

/// The tables that a type's codes index. Every backend takes them from here.
pub const fn tables(dtype: DType) -> &'static [Table] {
    match find(dtype) {
        Some(codec) => codec.tables,
        None => &[],
    }
}

/// The first value of the largest magnitude, with its sign.
fn extreme(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |best, &x| if x.abs() > best.abs() { x } else { best })
}

/// The least and the greatest value.
fn span(values: &[f32]) -> (f32, f32) {
    values.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| (low.min(x), high.max(x)))
}

/// `1 / x`, or 0 for a scale that stands for a group of zeros.
fn inverse(x: f32) -> f32 {
    if x == 0.0 { 0.0 } else { x.recip() }
}
