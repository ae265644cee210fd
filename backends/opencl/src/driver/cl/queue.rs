use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use cl3::command_queue::{self as queue, CL_QUEUE_PROFILING_ENABLE};
use cl3::error_codes::{CL_MAP_FAILURE, DLOPEN_FUNCTION_NOT_AVAILABLE};
use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};
use ggbay_core::{HostMemory, ReadGuard, WriteGuard};

use super::{Called, ClResult, Context, Event, Handle, Kernel, Mem, Transfer, fork};
use crate::driver::lock;

/// Copying this many bytes takes less time than waiting for the device.
const MAX_COPIED_BYTES: usize = 64 << 10;
const MAX_COPIES: usize = 64;

/// An in-order queue. The driver checks every range against its buffer.
#[derive(Debug)]
pub(crate) struct Queue {
    pub(super) handle: Handle,
    /// The small writes under way.
    copies: Mutex<VecDeque<Transfer>>,
    /// The addresses that [`Queue::map`] has given out.
    mapped: Mutex<Vec<Range<usize>>>,
}

impl Queue {
    pub(crate) fn new(context: &Context, timed: bool) -> ClResult<Self> {
        let properties = if timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the context is live and holds this device.
        #[allow(deprecated, reason = "its successor needs OpenCL 2.0")]
        let raw = unsafe {
            queue::create_command_queue(context.handle.raw, context.device.id(), properties)
        }
        .called("clCreateCommandQueue")?;
        let (copies, mapped) = Default::default();
        Ok(Self { handle: Handle { raw, release: queue::release_command_queue }, copies, mapped })
    }

