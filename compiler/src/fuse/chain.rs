//! Joins small steps into one launch: side by side, or one after another in each work-group.
//!
//! They still store every value. A step moves back to the earliest launch that it can join, past
//! any others that it has nothing to do with.

use ggbay_core::Tensor;

use super::flow::{self, Selector, Step, gcd};
use crate::emit::Homes;
use crate::kernel::Link;
use crate::ops::Choice;
use crate::ops::chain::{self, Strand};
use crate::target::Target;

/// Each link adds to the time for building the program.
const MAX_LINKS: usize = 8;
/// The launches that a step may move back over. Its result takes memory meanwhile.
const REACH: usize = 8;

/// A step that can be a link.
struct Small {
    step: Step,
    /// Its work falls into this many equal parts, each of which writes that part of its results.
    parts: usize,
}

enum Turn {
    Alone(Step),
    /// Strands of links, each with the parts that all of its links can be cut into.
    Chain(Vec<(Vec<Small>, usize)>),
}

fn meet(a: &[Tensor], mut b: impl Iterator<Item = Tensor>) -> bool {
    b.any(|second| a.iter().any(|first| first.overlaps(&second)))
}

fn reads(step: &Step) -> impl Iterator<Item = Tensor> {
    step.reads.iter().map(|&(tensor, _)| tensor)
}

/// If `later` must follow `earlier`, into how many parts both may be cut.
fn bond(earlier: &Step, later: &Step) -> Option<usize> {
    if meet(&later.writes, reads(earlier).chain(earlier.writes.iter().copied())) {
        return Some(1);
    }
    let fed = later.reads.iter().filter(|(read, _)| meet(&earlier.writes, [*read].into_iter()));
    fed.map(|&(_, parts)| parts).reduce(gcd)
}

fn strand<'a>(links: impl IntoIterator<Item = &'a Small>, parts: usize) -> Strand {
    Strand { links: links.into_iter().filter_map(|link| link.step.choice.clone()).collect(), parts }
}

struct Joiner<'a> {
    selector: &'a Selector<'a>,
    homes: Homes<'a>,
    turns: Vec<Turn>,
}

impl Joiner<'_> {
    /// If a step can be a link, the parts that it can be cut into.
    fn parts(&self, step: &mut Step) -> Option<usize> {
        let Selector { values, target, may_fuse, .. } = self.selector;
        let choice = step.choice.as_ref().filter(|_| may_fuse(step.nodes[0]))?;
        let launch = chain::link(choice, target, self.homes, 1)?;
        let node = &values.nodes[step.nodes[0]];
        let is_dense = step.writes.iter().all(|write| write.layout.is_contiguous());
        Some(match (choice, launch.variant.link()) {
            (Choice::Glue(stage), _) if is_dense => stage.rows,
            (_, Some(Link::Rows)) if is_dense && launch.groups == node.dst().layout.rows() => {
                let producer = values.all[step.nodes[0]].producers[0];
                let whole = producer.map(|at| values.nodes[at].dst());
                step.reads[0].1 = if whole == node.src(0) { launch.groups } else { 1 };
                launch.groups
            }
            _ => 1,
        })
    }

    /// The strand that `new` must follow, if any, and the parts that it then has.
    fn place(&self, strands: &[(Vec<Small>, usize)], new: &Small) -> Option<(usize, usize)> {
        let target: &Target = self.selector.target;
        let bonds = strands.iter().enumerate().filter_map(|(index, (links, parts))| {
            let bonds = links.iter().filter_map(|link| bond(&link.step, &new.step));
            Some((index, gcd(gcd(bonds.reduce(gcd)?, *parts), new.parts)))
        });
        let (index, parts) = match bonds.collect::<Vec<_>>()[..] {
            [] => (strands.len(), new.parts),
            [one] => one,
            _ => return None,
        };
        let mut all: Vec<_> = strands.iter().map(|(links, parts)| strand(links, *parts)).collect();
        if let Some((links, _)) = strands.get(index) {
            all[index] = strand(links.iter().chain([new]), parts);
            let is_short = |choice| {
                let launch = chain::link(choice, target, self.homes, parts);
                launch.is_some_and(|launch| launch.groups <= parts * target.tuning.chain_turns)
            };
            all[index].links.iter().all(is_short).then_some(())?;
        } else {
            all.push(strand([new], parts));
        }
        let links = all.iter().map(|strand| strand.links.len()).sum::<usize>();
        (links <= MAX_LINKS).then(|| chain::join(&all, target, self.homes))??;
        Some((index, parts))
    }

    fn add(&mut self, mut step: Step) {
        let Some(parts) = self.parts(&mut step) else {
            return self.turns.push(Turn::Alone(step));
        };
        let new = Small { step, parts };
        let mut best = None;
        for (turn, earlier) in self.turns.iter().enumerate().rev().take(REACH) {
            let is_bound = match earlier {
                Turn::Alone(step) => step.choice.is_none() || bond(step, &new.step).is_some(),
                Turn::Chain(strands) => {
                    let mut links = strands.iter().flat_map(|(links, _)| links);
                    let is_bound = links.any(|link| bond(&link.step, &new.step).is_some());
                    // Following a link takes longer than running beside others.
                    if !is_bound || best.is_none() {
                        best = self.place(strands, &new).map(|place| (turn, place)).or(best);
                    }
                    is_bound
                }
            };
            if is_bound {
                break;
            }
        }
        match best.map(|(turn, place)| (&mut self.turns[turn], place)) {
            Some((Turn::Chain(strands), (index, parts))) => {
                strands.resize_with(strands.len().max(index + 1), Default::default);
                strands[index].0.push(new);
                strands[index].1 = parts;
            }
            _ => {
                let parts = new.parts;
                self.turns.push(Turn::Chain(vec![(vec![new], parts)]));
            }
        }
    }
}

fn as_step(mut strands: Vec<(Vec<Small>, usize)>) -> Option<Step> {
    // The order in which they were found would make programs differ for nothing.
    strands.sort_by_key(|(links, _)| links[0].step.kept.last().copied());
    let choice =
        Choice::Chain(strands.iter().map(|(links, parts)| strand(links, *parts)).collect());
    let steps = strands.into_iter().flat_map(|(links, _)| links).map(|Small { step, .. }| {
        let link = flow::Link { nodes: step.nodes.clone(), kept: step.kept.clone() };
        Step { links: vec![link], ..step }
    });
    steps.reduce(|mut all, step| {
        for (into, more) in [(&mut all.nodes, step.nodes), (&mut all.kept, step.kept)] {
            into.extend(more);
            into.sort_unstable();
            into.dedup();
        }
        all.links.extend(step.links);
        all.reads.extend(step.reads);
        all.writes.extend(step.writes);
        Step { choice: Some(choice.clone()), ..all }
    })
}

pub(super) fn join(steps: Vec<Step>, selector: &Selector<'_>) -> Vec<Step> {
    if selector.target.tuning.chain_turns == 0 {
        return steps;
    }
    let homes = Homes { first_slot: selector.values.first_slot, bytes: &[] };
    let mut joiner = Joiner { selector, homes, turns: Vec::new() };
    steps.into_iter().for_each(|step| joiner.add(step));
    let steps = joiner.turns.into_iter().filter_map(|turn| match turn {
        Turn::Alone(step) => Some(step),
        Turn::Chain(strands) => as_step(strands),
    });
    steps.collect()
}
