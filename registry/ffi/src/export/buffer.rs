//! A buffer as ggml's, and any of the host's buffers as ours.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use ggbay_core::{Buffer, DType, Error, HostBuffer, HostMemory, Layout, Region, Result};

use super::host::Host;
use super::site::Site;
use crate::abi::*;
use crate::system::lock;

/// The buffers that hosts hold, by address. A callback gets only the buffer, and where a context
/// lies in it depends on the host.
static LIVE: Mutex<BTreeMap<usize, Arc<BufferState>>> = Mutex::new(BTreeMap::new());

pub(super) struct BufferState {
    site: &'static Site,
    pub buffer: Arc<dyn Buffer>,
    /// The address that the host counts from: real for host memory, else made up.
    base: usize,
    fault: Mutex<Option<Fault>>,
    /// Some graph has had a result or an input in it.
    pub changes: AtomicBool,
}

/// A failure that ggml's interface has no way to return.
struct Fault {
    /// The bytes that are wrong until they are written again; none after a failed read.
    damaged: Range<usize>,
    error: Error,
}

impl BufferState {
    /// The state, if the buffer is one of ours.
    pub fn of(raw: *mut RawBuffer) -> Option<Arc<Self>> {
        lock(&LIVE).get(&raw.addr()).cloned()
    }

    /// Its bytes, if they are host memory that this device gave out.
    pub fn pinned_for(&self, site: &Site) -> Option<&HostMemory> {
        self.buffer.host_memory().filter(|_| ptr::eq(self.site, site))
    }

    /// Keeps a failure for the graphs that use this buffer. ggbay's registry got it directly.
    pub fn blame(&self, damaged: Range<usize>, error: Error) {
        if !self.site.host.is_ggml() {
            return;
        }
        let mut fault = lock(&self.fault);
        let damaged = match fault.take().map(|earlier| earlier.damaged) {
            Some(old) if damaged.is_empty() => old,
            Some(old) if !old.is_empty() => old.start.min(damaged.start)..old.end.max(damaged.end),
            _ => damaged,
        };
        *fault = Some(Fault { damaged, error });
    }

    /// Notes that these bytes were written.
    pub fn mend(&self, written: &Range<usize>) {
        lock(&self.fault).take_if(|Fault { damaged, .. }| {
            !Range::is_empty(damaged)
                && written.start <= damaged.start
                && damaged.end <= written.end
        });
    }

    /// Fails once after a failed read, and always while a failed write stands.
    pub fn check(&self) -> Result<()> {
        let mut fault = lock(&self.fault);
        let Some(Fault { damaged, error }) = &*fault else { return Ok(()) };
        let error = Error::Invalid(format!("a transfer on one of the buffers failed: {error}"));
        if damaged.is_empty() {
            *fault = None;
        }
        Err(error)
    }

    /// Runs a transfer that changes `len` bytes of a tensor.
    fn change(
        &self,
        tensor: Option<&RawTensor>,
        (at, len): (usize, usize),
        transfer: impl FnOnce(&Region) -> Result<()>,
    ) {
        let mut bytes = 0..0;
        let changed = self.site.attempt(|| {
            let region;
            (region, bytes) = self.locate(tensor, at, len)?;
            transfer(&region)
        });
        match changed {
            Ok(()) => self.mend(&bytes),
            Err(error) => self.blame(bytes, error),
        }
    }

    fn locate(
        &self,
        tensor: Option<&RawTensor>,
        at: usize,
        len: usize,
    ) -> Result<(Region, Range<usize>)> {
        locate(tensor.ok_or_else(no_tensor)?, at, len, self.base, self.buffer.size())
    }
}

pub(super) fn no_tensor() -> Error {
    Error::Invalid("the tensor is a null pointer".into())
}

pub(super) fn no_data() -> Error {
    Error::Invalid("the data is a null pointer".into())
}

/// How far a tensor lies into the buffer at `base`.
pub(super) fn offset(fields: &Fields, base: usize) -> Result<usize> {
    let offset = fields.data.addr().checked_sub(base);
    offset.ok_or_else(|| Error::Invalid("a tensor has no memory, or lies before its buffer".into()))
}

/// A tensor, and the buffer's bytes that a transfer to it reaches. They are inside both.
pub(super) fn locate(
    tensor: &RawTensor,
    at: usize,
    len: usize,
    base: usize,
    size: usize,
) -> Result<(Region, Range<usize>)> {
    let layout = match tensor.fields.layout() {
        // A type that we do not know can still be stored.
        Err(Error::Unsupported(_)) => Layout::new(DType::I8, &[at.saturating_add(len)]),
        layout => layout,
    };
    let region = Region::new(layout?, offset(&tensor.fields, base)?);
    Ok((region, region.locate(at, len, size)?))
}

