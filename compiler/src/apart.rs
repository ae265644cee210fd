//! Takes a step out of its graph, so that its kernels can be tried alone.

use std::collections::HashMap;

use ggbay_core::{Graph, Node, Place, Result, Tensor};

use crate::access::IsPacked;
use crate::compile::plan;
use crate::fuse::Link;
use crate::steps::{Plan, Step};
use crate::target::{Target, Way};
use crate::values::Values;

/// A step's nodes as a graph of their own would have them, with no memory shared among values.
#[derive(Debug, Clone, Default)]
pub struct Apart {
    pub nodes: Vec<Node>,
    /// The last node of each link, in a chain. Something outside may have kept it from waiting.
    stops: Vec<usize>,
}

impl Apart {
    pub fn of(step: &Step, graph: &Graph) -> Result<Self> {
        let values = Values::new(graph.nodes(), &vec![false; graph.nodes().len()]);
        let mut apart = Self::default();
        if step.links.is_empty() {
            apart.add(&values, &Link { nodes: step.nodes.clone(), kept: step.kept.clone() })?;
        }
        for link in &step.links {
            apart.add(&values, link)?;
            apart.stops.push(apart.nodes.len() - 1);
        }
        Ok(apart)
    }

    /// A value that the link does not store gets a slot of its own, since other links may compute it too.
    fn add(&mut self, values: &Values, link: &Link) -> Result<()> {
        let slots = values.first_slot + values.nodes.len() + self.nodes.len()..;
        let passing: HashMap<_, _> =
            link.nodes.iter().filter(|at| !link.kept.contains(at)).zip(slots).collect();
        let moved = |tensor: Tensor, producer: Option<usize>| {
            let Some((&&at, &slot)) = producer.and_then(|at| passing.get_key_value(&at)) else {
                return tensor;
            };
            let offset = tensor.place.offset - values.nodes[at].dst().place.offset;
            Tensor::new(tensor.layout, Place::new(slot, offset))
        };
        for &at in &link.nodes {
            let (old, value) = (&values.nodes[at], &values.all[at]);
            let producers = value.producers.iter().enumerate();
            let srcs: Vec<_> =
                producers.map(|(index, &from)| Some(moved(old.src(index)?, from))).collect();
            let node = Node::new(*old.op(), moved(old.dst(), Some(at)), &srcs)?;
            let node = node.with_precision(old.signature().precision());
            let reads = value.reads.iter().filter(|read| link.nodes.contains(&read.0)).count();
            let is_kept = link.kept.contains(&at);
            self.nodes.push(if is_kept { node } else { node.with_readers(reads as u32) });
        }
        Ok(())
    }

    /// Plans these nodes, which `graph` has at any sizes, as the step that they came from.
    pub fn compile(&self, graph: &Graph, target: &Target, is_packed: IsPacked<'_>) -> Plan {
        let ways = vec![Way::Fused; graph.nodes().len()];
        plan(graph, target, is_packed, (&ways, &self.stops), &Plan::default())
    }
}
