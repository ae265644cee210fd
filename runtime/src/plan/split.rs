//! Cuts a graph into runs of nodes on one device, and adds the copies between them.

use std::collections::HashMap;
use std::ops::Range;

use ggbay_core::__private::updates_first;
use ggbay_core::{DType, Layout, Place};

use super::{Access, Assignment, Topology};
use crate::graph::{Origin, Structure, View, Wiring};

/// The graph's storages and then the copies, with the memory that each lies in.
#[derive(Debug)]
pub(super) struct Slabs {
    pub homes: Vec<Home>,
    copies: Vec<Layout>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Home {
    Tensor(Place),
    Pool(usize),
    /// An input that no node has used yet.
    Open,
}

impl Slabs {
    pub fn is_weight(&self, slab: usize) -> bool {
        matches!(self.homes[slab], Home::Tensor(place) if place.weight)
    }

    pub fn layout<'a>(&'a self, graph: &'a Structure, slab: usize) -> &'a Layout {
        match slab.checked_sub(graph.storages.len()) {
            Some(copy) => &self.copies[copy],
            None => &graph.storages[slab].layout,
        }
    }
}

/// A copy of a layout's whole extent from one slab to another.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub from: View,
    pub to: View,
    pub layout: Layout,
    /// No unfinished work can be using the destination.
    pub to_is_idle: bool,
}

pub(super) struct Run {
    pub device: usize,
    pub nodes: Range<usize>,
    pub copies: Vec<Transfer>,
    pub write_back: Vec<Transfer>,
}

pub(super) struct Program {
    pub slabs: Slabs,
    pub runs: Vec<Run>,
    /// For each node, its operands if any of them is a copy.
    rewired: Vec<Option<Box<Wiring>>>,
}

impl Program {
    pub fn wiring<'a>(&'a self, graph: &'a Structure, node: usize) -> &'a Wiring {
        self.rewired[node].as_deref().unwrap_or(&graph.nodes[node].wiring)
    }
}

/// What a write makes stale. Tensors in one buffer may overlap, so they count as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Buffer(usize),
    Slab(usize),
}

/// The bytes that a copy holds, and the pool of the devices that it was made for.
type CopyKey = (View, DType, usize, usize);

struct Splitter<'a> {
    topology: &'a Topology,
    access: &'a [Access],
    slabs: Slabs,
    /// Copies that still equal their source.
    fresh: HashMap<Source, HashMap<CopyKey, View>>,
}

pub(super) fn split(
    graph: &Structure,
    topology: &Topology,
    access: &[Access],
    assignments: &[Assignment],
    stepwise: bool,
) -> Program {
    let homes = graph.storages.iter().map(|storage| match storage.origin {
        Origin::Tensor(place) => Home::Tensor(place),
        Origin::Node(node) => Home::Pool(topology.results[assignments[node].device]),
        Origin::Input => Home::Open,
    });
    let slabs = Slabs { homes: homes.collect(), copies: Vec::new() };
    let mut splitter = Splitter { topology, access, slabs, fresh: HashMap::new() };
    let mut runs: Vec<Run> = Vec::new();
    let mut rewired = vec![None; graph.nodes.len()];

    for (index, node) in graph.nodes.iter().enumerate() {
        let device = assignments[index].device;
        let (mut copies, mut write_back) = (Vec::new(), Vec::new());
        let (wiring, original) = (&mut rewired[index], || Box::new(node.wiring.clone()));
        let in_result = |position| position == 0 && updates_first(node.signature.op());
        let is_written =
            |position| in_result(position) || node.updated().any(|(at, ..)| at == position);
        for (position, view) in node.wiring.srcs.iter().enumerate() {
            if let (Some(view), Some(layout)) = (*view, node.signature.src(position))
                && !splitter.reaches(device, view)
                && !is_written(position)
            {
                let copy = splitter.fetch(device, view, *layout, &mut copies);
                wiring.get_or_insert_with(original).srcs[position] = Some(copy);
            }
        }
        // What the device cannot reach, it writes in a copy of its own, which then goes back.
        let mut borrow = |view: View, layout: Layout| {
            (!splitter.reaches(device, view)).then(|| {
                let fetch = splitter.copy(topology.results[device], view, layout);
                copies.push(fetch);
                write_back.push(Transfer { from: fetch.to, to: view, ..fetch });
                fetch.to
            })
        };
        if let Some(copy) = borrow(node.wiring.dst, *node.signature.dst()) {
            let wiring = wiring.get_or_insert_with(original);
            wiring.dst = copy;
            if in_result(0) {
                wiring.srcs[0] = Some(copy);
            }
        }
        for (position, view, layout) in node.updated() {
            if let Some(copy) = borrow(view, layout) {
                wiring.get_or_insert_with(original).srcs[position] = Some(copy);
            }
        }
        for (view, _) in node.writes().skip(graph.creates(index).into()) {
            splitter.fresh.remove(&splitter.source(view));
        }

        // A run's copies are all made first, so one run for each weight lets them share memory.
        let moves_weight = copies.iter().any(|copy| splitter.slabs.is_weight(copy.from.storage));
        let joins = |run: &Run| run.device == device && run.write_back.is_empty();
        match runs.last_mut() {
            Some(run) if joins(run) && !moves_weight && !stepwise => {
                run.nodes.end += 1;
                run.copies.append(&mut copies);
                run.write_back = write_back;
            }
            _ => runs.push(Run { device, nodes: index..index + 1, copies, write_back }),
        }
    }
    let mut slabs = splitter.slabs;
    for home in slabs.homes.iter_mut().filter(|home| matches!(home, Home::Open)) {
        *home = Home::Pool(topology.arrivals[topology.devices.len() - 1]);
    }
    Program { slabs, runs, rewired }
}

impl Splitter<'_> {
    /// Whether a device can use a view where it lies. An input settles with its first user.
    fn reaches(&mut self, device: usize, view: View) -> bool {
        match &mut self.slabs.homes[view.storage] {
            Home::Tensor(place) => self.access[place.slot].allows(device),
            Home::Pool(pool) => self.topology.pools[*pool].access.allows(device),
            home @ Home::Open => {
                *home = Home::Pool(self.topology.arrivals[device]);
                true
            }
        }
    }

    fn source(&self, view: View) -> Source {
        match self.slabs.homes[view.storage] {
            Home::Tensor(place) => Source::Buffer(place.slot),
            _ => Source::Slab(view.storage),
        }
    }

    /// A copy of a view for a device to read, made now unless there is one.
    fn fetch(
        &mut self,
        device: usize,
        view: View,
        layout: Layout,
        copies: &mut Vec<Transfer>,
    ) -> View {
        let (source, results) = (self.source(view), self.topology.results[device]);
        let key = (view, layout.dtype(), layout.extent(), results);
        if let Some(&copy) = self.fresh.get(&source).and_then(|copies| copies.get(&key)) {
            return copy;
        }
        // Weights are too large to keep a copy of each for the whole run.
        let is_weight = self.slabs.is_weight(view.storage);
        let pool = if is_weight { results } else { self.topology.arrivals[device] };
        let transfer = self.copy(pool, view, layout);
        self.fresh.entry(source).or_default().insert(key, transfer.to);
        copies.push(transfer);
        transfer.to
    }

    fn copy(&mut self, pool: usize, from: View, layout: Layout) -> Transfer {
        self.slabs.homes.push(Home::Pool(pool));
        self.slabs.copies.push(layout);
        let to = View { storage: self.slabs.homes.len() - 1, offset: 0 };
        Transfer { from, to, layout, to_is_idle: self.topology.pools[pool].sets > 1 }
    }
}
