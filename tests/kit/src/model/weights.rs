//! Random weights of any type. No quantizer is involved, so they reach every code and sub-scale.

use fastrand::Rng;
use ggbay_core::DType;

/// `count` values with a mean near 0 and about this standard deviation.
pub(super) fn random_weights(rng: &mut Rng, dtype: DType, count: usize, deviation: f32) -> Vec<u8> {
    let mut data = vec![0; count / dtype.block_len() * dtype.block_bytes()];
    ggbay_reference::__private::random(dtype, deviation, rng.u64(..), &mut data)
        .expect("the deviation is a positive number");
    data
}
