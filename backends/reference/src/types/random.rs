//! Random data of any type, with no need for an encoder.

use fastrand::Rng;
use ggbay_core::{DType, Error, Result};

use super::{Codec, SetScale, codec};

/// The elements that are decoded to learn how large a type's values are for a scale of 1.
const SAMPLE: usize = 8192;

/// Fills `bytes` with valid blocks, whose values lie around 0 with a standard deviation of about
/// `spread`, as far as the type's range allows. The same seed gives the same bytes.
///
/// Every code and every factor of a group occurs, and each block has a scale of its own.
pub fn random(dtype: DType, spread: f32, seed: u64, bytes: &mut [u8]) -> Result<()> {
    let (codec, size, mut rng) = (codec(dtype)?, dtype.block_bytes(), Rng::with_seed(seed));
    if !bytes.len().is_multiple_of(size) {
        let len = bytes.len();
        return Err(Error::Invalid(format!("{len} bytes are not whole blocks of {dtype}")));
    }
    if !(spread.is_finite() && spread >= 0.0) {
        return Err(Error::Invalid(format!("{spread} is not a standard deviation")));
    }
    let Some(set_scale) = codec.set_scale else {
        // A product of two has many small values, which reach a float's low exponents.
        let mut draw = |_| 3.0 * spread * (2.0 * rng.f32() - 1.0) * rng.f32();
        for part in bytes.chunks_mut(SAMPLE * size) {
            codec.encoder()?(&(0..part.len() / size).map(&mut draw).collect::<Vec<_>>(), part);
        }
        return Ok(());
    };
    let unit = spread / deviation(&codec, set_scale);
    rng.fill(bytes);
    for block in bytes.chunks_exact_mut(size) {
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        set_scale(block, sign * unit * (0.45 + rng.f32()));
    }
    Ok(())
}

/// The root mean square of random blocks with a scale of 1.
fn deviation(codec: &Codec, set_scale: SetScale) -> f32 {
    let (len, size) = (codec.dtype.block_len(), codec.dtype.block_bytes());
    let (mut bytes, mut values) = (vec![0; SAMPLE / len * size], vec![0.0; SAMPLE / len * len]);
    Rng::with_seed(0).fill(&mut bytes);
    bytes.chunks_exact_mut(size).for_each(|block| set_scale(block, 1.0));
    (codec.decode)(&bytes, &mut values);
    (values.iter().map(|x| x * x).sum::<f32>() / values.len() as f32).sqrt()
}
