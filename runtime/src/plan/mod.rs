//! Turns a graph into what devices run: assign nodes, split, place values in memory, lower.

mod assign;
mod place;
mod split;
mod topology;

use std::collections::HashMap;
use std::ops::Range;

use ggbay_core::{Graph, Layout, Node, Place, Region, Result, Tensor};

pub(crate) use assign::{Assignment, Reason};
pub(crate) use place::PoolUse;
pub(crate) use split::Transfer;
pub(crate) use topology::{Access, Topology};

use crate::graph::{Structure, View};
use place::Placement;
use split::{Program, Slabs};

/// A buffer that a plan uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    /// One of the graph's own buffers.
    Tensor(usize),
    Chunk {
        pool: usize,
        chunk: usize,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Location {
    pub slot: Slot,
    pub offset: usize,
}

/// Nodes that one device runs in one go.
#[derive(Debug)]
pub(crate) struct Split {
    pub device: usize,
    pub nodes: Range<usize>,
    /// What is copied in first.
    pub copies: Vec<Transfer>,
    /// What the last node writes, if it belongs in memory that the device cannot reach.
    pub write_back: Vec<Transfer>,
    pub graph: Graph,
    /// The buffers to bind the graph to.
    pub slots: Vec<Slot>,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub assignments: Vec<Assignment>,
    pub splits: Vec<Split>,
    pub pools: Vec<PoolUse>,
    /// Who can reach each of the graph's own buffers.
    pub buffers: Vec<Access>,
    slabs: Slabs,
    locations: Vec<Location>,
}

impl Plan {
    /// `access` describes the graph's own buffers. With `stepwise`, each node is a split.
    pub fn new(
        graph: &Structure,
        topology: &Topology,
        access: &[Access],
        stepwise: bool,
    ) -> Result<Self> {
        let assignments = assign::assign(graph, topology, access)?;
        let program = split::split(graph, topology, access, &assignments, stepwise);
        let placement = place::place(graph, topology, &program)?;
        let lower = |nodes: &Range<usize>| lower(graph, &program, &placement, nodes.clone());
        let lowered = program.runs.iter().map(|run| lower(&run.nodes));
        let lowered = lowered.collect::<Result<Vec<_>>>()?;
        let splits = program.runs.into_iter().zip(lowered).map(|(run, (graph, slots))| Split {
            device: run.device,
            nodes: run.nodes,
            copies: run.copies,
            write_back: run.write_back,
            graph,
            slots,
        });
        let Placement { locations, pools, .. } = placement;
        let (splits, buffers) = (splits.collect(), access.to_vec());
        Ok(Self { assignments, splits, pools, buffers, slabs: program.slabs, locations })
    }

    /// Who can reach a view where it lies.
    pub fn access(&self, view: View, topology: &Topology) -> Access {
        match self.locations[view.storage].slot {
            Slot::Tensor(slot) => self.buffers[slot],
            Slot::Chunk { pool, .. } => topology.pools[pool].access,
        }
    }

    pub fn locate(&self, view: View, layout: Layout) -> (Slot, Region) {
        let Location { slot, offset } = self.locations[view.storage];
        (slot, Region::new(layout, offset + view.offset))
    }

    /// Every tensor that the plan places in a chunk.
    pub fn placed(&self, graph: &Structure) -> impl Iterator<Item = (Slot, Region)> {
        (self.locations.iter().enumerate())
            .filter(|(_, location)| matches!(location.slot, Slot::Chunk { .. }))
            .map(|(slab, at)| (at.slot, Region::new(*self.slabs.layout(graph, slab), at.offset)))
    }
}

/// The nodes of one split as a backend takes them, with the buffers that they name.
fn lower(
    graph: &Structure,
    program: &Program,
    placement: &Placement,
    nodes: Range<usize>,
) -> Result<(Graph, Vec<Slot>)> {
    let mut slots = Vec::new();
    let mut numbers = HashMap::new();
    let mut tensor = |view: View, layout: Layout| {
        let Location { slot, offset } = placement.locations[view.storage];
        let number = *numbers.entry(slot).or_insert_with(|| {
            slots.push(slot);
            slots.len() - 1
        });
        let place = if program.slabs.is_weight(view.storage) { Place::weight } else { Place::new };
        Tensor::new(layout, place(number, offset + view.offset))
    };
    let mut lowered = Vec::with_capacity(nodes.len());
    let mut srcs = Vec::new();
    for index in nodes {
        let (signature, wiring) = (&graph.nodes[index].signature, program.wiring(graph, index));
        let operands = wiring.srcs.iter().zip(signature.srcs());
        srcs.clear();
        srcs.extend(operands.map(|(&view, &layout)| Some(tensor(view?, layout?))));
        let node = Node::new(*signature.op(), tensor(wiring.dst, *signature.dst()), &srcs)?
            .with_precision(signature.precision());
        lowered.push(match placement.readers[wiring.dst.storage] {
            Some(count) => node.with_readers(count),
            None => node,
        });
    }
    Ok((Graph::new(lowered)?, slots))
}