    /// Starts `groups` work-groups of `threads`, and gives an event if `timed`.
    ///
    /// # Safety
    /// The kernel's buffers must be alive, and hold all that it reads and writes. A device that is
    /// the processor, or shares its memory, would otherwise reach the process's own.
    pub(crate) unsafe fn launch(
        &self,
        kernel: &Kernel,
        groups: usize,
        threads: usize,
        timed: bool,
    ) -> ClResult<Option<Event>> {
        fork::refuse("clEnqueueNDRangeKernel")?;
        let mut event: cl_event = ptr::null_mut();
        let wanted = if timed { &raw mut event } else { ptr::null_mut() };
        let global = groups * threads;
        let status = cl3::load_library().as_ref().ok().and_then(|cl| {
            cl.clEnqueueNDRangeKernel(
                self.handle.raw,
                kernel.0.raw,
                1,
                ptr::null(),
                &global,
                &threads,
                0,
                ptr::null(),
                wanted,
            )
        });
        match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            0 => Ok(timed.then(|| Event::new(event))),
            code => Err(code).called("clEnqueueNDRangeKernel"),
        }
    }

    /// A small write goes from a copy, so that a token's inputs do not each wait for the device.
    pub(crate) fn write(&self, mem: &Mem, offset: usize, data: &[u8]) -> ClResult<()> {
        if data.len() > MAX_COPIED_BYTES {
            // SAFETY: the call blocks until `data` has been read.
            return unsafe { self.enqueue_write(mem, offset, data, CL_BLOCKING) }.map(drop);
        }
        let copy = data.to_vec();
        // SAFETY: the transfer holds the copy until the command has ended.
        let event = unsafe { self.enqueue_write(mem, offset, &copy, CL_NON_BLOCKING) }?;
        let mut copies = lock(&self.copies);
        copies.push_back(Transfer::new(event, copy));
        let oldest = (copies.len() > MAX_COPIES).then(|| copies.pop_front());
        drop(copies);
        oldest.flatten().map_or(Ok(()), |transfer| transfer.finish())
    }

    pub(crate) fn read(&self, mem: &Mem, offset: usize, into: &mut [u8]) -> ClResult<()> {
        // SAFETY: the call blocks until `into` has been filled.
        unsafe { self.enqueue_read(mem, offset, into, CL_BLOCKING) }.map(drop)
    }

    pub(crate) fn start_write(
        &self,
        mem: &Mem,
        offset: usize,
        data: ReadGuard,
    ) -> ClResult<Transfer> {
        // SAFETY: the transfer holds the guard until the command has ended.
        let event = unsafe { self.enqueue_write(mem, offset, &data, CL_NON_BLOCKING) }?;
        Ok(Transfer::new(event, data))
    }

    pub(crate) fn start_read(
        &self,
        mem: &Mem,
        offset: usize,
        mut into: WriteGuard,
    ) -> ClResult<Transfer> {
        // SAFETY: the transfer holds the guard until the command has ended.
        let event = unsafe { self.enqueue_read(mem, offset, &mut into, CL_NON_BLOCKING) }?;
        Ok(Transfer::new(event, into))
    }

    /// Fills one half of `into` from `offset`, and the other from `distance` further on.
    pub(crate) fn start_read_two(
        &self,
        mem: &Mem,
        (offset, distance): (usize, usize),
        mut into: WriteGuard,
    ) -> ClResult<Transfer> {
        fork::refuse("clEnqueueReadBufferRect")?;
        let width = into.len() / 2;
        // SAFETY: the objects are live, and two rows without a gap fit in `into`. The transfer holds
        // its guard until the command has ended.
        let event = unsafe {
            queue::enqueue_read_buffer_rect(
                self.handle.raw,
                mem.handle.raw,
                CL_NON_BLOCKING,
                [offset, 0, 0].as_ptr(),
                [0; 3].as_ptr(),
                [width, 2, 1].as_ptr(),
                distance,
                0,
                width,
                0,
                into.as_mut_ptr().cast(),
                0,
                ptr::null(),
            )
        };
        let event = event.map(Event::new).called("clEnqueueReadBufferRect")?;
        Ok(Transfer::new(event, into))
    }

    /// # Safety
    /// `data` must stay valid and unchanged until the command has ended.
    unsafe fn enqueue_write(
        &self,
        mem: &Mem,
        offset: usize,
        data: &[u8],
        blocking: u32,
    ) -> ClResult<Event> {
        fork::refuse("clEnqueueWriteBuffer")?;
        let (mem, from) = (mem.handle.raw, data.as_ptr().cast());
        // SAFETY: the objects are live, and the caller answers for `data`.
        unsafe {
            queue::enqueue_write_buffer(
                self.handle.raw,
                mem,
                blocking,
                offset,
                data.len(),
                from,
                0,
                ptr::null(),
            )
        }
        .map(Event::new)
        .called("clEnqueueWriteBuffer")
    }

    /// # Safety
    /// `into` must stay valid and untouched until the command has ended.
    unsafe fn enqueue_read(
        &self,
        mem: &Mem,
        offset: usize,
        into: &mut [u8],
        blocking: u32,
    ) -> ClResult<Event> {
        fork::refuse("clEnqueueReadBuffer")?;
        let (mem, to) = (mem.handle.raw, into.as_mut_ptr().cast());
        // SAFETY: the objects are live, and the caller answers for `into`.
        unsafe {
            queue::enqueue_read_buffer(
                self.handle.raw,
                mem,
                blocking,
                offset,
                into.len(),
                to,
                0,
                ptr::null(),
            )
        }
        .map(Event::new)
        .called("clEnqueueReadBuffer")
    }

    pub(crate) fn fill(&self, mem: &Mem, range: Range<usize>, value: u8) -> ClResult<()> {
        fork::refuse("clEnqueueFillBuffer")?;
        // Drivers fill a pattern at a time, so a longer one is faster where it fits.
        let pattern = [value; 16];
        let width = 1 << (range.start | range.len() | pattern.len()).trailing_zeros();
        let (mem, pattern) = (mem.handle.raw, pattern.as_ptr().cast());
        // SAFETY: the objects are live, and the driver copies the pattern.
        unsafe {
            queue::enqueue_fill_buffer(
                self.handle.raw,
                mem,
                pattern,
                width,
                range.start,
                range.len(),
                0,
                ptr::null(),
            )
        }
        .map(|event| drop(Event::new(event)))
        .called("clEnqueueFillBuffer")
    }

    pub(crate) fn copy(
        &self,
        to: &Mem,
        offset: usize,
        from: &Mem,
        range: Range<usize>,
    ) -> ClResult<()> {
        fork::refuse("clEnqueueCopyBuffer")?;
        let (from, to) = (from.handle.raw, to.handle.raw);
        // SAFETY: the objects are live.
        unsafe {
            queue::enqueue_copy_buffer(
                self.handle.raw,
                from,
                to,
                range.start,
                offset,
                range.len(),
                0,
                ptr::null(),
            )
        }
        .map(|event| drop(Event::new(event)))
        .called("clEnqueueCopyBuffer")
    }

    /// Gives a buffer over to the host for good, as `len` zero bytes.
    pub(crate) fn map(self: &Arc<Self>, mem: Mem, len: usize) -> ClResult<HostMemory> {
        let (mut start, access) = (ptr::null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the objects are live.
        unsafe {
            queue::enqueue_map_buffer(
                self.handle.raw,
                mem.handle.raw,
                CL_BLOCKING,
                access,
                0,
                mem.size,
                &mut start,
                0,
                ptr::null(),
            )
        }
        .map(Event::new)
        .called("clEnqueueMapBuffer")?;
        let bytes =
            NonNull::new(start.cast::<u8>()).ok_or(CL_MAP_FAILURE).called("clEnqueueMapBuffer")?;
        let len = len.min(mem.size);
        let mapping = Mapping { queue: self.clone(), mem, address: start.expose_provenance() };
        lock(&self.mapped).push(mapping.address..mapping.address + len);
        // SAFETY: the mapping has these bytes and lasts until it is dropped. No command can name
        // the buffer, since the mapping owns it.
        unsafe {
            bytes.write_bytes(0, len);
            Ok(HostMemory::from_raw(bytes, len, mapping))
        }
    }

    /// Whether these bytes start in memory that [`Queue::map`] gave.
    pub(crate) fn has_mapped(&self, bytes: &[u8]) -> bool {
        lock(&self.mapped).iter().any(|range| range.contains(&bytes.as_ptr().addr()))
    }

    /// An event that ends once all commands so far have.
    pub(crate) fn mark(&self) -> ClResult<Event> {
        fork::refuse("clEnqueueMarkerWithWaitList")?;
        // SAFETY: the queue is live.
        let event =
            unsafe { queue::enqueue_marker_with_wait_list(self.handle.raw, 0, ptr::null()) }
                .map(Event::new)
                .called("clEnqueueMarkerWithWaitList")?;
        self.flush()?;
        Ok(event)
    }

    pub(crate) fn flush(&self) -> ClResult<()> {
        fork::refuse("clFlush")?;
        queue::flush(self.handle.raw).called("clFlush")
    }

    /// Waits for the small writes, and frees their copies.
    pub(crate) fn finish_writes(&self) -> ClResult<()> {
        let copies = std::mem::take(&mut *lock(&self.copies));
        Transfer::finish_all(copies)
    }

    pub(crate) fn finish(&self) -> ClResult<()> {
        fork::refuse("clFinish")?;
        queue::finish(self.handle.raw).called("clFinish")
    }
}

struct Mapping {
    queue: Arc<Queue>,
    mem: Mem,
    address: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        lock(&self.queue.mapped).retain(|range| range.start != self.address);
        let start = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: `start` is this buffer's mapping, and its last user is gone.
        let unmapped = unsafe {
            queue::enqueue_unmap_mem_object(
                self.queue.handle.raw,
                self.mem.handle.raw,
                start,
                0,
                ptr::null(),
            )
        };
        if let Err(error) =
            unmapped.map(Event::new).called("clEnqueueUnmapMemObject").and_then(|e| e.wait())
        {
            log::debug!("{error}");
        }
    }
}
