//! Packs blocks with known lifetimes into as little memory as it can.

mod by_rank;
mod by_time;

use ggbay_core::{BufferType, Error, Layout, Result, Signature};

/// What a buffer type asks of the tensors in it.
pub(crate) struct Limits<'a> {
    buffer_type: &'a dyn BufferType,
    alignment: usize,
    /// The largest buffer, rounded down to the alignment.
    pub cap: usize,
}

impl<'a> Limits<'a> {
    pub fn of(buffer_type: &'a dyn BufferType) -> Self {
        // No element type needs more than 8.
        let alignment = buffer_type.alignment().max(8);
        let cap = buffer_type.max_size().min(isize::MAX as usize) / alignment * alignment;
        Self { buffer_type, alignment, cap }
    }

    /// The bytes that a tensor takes, with its padding.
    pub fn size_of(&self, layout: &Layout) -> Result<usize> {
        self.fit(self.buffer_type.alloc_size(layout).max(layout.extent()))
    }

    /// The bytes that an op's result takes, with any scratch behind it.
    pub fn size_of_result(&self, signature: &Signature) -> Result<usize> {
        self.fit(self.buffer_type.result_size(signature).max(signature.dst().extent()))
    }

    fn fit(&self, requested: usize) -> Result<usize> {
        if requested > self.cap {
            return Err(Error::TooLarge { requested, max: self.cap });
        }
        Ok(requested.next_multiple_of(self.alignment))
    }
}

/// `size` bytes that are live from step `first` to step `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub first: usize,
    pub last: usize,
    pub size: usize,
}

/// Memory at one offset that values hand on by running in place. Its spans follow one another
/// without a break, and shrink.
pub(crate) type Block = Vec<Span>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub chunk: usize,
    pub offset: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Packing {
    /// Where each block lies.
    pub spots: Vec<Spot>,
    /// The size of each buffer.
    pub chunks: Vec<usize>,
}

impl Packing {
    /// Places every block at the start of the first chunk, which is right for the empty ones.
    fn new(blocks: usize) -> Self {
        Self { spots: vec![Spot::default(); blocks], chunks: vec![0; blocks.min(1)] }
    }

    pub fn size(&self) -> usize {
        total(&self.chunks)
    }

    /// Finds room for a block that fits no gap: in the chunk that has to grow least, or else in a
    /// new one. `tail` says where the free end of a chunk starts.
    fn grow(&mut self, size: usize, cap: usize, tail: impl Fn(usize) -> usize) -> Spot {
        let ends = (0..self.chunks.len()).map(|chunk| Spot { chunk, offset: tail(chunk) });
        let growth = |spot: &Spot| (spot.offset + size).saturating_sub(self.chunks[spot.chunk]);
        let spot = ends.filter(|spot| size <= cap - spot.offset).min_by_key(growth);
        let spot = spot.unwrap_or_else(|| {
            self.chunks.push(0);
            Spot { chunk: self.chunks.len() - 1, offset: 0 }
        });
        self.chunks[spot.chunk] = self.chunks[spot.chunk].max(spot.offset + size);
        spot
    }
}

pub(crate) fn total(sizes: &[usize]) -> usize {
    sizes.iter().fold(0, |sum, &size| sum.saturating_add(size))
}

/// The most buffers that one pool of graph memory is spread over.
const MAX_CHUNKS: usize = 256;

/// Places blocks, none larger than `cap`, in chunks of at most `cap` bytes. Also returns the most
/// bytes that are live at once, which no packing can beat.
///
/// Taking blocks in order of time is always fast, but can leave holes. Where it does, and few
/// blocks are live together, other orders are tried as well.
pub(crate) fn pack(blocks: &[Block], cap: usize) -> Result<(Packing, usize)> {
    let (mut best, peak) = by_time::pack(blocks, cap).ok_or_else(|| {
        Error::Invalid(format!("the graph needs more than {MAX_CHUNKS} buffers of {cap} bytes"))
    })?;
    for rank in by_rank::RANKS {
        if best.size() > peak
            && let Some(packing) = by_rank::pack(blocks, cap, rank)
            && packing.size() < best.size()
        {
            best = packing;
        }
    }
    Ok((best, peak))
}

#[cfg(test)]
mod tests;
