//! A backend as ggml's.

use std::ffi::{c_char, c_int};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use ggbay_core::{Backend, Buffer, Capabilities, Error, Event, HostMemory, Region, Result};

use super::buffer::{self, Attached, BufferState};
use super::cache::GraphCache;
use super::event::EventState;
use super::site::Site;
use crate::abi::*;
use crate::system::lock;

/// ggml's backends recognize their own by this.
static GUID: [u8; 16] = *b"ggbay backend \x00\x01";
/// Hosts wait for a copy before they start the next. Fewer bytes are sooner set aside than waited for.
const MIN_ASYNC_COPY_BYTES: usize = 32 << 10;

#[repr(C)]
struct StreamState {
    raw: RawBackend,
    site: &'static Site,
    stream: Mutex<Stream>,
}

struct Stream {
    backend: Box<dyn Backend>,
    graphs: GraphCache,
    /// A failure that the next graph must report.
    fault: Option<Error>,
    /// The bytes that unfinished transfers write, a range for each buffer.
    writes: Vec<(Weak<BufferState>, Range<usize>)>,
    /// The host's memory that unfinished transfers fill.
    reads: Vec<(*mut u8, usize)>,
    /// The end of the latest copy from another backend's memory, until it has been waited for.
    copied: Option<Arc<dyn Event>>,
}

/// One end of a transfer: the host's bytes, and the tensor that they go to or come from.
struct Transfer {
    memory: HostMemory,
    attached: Attached,
    region: Region,
    bytes: Range<usize>,
}

impl Transfer {
    /// # Safety
    /// The tensor is null or live, and `data` is null or has `len` bytes until the work finishes.
    unsafe fn new(
        site: &Site,
        tensor: *const RawTensor,
        data: *mut u8,
        (at, len): (usize, usize),
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let tensor = tensor.as_ref().ok_or_else(buffer::no_tensor)?;
            let attached = Attached::new(site.host, tensor.fields.home())?;
            let (region, bytes) =
                buffer::locate(tensor, at, len, attached.base, attached.buffer.size())?;
            let memory =
                HostMemory::from_raw(NonNull::new(data).ok_or_else(buffer::no_data)?, len, ());
            Ok(Self { memory, attached, region, bytes })
        }
    }

    fn buffer(&self) -> &dyn Buffer {
        &*self.attached.buffer
    }
}

impl Stream {
    fn synchronize(&mut self) -> Result<()> {
        self.backend.synchronize()?;
        self.writes.clear();
        self.reads.clear();
        self.copied = None;
        Ok(())
    }

    /// Borrows the host's bytes, which an earlier transfer may still hold.
    fn borrow<T>(&mut self, borrow: impl Fn() -> Result<T>) -> Result<T> {
        match borrow() {
            Err(Error::InUse) => self.synchronize().and_then(|()| borrow()),
            borrowed => borrowed,
        }
    }

    /// Starts a write of these bytes of the transfer's memory.
    fn write(&mut self, transfer: &Transfer, at: usize, from: Range<usize>) -> Result<()> {
        let data = self.borrow(|| transfer.memory.read(from.clone()));
        transfer.attached.own.iter().for_each(|own| self.note_write(own, &transfer.bytes));
        self.backend.write_async(transfer.buffer(), &transfer.region, at, data?)
    }

    fn note_write(&mut self, own: &Arc<BufferState>, bytes: &Range<usize>) {
        own.mend(bytes);
        match self.writes.iter_mut().find(|(buffer, _)| buffer.as_ptr() == Arc::as_ptr(own)) {
            Some((_, all)) => *all = all.start.min(bytes.start)..all.end.max(bytes.end),
            None => self.writes.push((Arc::downgrade(own), bytes.clone())),
        }
    }

    /// After a failure, no unfinished transfer can be trusted.
    fn abandon(&mut self, error: &Error) {
        for (buffer, bytes) in self.writes.drain(..) {
            buffer.upgrade().inspect(|buffer| buffer.blame(bytes, error.clone()));
        }
        for (into, len) in self.reads.drain(..) {
            // SAFETY: the host keeps this memory until it has waited for the read.
            unsafe { buffer::spoil(into, len) };
        }
    }
}

