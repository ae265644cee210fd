//! What an op does with each of its sources.

use super::Op;
use super::rules::Rule;
use crate::{DType, Layout, Signature};

/// One source of an op.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// Its name in the op's entry.
    pub name: &'static str,
    /// What it holds.
    pub role: Role,
    /// It may be left out.
    pub optional: bool,
}

/// What a source holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Floats.
    Values(Spread),
    /// Floats or quantized blocks, as weights and caches are.
    Weights(Spread),
    /// Floats that the op overwrites. If it is the first source, it is the result too.
    Updated(Spread),
    /// Elements of any type, which are moved, converted or compared.
    Elements,
    /// Floats to add to scores, with minus infinity for what is hidden.
    Mask,
    /// Indices into another operand.
    Ids(Ids),
    /// The I32 positions of tokens.
    Positions,
    /// Only its shape counts.
    Unread,
}

/// The values that make sense for a source.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spread {
    /// Between these two.
    Within(f32, f32),
    /// Rows of a length near 1, so that sums of their products stay near 1 too.
    UnitRows,
    /// Square matrices near the identity.
    NearIdentity,
    /// These settings.
    Exactly(&'static [f32]),
}

/// What a source's ids index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ids {
    /// Pairs of an operand and its dimension. The first that is present counts.
    among: &'static [(usize, usize)],
    /// Which ids out of range are legal.
    pub skips: Skips,
    /// They may be I64, besides I32.
    pub wide: bool,
}

/// Which ids out of range stand for nothing, and are no error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skips {
    /// None.
    Nothing,
    /// -1.
    MinusOne,
    /// Those below 0.
    Negative,
    /// All.
    Outside,
}

impl Ids {
    /// How many things the ids choose from.
    pub fn limit(&self, signature: &Signature) -> usize {
        let operand = |at| if at == RESULT { Some(signature.dst()) } else { signature.src(at) };
        self.among.iter().find_map(|&(at, dim)| Some(operand(at)?.shape()[dim])).unwrap_or(0)
    }
}

impl Role {
    /// Whether a source of this role usually has this type.
    pub fn takes(self, dtype: DType) -> bool {
        match self {
            Self::Values(_) | Self::Updated(_) | Self::Mask => dtype.is_float(),
            Self::Weights(_) => dtype.is_real(),
            Self::Ids(ids) => dtype == DType::I32 || (ids.wide && dtype == DType::I64),
            Self::Positions => dtype == DType::I32,
            Self::Elements | Self::Unread => true,
        }
    }

    pub(super) fn named(self, name: &'static str) -> Source {
        Source { name, role: self, optional: false }
    }

    pub(super) fn bind(self, layout: Option<Layout>) -> Rule<Layout> {
        let layout = layout.ok_or("a source is missing")?;
        match self {
            Self::Ids(ids) if !self.takes(layout.dtype()) => {
                Err(if ids.wide { "ids must be i32 or i64" } else { "ids must be i32" })
            }
            _ => Ok(layout),
        }
    }
}

/// An op's sources, in order.
pub fn sources(op: &Op) -> impl Iterator<Item = Source> + use<> {
    let op = *op;
    (0..).map_while(move |index| op.source(index))
}

/// The positions of the sources that an op overwrites, besides the one that is its result.
pub fn updated(op: &Op) -> impl Iterator<Item = usize> + use<> {
    // An op that updates any source updates its first, which spares the others a search.
    let count = if updates_first(op) { usize::MAX } else { 0 };
    let others = sources(op).enumerate().take(count).skip(1);
    others.filter(|(_, source)| matches!(source.role, Role::Updated(_))).map(|(index, _)| index)
}

/// Whether an op's result must be the very memory of its first source.
pub fn updates_first(op: &Op) -> bool {
    op.source(0).is_some_and(|first| matches!(first.role, Role::Updated(_)))
}

/// A source that may be left out.
pub(super) struct Optional(pub Role);

impl Optional {
    pub fn named(self, name: &'static str) -> Source {
        Source { optional: true, ..self.0.named(name) }
    }

    pub fn bind(self, layout: Option<Layout>) -> Rule<Option<Layout>> {
        layout.map(|_| self.0.bind(layout)).transpose()
    }
}

/// In place of a source's position.
pub(super) const RESULT: usize = usize::MAX;

pub(super) const USUAL: Spread = Spread::Within(-3.0, 3.0);
pub(super) const VALUES: Role = Role::Values(USUAL);
pub(super) const POSITIVE: Role = within(0.6, 2.4);
pub(super) const UNIT_ROWS: Role = Role::Values(Spread::UnitRows);

pub(super) const fn within(low: f32, high: f32) -> Role {
    Role::Values(Spread::Within(low, high))
}

pub(super) const fn ids(among: &'static [(usize, usize)], skips: Skips) -> Role {
    Role::Ids(Ids { among, skips, wide: false })
}

pub(super) const fn wide_ids(among: &'static [(usize, usize)]) -> Role {
    Role::Ids(Ids { among, skips: Skips::Nothing, wide: true })
}
