//! Typed access to a tensor's bytes.

use std::borrow::Cow;

use ggbay_core::{Buffer, DType, Error, Layout, Region, Result};
use half::{bf16, f16};

use crate::convert::{bytes_of, convert, convert_into, elements_in, zeros};

/// A Rust type that a tensor can be read or written as: its own, `u8` for its bytes, or `f32`.
///
/// `f32` is converted to and from any type. Floats are rounded or quantized, and integers must be
/// exact. The types with a codebook (IQ1 to IQ3) can only be read.
pub trait Element: bytemuck::Pod + sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        const DTYPE: Option<super::DType>;
    }
}

macro_rules! elements {
    ($($type:ty => $dtype:expr),*) => {$(
        impl sealed::Sealed for $type {
            const DTYPE: Option<DType> = $dtype;
        }
        impl Element for $type {}
    )*};
}

elements! {
    u8 => None,
    f32 => Some(DType::F32),
    f16 => Some(DType::F16),
    bf16 => Some(DType::BF16),
    i8 => Some(DType::I8),
    i16 => Some(DType::I16),
    i32 => Some(DType::I32),
    i64 => Some(DType::I64)
}

/// Elements of any type, as bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Data<'a> {
    dtype: Option<DType>,
    bytes: &'a [u8],
}

impl<'a> Data<'a> {
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        Self { dtype: T::DTYPE, bytes: bytemuck::cast_slice(elements) }
    }

    /// The bytes to store, if these are exactly one tensor of this layout.
    pub fn filling(&self, name: &str, layout: &Layout) -> Result<Cow<'a, [u8]>> {
        let (own, from) = (layout.dtype(), host_type(self.dtype, name, layout)?);
        let (extent, given) = (layout.extent(), self.bytes.len());
        let needed = if from == own { extent } else { bytes_of(from, elements_in(own, extent)) };
        let reason = match from == own {
            _ if needed == given => return convert(name, self.bytes, from, own),
            true => format!("{needed} bytes, but got {given} bytes"),
            false => format!("{} elements, but got {}", needed / 4, given / 4),
        };
        Err(Error::Invalid(format!("{name:?} is {layout}, {reason}")))
    }
}

/// The type that a tensor's elements have on the app's side.
fn host_type(given: Option<DType>, name: &str, layout: &Layout) -> Result<DType> {
    match given.unwrap_or(layout.dtype()) {
        dtype if [DType::F32, layout.dtype()].contains(&dtype) => Ok(dtype),
        dtype => Err(Error::Invalid(format!(
            "{name:?} is {layout}, and cannot be read or written as {dtype}"
        ))),
    }
}

/// Reads the elements of the tensor `name` in order, without the gaps of a strided view.
pub fn read_dense<T: Element>(name: &str, buffer: &dyn Buffer, region: &Region) -> Result<Vec<T>> {
    let (own, to) = (region.layout.dtype(), host_type(T::DTYPE, name, &region.layout)?);
    if own == to {
        return gather(buffer, region);
    }
    let mut values = zeros::<T>(bytes_of(to, region.layout.len()))?;
    let into = bytemuck::cast_slice_mut(&mut values);
    convert_into(name, (&gather::<u8>(buffer, region)?, own), (into, to)).map(|()| values)
}

fn gather<T: Element>(buffer: &dyn Buffer, region: &Region) -> Result<Vec<T>> {
    let layout = &region.layout;
    let dtype = layout.dtype();
    let mut dense = zeros::<T>(Layout::new(dtype, &layout.shape())?.extent())?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut dense);
    if layout.is_contiguous() {
        buffer.read(region, 0, bytes)?;
        return Ok(dense);
    }
    let mut span = zeros::<u8>(layout.extent())?;
    buffer.read(region, 0, &mut span)?;
    let ([_, n1, n2, _], [s0, s1, s2, s3]) = (layout.shape(), layout.strides());
    for (index, row) in bytes.chunks_exact_mut(layout.row_bytes()).enumerate() {
        let start = index % n1 * s1 + index / n1 % n2 * s2 + index / n1 / n2 * s3;
        for (step, block) in row.chunks_exact_mut(dtype.block_bytes()).enumerate() {
            block.copy_from_slice(&span[start + step * s0..][..block.len()]);
        }
    }
    Ok(dense)
}
