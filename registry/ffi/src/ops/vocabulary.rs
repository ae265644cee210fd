//! What one side of the interface can say about an op, beyond its name.

use ggbay_core::__private::Setting;
use ggbay_core::op::{Precision, Rounding};
use ggbay_core::{DType, Op, Signature};

use super::Numbering;
use crate::abi::Params;

/// The meanings that ggml gained over time. One that lacks a meaning ignores it in silence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Vocabulary {
    pub circular_pad: bool,
    /// RoPE's offset, which came with the snapshots of scans and the delta rule's square state.
    pub rope_offset: bool,
    /// Limits on rounding other than F32 sums in `MUL_MAT`.
    pub precisions: bool,
    pub exact_ramp: bool,
    pub indexed_attention: bool,
    /// The highest id of a type. ggml only appends types, and reads past its tables for a later one.
    pub last_type: u32,
    /// The types and shapes that many ops take from 1.0 on.
    pub recent: bool,
}

impl Vocabulary {
    /// That of ggbay's plugins. An older one declines whatever it does not understand.
    pub const OURS: Self = Self {
        circular_pad: true,
        rope_offset: true,
        precisions: true,
        exact_ramp: true,
        indexed_attention: true,
        last_type: u32::MAX,
        recent: true,
    };

    /// That of a ggml, told by the functions that it has.
    pub fn of(has: impl Fn(&str) -> bool) -> Self {
        let known = DType::ALL.iter().rfind(|dtype| has(&format!("dequantize_row_{dtype}")));
        Self {
            circular_pad: has("ggml_pad_circular"),
            rope_offset: has("ggml_rope_set_offset"),
            precisions: has("ggml_prec_set_acc"),
            exact_ramp: has("ggml_rope_set_truncate"),
            indexed_attention: has("ggml_flash_attn_ext_rows"),
            last_type: known.map_or(DType::BF16, |&dtype| dtype.max(DType::BF16)).id(),
            recent: has("ggml_sigmoid_back"),
        }
    }

    /// An op's number and parameters, if this side can express it or something stricter.
    pub fn encode(
        self,
        numbering: &Numbering,
        signature: &Signature,
        in_place: bool,
    ) -> Option<(u32, Params)> {
        let op = signature.op();
        let mut operands = signature.srcs().iter().flatten().chain([signature.dst()]);
        if operands.any(|layout| layout.dtype().id() > self.last_type) {
            return None;
        }
        let precision = self.nearest(op, signature.precision()).filter(|_| self.has(op))?;
        numbering.encode(op, Setting { precision, in_place, srcs: signature.srcs() })
    }

    fn has(self, op: &Op) -> bool {
        match *op {
            Op::Pad { circular: true, .. } => self.circular_pad,
            Op::Rope(rope) | Op::RopeBack(rope) => {
                (rope.offset == 0 || self.rope_offset) && (!rope.exact_ramp || self.exact_ramp)
            }
            Op::SsmScan { snapshots: 2.. } | Op::GatedDeltaNet { .. } => self.rope_offset,
            Op::IndexedAttention(_) => self.indexed_attention,
            _ => true,
        }
    }

    fn nearest(self, op: &Op, wanted: Precision) -> Option<Precision> {
        if self.precisions || !matches!(op, Op::MulMat { .. } | Op::MulMatId) {
            return Some(wanted);
        }
        let sums = wanted.sums.map(|_| Rounding::F32);
        let said = sums.is_none() || matches!(op, Op::MulMat { .. });
        (said && wanted.allows_columns(Rounding::Q8)).then_some(Precision::new(sums, None))
    }
}
