//! A plugin's backend as ours.

use std::any::Any;
use std::ffi::c_int;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::{NonNull, null};
use std::sync::{Arc, Weak};

use ggbay_core::{
    Backend, Bound, Buffer, Capabilities, Error, Event, Graph, ReadGuard, Region, Result,
    WriteGuard,
};
use rustc_hash::FxHashMap;

use super::buffer::{self, Access, ImportedBuffer, Shown};
use super::dialect::Dialect;
use super::graph::Built;
use super::ids::{self, Ids};
use super::link::Link;
use super::{host, realign};
use crate::abi::*;
use crate::cache::Cache;
use crate::system::function;

/// Unfinished graphs and transfers, beyond which we wait in order to give their memory up.
const MAX_IN_FLIGHT: usize = 1 << 10;

pub(super) struct ImportedStream {
    link: Link,
    raw: *mut RawBackend,
    capabilities: Capabilities,
    /// What the offset of each operand must be a multiple of, if anything.
    alignment: Option<usize>,
    /// By their ids.
    graphs: Cache<Arc<Cached>>,
    /// The pieces in which a stock backend gets each graph.
    pieces: Cache<Arc<[Graph]>>,
    /// What unfinished work uses, by its address.
    in_flight: FxHashMap<usize, Box<dyn Any + Send>>,
}

// SAFETY: a ggml backend may move between threads.
unsafe impl Send for ImportedStream {}

struct Cached {
    slots: Vec<Use>,
    built: Built,
    /// Each with the tensor to read it through, unless it is in host memory.
    ids: Vec<(Ids, Option<Shown>)>,
}

/// What a graph does with one buffer.
struct Use {
    buffer: Weak<dyn Buffer>,
    epoch: Option<u64>,
    reads: Range<usize>,
    writes: Range<usize>,
}

fn widen(all: &mut Range<usize>, part: Range<usize>) {
    if Range::is_empty(all) {
        *all = part;
    } else if !part.is_empty() {
        *all = all.start.min(part.start)..all.end.max(part.end);
    }
}

impl ImportedStream {
    pub fn open(link: Link, capabilities: Capabilities, alignment: Option<usize>) -> Result<Self> {
        link.dialect.numbering()?;
        // SAFETY: the device is live.
        let raw = unsafe {
            let open = link.required(link.raw, RawDevice::init_backend)?;
            host::checked(|| open(link.raw, null()))?
        };
        if raw.is_null() {
            return Err(link.failed("init_backend", "the plugin gave no reason"));
        }
        Ok(Self {
            link,
            raw,
            capabilities,
            alignment,
            graphs: Cache::default(),
            pieces: Cache::default(),
            in_flight: FxHashMap::default(),
        })
    }

    fn slot<T: Default>(&self, slot: Slot<RawBackend, T>) -> T {
        // SAFETY: the backend is live and of its dialect's layout, and its slots never change.
        unsafe { self.link.abi().get(self.raw, slot) }
    }

    fn is_stock(&self) -> bool {
        matches!(self.link.dialect, Dialect::Stock(_))
    }

