//! Tables of levels, and what the types with a codebook share.

/// Levels that a type's codes index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// An identifier in capitals. Types that share a table give it the same name.
    pub name: &'static str,
    /// The neighbouring elements that one code stands for: 1, 4 or 8.
    pub width: usize,
    /// Code `n` stands for `width` of these, from `n * width` on.
    pub levels: &'static [i8],
}

impl Table {
    /// The levels four to a word, with the first in the low byte.
    pub fn words(&self) -> impl Iterator<Item = u32> + use<> {
        self.levels.as_chunks().0.iter().map(|four| u32::from_le_bytes(four.map(i8::cast_unsigned)))
    }

    /// The level of element `index` of a block, from the code that covers it.
    pub(super) fn level(&self, code: impl Into<usize>, index: usize) -> i8 {
        self.levels[code.into() * self.width + index % self.width]
    }
}

/// The levels of a codebook whose entries are `width` picks from `choices`.
///
/// Count through all such picks, with the first element changing fastest. A codebook has some of
/// them, in that order, and `members` has a bit for each that says whether: in hexadecimal, with
/// the highest bit of a digit first.
pub(super) const fn codebook<const N: usize>(
    choices: &[i8],
    width: usize,
    members: &str,
) -> [i8; N] {
    let (mut levels, mut filled, mut pick) = ([0; N], 0, 0);
    while pick < 4 * members.len() {
        let digit = (members.as_bytes()[pick / 4] as char).to_digit(16).expect("hexadecimal");
        if digit & (8 >> (pick % 4)) != 0 {
            let (mut rest, end) = (pick, filled + width);
            while filled < end {
                levels[filled] = choices[rest % choices.len()];
                (rest, filled) = (rest / choices.len(), filled + 1);
            }
        }
        pick += 1;
    }
    assert!(filled == N, "the codebook lacks entries");
    levels
}

/// The level of element `index`, negated if its bit among the signs of eight elements is set.
pub(super) fn signed(level: i8, signs: u8, index: usize) -> i8 {
    if signs >> (index % 8) & 1 == 0 { level } else { -level }
}

/// Eight signs from the low seven bits: the last makes the count of negative ones even.
pub(super) fn even_signs(bits: u32) -> u8 {
    let seven = bits as u8 & 127;
    seven | (seven.count_ones() as u8 & 1) << 7
}

/// The odd number that a group's stored factor stands for.
pub(super) fn odd(factor: u8) -> f32 {
    f32::from(2 * factor + 1)
}
