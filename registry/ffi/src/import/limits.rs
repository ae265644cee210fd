//! What ggml demands of an op's operands.
//!
//! Its functions that build ops assert these things, so its backends take them for granted: the CPU
//! backend claims nearly everything, and then aborts or misreads. Our signatures allow more.

use ggbay_core::DType::{self, BF16, F16, F32, I32};
use ggbay_core::op::{RopeMode, Rounding};
use ggbay_core::{Layout, Op, Signature};

/// The strides are those of a new tensor, even along dimensions of 1.
fn packed(layout: &Layout) -> bool {
    Layout::new(layout.dtype(), &layout.shape()).is_ok_and(|new| new == *layout)
}

/// The elements of a row are neighbours.
fn dense(layout: &Layout) -> bool {
    layout.strides()[0] == layout.dtype().block_bytes()
}

/// Rows are dense, and all an equal step apart.
fn evenly_spaced(layout: &Layout) -> bool {
    let ([_, n1, n2, n3], [_, s1, s2, s3]) = (layout.shape(), layout.strides());
    dense(layout)
        && (n2 == 1 || Some(s2) == s1.checked_mul(n1))
        && (n3 == 1 || Some(s3) == s1.checked_mul(n1 * n2))
}

/// Rows are dense and in order, or can be read as if they were.
fn untransposed(layout: &Layout) -> bool {
    dense(layout) && layout.strides()[0] <= layout.strides()[1]
}

pub(super) fn ggml_accepts(signature: &Signature) -> bool {
    let (op, dst) = (signature.op(), signature.dst());
    let srcs = || signature.srcs().iter().flatten();
    let (out, x) = (dst.dtype(), signature.src(0).unwrap_or(dst));
    let y = signature.src(1).unwrap_or(x);
    let all_of = |types: &[DType]| types.contains(&out) && srcs().all(|src| src.dtype() == out);
    let all = |rule: fn(&Layout) -> bool| srcs().all(rule);
    let plain = || all_of(&[F32]) && all(packed);
    if srcs().any(Layout::is_empty) || !(packed(dst) || matches!(op, Op::Copy | Op::SetRows)) {
        return false;
    }
    match *op {
        Op::Copy => match (x.dtype(), out) {
            (from, to) if from.is_quantized() => {
                [from, F32].contains(&to) && packed(x) && packed(dst)
            }
            (from, to) if to.is_quantized() => {
                from == F32
                    && dense(x)
                    && packed(dst)
                    && x.shape()[0].is_multiple_of(to.block_len())
            }
            (F32, I32) | (I32, F32) => packed(x) && packed(dst),
            (from, to) => from == to || (from.is_real() && to.is_real()),
        },
        Op::Binary(_) => {
            let mixed = x.dtype() == F16 && y.dtype() == F32 && out == F16;
            (all_of(&[F32, F16]) || mixed) && all(dense)
        }
        Op::Unary(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } => {
            all_of(&[F32, F16]) && all(packed)
        }
        Op::Glu { kind, .. } => {
            let types: &[DType] = if matches!(kind, ggbay_core::op::Glu::SwigluOai { .. }) {
                &[F32]
            } else {
                &[F32, F16]
            };
            all_of(types)
                && all(evenly_spaced)
                && (signature.src(1).is_some() || x.shape()[0].is_multiple_of(2))
        }
        Op::Norm { eps, .. } => eps >= 0.0 && all_of(&[F32]) && all(dense),
        Op::MulMat { .. } | Op::MulMatId => {
            let activations = y.dtype() == F32 || (x.dtype(), y.dtype()) == (F16, F16);
            let ids = signature.src(2).is_none_or(dense);
            out == F32 && x.dtype().is_real() && activations && untransposed(x) && dense(y) && ids
        }
        Op::GetRows => {
            dense(x) && (x.dtype().is_real() && out == F32 || (x.dtype(), out) == (I32, I32))
        }
        Op::SetRows => x.dtype() == F32 && out.is_real() && dense(x) && dense(dst),
        Op::Rope(rope) => {
            let sections =
                if matches!(rope.mode, RopeMode::Normal | RopeMode::Neox) { 1 } else { 4 };
            let whole_head =
                rope.mode != RopeMode::Vision || 2 * rope.dims as usize == x.shape()[0];
            let sectioned = sections == 1 || rope.sections[..3] != [0; 3];
            x.dtype() == out
                && [F32, F16].contains(&out)
                && dense(x)
                && x.shape()[0].is_multiple_of(2)
                && y.shape() == [x.shape()[2] * sections, 1, 1, 1]
                && whole_head
                && sectioned
        }
        Op::SoftMax { max_bias, .. } => {
            let mask = signature.src(1);
            (x.dtype(), out) == (F32, F32)
                && all(packed)
                && mask.map_or(max_bias == 0.0, |mask| [F32, F16].contains(&mask.dtype()))
        }
        Op::FlashAttention(attention) | Op::IndexedAttention(attention) => {
            let batches = if signature.src(5).is_some() { 1 } else { x.shape()[3] };
            let (v, mask) = (signature.src(2).unwrap_or(y), signature.src(3));
            (x.dtype(), out) == (F32, F32)
                && all(dense)
                && [y, v].iter().all(|cache| cache.dtype().is_real() && cache.shape()[3] == batches)
                && mask
                    .map_or(attention.max_bias == 0.0, |mask| mask.dtype() == F16 && packed(mask))
        }
        Op::AddId => (x.dtype(), y.dtype(), out) == (F32, F32, F32) && all(dense),
        Op::Concat { .. } | Op::Repeat => all_of(&[F32, F16, BF16, I32]) && all(dense),
        Op::Roll { shift } => {
            plain() && shift.iter().zip(x.shape()).all(|(by, n)| (by.unsigned_abs() as usize) < n)
        }
        Op::ArgMax | Op::ArgSort { .. } | Op::TopK => x.dtype() == F32 && packed(x),
        Op::Im2Col { .. } => {
            y.dtype() == F32 && packed(y) && (out == F32 || (x.dtype(), out) == (F16, F16))
        }
        Op::SsmScan { .. } => {
            // x, b and c may be views whose tokens lie apart.
            let fits = |(index, src): (usize, &Layout)| match index {
                1 | 4 | 5 => dense(src) && src.strides()[1] == src.row_bytes(),
                _ => src.is_contiguous(),
            };
            let floats = out == F32 && srcs().take(6).all(|src| src.dtype() == F32);
            floats && srcs().enumerate().all(fits)
        }
        Op::GatedDeltaNet { .. } => all_of(&[F32]) && all(dense) && srcs().skip(3).all(packed),
        _ => plain(),
    }
}

/// Whether a stock backend keeps to a product's limit on its columns. Many never read it, so the
/// limit must allow whatever they may do.
pub(super) fn keeps_precision(signature: &Signature, is_cpu: bool) -> bool {
    let Some(weights) = signature.src(0).map(Layout::dtype) else { return true };
    let coarsest = match weights {
        F32 | DType::F8_E4M3 if is_cpu => Rounding::F32,
        BF16 if is_cpu => Rounding::BF16,
        F16 if is_cpu => Rounding::F16,
        // Some GPUs multiply these with columns of their own kind.
        _ if !is_cpu && weights.name().ends_with("fp4") => Rounding::Q4,
        _ => Rounding::Q8,
    };
    signature.precision().allows_columns(coarsest)
}
