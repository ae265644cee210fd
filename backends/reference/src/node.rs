//! Runs any op, also one that writes more than its result.

use ggbay_core::__private::updated;
use ggbay_core::{Bound, Error, Node, Result, Signature};

use crate::ops;
use crate::view::{Output, Sources};

/// Whether [`run_writing`] and [`run_node`] compute this op.
pub fn computes(signature: &Signature) -> bool {
    ops::select(signature).is_some()
}

/// As [`run`](crate::run), with the bytes of each of [`Node::writes`] in place of the result's.
pub fn run_writing<'a>(
    signature: &Signature,
    writes: impl IntoIterator<Item = &'a mut [u8]>,
    srcs: &[&[u8]],
) -> Result<()> {
    let unsupported = || Error::Unsupported(signature.to_string());
    let kernel = ops::select(signature).ok_or_else(unsupported)?;
    let (sources, mut writes) = (Sources::new(signature, srcs)?, writes.into_iter());
    let mut open = |layout| Output::new(layout, writes.next().ok_or_else(unsupported)?);
    let mut output = open(signature.dst())?;
    let others = updated(signature.op()).filter_map(|index| signature.src(index));
    output.updated = others.map(open).collect::<Result<_>>()?;
    if signature.dst().is_empty() { Ok(()) } else { kernel(&mut output, &sources) }
}

/// Computes a node whose operands lie in host memory.
pub fn run_node(graph: Bound<'_>, node: &Node) -> Result<()> {
    let mut operands = graph.host_operands(node)?;
    let (writes, srcs) = operands.split_writes();
    run_writing(node.signature(), writes, &srcs)
}
