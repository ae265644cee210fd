//! The work that a node stands for, whatever a backend makes of it.

use ggbay_core::{Layout, Op, Signature};

fn size(layout: &Layout) -> f64 {
    layout.row_bytes() as f64 * layout.rows() as f64
}

/// The bytes that it reads and writes, each counted once.
pub(super) fn bytes(signature: &Signature) -> f64 {
    let sources: f64 = signature.srcs().iter().flatten().map(size).sum();
    let dst = signature.dst();
    match (signature.op(), signature.src(0)) {
        (Op::SetRows, Some(rows)) => sources + (dst.row_bytes() * rows.rows()) as f64,
        _ => sources + size(dst),
    }
}

/// Its multiplications and additions. Ops other than products count one for each element.
pub(super) fn operations(signature: &Signature) -> f64 {
    let dst = signature.dst();
    match (signature.op(), signature.src(0), signature.src(1)) {
        (Op::MulMat { .. }, Some(a), _) => 2.0 * a.shape()[0] as f64 * dst.len() as f64,
        (Op::FlashAttention(_), _, Some(keys)) => {
            let [head, context, ..] = keys.shape();
            2.0 * ((head + dst.shape()[0]) * context) as f64 * dst.rows() as f64
        }
        (Op::Conv2d(_) | Op::Conv2dDepthwise(_), Some(kernel), _) => {
            2.0 * (kernel.len() / kernel.shape()[3].max(1)) as f64 * dst.len() as f64
        }
        (Op::Conv3d { channels, .. }, Some(kernel), _) => {
            let taps = kernel.len() / kernel.shape()[3].max(1);
            2.0 * (taps * *channels as usize) as f64 * dst.len() as f64
        }
        (Op::ConvTranspose2d { .. }, Some(kernel), Some(image)) => {
            2.0 * (kernel.len() / kernel.shape()[3].max(1)) as f64 * image.len() as f64
        }
        (Op::SetRows, Some(rows), _) => rows.len() as f64,
        _ => dst.len() as f64,
    }
}

#[cfg(test)]
mod tests {
    use ggbay_core::DType::{F16, F32, Q4_0};
    use ggbay_core::op::{Attention, Window};

    use super::*;

    #[test]
    fn products_and_attention_are_counted_by_their_shapes() {
        let of = |dtype, dims: &[usize]| Layout::new(dtype, dims).unwrap();
        let srcs = [Some(of(Q4_0, &[64, 10])), Some(of(F32, &[64, 3]))];
        let product = Signature::new(Op::MulMat { precise: false }, of(F32, &[10, 3]), &srcs);
        let product = product.unwrap();
        assert_eq!((bytes(&product), operations(&product)), (360.0 + 768.0 + 120.0, 3840.0));

        let srcs = [of(F32, &[8, 3, 4]), of(F16, &[8, 10, 2]), of(F16, &[8, 10, 2])].map(Some);
        let op = Op::FlashAttention(Attention::new(1.0));
        let attention = Signature::new(op, of(F32, &[8, 4, 3]), &srcs).unwrap();
        assert_eq!(operations(&attention), (2 * 2 * 8 * 10 * 3 * 4) as f64);

        let srcs = [of(F16, &[3, 3, 4, 5]), of(F32, &[8, 8, 4])].map(Some);
        let op = Op::Conv2d(Window::new([1; 2], [1; 2], [1; 2]));
        let convolution = Signature::new(op, of(F32, &[8, 8, 5]), &srcs).unwrap();
        assert_eq!(operations(&convolution), (2 * 36 * 5 * 64) as f64);
    }
}
