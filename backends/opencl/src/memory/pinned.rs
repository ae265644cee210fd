//! Host memory that the driver has pinned, for inputs and results.

use std::sync::{Arc, Weak};

use ggbay_core::{Buffer, BufferType, HostBuffer, HostMemory, Result};

use super::LazyShared;

pub(crate) struct PinnedBufferType {
    name: String,
    device: Arc<LazyShared>,
    this: Weak<Self>,
}

impl PinnedBufferType {
    pub(crate) fn new(device: Arc<LazyShared>) -> Arc<Self> {
        let name = format!("{}_Host", device.name);
        Arc::new_cyclic(|this| Self { name, device, this: this.clone() })
    }
}

impl BufferType for PinnedBufferType {
    fn name(&self) -> &str {
        &self.name
    }

    fn alignment(&self) -> usize {
        HostMemory::ALIGNMENT
    }

    fn is_host(&self) -> bool {
        true
    }

    /// Gives ordinary memory where the driver will not pin: only speed is lost.
    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        let pinned = self.device.get().and_then(|shared| shared.session().pin(size));
        let pinned = pinned.inspect_err(|error| log::debug!("{size} bytes stay unpinned: {error}"));
        let memory = match pinned {
            Ok(memory) if memory.as_ptr().addr().is_multiple_of(HostMemory::ALIGNMENT) => memory,
            _ => HostMemory::zeroed(size)?,
        };
        Ok(Arc::new(match self.this.upgrade() {
            Some(this) => HostBuffer::with_type(memory, this),
            None => HostBuffer::new(memory),
        }))
    }
}