    fn in_device_memory<'a>(&self, buffer: &'a dyn Buffer) -> Option<&'a ImportedBuffer> {
        ImportedBuffer::of(buffer, &self.link).filter(|own| own.host_memory().is_none())
    }

    fn prepare(&mut self, bound: Bound<'_>) -> Result<Arc<Cached>> {
        let (graph, buffers) = (bound.graph(), bound.buffers());
        let epoch =
            |buffer: &dyn Buffer| ImportedBuffer::of(buffer, &self.link).map(ImportedBuffer::epoch);
        let fits = |(known, buffer): (&Use, &Arc<dyn Buffer>)| {
            std::ptr::addr_eq(known.buffer.as_ptr(), Arc::as_ptr(buffer))
                && known.epoch == epoch(&**buffer)
        };
        let matching = |cached: &mut Arc<Cached>| {
            cached.slots.iter().zip(buffers).all(fits).then(|| cached.clone())
        };
        if let Some(cached) = self.graphs.find(graph.id(), matching) {
            return Ok(cached);
        }
        let unused = |buffer: &Arc<dyn Buffer>| Use {
            buffer: Arc::downgrade(buffer),
            epoch: epoch(&**buffer),
            reads: 0..0,
            writes: 0..0,
        };
        let mut slots: Vec<_> = buffers.iter().map(unused).collect();
        let mut named = 0;
        for node in graph.nodes() {
            node.writes().for_each(|t| widen(&mut slots[t.place.slot].writes, t.range()));
            node.srcs().for_each(|src| widen(&mut slots[src.place.slot].reads, src.range()));
            named =
                node.srcs().chain([node.dst()]).fold(named, |named, t| named.max(t.place.slot + 1));
        }
        slots.truncate(named);
        let (built, mut ids) = (Built::new(&self.link, bound)?, Vec::new());
        if self.is_stock() {
            graph.nodes().iter().try_for_each(ids::check_apart)?;
            for check in ids::first_piece(graph.nodes()).1 {
                let region = Region::new(check.tensor.layout, check.tensor.place.offset);
                let own = self.in_device_memory(&*buffers[check.tensor.place.slot]);
                ids.push((check, own.map(|own| own.show(&region)).transpose()?));
            }
        }
        let cached = Arc::new(Cached { slots, built, ids });
        self.graphs.insert(graph.id(), graph.nodes().len(), cached.clone());
        Ok(cached)
    }

    /// # Safety
    /// The caller has borrowed the ids that lie in host memory, and has sole access to the others.
    unsafe fn check_ids(&mut self, cached: &Cached, bound: Bound<'_>) -> Result<()> {
        if !cached.ids.is_empty() {
            self.synchronize()?;
        }
        for (ids, shown) in &cached.ids {
            let (buffer, range) = (&*bound.buffers()[ids.tensor.place.slot], ids.tensor.range());
            let mut bytes = vec![0; range.len()];
            // SAFETY: the caller's promise, and binding checked that the range is in the buffer.
            unsafe {
                if let Some((own, shown)) = self.in_device_memory(buffer).zip(shown.as_ref()) {
                    host::checked(|| own.get(shown.tensor.get(), 0, &mut bytes))??;
                } else if let Some(memory) = buffer.host_memory() {
                    bytes.as_mut_ptr().copy_from(memory.as_ptr().add(range.start), range.len());
                }
            }
            ids.check(&bytes, self.link.dialect.meanings().absent_experts)?;
        }
        Ok(())
    }

    fn run(&mut self, bound: Bound<'_>) -> Result<()> {
        // SAFETY: the backend is live.
        let compute = unsafe { self.link.required(self.raw, RawBackend::graph_compute)? };
        self.limit_in_flight()?;
        let cached = self.prepare(bound)?;
        // The plugin uses host memory through pointers, so it is borrowed on its behalf.
        let (mut readers, mut writers) = (Vec::new(), Vec::new());
        for (Use { reads, writes, .. }, buffer) in cached.slots.iter().zip(bound.buffers()) {
            let Some(memory) = buffer.host_memory() else { continue };
            if !writes.is_empty() {
                writers.push(memory.write(writes.clone())?);
            }
            let around =
                [reads.start..reads.end.min(writes.start), reads.start.max(writes.end)..reads.end];
            for part in around.into_iter().filter(|part| !part.is_empty()) {
                readers.push(memory.read(part)?);
            }
        }
        let own = cached.slots.iter().zip(bound.buffers()).enumerate();
        let own = own.filter_map(|(slot, (used, buffer))| {
            let has_ids = cached.ids.iter().any(|(ids, _)| ids.tensor.place.slot == slot);
            Some((self.in_device_memory(&**buffer)?, has_ids || !used.writes.is_empty()))
        });
        let _access = buffer::access_all(own.collect());
        // SAFETY: the graph's memory is held, from here until the backend has it.
        unsafe { self.check_ids(&cached, bound)? };
        self.hold(&cached);
        bound.buffers().iter().for_each(|buffer| self.hold(buffer));
        // SAFETY: the graph was built for these buffers, and all are kept until the work ends.
        // It is this stream's alone.
        let status = host::checked(|| unsafe {
            cached.built.send(&self.link, |graph| compute(self.raw, graph))
        });
        let status = status.and_then(|status| match status {
            SUCCESS => Ok(()),
            ALLOC_FAILED => {
                Err(Error::OutOfMemory { device: self.link.name.to_string(), requested: 0 })
            }
            status => Err(self.link.failed("graph_compute", &format!("status {status}"))),
        });
        let must_wait = !self.capabilities.asynchronous || readers.len() + writers.len() > 0;
        status.and(if must_wait { self.synchronize() } else { Ok(()) })
    }

    fn hold<T: ?Sized + Send + Sync + 'static>(&mut self, used: &Arc<T>) {
        self.in_flight.entry(Arc::as_ptr(used).addr()).or_insert_with(|| Box::new(used.clone()));
    }

    fn limit_in_flight(&mut self) -> Result<()> {
        if self.in_flight.len() > MAX_IN_FLIGHT { self.synchronize() } else { Ok(()) }
    }

    /// The tensor for a transfer that need not wait, if the plugin can do one.
    fn for_transfer<'a>(
        &mut self,
        buffer: &'a dyn Buffer,
        region: &Region,
        at: usize,
        len: usize,
    ) -> Result<Option<(Shown, Option<Access<'a>>)>> {
        let empty = region.locate(at, len, buffer.size())?.is_empty();
        // ggml's backends take only their own device's memory here.
        let own = ImportedBuffer::of(buffer, &self.link).filter(|own| {
            !empty && buffer.host_memory().is_none() && self.link.supports_raw_type(own.raw_type())
        });
        let Some(own) = own else { return Ok(None) };
        self.limit_in_flight()?;
        let shown = own.show(region)?;
        self.hold(own.handle());
        shown.viewed.iter().chain([&shown.tensor]).for_each(|tensor| self.hold(tensor));
        Ok(Some((shown, own.access(true))))
    }
}

