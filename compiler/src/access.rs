//! Which bytes a graph touches, and where it can take them repacked.

use std::ops::Range;

use ggbay_core::{DType, Graph, Op, Tensor};

use crate::kernel::Format;

/// Kernels count elements and rows in 32 bits, with room to round up.
pub(crate) const MAX_COUNT: usize = i32::MAX as usize;
/// Offsets within a slab are 32 bits.
const MAX_ROW_BYTES: usize = 1 << 26;

/// The bytes of a buffer as quantized rows, which is all that repacking depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub offset: usize,
    pub dtype: DType,
    pub columns: usize,
    pub rows: usize,
}

impl Matrix {
    /// The tensor, if it can be repacked.
    pub(crate) fn of(tensor: &Tensor) -> Option<Self> {
        let Tensor { layout, place, .. } = tensor;
        let fits = Format::of(layout.dtype()).is_some_and(|format| format.repacks)
            && !layout.is_empty()
            && layout.is_contiguous()
            && place.offset.is_multiple_of(16)
            && layout.rows() <= MAX_COUNT
            && layout.row_bytes() <= MAX_ROW_BYTES;
        fits.then(|| Self {
            offset: place.offset,
            dtype: layout.dtype(),
            columns: layout.shape()[0],
            rows: layout.rows(),
        })
    }

    pub fn row_bytes(&self) -> usize {
        self.columns / self.dtype.block_len() * self.dtype.block_bytes()
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.rows * self.row_bytes()
    }
}

/// Tells whether a matrix in a slot is repacked.
pub type IsPacked<'a> = &'a (dyn Fn(usize, &Matrix) -> bool + Sync);

/// One operand of one node.
#[derive(Debug)]
pub struct Access {
    pub slot: usize,
    pub range: Range<usize>,
    /// Set where the op reads this matrix in either layout.
    pub matrix: Option<Matrix>,
    /// It is the weight of a product.
    pub wants_packing: bool,
}

/// Whether an op can read its first source repacked.
pub(crate) fn takes_packed(op: &Op) -> bool {
    matches!(op, Op::MulMat { .. } | Op::MulMatId | Op::GetRows)
}

pub fn accesses(graph: &Graph) -> Vec<Access> {
    let mut all = Vec::new();
    for node in graph.nodes() {
        let is_product = matches!(node.op(), Op::MulMat { .. } | Op::MulMatId);
        for (index, tensor) in node.srcs().chain([node.dst()]).enumerate() {
            let matrix = Matrix::of(&tensor).filter(|_| takes_packed(node.op()) && index == 0);
            let wants_packing = is_product && tensor.place.weight && matrix.is_some();
            all.push(Access {
                slot: tensor.place.slot,
                range: tensor.range(),
                matrix,
                wants_packing,
            });
        }
    }
    all
}
