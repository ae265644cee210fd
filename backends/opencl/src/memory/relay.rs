//! Large writes, by way of pinned memory that several threads fill.
//!
//! A device can only fetch pinned memory. NVIDIA's driver copies any other there on one thread, at a
//! fraction of the bus's speed. That bounds loading, and prompts whose weights stay on the host.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::thread;

use ggbay_core::__private::Pool;
use ggbay_core::{HostMemory, Result};

use crate::driver::{ClResult, Mem, Session, Transfer, is_forked};

/// Fewer bytes arrive as soon without it.
const MIN_BYTES: usize = 16 << 10;
/// Up to these, copying bytes that are pinned already is sooner done than waiting for the device.
const MAX_PINNED_BYTES: usize = 256 << 10;
/// For fewer than these, waking the threads costs more than they save.
const MIN_SHARED_BYTES: usize = 512 << 10;
/// The device fetches some slots while the next is filled.
const SLOTS: usize = 8;
const SLOT_BYTES: usize = 4 << 20;
/// What one thread copies at a time.
const PIECE_BYTES: usize = 64 << 10;

pub(super) struct Relay {
    /// The least recently used first. A transfer must end before its memory goes.
    slots: VecDeque<(Option<Transfer>, HostMemory)>,
    copiers: Pool<()>,
}

impl Relay {
    /// Whether these bytes are better off going through one. `is_awaited` if the caller needs them back.
    pub(super) fn suits(session: &Session, data: &[u8], is_awaited: bool) -> bool {
        session.target.tuning.upload_threads > 0
            && data.len() >= MIN_BYTES
            && ((is_awaited && data.len() <= MAX_PINNED_BYTES) || !session.queue.has_mapped(data))
            && !is_forked()
    }

    pub(super) fn new(session: &Session) -> Result<Self> {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let copiers = Pool::new("ggbay-upload", session.target.tuning.upload_threads.min(cores));
        let slots = (0..SLOTS).map(|_| Ok((None, session.pin(SLOT_BYTES)?)));
        Ok(Self { slots: slots.collect::<Result<_>>()?, copiers })
    }

    /// Enqueues a write, and has no more need of `data`.
    pub(super) fn write(
        &mut self,
        session: &Session,
        (mem, offset): (&Mem, usize),
        data: &[u8],
    ) -> Result<()> {
        for (part, at) in data.chunks(SLOT_BYTES).zip((offset..).step_by(SLOT_BYTES)) {
            // The latest slot, if it is free, is the likeliest to be in a cache.
            if self.slots[SLOTS - 1].0.is_some() {
                self.slots.rotate_left(1);
            }
            let (transfer, memory) = &mut self.slots[SLOTS - 1];
            session.check(transfer.take().map_or(Ok(()), |last| last.finish()))?;
            let mut pinned = memory.write(0..part.len())?;
            let is_large = part.len() >= MIN_SHARED_BYTES;
            if is_large {
                let pieces = pinned.chunks_mut(PIECE_BYTES).zip(part.chunks(PIECE_BYTES));
                self.copiers.run_each(pieces, |(to, from), ()| to.copy_from_slice(from));
            } else {
                pinned.copy_from_slice(part);
            }
            drop(pinned);
            let started = session.queue.start_write(mem, at, memory.read(0..part.len())?);
            *transfer = Some(session.check(started)?);
            // A small one goes with the next launch, which a flush would only hold up.
            if is_large {
                session.check(session.queue.flush())?;
            }
        }
        Ok(())
    }

    /// Waits for its writes, and frees their slots.
    pub(super) fn finish(&mut self) -> ClResult<()> {
        Transfer::finish_all(self.slots.iter_mut().filter_map(|(transfer, _)| transfer.take()))
    }
}
