//! What a family selects from, and the tests that they share.

use ggbay_core::{DType, Layout, Node, Op, Tensor};

use super::Choice;
use crate::access::{IsPacked, MAX_COUNT, Matrix, takes_packed};
use crate::emit::Emitter;
use crate::kernel::{Format, Kernel, Rows, Storage};
use crate::target::Target;

/// A node on a device.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) node: &'a Node,
    pub(super) target: &'a Target,
    pub(super) is_packed: IsPacked<'a>,
}

impl Site<'_> {
    pub(super) fn op(&self) -> Op {
        *self.node.op()
    }

    /// The result, then the first sources.
    pub(super) fn operands<const N: usize>(&self) -> Option<[Tensor; N]> {
        let mut operands = [self.node.dst(); N];
        for (index, operand) in operands.iter_mut().skip(1).enumerate() {
            *operand = self.node.src(index)?;
        }
        Some(operands)
    }

    /// As [`Site::operands`], if all are [`is_floats`].
    pub(super) fn floats<const N: usize>(&self) -> Option<[Tensor; N]> {
        self.operands().filter(|operands| operands.iter().all(is_floats))
    }

    /// A tensor for a kernel that reads `unit` elements at a time.
    pub(super) fn rows(&self, tensor: Tensor, unit: usize) -> Rows {
        let is_packed = |matrix| (self.is_packed)(tensor.place.slot, &matrix);
        let storage = if takes_packed(self.node.op()) && Matrix::of(&tensor).is_some_and(is_packed)
        {
            Storage::Packed { streamed: false }
        } else if is_any_float(tensor.layout.dtype()) && is_aligned(&tensor, unit, 16) {
            Storage::Aligned
        } else {
            Storage::Strided
        };
        Rows::new(tensor, storage)
    }

    /// The choice of whatever `emit` launches.
    pub(super) fn ready(&self, emit: impl FnOnce(&mut Emitter<'_>)) -> Option<Choice> {
        let mut out = Emitter::new(self.target);
        emit(&mut out);
        Some(Choice::Ready(out.work.into()))
    }

    /// The choice of a kernel with a thread for each element of the result.
    pub(super) fn for_each_element(&self, kernel: &impl Kernel) -> Option<Choice> {
        self.ready(|out| out.for_each_element(kernel, self.node.dst()))
    }
}

/// Goes on only if this holds.
pub(super) fn need(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Whether a kernel can count the elements.
pub(super) fn is_countable(layout: &Layout) -> bool {
    layout.len() <= MAX_COUNT
}

/// Whether it is of F32, F16 or BF16, and countable.
pub(super) fn is_floats(tensor: &Tensor) -> bool {
    tensor.layout.dtype().is_float() && is_countable(&tensor.layout)
}

pub(super) fn are_f32(tensors: &[Tensor]) -> bool {
    tensors.iter().all(|tensor| tensor.layout.dtype() == DType::F32 && is_countable(&tensor.layout))
}

/// Whether it is a float of any width, 8 bits included.
pub(super) fn is_any_float(dtype: DType) -> bool {
    dtype.is_real() && !dtype.is_quantized()
}

/// Whether its type's routines can read it.
pub(super) fn is_readable(layout: &Layout) -> bool {
    is_any_float(layout.dtype())
        || (Format::of(layout.dtype()).is_some() && layout.has_dense_rows())
}

/// Whether rows are dense, whole `unit`s of elements, and start at multiples of `bytes`.
pub(super) fn is_aligned(tensor: &Tensor, unit: usize, bytes: usize) -> bool {
    let (shape, strides) = (tensor.layout.shape(), tensor.layout.strides());
    tensor.layout.has_dense_rows()
        && shape[0].is_multiple_of(unit)
        && tensor.place.offset.is_multiple_of(bytes)
        && (1..4).all(|dim| shape[dim] == 1 || strides[dim].is_multiple_of(bytes))
}

/// Whether `load4` and `store4` can walk the rows.
pub(super) fn takes_fours(tensor: &Tensor) -> bool {
    let dtype = tensor.layout.dtype();
    dtype.is_float() && is_aligned(tensor, 4, 4 * dtype.block_bytes())
}

/// The widest word that a type's blocks are made of, and how many make one.
pub(super) fn words_of(dtype: DType) -> (&'static str, usize) {
    let width = dtype.alignment().ilog2().min(2);
    (["uchar", "ushort", "uint"][width as usize], dtype.block_bytes() >> width)
}