/// Hands a backend to the host.
pub(super) fn new(
    site: &'static Site,
    backend: Box<dyn Backend>,
    &Capabilities { asynchronous, events, .. }: &Capabilities,
) -> *mut RawBackend {
    let (graphs, writes, reads, copied) = Default::default();
    let stream = Mutex::new(Stream { backend, graphs, fault: None, writes, reads, copied });
    let raw = (site.host.abi().make())
        .with(RawBackend::guid, &raw const GUID)
        .with(RawBackend::get_name, Some(name))
        .with(RawBackend::free, Some(free))
        .with(RawBackend::set_tensor_async, asynchronous.then_some(write_async))
        .with(RawBackend::get_tensor_async, asynchronous.then_some(read_async))
        .with(RawBackend::cpy_tensor_async, (asynchronous && events).then_some(copy_async))
        .with(RawBackend::synchronize, Some(synchronize))
        .with(RawBackend::graph_compute, Some(compute))
        .with(RawBackend::event_record, Some(record))
        .with(RawBackend::event_wait, Some(wait))
        .with(RawBackend::device, site.device);
    Box::into_raw(Box::new(StreamState { raw: raw.done(), site, stream })).cast()
}

/// Runs a callback that cannot return its failure: a ggml host meets it at the next graph.
unsafe fn run(raw: *mut RawBackend, body: impl FnOnce(&Site, &mut Stream) -> Result<()>) {
    // SAFETY: these callbacks are only in a `StreamState`, and the host passes a live one.
    let StreamState { site, stream, .. } = unsafe { &*raw.cast() };
    let stream = &mut *lock(stream);
    if let Err(error) = site.attempt(|| body(site, stream)) {
        // The host's memory must be given up before the host frees it.
        site.guard(false, || Ok(stream.backend.synchronize().is_ok()));
        stream.abandon(&error);
        stream.fault = site.host.is_ggml().then_some(error);
    }
}

unsafe extern "C" fn name(raw: *mut RawBackend) -> *const c_char {
    // SAFETY: as in `run`.
    unsafe { (*raw.cast::<StreamState>()).site.c_name.as_ptr() }
}

unsafe extern "C" fn free(raw: *mut RawBackend) {
    // SAFETY: the host gives the backend back, once. It may have freed what its reads went to.
    let state = unsafe {
        run(raw, |_, stream| {
            stream.reads.clear();
            stream.synchronize()
        });
        Box::from_raw(raw.cast::<StreamState>())
    };
    state.site.discard(state);
}

unsafe extern "C" fn synchronize(raw: *mut RawBackend) {
    // SAFETY: the host passes the backend whose slot this is.
    unsafe { run(raw, |_, stream| stream.synchronize()) }
}

pub(super) unsafe extern "C" fn set_threads(raw: *mut RawBackend, threads: c_int) {
    if let Some(threads) = usize::try_from(threads).ok().and_then(NonZeroUsize::new) {
        let body = |_: &Site, stream: &mut Stream| {
            stream.backend.set_threads(threads);
            Ok(())
        };
        // SAFETY: the host passes a backend of the registry that it asked for this function.
        unsafe { run(raw, body) }
    }
}

unsafe extern "C" fn write_async(
    raw: *mut RawBackend,
    tensor: *mut RawTensor,
    data: *const u8,
    at: usize,
    len: usize,
) {
    let body = |site: &Site, stream: &mut Stream| {
        // SAFETY: the host leaves the data alone until it has waited for the write.
        let transfer = unsafe { Transfer::new(site, tensor, data.cast_mut(), (at, len))? };
        stream.write(&transfer, at, 0..len)
    };
    // SAFETY: as in `synchronize`.
    unsafe { run(raw, body) }
}

unsafe extern "C" fn read_async(
    raw: *mut RawBackend,
    tensor: *const RawTensor,
    into: *mut u8,
    at: usize,
    len: usize,
) {
    let body = |site: &Site, stream: &mut Stream| {
        // SAFETY: the read ends here, or else the host is ours and waits for it.
        let transfer = unsafe { Transfer::new(site, tensor, into, (at, len))? };
        let guard = stream.borrow(|| transfer.memory.write(0..len));
        stream.reads.push((into, len));
        stream.backend.read_async(transfer.buffer(), &transfer.region, at, guard?)?;
        // llama.cpp frees logits that it never looked at without waiting for them.
        if site.host.is_ggml() { stream.synchronize() } else { Ok(()) }
    };
    // SAFETY: as in `synchronize`.
    unsafe { run(raw, body) }
}

