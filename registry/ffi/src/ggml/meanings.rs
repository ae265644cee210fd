//! What a side of the interface means by what it sends, beside where it lays it out.

use super::Symbols;
use crate::abi::Fields;
use crate::ops::Vocabulary;

#[derive(Clone, Copy)]
pub(crate) struct Meanings {
    pub graphs: GraphFeatures,
    /// A graph that keeps its number has not changed. In ggml the number outlasts any edit.
    pub frozen_graphs: bool,
    pub vocabulary: Vocabulary,
    /// An expert's id may be -1, for none.
    pub absent_experts: bool,
    /// The ops whose plain results may be padded, if that is not all of them.
    padded_ops: Option<unsafe extern "C" fn(u32) -> bool>,
}

/// What a side does with graphs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct GraphFeatures {
    /// Nodes without the compute flag are to be skipped.
    pub compute_flag: bool,
    /// The use counts are where we expect them.
    pub use_counts: bool,
    /// Graphs have a number.
    pub uid: bool,
}

impl Meanings {
    /// Those of ggbay's registry and its plugins.
    pub const NATIVE: Self = Self {
        graphs: GraphFeatures { compute_flag: true, use_counts: true, uid: true },
        frozen_graphs: true,
        vocabulary: Vocabulary::OURS,
        absent_experts: true,
        padded_ops: None,
    };

    /// Those of a ggml, told by the functions that it has.
    ///
    /// # Safety
    /// The symbols are a ggml's.
    pub(super) unsafe fn of(symbols: &Symbols, graphs: GraphFeatures) -> Self {
        let vocabulary = Vocabulary::of(|name| symbols.has(name));
        let names = ["ggml_op_alloc_size_may_expand", "ggml_backend_op_alloc_size_may_expand"];
        Self {
            graphs,
            frozen_graphs: false,
            vocabulary,
            // No function reveals it, and it came in the same release.
            absent_experts: symbols.has("ggml_flash_attn_ext_rows"),
            // SAFETY: the type of that function.
            padded_ops: names.into_iter().find_map(|name| unsafe { symbols.get(name) }.ok()),
        }
    }

    /// Whether a computed tensor that is not quantized may be padded. ggml aborts otherwise.
    pub fn may_pad(&self, result: &Fields) -> bool {
        // SAFETY: it takes any number.
        self.padded_ops.is_none_or(|may| unsafe { may(result.op) })
    }
}
