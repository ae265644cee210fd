//! ggml's ops and ours, both ways. Numbers shift between releases, so ops are matched by name.

mod params;
mod vocabulary;

use ggbay_core::op::{Precision, Unary};
use ggbay_core::{Error, Layout, Op, Result};

pub(crate) use vocabulary::Vocabulary;

use crate::abi::{Fields, MAX_SOURCES, Params, RawTensor};

/// Ops that only describe memory.
const VIEWS: [&str; 5] = ["NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"];

/// The names of the ops that ggml numbers under `GLU`.
pub(crate) const GATED: [&str; 7] =
    ["REGLU", "GEGLU", "SWIGLU", "SWIGLU_OAI", "GEGLU_ERF", "GEGLU_QUICK", "SWIGLU_CLAMP"];

/// The names of our ops on one element, most of which ggml numbers under `UNARY`.
pub(crate) fn unary_names() -> impl Iterator<Item = &'static str> {
    Unary::ALL.iter().map(|&kind| Op::Unary(kind).name()).chain(["XIELU"])
}

/// One side's names for ops, by number.
pub(crate) struct Numbering {
    pub ops: Vec<String>,
    /// The families whose member is named by the first parameter.
    pub unary: Vec<String>,
    pub gated: Vec<String>,
}

impl Numbering {
    /// A numbering without families.
    pub fn flat(ops: Vec<String>) -> Self {
        Self { ops, unary: Vec::new(), gated: Vec::new() }
    }

    /// The numbering of ggbay's own registry.
    pub fn native() -> Self {
        let names = VIEWS.into_iter().chain(GATED).chain(unary_names());
        Self::flat(names.chain(params::OTHERS.split_whitespace()).map(Into::into).collect())
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        position(&self.ops, name)
    }

    pub fn is_view(&self, op: u32) -> bool {
        self.ops.get(op as usize).is_some_and(|name| VIEWS.contains(&name.as_str()))
    }

    /// A tensor's op, its limits on rounding, and which of its sources are the op's.
    pub fn decode(
        &self,
        fields: &Fields,
    ) -> Result<(Op, Precision, [*mut RawTensor; MAX_SOURCES])> {
        let mut params = fields.params;
        let mut name = self.ops.get(fields.op as usize).map(String::as_str);
        if let Some(family @ ("UNARY" | "GLU")) = name {
            let members = if family == "UNARY" { &self.unary } else { &self.gated };
            name = members.get(std::mem::take(&mut params[0]) as usize).map(String::as_str);
        }
        let name = name.ok_or_else(|| Error::Unsupported(format!("op number {}", fields.op)))?;
        let precision = vocabulary::take_precision(name, &mut params);
        let op = params::decode(name, params).ok_or_else(|| {
            Error::Unsupported(format!("{name} with the parameters {:?}", fields.params))
        })?;
        let mut srcs = fields.srcs;
        let op = match op {
            Op::FlashAttention(attention) if !srcs[5].is_null() => Op::IndexedAttention(attention),
            op => op,
        };
        if let Some(index) = destination_source(&op) {
            srcs[index] = std::ptr::null_mut();
        }
        Ok((op, precision, srcs))
    }

    /// An op's number and parameters, if this side has it. `in_place` says that the result is the
    /// first source.
    pub fn encode(&self, op: &Op, in_place: bool) -> Option<(u32, Params)> {
        let mut params = params::encode(op)?;
        if matches!(op, Op::Set(_) | Op::Acc(_)) {
            params[4] = in_place.into();
        }
        let name = if let Op::IndexedAttention(_) = op { "FLASH_ATTN_EXT" } else { op.name() };
        if let Some(number) = self.number(name) {
            return Some((number, params));
        }
        let (family, member) = [("UNARY", &self.unary), ("GLU", &self.gated)]
            .into_iter()
            .find_map(|(family, members)| Some((family, position(members, op.name())?)))?;
        params[0] = member as i32;
        Some((self.number(family)?, params))
    }
}

fn position(names: &[String], name: &str) -> Option<u32> {
    names.iter().position(|known| known == name).map(|index| index as u32)
}

/// The source in which ggml repeats the result, for the ops that do.
pub(crate) fn destination_source(op: &Op) -> Option<usize> {
    match op {
        Op::Copy => Some(1),
        Op::SetRows => Some(2),
        _ => None,
    }
}

/// Gives sources the shapes that our ops expect, where older hosts pass the same bytes otherwise.
pub(crate) fn modernize(op: &Op, srcs: &mut [Option<Layout>]) {
    if let (Op::GatedDeltaNet { snapshots: 1 }, [_, _, Some(v), _, _, Some(state), ..]) = (op, srcs)
        && let [d, heads, _, seqs] = v.shape()
        && let Ok(square) = Layout::new(state.dtype(), &[d, d, heads, seqs])
        && state.is_contiguous()
        && state.len() == square.len()
    {
        *state = square;
    }
}

#[cfg(test)]
mod tests;
