//! Computes on views at any offset, with a backend that needs its operands aligned.

use std::sync::Arc;

use ggbay_core::{Backend, Bound, Buffer, Graph, Node, Op, Place, Region, Result, Tensor};

fn is_misplaced(tensor: &Tensor, alignment: usize) -> bool {
    !tensor.layout.is_empty() && !tensor.place.offset.is_multiple_of(alignment)
}

/// Whether the node must be moved. Plain copies work anywhere, and caches are filled by them.
pub(super) fn is_needed(node: &Node, alignment: usize) -> bool {
    let mut operands = node.srcs().chain([node.dst()]);
    let plain_copy = *node.op() == Op::Copy
        && node.srcs().chain([node.dst()]).all(|t| t.layout.dtype().is_float());
    !plain_copy && operands.any(|tensor| is_misplaced(&tensor, alignment))
}

/// Runs the graph in pieces, each such node on copies of its operands. That is slow, and rare.
pub(super) fn compute(backend: &mut dyn Backend, bound: Bound<'_>, alignment: usize) -> Result<()> {
    let together = |a: &Node, b: &Node| !is_needed(a, alignment) && !is_needed(b, alignment);
    bound.graph().nodes().chunk_by(together).try_for_each(|piece| match piece {
        [node] if is_needed(node, alignment) => {
            on_copies(backend, node, bound.buffers(), alignment)
        }
        nodes => backend.compute(Graph::new(nodes.to_vec())?.bind(bound.buffers())?),
    })
}

fn on_copies(
    backend: &mut dyn Backend,
    node: &Node,
    buffers: &[Arc<dyn Buffer>],
    alignment: usize,
) -> Result<()> {
    backend.synchronize()?;
    let mut buffers = buffers.to_vec();
    let mut aligned = |tensor: Tensor, is_result: bool| {
        if !is_misplaced(&tensor, alignment) {
            return Ok(tensor);
        }
        let copy = Tensor::new(tensor.layout, Place::new(buffers.len(), 0));
        let memory = buffers[tensor.place.slot].buffer_type();
        let size = match is_result {
            true => memory.result_size(node.signature()),
            false => memory.alloc_size(&tensor.layout),
        };
        buffers.push(memory.alloc(size)?);
        transfer(&buffers, &tensor, &copy).map(|()| copy)
    };
    let srcs = (0..node.signature().srcs().len())
        .map(|index| node.src(index).map(|src| aligned(src, false)).transpose());
    let srcs = srcs.collect::<Result<Vec<_>>>()?;
    // The result is copied in too, since an op may write only part of it.
    let dst = match srcs[..] {
        [Some(first), ..] if ggbay_core::__private::updates_first(node.op()) => first,
        _ => aligned(node.dst(), true)?,
    };
    let moved = node.with_operands(dst, &srcs)?;
    backend.compute(Graph::new(vec![moved.clone()])?.bind(&buffers)?)?;
    backend.synchronize()?;
    let mut copied = moved.writes().zip(node.writes()).filter(|(copy, own)| copy != own);
    copied.try_for_each(|(copy, own)| transfer(&buffers, &copy, &own))
}

fn transfer(buffers: &[Arc<dyn Buffer>], from: &Tensor, to: &Tensor) -> Result<()> {
    let mut bytes = vec![0; from.layout.extent()];
    buffers[from.place.slot].read(&Region::new(from.layout, from.place.offset), 0, &mut bytes)?;
    buffers[to.place.slot].write(&Region::new(to.layout, to.place.offset), 0, &bytes)
}
