//! Device buffers. Whatever has been repacked, they read and write ggml's bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Weak};

use ggbay_core::{Buffer, BufferType, Error, ReadGuard, Region, Result, WriteGuard};

use super::{DeviceBytes, LazyShared, Shared};
use crate::driver::Transfer;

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
        Ok(Arc::new(ClBuffer {
            bytes: DeviceBytes::new(shared.alloc(size)?),
            size,
            shared,
            buffer_type,
        }))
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

    pub(crate) fn start_write(&self, range: Range<usize>, data: ReadGuard) -> Result<Transfer> {
        let (session, mut workspace) = (self.shared.session(), self.shared.workspace());
        let mem = self.bytes.for_writing(&mut workspace, range.clone())?;
        session.check(session.queue.start_write(mem, range.start, data))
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

    fn fill_range(&self, range: Range<usize>, value: u8) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (session, mut workspace) = (self.shared.session(), self.shared.workspace());
        let mem = self.bytes.for_writing(&mut workspace, range.clone())?;
        session.check(session.queue.fill(mem, range, value))
    }
}

/// Fills and copies return once they are enqueued, which comes to the same as being complete:
/// every other access follows them in the queue.
impl Buffer for ClBuffer {
    fn size(&self) -> usize {
        self.size
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        self.buffer_type.clone()
    }

    fn write(&self, tensor: &Region, at: usize, data: &[u8]) -> Result<()> {
        let range = tensor.locate(at, data.len(), self.size)?;
        self.bytes.write_at(&mut self.shared.workspace(), range.start, data)
    }

    fn read(&self, tensor: &Region, at: usize, into: &mut [u8]) -> Result<()> {
        let range = tensor.locate(at, into.len(), self.size)?;
        self.bytes.read_at(&mut self.shared.workspace(), range.start, into)
    }

    fn fill(&self, tensor: &Region, at: usize, len: usize, value: u8) -> Result<()> {
        self.fill_range(tensor.locate(at, len, self.size)?, value)
    }

    fn clear(&self, value: u8) -> Result<()> {
        self.fill_range(0..self.size, value)
    }

    fn copy_from(&self, tensor: &Region, source: &dyn Buffer, from: &Region) -> Result<bool> {
        let Some(source) = Self::of(&self.shared, source) else { return Ok(false) };
        let len = from.layout.extent();
        let (to, from) = (tensor.locate(0, len, self.size)?, from.locate(0, len, source.size)?);
        let (session, mut workspace) = (self.shared.session(), self.shared.workspace());
        let overlapping = std::ptr::eq(self, source) && to.start < from.end && from.start < to.end;
        if overlapping || !source.bytes.packing(&workspace).is_plain(from.clone()) {
            return Ok(false);
        }
        if len > 0 {
            let mem = self.bytes.for_writing(&mut workspace, to.clone())?;
            session.check(session.queue.copy(mem, to.start, source.bytes.mem(), from))?;
        }
        Ok(true)
    }
}
