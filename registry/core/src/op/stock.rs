//! What ggml demands of an op's operands.
//!
//! Its functions that build ops assert these things, so its backends take them for granted: the CPU
//! backend claims nearly everything, and then aborts or misreads. Our signatures allow more.

use crate::{DType, Layout, Signature};

/// A node that is about to be given to one of ggml's own backends.
pub(crate) struct Stock<'a> {
    pub srcs: &'a [Option<Layout>],
    pub dst: Layout,
    /// Its ggml is 1.0 or later, where many ops take more types.
    pub recent: bool,
}

impl Stock<'_> {
    pub fn out(&self) -> DType {
        self.dst.dtype()
    }

    pub fn all(&self, rule: fn(&Layout) -> bool) -> bool {
        self.srcs.iter().flatten().all(rule)
    }

    /// The result has one of these types, and all sources have the same.
    pub fn all_of(&self, types: &[DType]) -> bool {
        types.contains(&self.out()) && self.srcs.iter().flatten().all(|x| x.dtype() == self.out())
    }

    /// As [`Stock::all_of`], with any float type if the ggml is recent.
    pub fn floats_or(&self, older: &[DType]) -> bool {
        self.all_of(if self.recent { &[DType::F32, DType::F16, DType::BF16] } else { older })
    }

    /// Everything is F32 and packed.
    pub fn plain(&self) -> bool {
        self.all_of(&[DType::F32]) && self.all(packed)
    }
}

/// Whether a ggml could have built this node. `recent` says that it is 1.0 or later.
pub fn suits_stock(signature: &Signature, recent: bool) -> bool {
    let (op, stock) =
        (signature.op(), Stock { srcs: signature.srcs(), dst: *signature.dst(), recent });
    // ggml makes each result anew, unless it takes it as a source.
    let made = packed(&stock.dst) || op.traits().repeated_in.is_some();
    made && stock.all(|src| !src.is_empty()) && op.suits(&stock) == Ok(true)
}

/// The strides are those of a new tensor, even along dimensions of 1.
pub(super) fn packed(layout: &Layout) -> bool {
    Layout::new(layout.dtype(), &layout.shape()).is_ok_and(|new| new == *layout)
}

/// The elements of a row are neighbours.
pub(super) fn dense(layout: &Layout) -> bool {
    layout.strides()[0] == layout.dtype().block_bytes()
}

/// Rows are dense, and all an equal step apart.
pub(super) fn evenly_spaced(layout: &Layout) -> bool {
    let ([_, n1, n2, n3], [_, s1, s2, s3]) = (layout.shape(), layout.strides());
    dense(layout)
        && (n2 == 1 || Some(s2) == s1.checked_mul(n1))
        && (n3 == 1 || Some(s3) == s1.checked_mul(n1 * n2))
}

/// Rows are dense and in order, or can be read as if they were.
pub(super) fn untransposed(layout: &Layout) -> bool {
    dense(layout) && layout.strides()[0] <= layout.strides()[1]
}
