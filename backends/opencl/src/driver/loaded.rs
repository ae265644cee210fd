//! Kernel objects with their arguments: the one way by which a launch reaches the queue.
#![allow(unsafe_code)]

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

/// A kernel object that remembers its arguments, and each buffer among them by id.
pub(crate) struct Loaded {
    kernel: Kernel,
    held: Vec<Option<(Argument, u64)>>,
}

impl Loaded {
    pub(super) fn new(program: &Program, variant: &Variant) -> ClResult<Self> {
        Ok(Self { kernel: program.kernel(variant.kernel)?, held: Vec::new() })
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
        bindings: Bindings<'_>,
        timed: bool,
    ) -> ClResult<Option<Event>> {
        let mut start = || {
            launch
                .arguments
                .iter()
                .enumerate()
                .try_for_each(|(at, it)| self.set(at, it, bindings))?;
            // SAFETY: every argument has just been checked: its buffer is borrowed, and holds the
            // operand that the others describe. Kernels keep within their operands, whatever ids say.
            unsafe { queue.launch(&self.kernel, launch.groups, launch.variant.threads, timed) }
        };
        start().map_err(|error| error.about(launch.variant.to_string()))
    }

    fn set(&mut self, index: usize, argument: Argument, bindings: Bindings<'_>) -> ClResult<()> {
        let (value, id) = match &argument {
            &Argument::Buffer { memory, bytes } => {
                let mem = bindings.resolve(memory, bytes)?;
                (KernelArg::Buffer(mem), mem.id())
            }
            Argument::Local(bytes) => (KernelArg::Local(*bytes), 0),
            Argument::Numbers(bytes) => (KernelArg::Value(bytes), 0),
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
