//! Numbers packed into parts of bytes.

use half::f16;

/// A run of bits within one byte of a block.
#[derive(Clone, Copy)]
struct Run {
    byte: usize,
    shift: usize,
    width: usize,
}

impl Run {
    fn mask(self) -> u32 {
        (1 << self.width) - 1
    }
}

/// Where a number of up to 8 bits lies: its low bits in one run, and any others in a second.
#[derive(Clone, Copy)]
pub(super) struct Field {
    low: Run,
    high: Run,
}

/// The number that is `width` bits of one byte, from bit `shift` up.
pub(super) fn bits(byte: usize, shift: usize, width: usize) -> Field {
    Field { low: Run { byte, shift, width }, high: Run { byte, shift: 0, width: 0 } }
}

impl Field {
    /// The number that continues in `high`.
    pub(super) fn then(self, high: Self) -> Self {
        Self { low: self.low, high: high.low }
    }

    pub(super) fn get(self, block: &[u8]) -> u8 {
        let read = |run: Run| (u32::from(block[run.byte]) >> run.shift) & run.mask();
        (read(self.low) | (read(self.high) << self.low.width)) as u8
    }

    /// Stores a number in bits that are 0.
    pub(super) fn put(self, block: &mut [u8], value: u8) {
        let value = u32::from(value);
        for (run, part) in [(self.low, value), (self.high, value >> self.low.width)] {
            block[run.byte] |= ((part & run.mask()) << run.shift) as u8;
        }
    }
}

/// Stores the code that `pick` gives for each element and its index, where `place` says.
pub(super) fn put_codes(
    values: &[f32],
    block: &mut [u8],
    place: impl Fn(usize) -> Field,
    pick: impl Fn(usize, f32) -> u8,
) {
    for (index, &value) in values.iter().enumerate() {
        place(index).put(block, pick(index, value));
    }
}

/// Number `index` of those of `width` bits that follow one another from byte `start`.
pub(super) fn packed(start: usize, width: usize, index: usize) -> Field {
    bits(start + index * width / 8, index * width % 8, width)
}

/// 32 codes in the 16 bytes at `start`: the low halves, then the high ones.
pub(super) fn nibble(start: usize, index: usize) -> Field {
    bits(start + index % 16, index / 16 * 4, 4)
}

/// 256 codes in the 64 bytes at `start`: four runs of 32 share each 32 bytes.
pub(super) fn two_bits(start: usize, index: usize) -> Field {
    bits(start + index / 128 * 32 + index % 32, index / 32 % 4 * 2, 2)
}

pub(super) fn get_u16(block: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([block[at], block[at + 1]])
}

pub(super) fn get_u32(block: &[u8], at: usize) -> u32 {
    u32::from(get_u16(block, at)) | u32::from(get_u16(block, at + 2)) << 16
}

pub(super) fn get_half(block: &[u8], at: usize) -> f32 {
    f16::from_bits(get_u16(block, at)).to_f32()
}

pub(super) fn put_half(block: &mut [u8], at: usize, value: f32) {
    block[at..at + 2].copy_from_slice(&f16::from_f32(value).to_le_bytes());
}
