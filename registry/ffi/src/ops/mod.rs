//! ggml's ops and ours, both ways. Numbers shift between releases, so ops are matched by name.

mod vocabulary;

use ggbay_core::__private::{self as table, Setting, examples, traits};
use ggbay_core::op::Precision;
use ggbay_core::{Error, Layout, Op, Result};

pub(crate) use vocabulary::Vocabulary;

use crate::abi::{Fields, MAX_SOURCES, Params, RawTensor};

/// Ops that only describe memory.
const VIEWS: [&str; 5] = ["NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"];

/// The names of the table's ops of some kind, each once.
fn names(wanted: fn(&Op) -> bool) -> impl Iterator<Item = &'static str> {
    let ops = examples().chunk_by(|a, b| a.op.name() == b.op.name()).map(|same| same[0].op);
    ops.filter(wanted).map(|op| op.name())
}

/// The names of the ops that ggml numbers under `GLU`.
pub(crate) fn gated_names() -> impl Iterator<Item = &'static str> {
    names(|op| matches!(op, Op::Glu { .. }))
}

/// The names of our ops on one element, most of which ggml numbers under `UNARY`.
pub(crate) fn unary_names() -> impl Iterator<Item = &'static str> {
    names(|op| matches!(op, Op::Unary(_) | Op::Xielu { .. }))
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
        Self::flat(VIEWS.into_iter().chain(names(|_| true)).map(Into::into).collect())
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
        let mut srcs = fields.srcs;
        let decoded = table::decode(name, &params, |index| !srcs[index].is_null());
        let (op, precision) = decoded.ok_or_else(|| {
            Error::Unsupported(format!("{name} with the parameters {:?}", fields.params))
        })?;
        if let Some(index) = destination_source(&op) {
            srcs[index] = std::ptr::null_mut();
        }
        Ok((op, precision, srcs))
    }

    /// An op's number and parameters, if this side has its name.
    pub fn encode(&self, op: &Op, setting: Setting<'_>) -> Option<(u32, Params)> {
        let mut params = table::encode(op, setting)?;
        if let Some(number) = [op.name()].iter().chain(traits(op).also).find_map(|n| self.number(n))
        {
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
    traits(op).repeated_in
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
