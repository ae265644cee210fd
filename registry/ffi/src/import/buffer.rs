//! A plugin's buffers as ours.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ggbay_core::{Buffer, BufferType, DType, HostBuffer, HostMemory, Layout, Node, Region, Result};

use super::dialect::Dialect;
use super::host;
use super::link::Link;
use crate::abi::*;
use crate::system::lock;

/// Frees the buffer, once neither it nor its host memory is used.
pub(super) struct Handle {
    link: Link,
    raw: *mut RawBuffer,
}

// SAFETY: ggml's buffers belong to no thread.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the buffer is ours alone, and goes back to the allocator that made it.
        let free = || unsafe {
            match self.link.dialect {
                Dialect::Stock(ggml) => (ggml.free_buffer)(self.raw),
                _ => host::free_buffer(self.raw),
            }
        };
        self.link.remote.as_ref().map_or_else(free, |remote| remote.free(free));
    }
}

pub(super) type Shared = Arc<OwnedTensor>;

/// ggml's backends hang their own data on a tensor, so the tensors that they have initialized are
/// kept, and every other is shown to them as a view.
#[derive(Default)]
struct Tensors {
    /// By offset; none overlap.
    allocated: BTreeMap<usize, (Region, Shared)>,
    /// The whole buffer as bytes.
    whole: Option<Shared>,
    /// Counts the changes to `allocated`.
    epoch: u64,
}

pub(super) struct ImportedBuffer {
    handle: Arc<Handle>,
    base: *mut u8,
    size: usize,
    buffer_type: Arc<dyn BufferType>,
    host: Option<HostBuffer>,
    tensors: Mutex<Tensors>,
    /// ggml's buffers have no locks of their own. It is taken after `tensors`, never before.
    turn: RwLock<()>,
}

// SAFETY: the base is only passed back to the plugin.
unsafe impl Send for ImportedBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for ImportedBuffer {}

/// A tensor for the plugin, with the one that it is a view of.
pub(super) struct Shown {
    pub tensor: Shared,
    pub viewed: Option<Shared>,
}

