//! Plain implementations of every op and type, which backends are checked against.
//!
//! The ops mean what they mean on ggml's CPU backend, with two differences that both avoid a loss:
//! products never round their right side, and the soft-max of a wholly masked row is 0, not NaN.
//!
//! ```
//! use ggbay_core::{DType, Layout, Op, Signature};
//!
//! let row = Layout::new(DType::F32, &[3])?;
//! let running_sum = Signature::new(Op::CumSum, row, &[Some(row)])?;
//! let (mut x, mut y, mut sums) = ([0; 12], [0; 12], [0.0; 3]);
//! ggbay_reference::quantize(DType::F32, &[1.0, 2.0, 3.0], &mut x)?;
//! ggbay_reference::run(&running_sum, &mut y, &[&x])?;
//! ggbay_reference::dequantize(DType::F32, &y, &mut sums)?;
//! assert_eq!(sums, [1.0, 3.0, 6.0]);
//! # Ok::<(), ggbay_core::Error>(())
//! ```

mod node;
mod ops;
mod sample;
mod types;
mod view;

use ggbay_core::{DType, Error, Result, Signature};

/// What the other crates of ggbay share. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::node::{computes, run_node, run_writing};
    pub use crate::sample::sample;
    pub use crate::types::{Table, can_encode, random, tables};
}

/// Whether [`run`] computes this op.
///
/// Arithmetic takes F32, F16 and BF16 in any mix. Weights, caches and copies may be quantized,
/// and ops that only move elements take any type. [`Op::AdamW`](ggbay_core::Op::AdamW) writes to
/// its sources, which `run` cannot.
pub fn supports(signature: &Signature) -> bool {
    ggbay_core::__private::updated(signature.op()).next().is_none() && node::computes(signature)
}

/// Computes one op. Each slice starts at its tensor's first element; an absent source is empty.
///
/// Fails if the op is not supported, a slice is too short, or an id names no row.
pub fn run(signature: &Signature, dst: &mut [u8], srcs: &[&[u8]]) -> Result<()> {
    node::run_writing(signature, [dst], srcs)
}

/// Stores `values`, a whole number of blocks, in exactly the bytes that `dtype` takes for them.
///
/// Most types round as ggml does. Q2_K to Q6_K and IQ4_XS are fitted without ggml's search, so they
/// are somewhat less accurate than its own. Integer types truncate. The types with a codebook (IQ1
/// to IQ3) can only be read, and give [`Error::Unsupported`].
pub fn quantize(dtype: DType, values: &[f32], bytes: &mut [u8]) -> Result<()> {
    let encode = codec_for(dtype, values.len(), bytes.len())?.encoder()?;
    encode(values, bytes);
    Ok(())
}

/// Reads `bytes`, a whole number of blocks of `dtype`, into exactly as many values as they hold.
pub fn dequantize(dtype: DType, bytes: &[u8], values: &mut [f32]) -> Result<()> {
    let codec = codec_for(dtype, values.len(), bytes.len())?;
    (codec.decode)(bytes, values);
    Ok(())
}

fn codec_for(dtype: DType, values: usize, bytes: usize) -> Result<types::Codec> {
    let (len, size) = (dtype.block_len(), dtype.block_bytes());
    if !values.is_multiple_of(len) || values / len * size != bytes {
        return Err(Error::Invalid(format!(
            "{values} values do not match {bytes} bytes of {dtype}, which stores {len} in {size}"
        )));
    }
    types::codec(dtype)
}
