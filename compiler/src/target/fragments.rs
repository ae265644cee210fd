//! The matrix instructions that `fragments/contract.cl` describes.

use ggbay_kernels::{self as files, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fragments {
    pub file: Source,
    /// The threads that make one instruction together.
    pub lanes: usize,
    /// The rows of its right side.
    pub width: usize,
    /// It is played in plain OpenCL C.
    pub stand_in: bool,
}

impl Fragments {
    pub const RDNA3: Self = Self::new(files::FRAGMENTS_RDNA3, 32, 16);
    pub const RDNA4: Self = Self::new(files::FRAGMENTS_RDNA4, 32, 16);
    pub const DPAS8: Self = Self::new(files::FRAGMENTS_DPAS, 8, 8);
    pub const DPAS16: Self = Self::new(files::FRAGMENTS_DPAS, 16, 16);
    /// In the order of the knob `matrix_stand_in`.
    const ALL: [Self; 4] = [Self::RDNA3, Self::RDNA4, Self::DPAS8, Self::DPAS16];

    const fn new(file: Source, lanes: usize, width: usize) -> Self {
        Self { file, lanes, width, stand_in: false }
    }

    /// The stand-in with this number, counted from 1.
    pub(super) fn stand_in(number: usize) -> Option<Self> {
        Some(Self { stand_in: true, ..*Self::ALL.get(number.checked_sub(1)?)? })
    }

    /// Whether whole waves cover `rows` right rows that have `owners` threads each.
    pub(crate) fn tile(&self, rows: usize, owners: usize) -> bool {
        rows.is_multiple_of(self.width) && owners.is_multiple_of(self.lanes / self.width)
    }

    /// The local memory that a work-group needs for the instruction itself.
    pub(crate) fn exchanged_bytes(&self, threads: usize) -> usize {
        if self.stand_in { 64 * threads } else { 0 }
    }
}
