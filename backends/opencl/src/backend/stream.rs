//! A stream of work on a device's queue.

use std::any::Any;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use ggbay_compiler::{Matrix, accesses};
use ggbay_core::{
    Backend, Bound, Buffer, Error, Event, Graph, ReadGuard, Region, Result, WriteGuard,
};

use crate::driver::{self, Transfer, lock};
use crate::memory::{ClBuffer, DeviceBytes, Shared, Watcher, Workspace};
use crate::run::{Kernels, Packed, Plans, Prepared, Profile, admit, settle};
use crate::verify::{Foresight, SelfCheck, Verdicts};

/// Transfers that may be under way before the oldest is waited for.
const MAX_TRANSFERS: usize = 256;

/// What a stream enqueued last, since it was waited for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Latest {
    Nothing,
    /// The last of its transfers. The queue is in order, so that one's event stands for all work,
    /// and saves a marker.
    Transfer,
    Other,
}

pub(super) struct Stream {
    shared: Arc<Shared>,
    verdicts: Option<Arc<Verdicts>>,
    plans: Plans,
    foresight: Option<Foresight>,
    /// Events that were recorded after them may finish them too.
    transfers: Vec<Arc<Transfer>>,
    latest: Latest,
    profile: Option<Arc<Mutex<Profile>>>,
}

impl Stream {
    pub(super) fn new(
        shared: Arc<Shared>,
        verdicts: Option<Arc<Verdicts>>,
        profiles: bool,
    ) -> Self {
        shared.backend_opened();
        let (plans, transfers, profile) =
            (Plans::default(), Vec::new(), profiles.then(Arc::<Mutex<Profile>>::default));
        profile.iter().for_each(|profile| shared.watch(Arc::downgrade(profile) as _));
        let foresight = (shared.session().target.tuning.build_ahead == 1).then(Foresight::new);
        Self { shared, verdicts, plans, foresight, transfers, latest: Latest::Nothing, profile }
    }

    /// Enqueues a graph. Planning and building hold no lock, so the layout of the weights is looked
    /// at again after them. It gives the read that follows the graph, if there is one.
    fn start(&mut self, graph: &Graph, buffers: &[&DeviceBytes]) -> Result<Option<Arc<Transfer>>> {
        let Self { shared, verdicts, plans, foresight, profile, .. } = self;
        let mut profile = profile.as_deref().map(lock);
        let check = SelfCheck { shared, verdicts: verdicts.as_deref() };
        let stamps = |workspace: &Workspace| -> Vec<_> {
            buffers
                .iter()
                .map(|buffer| (buffer.mem().id(), buffer.packing(workspace).epoch()))
                .collect()
        };
        let mut run =
            |prepared: &mut Prepared, kernels: &mut Kernels, workspace: &mut Workspace| {
                workspace.read_ahead.forget();
                prepared.run(kernels, workspace, buffers, profile.as_deref_mut())?;
                let read = workspace.fetch_ahead(graph.id(), buffers)?;
                shared.session().check(shared.session().queue.flush()).map(|()| read)
            };
        loop {
            let mut found = plans.find(graph);
            if let Some((cached, kernels)) = &mut found {
                let workspace = &mut *shared.workspace();
                if cached.stamps == stamps(workspace) {
                    return run(&mut cached.prepared, kernels, workspace);
                }
            }
            let mut accesses = accesses(graph);
            let wanted = accesses
                .iter()
                .filter_map(|it| Some(it.matrix.filter(|_| it.wants_packing)?.dtype));
            let mut types: HashSet<_> = wanted.collect();
            types.retain(|&dtype| check.may_pack(dtype));
            accesses.iter_mut().for_each(|it| {
                it.wants_packing &= it.matrix.is_some_and(|m| types.contains(&m.dtype))
            });

            let mut workspace = shared.workspace();
            let (packed, now) = (settle(&mut workspace, buffers, &accesses)?, stamps(&workspace));
            if let Some((cached, kernels)) = found.filter(|(cached, _)| cached.packed == packed) {
                cached.stamps = now;
                return run(&mut cached.prepared, kernels, &mut workspace);
            }
            drop(workspace);
            plans.add(shared.session(), graph, (packed, now), |packed: &Packed, base| {
                let plan = check.plan(
                    graph,
                    &|slot, matrix: &Matrix| packed.contains(&(slot, *matrix)),
                    base,
                );
                admit(shared.session(), graph, &plan)?;
                if let Some(foresight) = foresight {
                    foresight.notice((shared, verdicts), graph, packed, &plan);
                }
                Ok(plan)
            })?;
        }
    }

