//! A launch's arguments as plain data, which name buffers by slot.

use ggbay_core::{Layout, Place, Tensor};

/// Numbers go to a kernel in vectors of 64 bytes.
pub(super) const WORDS: usize = 16;
pub(super) const LONGS: usize = 8;
/// The slot that stands for [`Scratch::Work`]. No graph has that many buffers.
const WORK_SLOT: usize = usize::MAX;

/// The device's scratch buffers, which launches of one plan pass data through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scratch {
    /// Lasts for one step.
    Work,
    /// The spans of a mask, which last from layer to layer.
    Spans,
    /// The experts' choices, sorted into tiles, which last from product to product.
    Routes,
    /// The private values of a graph.
    Values,
    /// The work-groups of a train that have ended. It must start as 0, and each train leaves it so.
    Tally,
}

impl Scratch {
    pub const COUNT: usize = 5;

    /// The start of [`Scratch::Work`] as a tensor.
    pub(crate) fn work_as(layout: Layout) -> Tensor {
        Tensor::new(layout, Place::new(WORK_SLOT, 0))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Slot(usize),
    Scratch(Scratch),
    /// A copy of [`codebooks`](super::codebooks).
    Codebooks,
}

/// A place in device memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    pub memory: Memory,
    pub offset: usize,
    /// The bytes that its buffer must have.
    pub end: usize,
}

impl Pointer {
    #[must_use]
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

impl From<Tensor> for Pointer {
    fn from(tensor: Tensor) -> Self {
        let memory = match tensor.place.slot {
            WORK_SLOT => Memory::Scratch(Scratch::Work),
            slot => Memory::Slot(slot),
        };
        Self { memory, offset: tensor.place.offset, end: tensor.range().end }
    }
}

/// What one of a kernel's parameters gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    /// A buffer, which must have this many bytes.
    Buffer {
        memory: Memory,
        bytes: usize,
    },
    /// This many bytes of local memory.
    Local(usize),
    Numbers([u8; 64]),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Arguments {
    pub(super) buffers: Vec<(Memory, usize)>,
    /// For each buffer, which of the longs is its offset.
    pub(super) offsets: Vec<usize>,
    /// In a chain, the longs that are offsets into any of the buffers.
    pub(super) located: Vec<usize>,
    pub(super) locals: Vec<usize>,
    pub(super) words: Vec<u32>,
    pub(super) longs: Vec<u64>,
}

impl Arguments {
    /// In the order of the kernel's parameters.
    pub fn iter(&self) -> impl Iterator<Item = Argument> {
        let vectors = [bytemuck::cast_slice(&self.words), bytemuck::cast_slice(&self.longs)];
        let numbers = vectors.into_iter().flat_map(|bytes: &[u8]| bytes.chunks(64)).map(|part| {
            let mut vector = [0; 64];
            vector[..part.len()].copy_from_slice(part);
            Argument::Numbers(vector)
        });
        let buffers =
            self.buffers.iter().map(|&(memory, bytes)| Argument::Buffer { memory, bytes });
        buffers.chain(self.locals.iter().copied().map(Argument::Local)).chain(numbers)
    }

    /// Moves the slots that `home` knows to [`Scratch::Values`].
    pub(crate) fn settle(&mut self, home: impl Fn(usize) -> Option<usize>) {
        for ((memory, end), &offset) in self.buffers.iter_mut().zip(&self.offsets) {
            if let Memory::Slot(slot) = *memory
                && let Some(start) = home(slot)
            {
                (*memory, *end) = (Memory::Scratch(Scratch::Values), start + *end);
                self.longs[offset] += start as u64;
            }
        }
    }

    pub(crate) fn names(&self, memory: Memory) -> bool {
        self.buffers.iter().any(|&(named, _)| named == memory)
    }
}