/// Makes the results of a failed read NaNs, so that old values do not pass for new ones.
///
/// # Safety
/// `into` is null or has `len` bytes.
pub(super) unsafe fn spoil(into: *mut u8, len: usize) {
    if !into.is_null() {
        // SAFETY: the caller's promise.
        unsafe { into.write_bytes(0xff, len) };
    }
}

/// A buffer that the host named, at the time of one call.
pub(super) struct Attached {
    pub base: usize,
    pub buffer: Arc<dyn Buffer>,
    /// Absent for host memory of the host's own.
    pub own: Option<Arc<BufferState>>,
}

impl Attached {
    /// # Safety
    /// `raw` is null or a live buffer of the host.
    pub unsafe fn new(host: &Host, raw: *mut RawBuffer) -> Result<Self> {
        if raw.is_null() {
            return Err(Error::Invalid("a tensor has no buffer".into()));
        }
        if let Some(own) = BufferState::of(raw) {
            return Ok(Self { base: own.base, buffer: own.buffer.clone(), own: Some(own) });
        }
        let abi = host.abi();
        // SAFETY: the caller's promise. The host keeps its memory until our work on it has finished.
        unsafe {
            let readable = abi.holds_host_memory(abi.get(raw, RawBuffer::buft));
            let base = abi.get(raw, RawBuffer::get_base).filter(|_| readable);
            let (base, size) =
                (base.and_then(|base| NonNull::new(base(raw))), abi.get(raw, RawBuffer::size));
            let foreign = || Error::Unsupported("a tensor in another backend's memory".into());
            let base = base.ok_or_else(foreign)?;
            let buffer = Arc::new(HostBuffer::new(HostMemory::from_raw(base, size, ())));
            Ok(Self { base: base.addr().get(), buffer, own: None })
        }
    }
}

/// Hands a buffer to the host.
pub(super) fn new(
    site: &'static Site,
    buffer_type: *mut RawBufferType,
    buffer: Arc<dyn Buffer>,
    base: usize,
    size: usize,
) -> *mut RawBuffer {
    let slots = (site.host.abi().make())
        .with(RawBuffer::free_buffer, Some(free))
        .with(RawBuffer::get_base, Some(self::base))
        .with(RawBuffer::init_tensor, Some(init_tensor))
        .with(RawBuffer::memset_tensor, Some(fill))
        .with(RawBuffer::set_tensor, Some(write))
        .with(RawBuffer::get_tensor, Some(read))
        .with(RawBuffer::cpy_tensor, Some(copy))
        .with(RawBuffer::clear, Some(clear))
        .with(RawBuffer::set_tensor_n, Some(write_each))
        .with(RawBuffer::get_tensor_n, Some(read_each))
        .with(RawBuffer::cpy_tensor_n, Some(copy_each))
        .with(RawBuffer::buft, buffer_type)
        .with(RawBuffer::size, size);
    let raw = site.host.new_buffer();
    // SAFETY: the host made a buffer of its layout.
    unsafe { slots.write_to(raw) };
    let state = BufferState { site, buffer, base, fault: Mutex::new(None), changes: false.into() };
    lock(&LIVE).insert(raw.addr(), Arc::new(state));
    raw
}

extern "C" fn free(raw: *mut RawBuffer) {
    let state = lock(&LIVE).remove(&raw.addr());
    if let Some(state) = state {
        state.site.discard(state);
    }
}

extern "C" fn base(raw: *mut RawBuffer) -> *mut u8 {
    ptr::with_exposed_provenance_mut(BufferState::of(raw).map_or(0, |state| state.base))
}

unsafe extern "C" fn init_tensor(raw: *mut RawBuffer, tensor: *mut RawTensor) -> c_int {
    let Some(state) = BufferState::of(raw) else { return FAILED };
    // SAFETY: the host passes a tensor that is null or live.
    let tensor = unsafe { tensor.as_ref() };
    if tensor.is_some_and(|t| !t.fields.view_src.is_null() || t.fields.is_empty()) {
        return SUCCESS;
    }
    let done = state.site.attempt(|| {
        let bytes = state.site.host.tensor_bytes(tensor.ok_or_else(no_tensor)?)?;
        state.buffer.init_tensor(&state.locate(tensor, 0, bytes)?.0)
    });
    done.map_or(FAILED, |()| SUCCESS)
}

unsafe extern "C" fn fill(
    raw: *mut RawBuffer,
    tensor: *mut RawTensor,
    value: u8,
    at: usize,
    len: usize,
) {
    let Some(state) = BufferState::of(raw) else { return };
    // SAFETY: as in `init_tensor`.
    let tensor = unsafe { tensor.as_ref() };
    state.change(tensor, (at, len), |region| state.buffer.fill(region, at, len, value));
}

