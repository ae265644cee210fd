//! Collects the launches of one step.

use std::ops::Range;

use ggbay_core::Tensor;

use crate::kernel::{Kernel, Memory, Pointer, Scratch, Variant};
use crate::plan::{Cost, Launch, Work};
use crate::target::Target;

/// Work in one launch, for each compute unit. A slow GPU then stays well within the two seconds
/// that a display's watchdog allows.
const FLOPS_PER_UNIT: usize = 1 << 30;

/// Where private values lie in [`Scratch::Values`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Homes<'a> {
    pub(crate) first_slot: usize,
    /// Those of each slot from that one on. While they are not known yet, all start at 0.
    pub(crate) bytes: &'a [Range<usize>],
}

impl Work {
    /// This work with the private values that it names at their homes.
    pub(crate) fn settled(mut self, homes: Homes<'_>) -> Self {
        let home = |slot: usize| {
            let bytes = homes.bytes.get(slot.checked_sub(homes.first_slot)?);
            Some(bytes.map_or(0, |bytes| bytes.start))
        };
        let mut around = Vec::new();
        if let Some(route) = &mut self.gemms {
            for (pointer, _) in route.calls.iter_mut().flat_map(|call| &mut call.operands) {
                if let Memory::Slot(slot) = pointer.memory
                    && let Some(start) = home(slot)
                {
                    let (memory, end) = (Memory::Scratch(Scratch::Values), start + pointer.end);
                    *pointer = Pointer { memory, end, ..pointer.plus(start) };
                }
            }
            around.extend(route.before.iter_mut().chain(&mut route.after));
        }
        self.launches.iter_mut().chain(around).for_each(|launch| launch.arguments.settle(home));
        self
    }
}

pub(crate) struct Emitter<'a> {
    pub(crate) target: &'a Target,
    pub(crate) work: Work,
    /// The bytes at the start of [`Scratch::Work`] that are set aside.
    held: usize,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(target: &'a Target) -> Self {
        Self { target, work: Work::default(), held: 0 }
    }

    pub(crate) fn scratch(&mut self, which: Scratch, bytes: usize) -> Pointer {
        let offset = if which == Scratch::Work { self.held } else { 0 };
        let needed = &mut self.work.scratch[which as usize];
        *needed = (offset + bytes).max(*needed);
        Pointer { memory: Memory::Scratch(which), offset, end: offset + bytes }
    }

    /// Sets this many bytes of [`Scratch::Work`] aside, for the rest of the step. What follows
    /// them starts on a cache line.
    pub(crate) fn hold(&mut self, bytes: usize) {
        self.held = self.scratch(Scratch::Work, bytes.next_multiple_of(128)).end;
    }

    /// Launches `groups` work-groups of about `threads`.
    pub(crate) fn launch(
        &mut self,
        kernel: &impl Kernel,
        threads: usize,
        groups: usize,
        cost: Cost,
    ) {
        if groups > 0 {
            let (variant, arguments) = Variant::of(kernel, threads, self.target);
            self.work.launches.push(Launch { variant, arguments, groups, units: None, cost });
        }
    }

    /// Launches at least `units` threads.
    pub(crate) fn cover(&mut self, kernel: &impl Kernel, threads: usize, units: usize, cost: Cost) {
        self.launch(kernel, threads, units.div_ceil(self.target.threads(threads)), cost);
        if let Some(launch) = self.work.launches.last_mut().filter(|_| units > 0) {
            launch.units = Some(units);
        }
    }

    /// Launches a thread for each element of a result.
    pub(crate) fn for_each_element(&mut self, kernel: &impl Kernel, dst: Tensor) {
        self.cover(kernel, 256, dst.layout.len(), Cost::moving(&[dst.layout; 2]));
    }

    /// Launches a work-group for each of `rows` rows of this length.
    pub(crate) fn for_each_row(
        &mut self,
        kernel: &impl Kernel,
        length: usize,
        rows: usize,
        cost: Cost,
    ) {
        self.launch(kernel, if length <= 512 { 64 } else { 256 }, rows, cost);
    }

    /// Launches `tiles` work-groups in as many turns as the watchdog needs. `from` gives the
    /// kernel for the number of a turn's first tile.
    pub(crate) fn in_turns<K: Kernel>(
        &mut self,
        from: impl Fn(usize) -> K,
        threads: usize,
        tiles: usize,
        cost: Cost,
    ) {
        let Target { facts, capabilities, .. } = self.target;
        let speed = if capabilities.matrix_unit.is_some() { 16 } else { 1 };
        let turns =
            cost.flops.div_ceil(facts.compute_units * FLOPS_PER_UNIT * speed).clamp(1, tiles);
        let step = tiles.div_ceil(turns);
        let cost = Cost { bytes: cost.bytes / turns, flops: cost.flops / turns, ..cost };
        for first in (0..tiles).step_by(step) {
            self.launch(&from(first), threads, step.min(tiles - first), cost);
        }
    }
}
