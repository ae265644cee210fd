//! Who reads a value, and whether several nodes may become one launch.
//!
//! The host has laid memory out for running the nodes in order, one at a time. A fused launch
//! runs at its first member's turn, so it is checked against the addresses, not just the names.

use ggbay_core::{Node, Tensor};

use crate::ops::Choice;

/// How far ahead a node's readers are sought.
const WINDOW: usize = 24;

pub(super) struct Flow<'a> {
    nodes: &'a [Node],
    choices: &'a [Option<Choice>],
    may_fuse: &'a [bool],
    /// Nodes that an earlier launch has computed.
    taken: Vec<bool>,
}

/// Nodes that are to be one launch.
#[derive(Debug, Clone, Default)]
pub(super) struct Fusion {
    members: Vec<usize>,
    /// (producer, reader) pairs whose value is never stored.
    links: Vec<(usize, usize)>,
}

impl Fusion {
    pub(super) fn of(node: usize) -> Self {
        Self { members: vec![node], links: Vec::new() }
    }

    pub(super) fn contains(&self, node: usize) -> bool {
        self.members.contains(&node)
    }

    pub(super) fn add(&mut self, node: usize) {
        if !self.contains(node) {
            self.members.push(node);
        }
    }

    /// This fusion with one more link, if `flow` allows that.
    pub(super) fn extended(
        &self,
        flow: &Flow<'_>,
        (producer, reader): (usize, usize),
        harmless: impl Fn(&Tensor, &Tensor) -> bool,
    ) -> Option<Self> {
        let mut longer = self.clone();
        longer.link(producer, reader);
        flow.allows(&longer, harmless).then_some(longer)
    }

    /// Adds `reader`, which gets `producer`'s value within the launch.
    pub(super) fn link(&mut self, producer: usize, reader: usize) {
        self.add(reader);
        self.links.push((producer, reader));
    }
}

/// Whether two tensors are the same elements in the same order, whatever their shapes.
pub(super) fn same_elements(a: &Tensor, b: &Tensor) -> bool {
    (a.place.slot, a.range(), a.layout.dtype()) == (b.place.slot, b.range(), b.layout.dtype())
        && (a.layout == b.layout || (a.layout.is_contiguous() && b.layout.is_contiguous()))
}

pub(super) fn overwrites(node: &Node, tensor: &Tensor) -> bool {
    node.writes().any(|written| written.overlaps(tensor))
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        nodes: &'a [Node],
        choices: &'a [Option<Choice>],
        may_fuse: &'a [bool],
    ) -> Self {
        Self { nodes, choices, may_fuse, taken: vec![false; nodes.len()] }
    }

    /// A node's own choice, if it is still free to be fused.
    pub(super) fn choice(&self, at: usize) -> Option<&'a Choice> {
        self.choices[at].as_ref().filter(|_| self.may_fuse[at] && !self.taken[at])
    }

    pub(super) fn node(&self, at: usize) -> &'a Node {
        &self.nodes[at]
    }

    pub(super) fn is_taken(&self, at: usize) -> bool {
        self.taken[at]
    }

    /// The nodes soon after `at` that still see `tensor` as it is then.
    pub(super) fn while_unchanged(&self, at: usize, tensor: Tensor) -> impl Iterator<Item = usize> {
        let mut intact = true;
        (at + 1..self.nodes.len()).take(WINDOW).take_while(move |&next| {
            let before = intact;
            intact = !overwrites(&self.nodes[next], &tensor);
            before
        })
    }

    /// Every reader of a node's value, if all are near, yet to run, and read the whole of it once.
    pub(super) fn readers(&self, at: usize) -> Option<Vec<usize>> {
        let (value, count) = (self.nodes[at].dst(), self.nodes[at].readers()? as usize);
        let mut readers = Vec::new();
        for next in self.while_unchanged(at, value) {
            let mut reads = self.nodes[next].srcs().filter(|src| src.overlaps(&value));
            let Some(read) = reads.next() else { continue };
            if self.choice(next).is_none()
                || reads.next().is_some()
                || !same_elements(&read, &value)
            {
                return None;
            }
            readers.push(next);
            if readers.len() == count {
                return Some(readers);
            }
        }
        None
    }

    /// The one node that reads a node's value, and which of its sources that is.
    pub(super) fn only_reader(&self, at: usize) -> Option<(usize, usize)> {
        let [reader] = self.readers(at)?[..] else { return None };
        let (node, value) = (&self.nodes[reader], self.nodes[at].dst());
        let source = (0..node.signature().srcs().len())
            .find(|&i| node.src(i).is_some_and(|src| src.overlaps(&value)))?;
        Some((reader, source))
    }

    /// Whether the launch gives what the nodes would in order. `harmless(read, write)` says which
    /// overlaps within the launch its kernel can bear.
    pub(super) fn allows(
        &self,
        fusion: &Fusion,
        harmless: impl Fn(&Tensor, &Tensor) -> bool,
    ) -> bool {
        let Fusion { members, links } = fusion;
        let stored =
            members.iter().filter(|&&member| links.iter().all(|&(producer, _)| producer != member));
        let writes: Vec<_> = stored.map(|&member| (member, self.nodes[member].dst())).collect();
        let reads: Vec<_> = members
            .iter()
            .flat_map(|&member| self.nodes[member].srcs().map(move |src| (member, src)))
            .filter(|(member, src)| {
                !links.iter().any(|&(producer, reader)| {
                    reader == *member && self.nodes[producer].dst().overlaps(src)
                })
            })
            .collect();

        let clashes_within = writes.iter().any(|(writer, write)| {
            writes.iter().any(|(other, second)| other != writer && second.overlaps(write))
                || reads.iter().any(|(reader, read)| {
                    read.overlaps(write) && (reader > writer || !harmless(read, write))
                })
        });
        // Members move ahead of the other nodes between them.
        let (first, last) = (
            members.iter().min().copied().unwrap_or(0),
            members.iter().max().copied().unwrap_or(0),
        );
        let mut passed = (first..last).filter(|at| !self.taken[*at] && !members.contains(at));
        !clashes_within
            && passed.all(|at| {
                let node = &self.nodes[at];
                let touches =
                    |write: &Tensor| node.srcs().chain([node.dst()]).any(|t| t.overlaps(write));
                !writes.iter().any(|(member, write)| *member > at && touches(write))
                    && !reads.iter().any(|(member, read)| *member > at && overwrites(node, read))
            })
    }

    /// Marks the members as computed, and gives them in order.
    pub(super) fn take(&mut self, Fusion { mut members, .. }: Fusion) -> Vec<usize> {
        members.iter().for_each(|&member| self.taken[member] = true);
        members.sort_unstable();
        members
    }
}
