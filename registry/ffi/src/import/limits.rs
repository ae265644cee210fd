//! What ggml's own backends may be given.

use ggbay_core::DType::{self, BF16, F16, F32};
use ggbay_core::op::Rounding;
use ggbay_core::{Layout, Signature};

use crate::ops::Vocabulary;

/// Whether that ggml could have built the node. Its backends abort or misread on any other.
pub(super) fn ggml_accepts(signature: &Signature, vocabulary: Vocabulary) -> bool {
    ggbay_core::__private::suits_stock(signature, vocabulary.recent)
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
