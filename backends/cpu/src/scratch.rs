use ggbay_core::{Error, Result};

/// Words in a cache line.
pub(crate) const LINE: usize = 16;

pub(crate) type Pool = ggbay_core::__private::Pool<Scratch>;

/// Working memory that is kept from op to op.
#[derive(Default)]
pub(crate) struct Scratch(Vec<f32>);

impl Scratch {
    /// Slices of these lengths, each at the start of a cache line, with leftovers in them.
    pub(crate) fn split<const N: usize>(&mut self, lens: [usize; N]) -> [&mut [f32]; N] {
        let total = lens.iter().map(|len| len.next_multiple_of(LINE)).sum::<usize>() + LINE;
        if self.0.len() < total {
            self.0.resize(total, 0.0);
        }
        let skipped = self.0.as_ptr().addr().wrapping_neg() / 4 % LINE;
        let mut rest = &mut self.0[skipped..];
        lens.map(|len| {
            let (part, later) = std::mem::take(&mut rest).split_at_mut(len.next_multiple_of(LINE));
            rest = later;
            &mut part[..len]
        })
    }

    /// One slice that is as large as a tensor, so that there may be no room for it.
    pub(crate) fn large(&mut self, len: usize) -> Result<&mut [f32]> {
        let more = len.saturating_add(2 * LINE).saturating_sub(self.0.len());
        self.0.try_reserve_exact(more).map_err(|_| Error::OutOfMemory {
            device: "CPU".into(),
            requested: len.saturating_mul(4),
        })?;
        let [words] = self.split([len]);
        Ok(words)
    }
}
