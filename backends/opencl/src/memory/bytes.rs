//! An allocation that reads and writes ggml's bytes, whatever in it has been repacked.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use ggbay_core::{Layout, Result};

use super::{Allocation, Packing, Workspace};
use crate::driver::{ClResult, Mem, Queue, Session, lock};

pub(crate) struct DeviceBytes {
    allocation: Allocation,
    packing: Mutex<Packing>,
}

impl DeviceBytes {
    pub(crate) fn new(allocation: Allocation) -> Self {
        Self { allocation, packing: Mutex::default() }
    }

    pub(crate) fn mem(&self) -> &Mem {
        &self.allocation.mem
    }

    /// Its layout, which holds still for whoever has the workspace.
    pub(crate) fn packing(&self, _held: &Workspace) -> MutexGuard<'_, Packing> {
        lock(&self.packing)
    }

    /// As [`Packing::rewrite`].
    pub(crate) fn rewrite<T>(
        &self,
        workspace: &mut Workspace,
        target: (Range<usize>, Option<&Layout>),
        write: impl FnOnce(&Queue, &Mem) -> ClResult<T>,
    ) -> Result<T> {
        let write = |session: &Session| session.check(write(&session.queue, self.mem()));
        self.packing(workspace).rewrite(workspace, self.mem(), target, write)
    }

    pub(crate) fn read_at(
        &self,
        workspace: &mut Workspace,
        offset: usize,
        into: &mut [u8],
    ) -> Result<()> {
        let (heap, wanted) = (workspace.heap.clone(), offset..offset + into.len());
        self.packing(workspace).translate(workspace, self.mem(), wanted, |mem, part, at| {
            heap.session.queue.read(mem, part.start, &mut into[at..at + part.len()])
        })
    }

    /// Writes bytes that are not a weight's.
    pub(crate) fn write_at(
        &self,
        workspace: &mut Workspace,
        offset: usize,
        data: &[u8],
    ) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let range = offset..offset + data.len();
        self.rewrite(workspace, (range, None), |queue, mem| queue.write(mem, offset, data))
    }
}
