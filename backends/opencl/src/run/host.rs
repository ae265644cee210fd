//! The last resort: a node that no kernel computes, or none correctly, goes to the reference.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ggbay_compiler::{Plan, Way, supports};
use ggbay_core::{Error, Graph, Node, Result, Tensor};
use ggbay_reference::__private::{computes, run_writing};

use crate::driver::{Session, lock};
use crate::memory::{DeviceBytes, Workspace};

/// Refuses a plan with a node that not even the host can compute, and warns once of each op that
/// came although it was declined. The self-check warns of those that it sends here.
pub(crate) fn admit(session: &Session, graph: &Graph, plan: &Plan) -> Result<()> {
    static WARNED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    for step in plan.steps.iter().filter(|step| step.way == Way::Host) {
        let signature = graph.nodes()[step.nodes[0]].signature();
        if !computes(signature) {
            return Err(Error::Unsupported(format!("{signature} on OpenCL")));
        }
        if !supports(signature, &session.target) && lock(&WARNED).insert(signature.op().name()) {
            log::warn!(
                "{} has no kernel for {signature}, so the host computes it, which is slow",
                session.name
            );
        }
    }
    Ok(())
}

/// The transfers need no wait, since they share the device's queue.
pub(super) fn compute(
    workspace: &mut Workspace,
    buffers: &[&DeviceBytes],
    node: &Node,
) -> Result<()> {
    let mut read = |tensor: Tensor| {
        let mut bytes = vec![0; tensor.layout.extent()];
        buffers[tensor.place.slot]
            .read_at(workspace, tensor.place.offset, &mut bytes)
            .map(|()| bytes)
    };
    // A result's bytes may have gaps, or rows that stay.
    let mut results = node.writes().map(&mut read).collect::<Result<Vec<_>>>()?;
    let source = |index| node.src(index).map_or(Ok(Vec::new()), &mut read);
    let srcs = (0..node.signature().srcs().len()).map(source).collect::<Result<Vec<_>>>()?;
    let srcs: Vec<_> = srcs.iter().map(Vec::as_slice).collect();
    run_writing(node.signature(), results.iter_mut().map(Vec::as_mut_slice), &srcs)?;
    let mut written = node.writes().zip(&results);
    written.try_for_each(|(to, bytes)| {
        buffers[to.place.slot].write_at(workspace, to.place.offset, bytes)
    })
}