    fn hold(&mut self, transfer: impl Into<Arc<Transfer>>) -> Result<()> {
        self.latest = Latest::Transfer;
        self.transfers.push(transfer.into());
        if self.transfers.len() > MAX_TRANSFERS {
            self.shared.session().check(self.transfers.remove(0).finish())?;
        }
        Ok(())
    }
}

impl Backend for Stream {
    fn compute(&mut self, bound: Bound<'_>) -> Result<()> {
        let shared = &*self.shared;
        let buffers = bound.buffers().iter().map(|buffer| {
            ClBuffer::of(shared, &**buffer).map(|ours| &ours.bytes).ok_or_else(|| {
                let (name, other) = (&shared.session().name, buffer.buffer_type());
                Error::Unsupported(format!("{name} cannot compute on a buffer of {}", other.name()))
            })
        });
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        self.latest = Latest::Other;
        self.foresight.as_ref().inspect(|foresight| foresight.set_idle(false));
        let started = self.start(bound.graph(), &buffers);
        self.foresight.as_ref().inspect(|foresight| foresight.set_idle(true));
        started?.map_or(Ok(()), |read| self.hold(read))?;
        self.profile
            .as_ref()
            .map_or(Ok(()), |profile| self.shared.session().check(lock(profile).end_graph()))
    }

    fn synchronize(&mut self) -> Result<()> {
        if self.latest == Latest::Nothing {
            return Ok(());
        }
        // Writes come first, since the device has other work meanwhile.
        let (session, written) = (self.shared.session(), self.shared.finish_writes());
        let finished = if self.latest == Latest::Other { session.queue.finish() } else { Ok(()) };
        let ended = finished.and(written).and(Transfer::finish_all(self.transfers.drain(..)));
        self.latest = if ended.is_ok() { Latest::Nothing } else { Latest::Other };
        session.check(ended)
    }

    fn write_async(
        &mut self,
        buffer: &dyn Buffer,
        tensor: &Region,
        at: usize,
        data: ReadGuard,
    ) -> Result<()> {
        let range = tensor.locate(at, data.len(), buffer.size())?;
        let Some(ours) = ClBuffer::of(&self.shared, buffer).filter(|_| !range.is_empty()) else {
            self.synchronize()?;
            return buffer.write(tensor, at, &data);
        };
        self.latest = Latest::Other;
        ours.start_write(tensor, range, data)?.map_or(Ok(()), |transfer| self.hold(transfer))
    }

    fn read_async(
        &mut self,
        buffer: &dyn Buffer,
        tensor: &Region,
        at: usize,
        into: WriteGuard,
    ) -> Result<()> {
        let range = tensor.locate(at, into.len(), buffer.size())?;
        let into = match ClBuffer::of(&self.shared, buffer).filter(|_| !range.is_empty()) {
            Some(ours) => ours.start_read(range, into),
            None => Err(into),
        };
        match into {
            Ok(transfer) => self.hold(transfer?),
            Err(mut into) => {
                self.synchronize()?;
                buffer.read(tensor, at, &mut into)
            }
        }
    }

    fn record(&mut self) -> Result<Arc<dyn Event>> {
        let session = self.shared.session();
        let marker = (self.latest != Latest::Transfer).then(|| session.queue.mark());
        let marker = session.check(marker.transpose())?;
        Ok(Arc::new(ClEvent {
            marker,
            transfers: self.transfers.clone(),
            shared: self.shared.clone(),
        }))
    }

    fn wait(&mut self, event: &dyn Event) -> Result<()> {
        match (event as &dyn Any).downcast_ref::<ClEvent>() {
            // It lies earlier in the same queue.
            Some(ours) if Arc::ptr_eq(&ours.shared, &self.shared) => {
                self.latest = Latest::Other;
                Ok(())
            }
            _ => event.synchronize(),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.foresight = None;
        if let Err(error) = self.synchronize() {
            log::warn!("{error}");
        }
        if let Some(profile) = self.profile.take() {
            profile.emptied(&self.shared.session().name);
        }
        self.shared.backend_closed();
    }
}

struct ClEvent {
    marker: Option<driver::Event>,
    transfers: Vec<Arc<Transfer>>,
    shared: Arc<Shared>,
}

impl Event for ClEvent {
    fn synchronize(&self) -> Result<()> {
        let marked = self.marker.as_ref().map_or(Ok(()), driver::Event::wait);
        let transfers = self.transfers.iter().map(|transfer| &**transfer);
        self.shared.session().check(marked.and(Transfer::finish_all(transfers)))
    }
}
