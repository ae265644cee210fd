//! Which node's value each source is, and which values no one else can see.
//!
//! A host reuses memory as soon as nodes in order allow, so nearly every result lands on something
//! that a fused launch still reads. A *private* value is therefore given a slot of its own. Two
//! tensors then overlap only where data flows. Those that are stored in the end get a home in
//! scratch memory (`homes.rs`).

use std::collections::BTreeMap;
use std::ops::Range;

use ggbay_core::__private::{traits, updates_first};
use ggbay_core::{Node, Place, Tensor};

#[derive(Debug, Clone, Default)]
pub(crate) struct Value {
    /// For each source, the node whose result holds all of it.
    pub(crate) producers: Vec<Option<usize>>,
    /// The nodes and sources that this one is the producer of.
    pub(crate) reads: Vec<(usize, usize)>,
    /// Nothing else can read it: the host has counted those reads, or a later node overwrites it.
    pub(crate) is_private: bool,
}

pub(crate) struct Values {
    /// The graph's nodes, with node `n`'s private value in slot `first_slot + n`.
    pub(crate) nodes: Vec<Node>,
    pub(crate) all: Vec<Value>,
    pub(crate) first_slot: usize,
}

/// Who last wrote each run of bytes: from its slot and start, to its end and that node.
#[derive(Default)]
struct Owners(BTreeMap<(usize, usize), (usize, usize)>);

impl Owners {
    fn within(&self, tensor: &Tensor) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (slot, bytes) = (tensor.place.slot, tensor.range());
        let before = self.0.range((slot, 0)..(slot, bytes.end)).rev();
        let runs = before.map(|(&(_, start), &(end, owner))| (start..end, owner));
        runs.take_while(move |(run, _)| run.end.min(bytes.end) > bytes.start)
    }

    fn write(&mut self, tensor: &Tensor, writer: usize) {
        let (slot, bytes) = (tensor.place.slot, tensor.range());
        for (run, owner) in self.within(tensor).collect::<Vec<_>>() {
            self.0.remove(&(slot, run.start));
            let rests = [run.start..bytes.start, bytes.end..run.end].into_iter();
            let rests = rests.filter(|rest| !rest.is_empty());
            self.0.extend(rests.map(|rest| ((slot, rest.start), (rest.end, owner))));
        }
        self.0.insert((slot, bytes.start), (bytes.end, writer));
    }
}

impl Values {
    /// The values that are `pinned` stay where the host put them.
    pub(crate) fn new(nodes: &[Node], pinned: &[bool]) -> Self {
        let (mut all, mut pinned) = (vec![Value::default(); nodes.len()], pinned.to_vec());
        let mut owners = Owners::default();
        for (at, node) in nodes.iter().enumerate() {
            for index in 0..node.signature().srcs().len() {
                let Some(src) = node.src(index) else {
                    all[at].producers.push(None);
                    continue;
                };
                let holds_all = |(run, owner): &(Range<usize>, usize)| {
                    run.start <= src.range().start
                        && src.range().end <= run.end
                        && is_whole(&nodes[*owner])
                };
                let producer = owners.within(&src).next().filter(holds_all).map(|(_, owner)| owner);
                match producer {
                    Some(producer) => all[producer].reads.push((at, index)),
                    None => owners.within(&src).for_each(|(_, owner)| pinned[owner] = true),
                }
                all[at].producers.push(producer);
            }
            for written in node.writes() {
                if !is_whole(node) {
                    owners.within(&written).for_each(|(_, owner)| pinned[owner] = true);
                    pinned[at] = true;
                }
                owners.write(&written, at);
            }
        }
        let mut lasts = vec![false; nodes.len()];
        owners.0.values().for_each(|&(_, owner)| lasts[owner] = true);
        for (at, value) in all.iter_mut().enumerate() {
            let is_counted = nodes[at].readers() == Some(value.reads.len() as u32);
            value.is_private = !pinned[at] && !value.reads.is_empty() && (is_counted || !lasts[at]);
        }

        let tensors = nodes.iter().flat_map(|node| node.srcs().chain([node.dst()]));
        let first_slot = tensors.map(|tensor| tensor.place.slot + 1).max().unwrap_or(0);
        let moved = |tensor: Tensor, producer: Option<usize>| {
            producer.filter(|&at| all[at].is_private).map_or(tensor, |at| {
                let offset = tensor.place.offset - nodes[at].dst().place.offset;
                Tensor::new(tensor.layout, Place::new(first_slot + at, offset))
            })
        };
        let rename = |(at, node): (usize, &Node)| {
            let producers = all[at].producers.iter().enumerate();
            let srcs = producers.map(|(index, &it)| Some(moved(node.src(index)?, it)));
            node.with_operands(moved(node.dst(), Some(at)), &srcs.collect::<Vec<_>>()).ok()
        };
        match nodes.iter().enumerate().map(rename).collect() {
            Some(renamed) => Self { nodes: renamed, all, first_slot },
            // A view of another type would have lost its alignment.
            None => {
                all.iter_mut().for_each(|value| value.is_private = false);
                Self { nodes: nodes.to_vec(), all, first_slot }
            }
        }
    }

    /// The node whose private value this is a part of.
    pub(crate) fn owner(&self, tensor: &Tensor) -> Option<usize> {
        tensor.place.slot.checked_sub(self.first_slot)
    }
}

/// Whether a node writes every byte of its result's span, and nothing else.
fn is_whole(node: &Node) -> bool {
    let op = node.op();
    node.dst().layout.is_contiguous() && !traits(op).partial && !updates_first(op)
}
