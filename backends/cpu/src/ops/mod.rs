//! The tuned ops: how each is cut into tasks for the kernels. What they decline, the reference runs.

mod attention;
mod product;
mod recurrent;
mod rope;
mod row_map;
mod rowwise;

use std::sync::Arc;

use ggbay_core::op::Binary;
use ggbay_core::{Layout, Op, Result, Signature};

use crate::kernels::{Kernels, coding, is_float};
use crate::scratch::{Pool, Scratch};
use crate::view::{View, is_plain};

pub(crate) const MAX_SOURCES: usize = 7;

/// Roughly the elements that take as long to touch as handing them to another thread.
const GRAIN: usize = 8192;

/// What a backend keeps from op to op.
pub(crate) struct Context {
    kernels: Arc<dyn Kernels>,
    pub(crate) pool: Pool,
    /// For what all threads read.
    shared: Scratch,
    turns: rope::Turns,
}

impl Context {
    pub(crate) fn new(kernels: Arc<dyn Kernels>, pool: Pool) -> Self {
        Self { kernels, pool, shared: Scratch::default(), turns: rope::Turns::default() }
    }
}

/// One node's memory, none of it empty.
pub(crate) struct Operands<'a> {
    pub(crate) signature: &'a Signature,
    pub(crate) dst: &'a mut [u8],
    pub(crate) srcs: [Option<View<'a>>; MAX_SOURCES],
    /// Which of the first two sources are the result itself. Their views have no bytes.
    pub(crate) in_place: [bool; 2],
}

impl<'a> Operands<'a> {
    /// A source that the signature guarantees.
    fn src(&self, index: usize) -> View<'a> {
        self.srcs[index].expect("a signature has its required sources")
    }
}

type Run = fn(&mut Context, Operands<'_>) -> Result<()>;

/// Whether the kernels convert this tensor's rows to `f32`.
fn is_readable(layout: &Layout) -> bool {
    let dtype = layout.dtype();
    dtype.is_float() || (layout.has_dense_rows() && (is_float(dtype) || coding(dtype).is_some()))
}

/// The tuned way to run an op, if there is one for these types and strides.
pub(crate) fn choose(signature: &Signature) -> Option<Run> {
    let (dst, srcs) = (signature.dst(), signature.srcs());
    let all = |test: fn(&Layout) -> bool, indices: &[usize]| {
        indices.iter().filter_map(|&index| signature.src(index)).all(test)
    };
    if !ggbay_reference::supports(signature) || srcs.iter().flatten().any(Layout::is_empty) {
        return None;
    }
    let by_rows = |reads: &[usize]| row_map::can_write(dst) && all(is_readable, reads);
    let dense = |reads: &[usize]| all(is_readable, reads) && all(Layout::has_dense_rows, reads);
    let (run, serves): (Run, bool) = match signature.op() {
        Op::MulMat { .. } | Op::MulMatId => {
            (product::run, is_plain(dst) && dense(&[0]) && all(is_readable, &[1]))
        }
        Op::FlashAttention(_) | Op::IndexedAttention(_) => {
            let batches = |index| signature.src(index).map(|src| src.shape()[2..].to_owned());
            (attention::run, is_plain(dst) && dense(&[1, 2, 3]) && batches(1) == batches(2))
        }
        Op::SsmConv => (recurrent::conv, is_plain(dst) && all(is_plain, &[0, 1])),
        Op::SsmScan { .. } | Op::GatedDeltaNet { .. } => {
            (recurrent::run, is_plain(dst) && all(is_plain, &[0, 1, 2, 3, 4, 5]))
        }
        Op::Rope(_) => (rope::run, by_rows(&[0])),
        Op::Copy | Op::GetRows | Op::SetRows | Op::Concat { .. } | Op::Repeat => {
            // Through f32 and back, only floats keep their values.
            let src = signature.src(0)?;
            let lossless = src.dtype() != dst.dtype() || dst.dtype().is_float();
            let paired = *signature.op() != Op::Copy || src.shape() == dst.shape() || {
                dst.is_contiguous() && src.shape()[0].is_multiple_of(dst.dtype().block_len())
            };
            (rowwise::movement, by_rows(&[0]) && lossless && paired)
        }
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
        | Op::AddId
        | Op::Unary(_)
        | Op::Glu { .. }
        | Op::Scale { .. }
        | Op::Norm { .. }
        | Op::SoftMax { .. }
        | Op::Clamp { .. }
        | Op::LeakyRelu { .. }
        | Op::Xielu { .. }
        | Op::SumRows
        | Op::Mean
        | Op::CumSum => (rowwise::arithmetic, by_rows(&[0, 1])),
        _ => return None,
    };
    serves.then_some(run)
}
