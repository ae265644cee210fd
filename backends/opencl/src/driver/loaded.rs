//! Kernel objects with their arguments: the one way by which a launch reaches the queue.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use cl3::error_codes::CL_INVALID_MEM_OBJECT;
use ggbay_compiler::{Argument, Launch, Memory, Scratch, Variant};

use super::cl::{Called, ClResult, Context, Event, Kernel, KernelArg, Mem, Program, Queue};

/// What a plan's names for memory stand for at present.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings<'a> {
    pub(crate) slots: &'a [&'a Mem],
    pub(crate) scratch: [Option<&'a Mem>; Scratch::COUNT],
    pub(crate) codebooks: Option<&'a Mem>,
}

impl<'a> Bindings<'a> {
    /// The buffer, if it is there and has `bytes` at least.
    pub(crate) fn resolve(&self, memory: Memory, bytes: usize) -> ClResult<&'a Mem> {
        let mem = match memory {
            Memory::Slot(slot) => self.slots.get(slot).copied(),
            Memory::Scratch(which) => self.scratch[which as usize],
            Memory::Codebooks => self.codebooks,
        };
        mem.filter(|mem| mem.size() >= bytes).ok_or(CL_INVALID_MEM_OBJECT).called("clSetKernelArg")
    }
}

/// Tells whether a fixed list of launches runs on the buffers that it had the last time.
#[derive(Default)]
pub(crate) struct Replay {
    ids: Vec<Option<u64>>,
    number: u64,
}

/// One launch of such a list, on one set of buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cue(u64, usize);

impl Replay {
    /// Notes the buffers of this run.
    pub(crate) fn bind(&mut self, bindings: Bindings<'_>) {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let slots = bindings.slots.iter().copied().map(Some);
        let all = slots.chain(bindings.scratch).chain([bindings.codebooks]);
        let ids = all.map(|mem| mem.map(Mem::id));
        if !ids.clone().eq(self.ids.iter().copied()) {
            *self = Self { ids: ids.collect(), number: NUMBERS.fetch_add(1, Ordering::Relaxed) };
        }
    }

    /// It goes by the launch's address, so the list must neither move nor change while this lives.
    pub(crate) fn cue(&self, launch: &Launch) -> Cue {
        Cue(self.number, std::ptr::from_ref(launch).addr())
    }
}

/// A kernel object that remembers its arguments, and each buffer among them by id.
pub(crate) struct Loaded {
    kernel: Kernel,
    held: Vec<Option<(Argument, Option<u64>)>>,
    /// What they were all set for. Comparing them takes a fifth as long as a launch does.
    cue: Option<Cue>,
}

impl Loaded {
    pub(super) fn new(program: &Program, variant: &Variant) -> ClResult<Self> {
        Ok(Self { kernel: program.kernel(variant.kernel)?, held: Vec::new(), cue: None })
    }

    /// The largest work-group that the driver will launch it in.
    pub(super) fn most_threads(&self, context: &Context) -> ClResult<usize> {
        self.kernel.most_threads(context)
    }

    /// Sets the arguments that differ from the last time, and enqueues a launch of this kernel's
    /// variant. It gives an event if `timed`.
    pub(crate) fn start(
        &mut self,
        queue: &Queue,
        launch: &Launch,
        (bindings, cue): (Bindings<'_>, Option<Cue>),
        timed: bool,
    ) -> ClResult<Option<Event>> {
        let mut start = || {
            if cue.is_none() || self.cue != cue {
                self.cue = None;
                let mut arguments = launch.arguments.iter().enumerate();
                let nulls = launch.variant.null_repeats;
                arguments.try_for_each(|(at, it)| self.set(at, it, bindings, nulls))?;
                self.cue = cue;
            }
            // SAFETY: every argument has been checked against these very buffers: its own is borrowed,
            // and holds the operand that the others describe. Kernels keep within their operands,
            // whatever ids say.
            unsafe { queue.launch(&self.kernel, launch.groups, launch.variant.threads, timed) }
        };
        start().map_err(|error| error.about(launch.variant.to_string()))
    }

    fn set(
        &mut self,
        index: usize,
        argument: Argument,
        bindings: Bindings<'_>,
        null_repeats: bool,
    ) -> ClResult<()> {
        let (value, id) = match &argument {
            &Argument::Buffer { memory, bytes } => {
                let mem = bindings.resolve(memory, bytes)?;
                let is_first = |first: &(Argument, Option<u64>)| first.1 == Some(mem.id());
                if null_repeats && index > 0 && self.held[0].as_ref().is_some_and(is_first) {
                    (KernelArg::NoBuffer, None)
                } else {
                    (KernelArg::Buffer(mem), Some(mem.id()))
                }
            }
            Argument::Local(bytes) => (KernelArg::Local(*bytes), None),
            Argument::Numbers(bytes) => (KernelArg::Value(bytes), None),
        };
        if index == self.held.len() {
            self.held.push(None);
        }
        if self.held[index] != Some((argument, id)) {
            self.held[index] = None;
            self.kernel.set(index, value)?;
            self.held[index] = Some((argument, id));
        }
        Ok(())
    }
}
