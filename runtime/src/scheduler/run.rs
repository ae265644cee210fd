//! One run of a plan.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ggbay_core::{Buffer, Error, Layout, Region, Result};

use super::Scheduler;
use super::trace::Activity;
use crate::convert::zeros;
use crate::element::{Element, read_dense};
use crate::graph::{Origin, View};
use crate::plan::{Plan, Slot, Transfer};
use crate::{ComputeGraph, Value};

/// The most bytes that a copy between two devices holds in host memory at once.
const STAGING: usize = 64 << 20;

/// A run whose inputs are written, and whose splits are started one by one.
pub(crate) struct Run<'a> {
    scheduler: &'a mut Scheduler,
    graph: &'a ComputeGraph,
    plan: Arc<Plan>,
    turn: usize,
}

/// The outputs of a run, which last until the scheduler's next.
pub struct Outputs<'a>(pub(crate) Run<'a>);

impl Outputs<'_> {
    /// Reads the elements of an output, or of a view of one, in order.
    pub fn read<T: Element>(&mut self, value: Value) -> Result<Vec<T>> {
        let view = self.0.graph.view_of(&value)?;
        let storage = &self.0.graph.structure.storages[view.storage];
        if !storage.output && !matches!(storage.origin, Origin::Tensor(_)) {
            let name = self.0.graph.names.of(view.storage);
            return Err(Error::Invalid(format!("{name:?} was not marked as an output")));
        }
        self.0.read(view, *value.layout())
    }
}

impl fmt::Debug for Outputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Outputs({:?})", self.0.graph)
    }
}

impl<'a> Run<'a> {
    pub(super) fn start(
        scheduler: &'a mut Scheduler,
        graph: &'a ComputeGraph,
        plan: Arc<Plan>,
        turn: usize,
        inputs: &[(usize, Cow<'_, [u8]>)],
    ) -> Result<Self> {
        let mut run = Self { scheduler, graph, plan, turn };
        for &(storage, ref bytes) in inputs {
            let (started, view) = (Instant::now(), View { storage, offset: 0 });
            let (buffer, region) = run.locate(view, graph.structure.storages[storage].layout)?;
            buffer.write(&region, 0, bytes)?;
            run.record(None, started, || Activity::Input(graph.names.of(storage), bytes.len()));
        }
        Ok(run)
    }

    /// Starts every split.
    pub fn finish(mut self) -> Result<Outputs<'a>> {
        let started = (0..self.plan.splits.len()).try_for_each(|split| self.step(split));
        if let Err(error) = started.and_then(|()| self.scheduler.streams.end_turn()) {
            // Leave nothing under way. The first error is the cause of any that follow.
            let _ = self.scheduler.streams.synchronize();
            return Err(error);
        }
        Ok(Outputs(self))
    }

    /// Starts one split.
    pub fn step(&mut self, index: usize) -> Result<()> {
        let plan = self.plan.clone();
        let split = &plan.splits[index];
        for copy in &split.copies {
            self.transfer(split.device, copy, copy.from.storage)?;
        }
        let buffers = split.slots.iter().map(|&slot| self.buffer(slot));
        let (buffers, started) = (buffers.collect::<Result<Vec<_>>>()?, Instant::now());
        self.scheduler.streams.compute(split.device, &split.graph, &buffers)?;
        if self.scheduler.trace.is_some() {
            self.scheduler.streams.synchronize()?;
        }
        self.record(Some(split.device), started, || Activity::Split(index, split.nodes.clone()));
        let mut back = split.write_back.iter();
        back.try_for_each(|copy| self.transfer(split.device, copy, copy.to.storage))
    }

    pub fn read<T: Element>(&mut self, view: View, layout: Layout) -> Result<Vec<T>> {
        let (buffer, region) = self.idle(view, layout)?;
        read_dense(&self.graph.names.of(view.storage), &*buffer, &region)
    }

    /// Copies a view's whole extent from another run of the same graph.
    pub fn adopt(&mut self, other: &mut Run<'_>, view: View, layout: Layout) -> Result<()> {
        let ((source, from), (buffer, to)) = (other.idle(view, layout)?, self.idle(view, layout)?);
        copy(&*source, &from, &*buffer, &to)
    }

    fn transfer(&mut self, device: usize, transfer: &Transfer, named: usize) -> Result<()> {
        let &Transfer { from, to, layout, to_is_idle } = transfer;
        let (source, from) = self.idle(from, layout)?;
        let (buffer, to) =
            if to_is_idle { self.locate(to, layout) } else { self.idle(to, layout) }?;
        let (started, names) = (Instant::now(), &self.graph.names);
        copy(&*source, &from, &*buffer, &to)?;
        self.record(Some(device), started, || Activity::Copy(names.of(named), layout.extent()));
        Ok(())
    }

    /// Locates a view, and waits for the work on its buffer.
    fn idle(&mut self, view: View, layout: Layout) -> Result<(Arc<dyn Buffer>, Region)> {
        let (buffer, region) = self.locate(view, layout)?;
        self.scheduler.streams.release(&buffer)?;
        Ok((buffer, region))
    }

    fn locate(&self, view: View, layout: Layout) -> Result<(Arc<dyn Buffer>, Region)> {
        let (slot, region) = self.plan.locate(view, layout);
        Ok((self.buffer(slot)?, region))
    }

    fn buffer(&self, slot: Slot) -> Result<Arc<dyn Buffer>> {
        Ok(Arc::clone(match slot {
            Slot::Tensor(slot) => self.graph.tensors.backings[slot].buffer()?,
            Slot::Chunk { pool, chunk } => self.scheduler.memory.buffer(pool, chunk, self.turn),
        }))
    }

    fn record(&mut self, device: Option<usize>, started: Instant, what: impl Fn() -> Activity) {
        if let Some(trace) = &mut self.scheduler.trace {
            trace.record(device, started, what());
        }
    }
}

/// Copies the extent of one tensor over that of another with the same layout.
pub(crate) fn copy(
    source: &dyn Buffer,
    from: &Region,
    buffer: &dyn Buffer,
    to: &Region,
) -> Result<()> {
    let len = from.layout.extent();
    if len == 0 {
        return Ok(());
    }
    if let Some(memory) = source.host_memory() {
        return buffer.write(to, 0, &memory.read(from.locate(0, len, source.size())?)?);
    }
    if let Some(memory) = buffer.host_memory() {
        return source.read(from, 0, &mut memory.write(to.locate(0, len, buffer.size())?)?);
    }
    if buffer.copy_from(to, source, from)? {
        return Ok(());
    }
    let mut staging = zeros::<u8>(len.min(STAGING))?;
    for at in (0..len).step_by(STAGING) {
        let part = &mut staging[..STAGING.min(len - at)];
        source.read(from, at, part)?;
        buffer.write(to, at, part)?;
    }
    Ok(())
}