unsafe extern "C" fn write(
    raw: *mut RawBuffer,
    tensor: *mut RawTensor,
    data: *const u8,
    at: usize,
    len: usize,
) {
    let Some(state) = BufferState::of(raw) else { return };
    // SAFETY: as in `init_tensor`.
    let tensor = unsafe { tensor.as_ref() };
    state.change(tensor, (at, len), |region| {
        let data = NonNull::new(data.cast_mut()).ok_or_else(no_data)?;
        // SAFETY: the host gives `len` bytes, a length that fits in the buffer.
        state.buffer.write(region, at, unsafe { slice::from_raw_parts(data.as_ptr(), len) })
    });
}

unsafe extern "C" fn read(
    raw: *mut RawBuffer,
    tensor: *const RawTensor,
    into: *mut u8,
    at: usize,
    len: usize,
) {
    let Some(state) = BufferState::of(raw) else { return };
    // SAFETY: as in `init_tensor`.
    let tensor = unsafe { tensor.as_ref() };
    let mut valid = false;
    let done = state.site.attempt(|| {
        let (region, _) = state.locate(tensor, at, len)?;
        let into = NonNull::new(into).ok_or_else(no_data)?;
        valid = true;
        // SAFETY: the host gives room for `len` bytes, a length that fits in the buffer.
        state.buffer.read(&region, at, unsafe { slice::from_raw_parts_mut(into.as_ptr(), len) })
    });
    if let Err(error) = done {
        // SAFETY: as above. A length that made no sense is not trusted.
        unsafe { spoil(into, if valid { len } else { 0 }) };
        state.blame(0..0, error);
    }
}

extern "C" fn clear(raw: *mut RawBuffer, value: u8) {
    let Some(state) = BufferState::of(raw) else { return };
    match state.site.attempt(|| state.buffer.clear(value)) {
        Ok(()) => state.mend(&(0..usize::MAX)),
        Err(error) => state.blame(0..usize::MAX, error),
    }
}

/// On `false` the host copies through its own memory, which meets a lasting failure again.
unsafe extern "C" fn copy(raw: *mut RawBuffer, from: *const RawTensor, to: *mut RawTensor) -> bool {
    let Some(state) = BufferState::of(raw) else { return false };
    // SAFETY: as in `init_tensor`.
    let (host, from, to) = unsafe { (state.site.host, from.as_ref(), to.as_ref()) };
    state.site.guard(false, || {
        let from = from.ok_or_else(no_tensor)?;
        // SAFETY: a live tensor's buffer is live.
        let Ok(source) = (unsafe { Attached::new(host, from.fields.home()) }) else {
            return Ok(false);
        };
        source.own.as_ref().map_or(Ok(()), |own| own.check())?;
        let len = host.tensor_bytes(from)?;
        let (from, _) = locate(from, 0, len, source.base, source.buffer.size())?;
        let (to, bytes) = state.locate(to, 0, len)?;
        let copied = state.buffer.copy_from(&to, &*source.buffer, &from)?;
        if copied {
            state.mend(&bytes);
        }
        Ok(copied)
    })
}

/// Gives each tensor of a batch to a slot for one. They may lie in any buffers of the same type.
///
/// # Safety
/// Each array has `count` entries, and the tensors are live.
unsafe fn each<D: Copy>(
    (tensors, data, at, len): (*const *mut RawTensor, *const D, *const usize, *const usize),
    count: usize,
    one: impl Fn(*mut RawBuffer, *mut RawTensor, D, usize, usize),
) {
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            let (tensor, len) = (*tensors.add(index), *len.add(index));
            if len > 0 {
                one((*tensor).fields.home(), tensor, *data.add(index), *at.add(index), len);
            }
        }
    }
}

unsafe extern "C" fn write_each(
    _: *mut RawBuffer,
    tensors: *const *mut RawTensor,
    data: *const *const u8,
    at: *const usize,
    len: *const usize,
    count: usize,
) {
    // SAFETY: the host passes `count` times what `write` takes.
    unsafe {
        each((tensors, data, at, len), count, |b, t, data, at, len| write(b, t, data, at, len))
    }
}

unsafe extern "C" fn read_each(
    _: *mut RawBuffer,
    tensors: *const *mut RawTensor,
    into: *const *mut u8,
    at: *const usize,
    len: *const usize,
    count: usize,
) {
    // SAFETY: the host passes `count` times what `read` takes.
    unsafe {
        each((tensors, into, at, len), count, |b, t, into, at, len| read(b, t, into, at, len))
    }
}

/// It must copy all or none, which we can promise only for one. The host then sends them singly.
unsafe extern "C" fn copy_each(
    raw: *mut RawBuffer,
    from: *const *mut RawTensor,
    to: *const *mut RawTensor,
    count: usize,
) -> bool {
    // SAFETY: the host passes `count` times what `copy` takes.
    count == 1 && unsafe { copy(raw, *from, *to) }
}
