use std::sync::Arc;

use ggbay_core::{
    Backend, Bound, BufferType, Device, DeviceInfo, DeviceKind, HostBufferType, Result, Signature,
};
use ggbay_reference::__private::{computes, run_node};

/// The plain reference ops as a device, to give to [`Compare`](ggbay_runtime::Compare).
pub fn reference_device() -> Arc<dyn Device> {
    Arc::new(Reference(DeviceInfo::new("Reference", "Plain reference ops", DeviceKind::Cpu)))
}

struct Reference(DeviceInfo);

impl Device for Reference {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(HostBufferType)
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        computes(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        buffer_type.is_host()
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(NodeByNode))
    }
}

struct NodeByNode;

impl Backend for NodeByNode {
    fn compute(&mut self, graph: Bound<'_>) -> Result<()> {
        graph.graph().nodes().iter().try_for_each(|node| run_node(graph, node))
    }
}
