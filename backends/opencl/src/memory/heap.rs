//! Allocates device memory, and counts it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ggbay_core::{Error, Result};

use crate::driver::{Mem, Session};

/// Device memory that counts against the device's free memory while it lives.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub(crate) mem: Mem,
    in_use: Arc<AtomicUsize>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.in_use.fetch_sub(self.mem.size(), Ordering::Relaxed);
    }
}

pub(crate) struct Heap {
    pub(crate) session: Session,
    in_use: Arc<AtomicUsize>,
}

impl Heap {
    pub(super) fn new(session: Session) -> Self {
        Self { session, in_use: Arc::default() }
    }

    /// What our own allocations leave.
    pub(crate) fn free(&self) -> usize {
        self.session.target.facts.total_memory.saturating_sub(self.in_use.load(Ordering::Relaxed))
    }

    /// Allocates now, where a driver might wait for the first use and fail then.
    pub(crate) fn alloc(&self, size: usize) -> Result<Allocation> {
        let Session { name, target, queue, context, .. } = &self.session;
        if size > target.facts.max_alloc {
            return Err(Error::TooLarge { requested: size, max: target.facts.max_alloc });
        }
        let full = || Error::OutOfMemory { device: name.clone(), requested: size };
        if target.facts.total_memory > 0 && size > self.free() {
            return Err(full());
        }
        let committed = context.alloc(size).and_then(|mem| {
            queue.fill(&mem, 0..1, 0)?;
            queue.finish()?;
            Ok(mem)
        });
        let mem = committed
            .map_err(|error| if error.is_out_of_memory() { full() } else { error.on(name) })?;
        self.in_use.fetch_add(mem.size(), Ordering::Relaxed);
        Ok(Allocation { mem, in_use: self.in_use.clone() })
    }

    /// An allocation that holds these bytes.
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Allocation> {
        let allocation = self.alloc(bytes.len())?;
        self.session.check(self.session.queue.write(&allocation.mem, 0, bytes))?;
        Ok(allocation)
    }
}
