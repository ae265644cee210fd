//! Works out how long each value lives, and where in its pool it lies.

use ggbay_core::__private::traits;
use ggbay_core::{Result, Signature};

use super::split::{Home, Program, Transfer};
use super::{Location, Slot, Topology};
use crate::alloc::{self, Block, Limits, Span};
use crate::graph::{Origin, Structure, Wiring};

/// What a plan needs of one pool.
#[derive(Debug)]
pub(crate) struct PoolUse {
    pub chunks: Vec<usize>,
    /// The most bytes that are live at once.
    pub peak: usize,
}

pub(super) struct Placement {
    /// By slab.
    pub locations: Vec<Location>,
    /// By slab: how often it is read, unless it must be stored whatever reads it.
    pub readers: Vec<Option<u32>>,
    pub pools: Vec<PoolUse>,
}

const FOREVER: usize = usize::MAX;

enum Step<'a> {
    Transfer(&'a Transfer),
    Node(usize),
}

/// The program's steps in order, counted from 1: inputs are written at 0.
fn steps(program: &Program) -> impl Iterator<Item = (usize, Step<'_>)> {
    (1..).zip(program.runs.iter().flat_map(|run| {
        let copies = run.copies.iter().map(Step::Transfer);
        let write_back = run.write_back.iter().map(Step::Transfer);
        copies.chain(run.nodes.clone().map(Step::Node)).chain(write_back)
    }))
}

/// For each slab, its last use and its readers.
fn uses(graph: &Structure, program: &Program) -> (Vec<usize>, Vec<Option<u32>>) {
    let mut last = vec![0; program.slabs.homes.len()];
    let mut readers = vec![None; program.slabs.homes.len()];
    for (time, step) in steps(program) {
        let mut read = |slab: usize| {
            last[slab] = time;
            readers[slab] = readers[slab].map(|count: u32| count + 1);
        };
        let (written, created) = match step {
            Step::Transfer(transfer) => {
                read(transfer.from.storage);
                (transfer.to.storage, false)
            }
            Step::Node(node) => {
                let wiring = program.wiring(graph, node);
                wiring.srcs().for_each(|view| read(view.storage));
                let updated = graph.nodes[node].updated().filter_map(|(at, ..)| wiring.srcs[at]);
                updated.for_each(|view| readers[view.storage] = None);
                (wiring.dst.storage, graph.creates(node))
            }
        };
        (last[written], readers[written]) = (time, created.then_some(0));
    }
    for (slab, _) in graph.storages.iter().enumerate().filter(|(_, storage)| storage.output) {
        (last[slab], readers[slab]) = (FOREVER, None);
    }
    (last, readers)
}

/// The slabs that a node could overwrite with its result, if nothing later reads them.
fn parents<'a>(signature: &'a Signature, wiring: &'a Wiring) -> impl Iterator<Item = usize> + 'a {
    let sources = || wiring.srcs.iter().zip(signature.srcs()).enumerate();
    let limit = traits(signature.op()).in_place;
    let coincides = move |position: usize, offset: usize, layout| {
        position < limit && offset == 0 && layout == Some(*signature.dst())
    };
    wiring.srcs().take(limit).map(|view| view.storage).filter(move |&slab| {
        sources().all(|(position, (view, &layout))| {
            view.is_none_or(|view| view.storage != slab || coincides(position, view.offset, layout))
        })
    })
}

/// Sorts slabs into the blocks of their pools.
struct Blocks<'a> {
    graph: &'a Structure,
    program: &'a Program,
    topology: &'a Topology,
    limits: Vec<Limits<'a>>,
    last: Vec<usize>,
    by_pool: Vec<Vec<Block>>,
    /// The pool and block of each slab that has been born.
    of_slab: Vec<Option<(usize, usize)>>,
}

impl Blocks<'_> {
    /// Gives a slab memory from `time` on: that of a parent which dies now, or its own.
    fn birth(
        &mut self,
        slab: usize,
        time: usize,
        parents: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let Home::Pool(pool) = self.program.slabs.homes[slab] else { return Ok(()) };
        if self.of_slab[slab].is_some() {
            return Ok(());
        }
        let mut size = self.limits[pool].size_of(self.program.slabs.layout(self.graph, slab))?;
        if let Some(Origin::Node(node)) = self.graph.storages.get(slab).map(|slab| slab.origin) {
            size = size.max(self.limits[pool].size_of_result(&self.graph.nodes[node].signature)?);
        }
        let (first, last) =
            if self.topology.pools[pool].sets > 1 { (0, FOREVER) } else { (time, self.last[slab]) };
        let blocks = &mut self.by_pool[pool];
        let dying = parents.filter_map(|parent| self.of_slab[parent]).filter(|&(home, block)| {
            let ends_now = |span: &Span| span.last == time && span.size >= size;
            home == pool && blocks[block].last().is_some_and(ends_now)
        });
        // The oldest, so that a residual stream stays in one place.
        let block = match dying.min() {
            Some((_, block)) => {
                match blocks[block].last_mut() {
                    Some(span) if span.size == size => span.last = last,
                    _ if last > time => blocks[block].push(Span { first: time + 1, last, size }),
                    _ => {}
                }
                block
            }
            None => {
                blocks.push(vec![Span { first, last, size }]);
                blocks.len() - 1
            }
        };
        self.of_slab[slab] = Some((pool, block));
        Ok(())
    }
}

pub(super) fn place(
    graph: &Structure,
    topology: &Topology,
    program: &Program,
) -> Result<Placement> {
    let (last, readers) = uses(graph, program);
    let mut blocks = Blocks {
        graph,
        program,
        topology,
        limits: topology.pools.iter().map(|pool| Limits::of(&*pool.buffer_type)).collect(),
        last,
        by_pool: vec![Vec::new(); topology.pools.len()],
        of_slab: vec![None; program.slabs.homes.len()],
    };
    for slab in (0..graph.storages.len()).filter(|&s| graph.storages[s].origin == Origin::Input) {
        blocks.birth(slab, 0, std::iter::empty())?;
    }
    for (time, step) in steps(program) {
        match step {
            Step::Transfer(copy) => blocks.birth(copy.to.storage, time, std::iter::empty())?,
            Step::Node(node) => {
                let wiring = program.wiring(graph, node);
                let parents = parents(&graph.nodes[node].signature, wiring);
                blocks.birth(wiring.dst.storage, time, parents)?;
            }
        }
    }

    let packings = blocks.by_pool.iter().zip(&blocks.limits);
    let packings = packings.map(|(blocks, limits)| alloc::pack(blocks, limits.cap));
    let packings = packings.collect::<Result<Vec<_>>>()?;
    let locations = program.slabs.homes.iter().zip(&blocks.of_slab).map(|(home, block)| {
        if let Home::Tensor(place) = home {
            return Location { slot: Slot::Tensor(place.slot), offset: place.offset };
        }
        let (pool, block) = block.expect("a slab in a pool is an input or is written by a step");
        let spot = packings[pool].0.spots[block];
        Location { slot: Slot::Chunk { pool, chunk: spot.chunk }, offset: spot.offset }
    });
    let locations = locations.collect();
    let pools =
        packings.into_iter().map(|(packing, peak)| PoolUse { chunks: packing.chunks, peak });
    Ok(Placement { locations, readers, pools: pools.collect() })
}
