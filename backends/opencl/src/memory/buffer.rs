//! Device buffers. Whatever has been repacked, they read and write ggml's bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Weak};

use ggbay_core::{Buffer, BufferType, Error, Layout, ReadGuard, Region, Result, WriteGuard};

use super::relay::Relay;
use super::{DeviceBytes, LazyShared, Shared};
use crate::driver::{ClResult, Mem, Queue, Session, Transfer};

/// A cache line on most GPUs, and more than any vector load needs.
const ALIGNMENT: usize = 128;

pub(crate) struct ClBufferType {
    device: Arc<LazyShared>,
    this: Weak<Self>,
}

impl ClBufferType {
    pub(crate) fn new(device: Arc<LazyShared>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self { device, this: this.clone() })
    }
}

impl BufferType for ClBufferType {
    fn name(&self) -> &str {
        &self.device.name
    }

    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn max_size(&self) -> usize {
        self.device.hardware.facts.max_alloc
    }

    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        let buffer_type =
            self.this.upgrade().ok_or_else(|| Error::Invalid("the device is gone".into()))?;
        let shared = self.device.get()?;
        let bytes = DeviceBytes::new(shared.alloc(size)?);
        shared.buffer_made();
        Ok(Arc::new(ClBuffer { bytes, size, shared, buffer_type }))
    }
}

pub(crate) struct ClBuffer {
    pub(crate) bytes: DeviceBytes,
    size: usize,
    shared: Arc<Shared>,
    buffer_type: Arc<ClBufferType>,
}

impl ClBuffer {
    /// `buffer`, if it is one of this device's.
    pub(crate) fn of<'a>(shared: &Shared, buffer: &'a dyn Buffer) -> Option<&'a Self> {
        (buffer as &dyn Any)
            .downcast_ref::<Self>()
            .filter(|ours| std::ptr::eq(&*ours.shared, shared))
    }

    /// Starts a write, and gives the transfer if that still needs the data.
    pub(crate) fn start_write(
        &self,
        tensor: &Region,
        range: Range<usize>,
        data: ReadGuard,
    ) -> Result<Option<Transfer>> {
        if Relay::suits(self.shared.session(), &data, false) {
            return self.write_range(tensor, range, &data).map(|()| None);
        }
        let (start, target) = (range.start, (range, Some(&tensor.layout)));
        self.bytes.rewrite(&mut self.shared.workspace(), target, |queue, mem| {
            queue.start_write(mem, start, data).map(Some)
        })
    }

    fn write_range(&self, tensor: &Region, range: Range<usize>, data: &[u8]) -> Result<()> {
        let (workspace, mem) = (&mut *self.shared.workspace(), self.bytes.mem());
        let (start, target) = (range.start, (range, Some(&tensor.layout)));
        let write = |_: &Session| self.shared.write(mem, start, data);
        self.bytes.packing(workspace).rewrite(workspace, mem, target, write)
    }

    /// Starts a read, or hands the memory back if part of the range is repacked.
    pub(crate) fn start_read(
        &self,
        range: Range<usize>,
        into: WriteGuard,
    ) -> Result<Result<Transfer>, WriteGuard> {
        let (session, workspace) = (self.shared.session(), self.shared.workspace());
        if !self.bytes.packing(&workspace).is_plain(range.clone()) {
            return Err(into);
        }
        Ok(session.check(session.queue.start_read(self.bytes.mem(), range.start, into)))
    }

    /// Enqueues a change of a range, unless that is empty.
    fn change(
        &self,
        (range, tensor): (Range<usize>, Option<&Layout>),
        write: impl FnOnce(&Queue, &Mem, Range<usize>) -> ClResult<()>,
    ) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let target = (range.clone(), tensor);
        self.bytes
            .rewrite(&mut self.shared.workspace(), target, |queue, mem| write(queue, mem, range))
    }
}

impl Drop for ClBuffer {
    fn drop(&mut self) {
        self.shared.buffer_freed();
    }
}

/// Fills, copies and most writes return once they are enqueued, which comes to the same as being
/// complete: every other access follows them in the queue.
impl Buffer for ClBuffer {
    fn size(&self) -> usize {
        self.size
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        self.buffer_type.clone()
    }

    fn write(&self, tensor: &Region, at: usize, data: &[u8]) -> Result<()> {
        let range = tensor.locate(at, data.len(), self.size)?;
        if range.is_empty() { Ok(()) } else { self.write_range(tensor, range, data) }
    }

    fn read(&self, tensor: &Region, at: usize, into: &mut [u8]) -> Result<()> {
        let range = tensor.locate(at, into.len(), self.size)?;
        let (session, workspace) = (self.shared.session(), &mut *self.shared.workspace());
        if workspace.read_ahead.serve(session, (self.bytes.mem(), range.start), into)? {
            return Ok(());
        }
        self.bytes.read_at(workspace, range.start, into)
    }

    fn fill(&self, tensor: &Region, at: usize, len: usize, value: u8) -> Result<()> {
        let target = (tensor.locate(at, len, self.size)?, Some(&tensor.layout));
        self.change(target, |queue, mem, range| queue.fill(mem, range, value))
    }

    fn clear(&self, value: u8) -> Result<()> {
        self.change((0..self.size, None), |queue, mem, range| queue.fill(mem, range, value))
    }

    fn copy_from(&self, tensor: &Region, source: &dyn Buffer, from: &Region) -> Result<bool> {
        let Some(source) = Self::of(&self.shared, source) else { return Ok(false) };
        let len = from.layout.extent();
        let (to, from) = (tensor.locate(0, len, self.size)?, from.locate(0, len, source.size)?);
        let (queue, mut workspace) = (&self.shared.session().queue, self.shared.workspace());
        let (target, origin) = ((to.clone(), Some(&tensor.layout)), source.bytes.mem());
        if std::ptr::eq(self, source) && to.start < from.end && from.start < to.end {
            return Ok(false);
        }
        if len > 0 && source.bytes.packing(&workspace).is_plain(from.clone()) {
            let copy = |queue: &Queue, mem: &Mem| queue.copy(mem, to.start, origin, from);
            return self.bytes.rewrite(&mut workspace, target, copy).map(|()| true);
        }
        // Both conversions would need the scratch memory at once.
        if !self.bytes.packing(&workspace).is_plain(to.clone()) {
            return Ok(false);
        }
        self.bytes.rewrite(&mut workspace, target, |_, _| Ok(()))?;
        let copy = |mem: &Mem, part, at| queue.copy(self.bytes.mem(), to.start + at, mem, part);
        source.bytes.packing(&workspace).translate(&mut workspace, origin, from, copy)?;
        Ok(true)
    }
}
