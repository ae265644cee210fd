//! A recurrent op with the lookup of its state before it, and the copy back after.

use ggbay_core::{DType, Op, Tensor};

use super::flow::{Draft, Flow, Read, Wanted, same_elements};
use crate::ops::Choice;
use crate::ops::recurrent::{self, Ends};

pub(super) fn in_place(flow: &Flow<'_>, at: usize) -> Result<Option<(Draft, Choice)>, Wanted> {
    let Some((source, new_states)) = recurrent::states_of(flow.node(at)) else { return Ok(None) };
    let (from, to) = (lookup(flow, (at, source)), copy_back(flow, at, new_states));
    let attempt = |(from, to): (Option<usize>, Option<usize>)| {
        let members: Vec<_> = [from, Some(at), to].into_iter().flatten().collect();
        let kept = [Some(at), to].into_iter().flatten().collect();
        let draft = Draft { members, kept, ..Draft::default() };
        let table = from.and_then(|from| flow.node(from).src(0).zip(flow.node(from).src(1)));
        // A team writes the row that it has read, or one of other states.
        let is_own_row = |read: &Read, writer: usize| {
            let (dst, pitch) = (flow.node(writer).dst(), read.tensor.layout.strides()[1]);
            let distance = dst.place.offset.abs_diff(read.tensor.place.offset);
            (Some(read.source), Some(writer)) == (from.map(|from| (from, 0)), to)
                && pitch >= dst.layout.extent()
                && distance.is_multiple_of(pitch)
        };
        let value = flow.value(at);
        let others = value.reads.iter().filter(|read| Some(read.0) != to);
        let mut others = others.filter_map(|&(reader, index)| flow.node(reader).src(index));
        let both = !value.is_private || others.any(|src| src.overlaps(&new_states));
        let ends = Ends { from: table, to: to.map(|to| (flow.node(to).dst(), both)) };
        let is_safe = flow.may_advance(&draft, at) && flow.is_orderly(&draft, is_own_row);
        let choice =
            is_safe.then(|| recurrent::with_ends(flow.node(at), flow.target(), ends))??;
        Some((draft, choice))
    };
    let ways = [(from, to), (None, to), (from, None)].into_iter();
    Ok(ways.filter(|way| *way != (None, None)).find_map(attempt))
}

fn is_dense(tensor: &Tensor) -> bool {
    tensor.layout.dtype() == DType::F32 && tensor.layout.is_contiguous()
}

/// The waiting node that takes the states from one row of a table. Several sequences could swap
/// their rows, so they keep their copy.
fn lookup(flow: &Flow<'_>, source: (usize, usize)) -> Option<usize> {
    let at = flow.producer(source).filter(|&at| flow.is_waiting(at))?;
    let (node, table) = (flow.node(at), flow.node(at).src(0)?.layout);
    let fits = *node.op() == Op::GetRows
        && !matches!(flow.node(source.0).op(), Op::SsmScan { .. })
        && flow.only_reader(at).is_some()
        && is_dense(&node.dst())
        && node.dst().layout.rows() == 1
        && table.dtype() == DType::F32
        && table.has_dense_rows();
    fits.then_some(at)
}

/// The node that copies all the new states elsewhere.
fn copy_back(flow: &Flow<'_>, at: usize, states: Tensor) -> Option<usize> {
    let copies = |&(reader, index): &(usize, usize)| {
        let node = flow.node(reader);
        *node.op() == Op::Copy
            && flow.may_fuse(reader)
            && node.src(index).is_some_and(|src| same_elements(&src, &states))
            && is_dense(&node.dst())
    };
    flow.value(at).reads.iter().copied().find(copies).map(|(reader, _)| reader)
}
