//! How far one result is from another, and how far it may be.

use ggbay_core::__private::traits;
use ggbay_core::{DType, Op, Signature};
use half::{bf16, f16};

/// The [`normalised_error`] that an op's result may have, given exact sources.
///
/// | result | tolerance |
/// |---|---|
/// | integers | 0 |
/// | products, convolutions and attention, which may round activations to 8 bits | 5e-4 |
/// | Q8_0 | 1e-5 |
/// | other quantized types | 2e-3 |
/// | F32 from copies, row lookups and arithmetic | 1e-7 |
/// | all else | 1e-6 |
pub fn tolerance(signature: &Signature) -> f64 {
    match (signature.op(), signature.dst().dtype()) {
        (_, DType::Q8_0) => 1e-5,
        (_, dtype) if dtype.is_quantized() => 2e-3,
        (_, dtype) if !dtype.is_float() => 0.0,
        (op, _) if traits(op).rounds => 5e-4,
        (Op::Copy | Op::GetRows | Op::SetRows | Op::Binary(_) | Op::Scale { .. }, DType::F32) => {
            1e-7
        }
        _ => 1e-6,
    }
}

/// The worst element may be this many times as far off, in squares, as the mean.
const OUTLIER: f64 = 100.0;

/// The mean squared difference over the mean square of `expected`.
///
/// So that one wrong element cannot hide in a large result, it is at least a hundredth of the same
/// ratio for the worst element. It is infinite if either side has a NaN, one has an infinity that
/// the other lacks, or their lengths differ.
pub fn normalised_error(expected: &[f32], actual: &[f32]) -> f64 {
    if expected.len() != actual.len() {
        return f64::INFINITY;
    }
    let [expected, actual] =
        [expected, actual].map(|side| side.iter().map(|&x| f64::from(x)).collect::<Vec<_>>());
    error_and_worst(&expected, &actual).0
}

/// The normalised error, and the index of the worst element.
pub(super) fn error_and_worst(expected: &[f64], actual: &[f64]) -> (f64, usize) {
    let finite = expected.iter().filter(|e| e.is_finite());
    let mean_square = finite.map(|e| e * e).sum::<f64>() / expected.len() as f64;
    let (mut sum, mut worst) = (0.0, (0.0, 0));
    for (index, (e, a)) in expected.iter().zip(actual).enumerate().filter(|(_, (e, a))| e != a) {
        let square = (e - a) * (e - a);
        if !square.is_finite() {
            return (f64::INFINITY, index);
        }
        sum += square;
        let relative = square / mean_square.max(e * e);
        if relative > worst.0 {
            worst = (relative, index);
        }
    }
    let mean = if sum == 0.0 { 0.0 } else { sum / expected.len() as f64 / mean_square };
    (mean.max(worst.0 / OUTLIER), worst.1)
}

/// The values of densely packed elements, or `None` for a quantized type.
pub(super) fn decode(dtype: DType, bytes: &[u8]) -> Option<Vec<f64>> {
    fn each<T: bytemuck::Pod>(bytes: &[u8], widen: fn(T) -> f64) -> Option<Vec<f64>> {
        let elements = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned);
        Some(elements.map(widen).collect())
    }
    match dtype {
        DType::F32 => each::<f32>(bytes, f64::from),
        DType::F16 => each::<f16>(bytes, f64::from),
        DType::BF16 => each::<bf16>(bytes, f64::from),
        DType::I8 => each::<i8>(bytes, f64::from),
        DType::I16 => each::<i16>(bytes, f64::from),
        DType::I32 => each::<i32>(bytes, f64::from),
        DType::I64 => each::<i64>(bytes, |n| n as f64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nan_never_passes_and_infinities_must_match() {
        let inf = f64::INFINITY;
        assert_eq!(error_and_worst(&[1.0, f64::NAN], &[1.0, f64::NAN]), (inf, 1));
        assert_eq!(error_and_worst(&[-inf, 1.0], &[inf, 1.0]), (inf, 0));
        assert_eq!(error_and_worst(&[-inf, 1.0], &[-inf, 1.0]).0, 0.0);
        assert_eq!(error_and_worst(&[0.0], &[1e-9]).0, inf);
        assert_eq!(error_and_worst(&[], &[]).0, 0.0);
    }

    #[test]
    fn one_wrong_element_shows_in_a_large_result() {
        let expected = vec![2.0; 100_000];
        let mut actual = expected.clone();
        actual[77] = 0.0;
        assert_eq!(error_and_worst(&expected, &actual), (0.01, 77));
        assert_eq!(error_and_worst(&[2.0, 2.0], &[3.0, 1.0]).0, 0.25);
    }
}
