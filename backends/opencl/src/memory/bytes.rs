//! An allocation that reads and writes ggml's bytes, whatever in it has been repacked.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use ggbay_core::Result;

use super::{Allocation, Packing, Workspace};
use crate::driver::{Mem, lock};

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

    /// Its memory, once nothing in a range of it is repacked.
    pub(crate) fn for_writing(
        &self,
        workspace: &mut Workspace,
        range: Range<usize>,
    ) -> Result<&Mem> {
        self.packing(workspace).release(workspace, self.mem(), range).map(|()| self.mem())
    }

    pub(crate) fn read_at(
        &self,
        workspace: &mut Workspace,
        offset: usize,
        into: &mut [u8],
    ) -> Result<()> {
        self.packing(workspace).read(workspace, self.mem(), offset, into)
    }

    pub(crate) fn write_at(
        &self,
        workspace: &mut Workspace,
        offset: usize,
        data: &[u8],
    ) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let mem = self.for_writing(workspace, offset..offset + data.len())?;
        workspace.session().check(workspace.session().queue.write(mem, offset, data))
    }
}
