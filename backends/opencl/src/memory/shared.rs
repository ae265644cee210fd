//! What all buffers and backends of one device share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use ggbay_core::{Error, Result};

use super::relay::Relay;
use super::{Allocation, Heap, Workspace};
use crate::driver::{ClResult, Hardware, Mem, Options, Session, lock};

/// Hears when a device's last buffer is freed.
pub(crate) trait Watcher: Send + Sync {
    fn emptied(&self, device: &str);
}

pub(crate) struct Shared {
    pub(crate) heap: Arc<Heap>,
    workspace: Mutex<Workspace>,
    /// Made for the first large write, and given up with the last buffer.
    relay: Mutex<Option<Relay>>,
    /// Open backends. The workspace's memory goes with the last.
    backends: AtomicUsize,
    buffers: AtomicUsize,
    watchers: Mutex<Vec<Weak<dyn Watcher>>>,
}

impl Shared {
    pub(crate) fn session(&self) -> &Session {
        &self.heap.session
    }

    /// The device's workspace. The layout of its weights changes only while this is held.
    pub(crate) fn workspace(&self) -> MutexGuard<'_, Workspace> {
        lock(&self.workspace)
    }

    pub(crate) fn backend_opened(&self) {
        self.backends.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn backend_closed(&self) {
        if self.backends.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.workspace().release();
        }
    }

    pub(crate) fn watch(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = lock(&self.watchers);
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(watcher);
    }

    pub(super) fn buffer_made(&self) {
        self.buffers.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn buffer_freed(&self) {
        if self.buffers.fetch_sub(1, Ordering::Relaxed) == 1 {
            *lock(&self.relay) = None;
            let watchers = lock(&self.watchers);
            watchers
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|it| it.emptied(&self.session().name));
        }
    }

    /// Enqueues a write, and has no more need of `data`.
    pub(super) fn write(&self, mem: &Mem, offset: usize, data: &[u8]) -> Result<()> {
        let session = self.session();
        if Relay::suits(session, data, true) {
            let mut relay = lock(&self.relay);
            match relay.take().map_or_else(|| Relay::new(session), Ok) {
                Ok(made) => return relay.insert(made).write(session, (mem, offset), data),
                Err(error) => log::debug!("a write goes unpinned: {error}"),
            }
        }
        session.check(session.queue.write(mem, offset, data))
    }

    /// Waits for the writes that go from a copy, and frees the copies.
    pub(crate) fn finish_writes(&self) -> ClResult<()> {
        // A relay that is in use frees its own slots.
        let written = self.relay.try_lock().ok().and_then(|mut it| it.as_mut().map(Relay::finish));
        self.session().queue.finish_writes().and(written.unwrap_or(Ok(())))
    }

    /// As [`Heap::alloc`], giving up the scratch memory if that makes room.
    pub(super) fn alloc(&self, size: usize) -> Result<Allocation> {
        match self.heap.alloc(size) {
            Err(Error::OutOfMemory { .. }) if self.workspace().release() => {
                self.session().check(self.session().queue.finish())?;
                self.heap.alloc(size)
            }
            other => other,
        }
    }
}

/// A device whose driver is asked for nothing but facts until memory or work is wanted.
pub(crate) struct LazyShared {
    pub(crate) name: String,
    pub(crate) hardware: Hardware,
    pub(crate) options: Options,
    started: Mutex<Option<Arc<Shared>>>,
}

impl LazyShared {
    pub(crate) fn new(name: String, hardware: Hardware, options: Options) -> Self {
        Self { name, hardware, options, started: Mutex::default() }
    }

    pub(crate) fn get(&self) -> Result<Arc<Shared>> {
        let mut started = lock(&self.started);
        if let Some(shared) = &*started {
            return Ok(shared.clone());
        }
        let heap = Arc::new(Heap::new(Session::start(&self.name, &self.hardware, &self.options)?));
        let workspace = Mutex::new(Workspace::new(heap.clone()));
        let (relay, backends, buffers, watchers) = Default::default();
        Ok(started
            .insert(Arc::new(Shared { heap, workspace, relay, backends, buffers, watchers }))
            .clone())
    }

    /// What our own allocations leave, or all processes where the driver tells.
    pub(crate) fn free(&self) -> usize {
        let ours = lock(&self.started).as_ref().map(|shared| shared.heap.free());
        ours.into_iter()
            .chain(self.hardware.free_memory())
            .fold(self.hardware.facts.total_memory, usize::min)
    }
}