/// Fetches another backend's result straight from pinned memory. On `false` the host copies it.
unsafe extern "C" fn copy_async(
    source: *mut RawBackend,
    raw: *mut RawBackend,
    from: *const RawTensor,
    to: *mut RawTensor,
) -> bool {
    // SAFETY: as in `run`.
    let site = unsafe { (*raw.cast::<StreamState>()).site };
    // SAFETY: the host passes tensors that are null or live.
    let Some((memory, bytes)) = site.guard(None, || Ok(unsafe { pinned_bytes(site, from) })) else {
        return false;
    };
    let body = |site: &Site, stream: &mut Stream| {
        // SAFETY: as above, and the memory has at least so many bytes.
        let transfer = unsafe { Transfer::new(site, to, memory.as_ptr(), (0, bytes.len()))? };
        // The buffer's own memory outlasts the transfer, even if the host frees it first.
        stream.write(&Transfer { memory, ..transfer }, 0, bytes)?;
        stream.copied = Some(stream.backend.record()?);
        Ok(())
    };
    // SAFETY: the host passes two live backends. Only the second is ours for certain.
    unsafe {
        let synchronize = site.host.abi().get(source, RawBackend::synchronize);
        synchronize.inspect(|synchronize| synchronize(source));
        run(raw, body);
    }
    true
}

/// Where a tensor lies, if it is in the device's pinned memory and large enough to fetch from there.
///
/// # Safety
/// The tensor is null or live.
unsafe fn pinned_bytes(
    site: &Site,
    tensor: *const RawTensor,
) -> Option<(HostMemory, Range<usize>)> {
    // SAFETY: the caller's promise.
    let (tensor, raw) = unsafe { tensor.as_ref().map(|it| (it, it.fields.home()))? };
    let memory = BufferState::of(raw)?.pinned_for(site)?.clone();
    let len = site.host.tensor_bytes(tensor).ok().filter(|&len| len >= MIN_ASYNC_COPY_BYTES)?;
    let (_, bytes) = buffer::locate(tensor, 0, len, memory.as_ptr().addr(), memory.len()).ok()?;
    Some((memory, bytes))
}

unsafe extern "C" fn record(raw: *mut RawBackend, event: *mut RawEvent) {
    let body = |site: &Site, stream: &mut Stream| {
        // SAFETY: the host passes a live event.
        let event = unsafe { EventState::of(event, site) };
        let event = event.ok_or_else(|| Error::Invalid("the event is another backend's".into()))?;
        event.record(stream.backend.record()?);
        // The host may now wait for the event alone, and then free what it read into.
        stream.reads.clear();
        Ok(())
    };
    // SAFETY: as in `synchronize`.
    unsafe { run(raw, body) }
}

unsafe extern "C" fn wait(raw: *mut RawBackend, event: *mut RawEvent) {
    let body = |site: &Site, stream: &mut Stream| {
        // SAFETY: the host passes a live event, which its own device can wait for.
        unsafe {
            if let Some(own) = EventState::of(event, site) {
                return own.recorded().map_or(Ok(()), |recorded| stream.backend.wait(&*recorded));
            }
            if let Some(&RawEvent { device, .. }) = event.as_ref() {
                let synchronize = site.host.abi().get(device, RawDevice::event_synchronize);
                synchronize.inspect(|synchronize| synchronize(device, event));
            }
        }
        Ok(())
    };
    // SAFETY: as in `synchronize`.
    unsafe { run(raw, body) }
}

unsafe extern "C" fn compute(raw: *mut RawBackend, graph: *mut RawGraph) -> c_int {
    // SAFETY: as in `run`.
    let StreamState { site, stream, .. } = unsafe { &*raw.cast() };
    let done = site.attempt(|| {
        let stream = &mut *lock(stream);
        if let Some(error) = stream.fault.take() {
            return Err(Error::Invalid(format!("earlier work failed: {error}")));
        }
        // SAFETY: the host passes a graph whose tensors and buffers are live.
        let (graph, buffers) = unsafe { stream.graphs.get(site.host, graph)? };
        if graph.nodes().is_empty() {
            return Ok(());
        }
        stream.backend.compute(graph.bind(&buffers)?)
    });
    // The host's next split may overwrite what was copied for this one, without waiting for us.
    let copied = lock(stream).copied.take();
    match done.and(copied.map_or(Ok(()), |copied| site.attempt(|| copied.synchronize()))) {
        Ok(()) => SUCCESS,
        Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => ALLOC_FAILED,
        Err(_) => FAILED,
    }
}
