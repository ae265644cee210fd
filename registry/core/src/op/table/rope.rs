//! Rotary embeddings.

use super::*;

family!(rope {
    /// `x[head, heads, tokens, _]`, `positions`, \[`frequency factors`\]: rotary embedding.
    Rope(rope: Rope) => {
        name: "ROPE",
        traits: { in_place: 1 },
        slots: |p| rope.slots(p),
        sources: { x: VALUES, positions: Role::Positions, factors: Optional(POSITIVE) },
        shape: rope.rotated(&x, &positions, factors),
        stock: |s| rope.suits(s, &x, &positions),
        examples: [example(Op::Rope(Rope::new(RopeMode::Normal, 64, 1e4)), &[ROWS, of(I32, &[1])])],
    }

    /// As [`Op::Rope`], turning the other way, which gives its gradient.
    RopeBack(rope: Rope) => {
        name: "ROPE_BACK",
        traits: { in_place: 1 },
        slots: |p| rope.slots(p),
        sources: { x: VALUES, positions: Role::Positions, factors: Optional(POSITIVE) },
        shape: rope.rotated(&x, &positions, factors),
        stock: |s| rope.suits(s, &x, &positions),
        examples: [
            example(Op::RopeBack(Rope::new(RopeMode::Neox, 64, 1e4)), &[ROWS, of(I32, &[1])]),
        ],
    }
});

/// Which elements of a head rotate together, and by which position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RopeMode {
    /// Neighbours.
    Normal,
    /// The two halves of the rotated dimensions.
    Neox,
    /// As `Neox`, with four positions a token, each serving one section.
    Multi,
    /// As `Multi`, with the sections interleaved.
    Interleaved,
    /// As `Multi` over the whole head, with frequencies that restart in each section.
    Vision,
}

/// The parameters of a rotary embedding, YaRN's included.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Rope {
    /// The pairing.
    pub mode: RopeMode,
    /// How many of a head's elements rotate; the rest are copied.
    pub dims: u32,
    /// How many elements are copied before the first that rotates.
    pub offset: u32,
    /// The base of the frequencies.
    pub freq_base: f32,
    /// The factor on interpolated angles.
    pub freq_scale: f32,
    /// YaRN: the context length in training.
    pub original_context: u32,
    /// YaRN: the share of extrapolation; 0 turns YaRN off.
    pub ext_factor: f32,
    /// The factor on the result.
    pub attn_factor: f32,
    /// YaRN: turns above which a dimension is extrapolated.
    pub beta_fast: f32,
    /// YaRN: turns below which a dimension is interpolated.
    pub beta_slow: f32,
    /// Pairs in each section, in the modes with four positions.
    pub sections: [u32; 4],
    /// YaRN: the ends of the ramp are not rounded out to whole pairs.
    pub exact_ramp: bool,
}

impl Rope {
    /// A rotation with no scaling.
    pub const fn new(mode: RopeMode, dims: u32, freq_base: f32) -> Self {
        Self {
            mode,
            dims,
            offset: 0,
            freq_base,
            freq_scale: 1.0,
            original_context: 0,
            ext_factor: 0.0,
            attn_factor: 1.0,
            beta_fast: 32.0,
            beta_slow: 1.0,
            sections: [0; 4],
            exact_ramp: false,
        }
    }

    pub(super) fn slots(&mut self, p: &mut Slots<'_>) {
        use RopeMode::*;
        let modes = [(0, Normal), (2, Neox), (8, Multi), (24, Vision), (40, Interleaved)];
        p.zero().int(&mut self.dims).choice(&mut self.mode, &modes).flag(&mut self.exact_ramp);
        p.int(&mut self.original_context).float(&mut self.freq_base, 100.0..=1e9);
        p.float(&mut self.freq_scale, 1e-3..=2.0).float_or_off(&mut self.ext_factor, 0.1..=1.0);
        p.float(&mut self.attn_factor, 0.25..=4.0);
        p.float(&mut self.beta_fast, 8.0..=128.0).float(&mut self.beta_slow, 0.25..=4.0);
        p.ints(&mut self.sections).int(&mut self.offset);
    }

    fn positions_per_token(&self) -> usize {
        if matches!(self.mode, RopeMode::Normal | RopeMode::Neox) { 1 } else { 4 }
    }

    pub(super) fn rotated(
        &self,
        x: &Layout,
        positions: &Layout,
        factors: Option<Layout>,
    ) -> Rule<Shape> {
        let ([head, _, tokens, _], dims) = (x.shape(), self.dims as usize);
        let (per_token, offset) = (self.positions_per_token(), self.offset as usize);
        let pairs = if self.mode == RopeMode::Vision { dims } else { dims / 2 };
        need(dims > 0 && dims.is_multiple_of(2), "the rotated dimensions must be even")?;
        need(offset + 2 * pairs <= head, "the rotated dimensions must fit in a head")?;
        need(offset.is_multiple_of(2), "the offset must be even")?;
        need(offset == 0 || self.mode != RopeMode::Vision, "this mode takes no offset")?;
        need(per_token == 1 || self.sections != [0; 4], "this mode needs sections")?;
        let count = tokens.saturating_mul(per_token);
        need(is_vector(positions, I32, count), "each token needs its i32 positions")?;
        let factored = factors.is_none_or(|factors| is_vector(&factors, F32, pairs));
        need(factored, "each pair needs an f32 frequency factor")?;
        Ok(x.shape())
    }

    pub(super) fn suits(&self, s: &Stock<'_>, x: &Layout, positions: &Layout) -> bool {
        let ([head, _, tokens, _], per_token) = (x.shape(), self.positions_per_token());
        x.dtype() == s.out()
            && ([F32, F16].contains(&s.out()) || s.recent && s.out() == BF16)
            && dense(x)
            && head.is_multiple_of(2)
            && positions.shape() == [tokens * per_token, 1, 1, 1]
            && (self.mode != RopeMode::Vision || 2 * self.dims as usize == head)
            && (per_token == 1 || self.sections[..3] != [0; 3])
    }
}
