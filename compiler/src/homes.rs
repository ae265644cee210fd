//! Lays the private values that are stored out in scratch memory, each for as long as it is read.

use std::ops::Range;

use crate::fuse::Step;
use crate::target::Facts;
use crate::values::Values;

const ALIGNMENT: usize = 256;
/// The most that values may take, since the host has set memory aside for them already.
const MAX_BYTES: usize = 96 << 20;

/// The bytes of each node's value; none for one that is not private, or not stored.
pub(crate) fn lay_out(values: &Values, steps: &[Step]) -> Vec<Range<usize>> {
    let mut last_reads = vec![0; values.nodes.len()];
    for (turn, step) in steps.iter().enumerate() {
        let read = step.reads.iter().filter_map(|(tensor, _)| values.owner(tensor));
        read.for_each(|at| last_reads[at] = turn);
    }
    let (mut homes, mut live) = (vec![0..0; values.nodes.len()], Vec::<usize>::new());
    for (turn, step) in steps.iter().enumerate() {
        live.retain(|&at| last_reads[at] >= turn);
        for &at in step.kept.iter().filter(|&&at| values.all[at].is_private) {
            let bytes = values.nodes[at].dst().layout.extent().next_multiple_of(ALIGNMENT);
            let (mut start, mut index) = (0, 0);
            while live.get(index).is_some_and(|&next| homes[next].start < start + bytes) {
                (start, index) = (homes[live[index]].end, index + 1);
            }
            homes[at] = start..start + bytes;
            live.insert(index, at);
        }
    }
    homes
}

/// The private values that must stay where the host put them: those that the host computes with,
/// and the largest, if all take too much. Beside those, a launch is nothing.
pub(crate) fn homeless(
    values: &Values,
    steps: &[Step],
    homes: &[Range<usize>],
    facts: &Facts,
) -> Vec<usize> {
    let most = (facts.total_memory / 64).min(facts.max_alloc).min(MAX_BYTES);
    let on_host = steps.iter().filter(|step| step.choice.is_none());
    let tensors = on_host.flat_map(|step| step.reads.iter().map(|it| &it.0).chain(&step.writes));
    let mut homeless: Vec<_> = tensors.filter_map(|tensor| values.owner(tensor)).collect();
    if homes.iter().any(|home| home.end > most) {
        let largest = homes.iter().map(Range::len).max().unwrap_or(0);
        homeless.extend((0..homes.len()).filter(|&at| 2 * homes[at].len() > largest.min(most)));
    }
    homeless
}
