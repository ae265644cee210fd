//! Neighbouring steps that are too small to be worth a launch each become one.
//!
//! They still run in order and store every value, so any ops and any overlaps will do.

use std::sync::Arc;

use super::Step;
use crate::kernel::{Arguments, Variant};
use crate::ops::Choice;
use crate::plan::{Cost, Launch, Work};
use crate::target::Target;

/// Each link adds to the time for building the program.
const MAX_LINKS: usize = 12;
/// A turn of threads that wait for each other takes about this many of those that do not.
const TEAM_TURN: usize = 8;

/// A step's one launch and the turns that it takes in a chain, if those are few enough.
fn link(choice: &Choice, target: &Target, threads: usize) -> Option<(Launch, usize)> {
    let is_light = matches!(choice, Choice::Ready(_) | Choice::Norm(_) | Choice::Rope(_));
    let work = is_light.then(|| choice.emit(target))?;
    let ([launch], None, [0, 0]) = (&work.launches[..], &work.gemms, work.scratch) else {
        return None;
    };
    let weight = if launch.variant.has_teams()? { TEAM_TURN } else { 1 };
    let turns = launch.units.map_or(launch.groups, |units| units.div_ceil(threads));
    (turns * weight <= target.tuning.chain_turns).then(|| (launch.clone(), turns))
}

/// The one launch for two links or more, if its arguments fit.
fn joined(links: &[(Launch, usize)], target: &Target, threads: usize) -> Option<Launch> {
    let arguments =
        Arguments::chain(links.iter().map(|(launch, turns)| (&launch.arguments, *turns)))?;
    (arguments.bytes() <= target.facts.parameter_bytes).then(|| {
        let variant = Variant::chain(links.iter().map(|(launch, _)| &launch.variant), threads);
        let bytes = links.iter().map(|(launch, _)| launch.cost.bytes).sum();
        Launch {
            variant,
            arguments,
            groups: 1,
            units: None,
            cost: Cost { bytes, ..Cost::default() },
        }
    })
}

pub(super) fn join(steps: Vec<Step>, may_fuse: &[bool], target: &Target) -> Vec<Step> {
    if target.tuning.chain_turns == 0 {
        return steps;
    }
    let (threads, mut rest, mut all) = (target.threads(1024), &steps[..], Vec::new());
    while let Some(first) = rest.first() {
        let link = |(nodes, choice): &Step| {
            link(choice.as_ref().filter(|_| may_fuse[nodes[0]])?, target, threads)
        };
        let links: Vec<_> = rest.iter().map_while(link).take(MAX_LINKS).collect();
        let mut counts = (2..=links.len()).rev();
        let longest =
            counts.find_map(|count| Some((count, joined(&links[..count], target, threads)?)));
        let (count, step) = longest.map_or_else(
            || (1, first.clone()),
            |(count, launch)| {
                let mut nodes: Vec<_> =
                    rest[..count].iter().flat_map(|(nodes, _)| nodes).copied().collect();
                nodes.sort_unstable();
                let work = Work { launches: vec![launch], ..Work::default() };
                (count, (nodes, Some(Choice::Ready(Arc::new(work)))))
            },
        );
        all.push(step);
        rest = &rest[count..];
    }
    all
}
