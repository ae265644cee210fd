//! Fetches the small results that were read the last time that a graph ran, along with that graph.
//!
//! With experts on the CPU every layer is a graph, whose results the host reads one by one. Each
//! read would be a round trip, with the device idle meanwhile.

use std::ops::Range;
use std::sync::Arc;

use ggbay_core::{HostMemory, Result};
use rustc_hash::FxHashMap;

use crate::driver::{Mem, Session, Transfer};

const MAX_READS: usize = 4;
const MAX_BYTES: usize = 64 << 10;
/// How far apart two results may start, to be one rectangle. Copy engines bound its rows' pitch.
const MAX_DISTANCE: usize = 256 << 20;
/// The graphs whose reads are remembered. With more, all are forgotten.
const MAX_GRAPHS: usize = 1024;

/// A buffer's id, and bytes of it.
type Read = (u64, Range<usize>);

#[derive(Default)]
pub(crate) struct ReadAhead {
    /// The graph that ran last, unless anything has been written since.
    latest: Option<u64>,
    habits: FxHashMap<u64, Vec<Read>>,
    /// Each with its place in `pinned`.
    fetched: Vec<(Read, usize)>,
    /// They fill `pinned`.
    transfers: Vec<Arc<Transfer>>,
    pinned: Option<HostMemory>,
}

impl ReadAhead {
    /// To be called before anything on the device changes.
    pub(crate) fn forget(&mut self) {
        self.latest = None;
    }

    /// Follows the graph of this id, and gives the last read that it starts. `find` gives a buffer,
    /// if it has ggml's layout in that range.
    pub(crate) fn start<'a>(
        &mut self,
        session: &Session,
        graph: u64,
        find: impl Fn(u64, Range<usize>) -> Option<&'a Mem>,
    ) -> Result<Option<Arc<Transfer>>> {
        self.fetched.clear();
        session.check(Transfer::finish_all(self.transfers.drain(..)))?;
        if session.target.tuning.read_ahead == 0 {
            return Ok(None);
        }
        if self.habits.len() > MAX_GRAPHS {
            self.habits.clear();
        }
        // A habit is kept up by reading, so one that ends costs one more fetch.
        let mut habit = self.habits.remove(&graph).unwrap_or_default();
        habit.sort_unstable_by_key(|(id, range)| (*id, range.start));
        let found =
            habit.into_iter().filter_map(|read| Some((find(read.0, read.1.clone())?, read)));
        let mut found = found.peekable();
        while let Some((mem, first)) = found.next() {
            self.pinned = self.pinned.take().or_else(|| session.pin(MAX_READS * MAX_BYTES).ok());
            let Some(pinned) = &self.pinned else { break };
            let (queue, at, offset) =
                (&session.queue, self.fetched.len() * MAX_BYTES, first.1.start);
            let started = match found.next_if(|(_, second)| are_rows(&first, second, mem.size())) {
                Some((_, second)) => {
                    let (width, distance) =
                        (first.1.len().max(second.1.len()), second.1.start - offset);
                    self.fetched.push((second, at + width));
                    queue.start_read_two(mem, (offset, distance), pinned.write(at..at + 2 * width)?)
                }
                None => queue.start_read(mem, offset, pinned.write(at..at + first.1.len())?),
            };
            self.transfers.push(Arc::new(session.check(started)?));
            self.fetched.push((first, at));
        }
        self.latest = Some(graph);
        Ok(self.transfers.last().cloned())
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
        let fetched = self.fetched.iter().find(|(fetched, _)| *fetched == read);
        let Some((&(_, at), pinned)) = fetched.zip(self.pinned.as_ref()) else { return Ok(false) };
        let ended = Transfer::finish_all(self.transfers.drain(..));
        session.check(ended.inspect_err(|_| self.latest = None))?;
        into.copy_from_slice(&pinned.read(at..at + into.len())?);
        Ok(true)
    }
}

/// Whether two reads, in order, can be the rows of a rectangle, which is one command less. Both rows
/// lie whole in the buffer of this size, however a driver reckons the rectangle's end.
fn are_rows((id, first): &Read, (other, second): &Read, size: usize) -> bool {
    let distances =
        first.len().max(second.len())..=MAX_DISTANCE.min(size.saturating_sub(second.start));
    id == other && distances.contains(&(second.start - first.start))
}
