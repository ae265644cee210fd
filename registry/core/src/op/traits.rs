//! What an op's entry says about it, besides its parameters, sources and shape.

use super::Op;

/// The plain facts about an op.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Traits {
    /// Other names under which ggml knows it.
    pub also: &'static [&'static str],
    /// The type of its result.
    pub yields: Yields,
    /// How many of its first sources the result may overwrite, if they have its layout.
    pub in_place: usize,
    /// A product of some kind, whose operands a backend may round to 8 bits.
    pub rounds: bool,
    /// The result must be contiguous.
    pub contiguous: bool,
    /// It keeps the parts of the result that it does not write.
    pub partial: bool,
    /// The source in which ggml repeats the result. We leave that one out.
    pub repeated_in: Option<usize>,
}

impl Traits {
    pub(super) const DEFAULT: Self = Self {
        also: &[],
        yields: Yields::Like(0),
        in_place: 0,
        rounds: false,
        contiguous: false,
        partial: false,
        repeated_in: None,
    };
}

/// The type of a result. The first three are only what inference picks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Yields {
    /// That of this source, or F32 without it.
    Like(usize),
    /// F32.
    Floats,
    /// F32, or I32 from I32.
    Decoded,
    /// The type that all sources must have too.
    Same,
    /// I32 positions in the first source's rows.
    Indices,
    /// I64.
    Count,
}

/// An op's traits.
pub const fn traits(op: &Op) -> Traits {
    op.traits()
}

impl Op {
    /// Whether an allocator may give the result the memory of the first source, if that has the
    /// same layout and no later reader. [`Op::Binary`] allows its second source too.
    pub const fn allows_in_place(&self) -> bool {
        self.traits().in_place > 0
    }
}