impl Backend for ImportedStream {
    fn compute(&mut self, bound: Bound<'_>) -> Result<()> {
        if bound.graph().nodes().is_empty() {
            return Ok(());
        }
        if let Some(alignment) = self.alignment
            && bound.graph().nodes().iter().any(|node| realign::is_needed(node, alignment))
        {
            return realign::compute(self, bound, alignment);
        }
        if !self.is_stock() {
            return self.run(bound);
        }
        let graph = bound.graph();
        let pieces = match self.pieces.find(graph.id(), |pieces| Some(pieces.clone())) {
            Some(pieces) => pieces,
            None => {
                let pieces = Arc::<[_]>::from(ids::pieces(graph)?);
                self.pieces.insert(graph.id(), graph.nodes().len(), pieces.clone());
                pieces
            }
        };
        pieces.iter().try_for_each(|piece| self.run(piece.bind(bound.buffers())?))
    }

    fn synchronize(&mut self) -> Result<()> {
        let synchronize = self.slot(RawBackend::synchronize);
        // SAFETY: the backend is live.
        let done = host::checked(|| synchronize.map_or((), |wait| unsafe { wait(self.raw) }));
        let done = done.and_then(|()| self.link.wait_for_server());
        self.in_flight.clear();
        done
    }

    fn write_async(
        &mut self,
        buffer: &dyn Buffer,
        region: &Region,
        at: usize,
        data: ReadGuard,
    ) -> Result<()> {
        if let Some(write) = self.slot(RawBackend::set_tensor_async)
            && let Some((shown, _access)) = self.for_transfer(buffer, region, at, data.len())?
        {
            let data = Arc::new(data);
            self.hold(&data);
            // SAFETY: the bytes lie inside the tensor, and everything is kept until the work ends.
            return host::checked(|| unsafe {
                write(self.raw, shown.tensor.get(), data.as_ptr(), at, data.len())
            });
        }
        self.synchronize()?;
        buffer.write(region, at, &data)
    }