/// The right to call the plugin on a buffer.
#[expect(dead_code, reason = "it is only held")]
pub(super) enum Access<'a> {
    Shared(RwLockReadGuard<'a, ()>),
    Sole(RwLockWriteGuard<'a, ()>),
}

impl ImportedBuffer {
    /// # Safety
    /// `raw` is a new buffer of this type, of at least `size` bytes.
    pub unsafe fn new(
        link: &Link,
        buffer_type: Arc<dyn BufferType>,
        raw: *mut RawBuffer,
        size: usize,
    ) -> Result<Self> {
        let handle = Arc::new(Handle { link: link.clone(), raw });
        // SAFETY: the caller's promise. The memory of a host type is valid until it is freed.
        unsafe {
            let base = link.required(raw, RawBuffer::get_base)?(raw);
            let memory = NonNull::new(base).filter(|_| buffer_type.is_host());
            let host = memory
                .map(|start| HostBuffer::new(HostMemory::from_raw(start, size, handle.clone())));
            let (tensors, turn) = Default::default();
            Ok(Self { handle, base, size, buffer_type, host, tensors, turn })
        }
    }

    /// The buffer, if it is from the same plugin as the device.
    pub fn of<'a>(buffer: &'a dyn Buffer, device: &Link) -> Option<&'a Self> {
        (buffer as &dyn Any).downcast_ref::<Self>().filter(|buffer| buffer.link().reg == device.reg)
    }

    fn link(&self) -> &Link {
        &self.handle.link
    }

    pub fn raw(&self) -> *mut RawBuffer {
        self.handle.raw
    }

    pub fn handle(&self) -> &Arc<Handle> {
        &self.handle
    }

    pub fn raw_type(&self) -> *mut RawBufferType {
        self.slot(RawBuffer::buft)
    }

    pub fn epoch(&self) -> u64 {
        lock(&self.tensors).epoch
    }

    fn slot<T: Default>(&self, slot: Slot<RawBuffer, T>) -> T {
        // SAFETY: the buffer is live, and its slots never change.
        unsafe { self.link().abi().get(self.raw(), slot) }
    }

    /// Waits for other threads' calls on it. A plugin of ours sees to that itself.
    pub fn access(&self, sole: bool) -> Option<Access<'_>> {
        (!matches!(self.link().dialect, Dialect::Native)).then(|| match sole {
            true => Access::Sole(self.turn.write().unwrap_or_else(PoisonError::into_inner)),
            false => Access::Shared(self.turn.read().unwrap_or_else(PoisonError::into_inner)),
        })
    }

    /// Calls one of its slots, alone.
    fn call<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        let _access = self.access(true);
        host::checked(call)
    }

    /// Fails unless all that the backend may write for this node lies inside the buffer.
    pub fn check_room(&self, node: &Node) -> Result<()> {
        let dst = node.dst();
        let size = self.buffer_type.result_size(node.signature());
        // A part of a tensor has no padding of its own.
        if size > self.buffer_type.alloc_size(&dst.layout) {
            Region::new(Layout::new(DType::I8, &[size])?, dst.place.offset)
                .locate(0, 0, self.size)?;
        }
        Ok(())
    }

    /// A tensor at this place, that the plugin has not seen.
    pub fn place(&self, region: &Region) -> RawTensor {
        let mut tensor = RawTensor::new(&region.layout);
        (tensor.fields.buffer, tensor.fields.data) =
            (self.raw(), self.base.wrapping_add(region.offset));
        tensor
    }

    /// Lets the plugin prepare a tensor of this buffer.
    pub fn initialize(&self, tensor: RawTensor) -> Result<Shared> {
        let tensor = self.link().dialect.pin(tensor);
        if let Some(init) = self.slot(RawBuffer::init_tensor) {
            // SAFETY: the buffer is live, and the tensor lies inside it.
            if self.call(|| unsafe { init(self.raw(), tensor.get()) })? != SUCCESS {
                return Err(self.link().failed("init_tensor", "the plugin gave no reason"));
            }
        }
        Ok(Arc::new(tensor))
    }

    /// The tensor to name for this region.
    pub fn show(&self, region: &Region) -> Result<Shown> {
        region.locate(0, 0, self.size)?;
        let mut view = self.place(region);
        if matches!(self.link().dialect, Dialect::Native) {
            return Ok(Shown { tensor: Arc::new(self.link().dialect.pin(view)), viewed: None });
        }
        let mut tensors = lock(&self.tensors);
        let (start, viewed) = match tensors.allocated.range(..=region.offset).next_back() {
            Some((_, (same, tensor))) if same == region => {
                return Ok(Shown { tensor: tensor.clone(), viewed: None });
            }
            Some((&start, (outer, tensor))) if end(region) <= end(outer) => (start, tensor.clone()),
            _ => match &tensors.whole {
                Some(whole) => (0, whole.clone()),
                None => {
                    let bytes = Region::new(Layout::new(DType::I8, &[self.size])?, 0);
                    (0, tensors.whole.insert(self.initialize(self.place(&bytes))?).clone())
                }
            },
        };
        (view.fields.view_src, view.fields.view_offset) = (viewed.get(), region.offset - start);
        Ok(Shown { tensor: self.initialize(view)?, viewed: Some(viewed) })
    }

    /// # Safety
    /// The bytes lie inside a tensor that was shown, and the caller has sole access.
    pub unsafe fn get(&self, tensor: *mut RawTensor, at: usize, into: &mut [u8]) -> Result<()> {
        let (raw, to, len) = (self.raw(), into.as_mut_ptr(), into.len());
        // SAFETY: the caller's promise.
        unsafe {
            match (self.slot(RawBuffer::get_tensor), self.slot(RawBuffer::get_tensor_n)) {
                (None, Some(read)) => read(raw, &tensor, &to, &at, &len, 1),
                _ => self.link().required(raw, RawBuffer::get_tensor)?(raw, tensor, to, at, len),
            }
        }
        Ok(())
    }

    /// Calls a slot with a tensor of which `len` bytes are moved.
    fn transfer(
        &self,
        (region, at, len): (&Region, usize, usize),
        call: impl FnOnce(*mut RawTensor) -> Result<()>,
    ) -> Result<()> {
        if region.locate(at, len, self.size)?.is_empty() {
            return Ok(());
        }
        let shown = self.show(region)?;
        self.call(|| call(shown.tensor.get()))?
    }
}

fn end(region: &Region) -> usize {
    region.offset + region.layout.extent()
}

impl Buffer for ImportedBuffer {
    fn size(&self) -> usize {
        self.size
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        self.buffer_type.clone()
    }

    fn host_memory(&self) -> Option<&HostMemory> {
        self.host.as_ref()?.host_memory()
    }

