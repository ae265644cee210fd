//! Turns nodes into as few launches as give the same results.
//!
//! A *light* op waits until something needs its value, and is then written into that: other glue,
//! or the columns of a product. Any other op runs at its turn, and may take in what follows it.
//! Last, the small launches that remain are joined.

mod chain;
mod flow;
mod inline;
mod product;
mod recurrent;
mod rules;

use std::iter::successors;

use flow::{Draft, Flow, Wanted};
pub(crate) use flow::{Link, Selector, Step};

use crate::ops::Choice;

/// The nodes for which a light op may wait. Its operands stay in memory for as long.
const PATIENCE: usize = 64;

/// A way to compute a node, or else the waiting node that must be stored first.
type Rule = fn(&Flow<'_>, usize) -> Result<Option<(Draft, Choice)>, Wanted>;

/// Each is tried on a node, and the first that fits takes it.
const RULES: &[Rule] = &[inline::stage, product::batch, recurrent::in_place];

/// The graph's steps in order. A node that has no choice is one alone, and none of `stops` waits.
pub(crate) fn fuse(selector: &Selector<'_>, stops: &[usize]) -> Vec<Step> {
    let mut flow = Flow::new(selector);
    for at in 0..selector.values.nodes.len() {
        while let Some(oldest) = flow.oldest().filter(|oldest| oldest + PATIENCE < at) {
            let last = end_of_run(&flow, oldest);
            compute(&mut flow, last);
        }
        if flow.is_finished(at) {
            continue;
        }
        let may_wait = !flow.value(at).reads.is_empty() && !stops.contains(&at);
        if flow.may_fuse(at) && rules::is_light(flow.node(at)) && may_wait {
            flow.postpone(at);
        } else {
            compute(&mut flow, at);
        }
    }
    while let Some(latest) = flow.latest() {
        compute(&mut flow, latest);
    }
    chain::join(flow.steps, selector)
}

/// The last of the waiting nodes that each alone read the one before. It is among the older half,
/// which would soon be stored one by one.
fn end_of_run(flow: &Flow<'_>, oldest: usize) -> usize {
    let next = |&at: &usize| {
        let (reader, _) = flow.only_reader(at)?;
        (flow.is_waiting(reader) && reader < oldest + PATIENCE / 2).then_some(reader)
    };
    successors(Some(oldest), next).last().unwrap_or(oldest)
}

/// Adds the step that stores a node, after those for the waiting nodes that must come before it.
fn compute(flow: &mut Flow<'_>, at: usize) {
    while !flow.is_finished(at) {
        let mut rules = RULES.iter().filter(|_| flow.may_fuse(at));
        let taken =
            rules.find_map(|rule| rule(flow, at).transpose()).transpose().and_then(|fused| {
                let (draft, choice) = fused.unzip();
                let draft = draft.unwrap_or_else(|| Draft::of(at));
                flow.admit(&draft).map(|()| (draft, choice.or_else(|| flow.choice(at).cloned())))
            });
        match taken {
            Ok((draft, choice)) => flow.take(draft, choice),
            Err(Wanted(first)) => compute(flow, first),
        }
    }
}