    fn read_async(
        &mut self,
        buffer: &dyn Buffer,
        region: &Region,
        at: usize,
        mut into: WriteGuard,
    ) -> Result<()> {
        if let Some(read) = self.slot(RawBackend::get_tensor_async)
            && let Some((shown, _access)) = self.for_transfer(buffer, region, at, into.len())?
        {
            let (start, len) = (into.as_mut_ptr(), into.len());
            self.hold(&Arc::new(into));
            // SAFETY: as in `write_async`.
            return host::checked(|| unsafe { read(self.raw, shown.tensor.get(), start, at, len) });
        }
        self.synchronize()?;
        buffer.read(region, at, &mut into)
    }

    fn record(&mut self) -> Result<Arc<dyn Event>> {
        let mut event = ImportedEvent { link: self.link.clone(), raw: None };
        let slots = (self.link.slot(RawDevice::event_new), self.slot(RawBackend::event_record));
        // SAFETY: the device and the backend are live, and the event is the device's.
        unsafe {
            if let ((Some(new), Some(record)), true) = (slots, self.capabilities.events)
                && let Some(raw) = NonNull::new(new(self.link.raw))
            {
                event.raw = Some(raw);
                host::checked(|| record(self.raw, raw.as_ptr()))?;
            } else {
                self.synchronize()?;
            }
        }
        Ok(Arc::new(event))
    }

    fn wait(&mut self, event: &dyn Event) -> Result<()> {
        let own = (event as &dyn Any).downcast_ref::<ImportedEvent>();
        // The caller may drop the event before a backend of ggml's has used it.
        let native = matches!(self.link.dialect, Dialect::Native);
        match (
            own.filter(|own| native && own.link.reg == self.link.reg).and_then(|own| own.raw),
            self.slot(RawBackend::event_wait),
        ) {
            // SAFETY: the event is the same plugin's, and live.
            (Some(raw), Some(wait)) => host::checked(|| unsafe { wait(self.raw, raw.as_ptr()) }),
            _ => event.synchronize(),
        }
    }

    fn set_threads(&mut self, threads: NonZeroUsize) {
        let reg = self.link.reg;
        // SAFETY: the registry is live, and the function of this name has this type.
        unsafe {
            let find = self.link.abi().get(reg, RawReg::get_proc_address);
            let address = find.and_then(|find| NonNull::new(find(reg, SET_THREADS.as_ptr())));
            // ggml's CPU backend has room for no more.
            let threads = threads.get().min(512) as c_int;
            address.inspect(|&at| function::<SetThreads>(at)(self.raw, threads));
        }
    }
}

impl Drop for ImportedStream {
    fn drop(&mut self) {
        if let Err(error) = self.synchronize() {
            log::warn!("{error}");
        }
        // SAFETY: the backend is ours alone, and idle.
        self.slot(RawBackend::free).inspect(|free| unsafe { free(self.raw) });
    }
}

/// Without a handle, the work had finished when it was recorded.
struct ImportedEvent {
    link: Link,
    raw: Option<NonNull<RawEvent>>,
}

// SAFETY: ggml's events belong to no thread.
unsafe impl Send for ImportedEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for ImportedEvent {}

impl Event for ImportedEvent {
    fn synchronize(&self) -> Result<()> {
        self.wait_for_plugin().and_then(|()| self.link.wait_for_server())
    }
}

impl ImportedEvent {
    fn wait_for_plugin(&self) -> Result<()> {
        let Some(raw) = self.raw else { return Ok(()) };
        // SAFETY: the event is this device's, and both are live.
        unsafe {
            let wait = self.link.required(self.link.raw, RawDevice::event_synchronize)?;
            host::checked(|| wait(self.link.raw, raw.as_ptr()))
        }
    }
}

impl Drop for ImportedEvent {
    fn drop(&mut self) {
        // ggml's backends destroy an event even while their queue still has to signal it.
        if matches!(self.link.dialect, Dialect::Stock(_)) {
            let _ = self.wait_for_plugin();
        }
        if let (Some(raw), Some(free)) = (self.raw, self.link.slot(RawDevice::event_free)) {
            // SAFETY: the event is this device's, and ours alone.
            unsafe { free(self.link.raw, raw.as_ptr()) };
        }
    }
}