    fn init_tensor(&self, region: &Region) -> Result<()> {
        if region.locate(0, region.layout.extent(), self.size)?.is_empty() {
            return Ok(());
        }
        if matches!(self.link().dialect, Dialect::Native) {
            return self.initialize(self.place(region)).map(drop);
        }
        let mut tensors = lock(&self.tensors);
        if tensors.allocated.get(&region.offset).is_some_and(|(same, _)| same == region) {
            return Ok(());
        }
        // The backend may fill its padding.
        let padded = Layout::new(DType::I8, &[self.buffer_type.alloc_size(&region.layout)])?;
        Region::new(padded, region.offset).locate(0, 0, self.size)?;
        while let Some((&start, (old, _))) = tensors.allocated.range(..end(region)).next_back()
            && end(old) > region.offset
        {
            tensors.allocated.remove(&start);
        }
        tensors.epoch += 1;
        tensors.allocated.insert(region.offset, (*region, self.initialize(self.place(region))?));
        Ok(())
    }

    fn write(&self, region: &Region, at: usize, data: &[u8]) -> Result<()> {
        if let Some(host) = &self.host {
            return host.write(region, at, data);
        }
        let (raw, from, len) = (self.raw(), data.as_ptr(), data.len());
        // SAFETY: the bytes lie inside the tensor, and it inside this live buffer.
        self.transfer((region, at, len), |tensor| unsafe {
            match (self.slot(RawBuffer::set_tensor), self.slot(RawBuffer::set_tensor_n)) {
                (None, Some(write)) => write(raw, &tensor, &from, &at, &len, 1),
                _ => self.link().required(raw, RawBuffer::set_tensor)?(raw, tensor, from, at, len),
            }
            Ok(())
        })
    }

    fn read(&self, region: &Region, at: usize, into: &mut [u8]) -> Result<()> {
        if let Some(host) = &self.host {
            return host.read(region, at, into);
        }
        let len = into.len();
        // SAFETY: the bytes lie inside the tensor, and `transfer` has sole access.
        self.transfer((region, at, len), |tensor| unsafe { self.get(tensor, at, into) })
    }

    fn fill(&self, region: &Region, at: usize, len: usize, value: u8) -> Result<()> {
        if let Some(host) = &self.host {
            return host.fill(region, at, len, value);
        }
        // Some of ggml's backends have no fill, and some fill only whole words.
        let bytes = region.locate(at, len, self.size)?;
        let whole_words = (bytes.start | bytes.end).is_multiple_of(4);
        let able = whole_words || matches!(self.link().dialect, Dialect::Native);
        let Some(fill) = self.slot(RawBuffer::memset_tensor).filter(|_| able) else {
            return self.write(region, at, &vec![value; len]);
        };
        self.transfer((region, at, len), |tensor| {
            // SAFETY: as in `write`.
            unsafe { fill(self.raw(), tensor, value, at, len) };
            Ok(())
        })
    }

    fn clear(&self, value: u8) -> Result<()> {
        if let Some(host) = &self.host {
            return host.clear(value);
        }
        // SAFETY: the buffer is live.
        unsafe {
            let clear = self.link().required(self.raw(), RawBuffer::clear)?;
            self.call(|| clear(self.raw(), value))
        }
    }

    fn copy_from(&self, region: &Region, source: &dyn Buffer, from: &Region) -> Result<bool> {
        let source = Self::of(source, self.link()).filter(|source| source.host.is_none());
        let Some(source) = source.filter(|_| self.host.is_none() && region.layout == from.layout)
        else {
            return Ok(false);
        };
        let (from, to) = (source.show(from)?, self.show(region)?);
        if region.layout.is_empty() {
            return Ok(true);
        }
        let (from, to) = (from.tensor.get(), to.tensor.get());
        let _access = access_all(vec![(source, true), (self, true)]);
        // SAFETY: both tensors lie inside live buffers, and have one layout as ggml demands.
        host::checked(|| unsafe {
            match (self.slot(RawBuffer::cpy_tensor), self.slot(RawBuffer::cpy_tensor_n)) {
                (Some(copy), _) => copy(self.raw(), from, to),
                (None, copy) => copy.is_some_and(|copy| copy(self.raw(), &from, &to, 1)),
            }
        })
    }
}

/// As [`ImportedBuffer::access`], in an order that no two threads can disagree on.
pub(super) fn access_all(mut buffers: Vec<(&ImportedBuffer, bool)>) -> Vec<Access<'_>> {
    buffers.sort_by_key(|&(buffer, sole)| (buffer.raw(), !sole));
    buffers.dedup_by_key(|(buffer, _)| buffer.raw());
    buffers.into_iter().filter_map(|(buffer, sole)| buffer.access(sole)).collect()
}
