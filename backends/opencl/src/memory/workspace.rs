//! The memory that launches use besides their operands.

use std::sync::Arc;

use ggbay_compiler::{Scratch, codebooks};
use ggbay_core::Result;

use super::read_ahead::ReadAhead;
use super::{Allocation, DeviceBytes, Heap};
use crate::driver::{Bindings, Mem, Session, Transfer};

/// Whoever holds one may enqueue a run of commands that pass data through it.
pub(crate) struct Workspace {
    pub(crate) heap: Arc<Heap>,
    pub(crate) read_ahead: ReadAhead,
    scratch: [Option<Allocation>; Scratch::COUNT],
    codebooks: Option<Allocation>,
}

impl Workspace {
    pub(crate) fn new(heap: Arc<Heap>) -> Self {
        Self {
            heap,
            read_ahead: ReadAhead::default(),
            scratch: Default::default(),
            codebooks: None,
        }
    }

    pub(crate) fn session(&self) -> &Session {
        &self.heap.session
    }

    /// Makes each scratch buffer at least this large. One that grows loses its contents.
    pub(crate) fn reserve(
        &mut self,
        sizes: [usize; Scratch::COUNT],
        with_codebooks: bool,
    ) -> Result<()> {
        const STEP: usize = 1 << 20;
        let tally = &mut self.scratch[Scratch::Tally as usize];
        if tally.is_none() && sizes[Scratch::Tally as usize] > 0 {
            *tally = Some(self.heap.upload(&vec![0; sizes[Scratch::Tally as usize]])?);
        }
        for (held, size) in self.scratch.iter_mut().zip(sizes) {
            if size > held.as_ref().map_or(0, |allocation| allocation.mem.size()) {
                *held = None;
                let rounded =
                    size.next_multiple_of(STEP).min(self.heap.session.target.facts.max_alloc);
                *held = Some(self.heap.alloc(rounded.max(size))?);
            }
        }
        if with_codebooks && self.codebooks.is_none() {
            self.codebooks = Some(self.heap.upload(bytemuck::cast_slice(codebooks()))?);
        }
        Ok(())
    }

    /// As [`ReadAhead::start`], after the graph of this id has been enqueued on these buffers.
    pub(crate) fn fetch_ahead(
        &mut self,
        graph: u64,
        buffers: &[&DeviceBytes],
    ) -> Result<Option<Arc<Transfer>>> {
        let mut ahead = std::mem::take(&mut self.read_ahead);
        let started = ahead.start(self.session(), graph, |id, range| {
            let buffer = buffers.iter().find(|buffer| buffer.mem().id() == id)?;
            buffer.packing(self).is_plain(range).then_some(buffer.mem())
        });
        self.read_ahead = ahead;
        started
    }

    /// Gives up its memory, and tells whether it had any scratch.
    pub(super) fn release(&mut self) -> bool {
        (self.codebooks, self.read_ahead) = Default::default();
        std::mem::take(&mut self.scratch).iter().any(Option::is_some)
    }

    pub(crate) fn bind<'a>(&'a self, slots: &'a [&'a Mem]) -> Bindings<'a> {
        let mem = |held: &'a Option<Allocation>| held.as_ref().map(|allocation| &allocation.mem);
        Bindings {
            slots,
            scratch: self.scratch.each_ref().map(mem),
            codebooks: mem(&self.codebooks),
        }
    }
}
