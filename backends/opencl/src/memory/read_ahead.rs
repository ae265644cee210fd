//! Fetches the small results that were read the last time that a graph ran, along with that graph.
//!
//! With experts on the CPU every layer is a graph, whose results the host reads one by one. Each
//! read would be a round trip, with the device idle meanwhile.

use std::ops::Range;

use ggbay_core::{HostMemory, Result};
use rustc_hash::FxHashMap;

use crate::driver::{Mem, Session, Transfer};

const MAX_READS: usize = 4;
const MAX_BYTES: usize = 64 << 10;
/// The graphs whose reads are remembered. With more, all are forgotten.
const MAX_GRAPHS: usize = 1024;

/// A buffer's id, and bytes of it.
type Read = (u64, Range<usize>);

#[derive(Default)]
pub(crate) struct ReadAhead {
    /// The graph that ran last, unless anything has been written since.
    latest: Option<u64>,
    habits: FxHashMap<u64, Vec<Read>>,
    /// Each has the next [`MAX_BYTES`] of `pinned`, which it must not outlive.
    fetched: Vec<(Read, Transfer)>,
    pinned: Option<HostMemory>,
}

impl ReadAhead {
    /// To be called before anything on the device changes.
    pub(crate) fn forget(&mut self) {
        self.latest = None;
    }

    /// Follows the graph of this id. `find` gives a buffer, if it has ggml's layout in that range.
    pub(crate) fn start<'a>(
        &mut self,
        session: &Session,
        graph: u64,
        find: impl Fn(u64, Range<usize>) -> Option<&'a Mem>,
    ) -> Result<()> {
        self.fetched.clear();
        if session.target.tuning.read_ahead == 0 {
            return Ok(());
        }
        if self.habits.len() > MAX_GRAPHS {
            self.habits.clear();
        }
        // A habit is kept up by reading, so one that ends costs one more fetch.
        for (id, range) in self.habits.remove(&graph).unwrap_or_default() {
            self.pinned = self.pinned.take().or_else(|| session.pin(MAX_READS * MAX_BYTES).ok());
            let (Some(mem), Some(pinned)) = (find(id, range.clone()), &self.pinned) else { break };
            let into = pinned.write(room(self.fetched.len(), &range))?;
            let transfer = session.check(session.queue.start_read(mem, range.start, into))?;
            self.fetched.push(((id, range), transfer));
        }
        self.latest = Some(graph);
        Ok(())
    }

    /// Notes a read, and tells whether it has filled `into`.
    pub(super) fn serve(
        &mut self,
        session: &Session,
        (mem, offset): (&Mem, usize),
        into: &mut [u8],
    ) -> Result<bool> {
        let is_small = (1..=MAX_BYTES).contains(&into.len());
        let Some(graph) = self.latest.filter(|_| is_small) else { return Ok(false) };
        let (read, habit) =
            ((mem.id(), offset..offset + into.len()), self.habits.entry(graph).or_default());
        if habit.len() < MAX_READS && !habit.contains(&read) {
            habit.push(read.clone());
        }
        let index = self.fetched.iter().position(|(fetched, _)| *fetched == read);
        let Some((index, pinned)) = index.zip(self.pinned.as_ref()) else { return Ok(false) };
        session.check(self.fetched[index].1.finish().inspect_err(|_| self.latest = None))?;
        into.copy_from_slice(&pinned.read(room(index, &read.1))?);
        Ok(true)
    }
}

fn room(index: usize, range: &Range<usize>) -> Range<usize> {
    index * MAX_BYTES..index * MAX_BYTES + range.len()
}
