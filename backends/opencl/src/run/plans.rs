//! A backend's plans, since hosts send the same or nearly the same graphs again and again.
//!
//! A plan names no buffer, so it serves any that are bound to its graph. A new graph is patched
//! from the latest of the same structure: the same ops, types and weights, at any sizes and offsets.

use std::hash::{Hash, Hasher};

use fastrand::Rng;
use ggbay_compiler::Plan;
use ggbay_core::__private::{Setting, encode};
use ggbay_core::{Graph, Result};
use rustc_hash::{FxHashMap, FxHasher};

use super::{Kernels, Packed, Prepared};
use crate::driver::Session;

/// The nodes of all plans, beyond which some are dropped. The latest always stays.
const MAX_NODES: usize = 1 << 15;

/// What a graph hashes to: whole, and by its structure alone.
#[derive(Debug, Clone, Copy)]
struct Key {
    whole: u64,
    structure: u64,
}

impl Key {
    fn of(graph: &Graph) -> Self {
        let (mut whole, mut structure) = (FxHasher::default(), FxHasher::default());
        for node in graph.nodes() {
            node.op().name().hash(&mut structure);
            let params = encode(node.op(), Setting::default());
            (params, node.signature().precision(), node.readers()).hash(&mut whole);
            for tensor in node.srcs().chain([node.dst()]) {
                (tensor.layout.dtype(), tensor.place.weight.then_some(tensor.place))
                    .hash(&mut structure);
                tensor.hash(&mut whole);
            }
        }
        structure.finish().hash(&mut whole);
        Self { whole: whole.finish(), structure: structure.finish() }
    }
}

/// A plan, and what it takes for granted about its graph's buffers.
pub(crate) struct Cached {
    pub(crate) prepared: Prepared,
    pub(crate) packed: Packed,
    /// Each slot's buffer and its count of changes in layout, when `packed` last held.
    pub(crate) stamps: Vec<(u64, u64)>,
    structure: u64,
}

#[derive(Default)]
pub(crate) struct Plans {
    kernels: Kernels,
    /// By the whole hash, which the next two give for a graph's id and for a structure.
    all: FxHashMap<u64, Cached>,
    by_id: FxHashMap<u64, u64>,
    latest: FxHashMap<u64, u64>,
    /// The keys of `all`, in no order.
    hashes: Vec<u64>,
    nodes: usize,
}

impl Plans {
    /// The plan of this very graph, and the objects to run it with.
    pub(crate) fn find(&mut self, graph: &Graph) -> Option<(&mut Cached, &mut Kernels)> {
        let hash = self.by_id.get(&graph.id()).copied().unwrap_or_else(|| Key::of(graph).whole);
        let cached = self.all.get_mut(&hash).filter(|cached| cached.prepared.graph == *graph)?;
        if cached.prepared.graph.id() != graph.id() {
            self.by_id.remove(&std::mem::replace(&mut cached.prepared.graph, graph.clone()).id());
            self.by_id.insert(graph.id(), hash);
        }
        Some((cached, &mut self.kernels))
    }

    /// Keeps the plan that `make` gives, from the one to patch.
    pub(crate) fn add(
        &mut self,
        session: &Session,
        graph: &Graph,
        (packed, stamps): (Packed, Vec<(u64, u64)>),
        make: impl FnOnce(&Packed, &Plan) -> Result<Plan>,
    ) -> Result<()> {
        let Key { whole, structure } = Key::of(graph);
        let base = self.latest.get(&structure).map(|hash| self.all[hash].prepared.plan());
        let how = if base.is_some() { "patching" } else { "making" };
        log::trace!("{}: {how} a plan for {} nodes", session.name, graph.nodes().len());
        let plan = make(&packed, base.unwrap_or(&Plan::default()))?;
        let prepared = Prepared::new(session, &mut self.kernels, graph.clone(), plan, structure)?;

        if self.all.contains_key(&whole) {
            self.hashes.retain(|&hash| hash != whole);
            self.forget(whole);
        }
        self.nodes += graph.nodes().len();
        // Dropping the longest unused would lose every plan of a cycle that is one too long.
        let mut victims = Rng::with_seed(whole ^ self.hashes.last().unwrap_or(&0));
        while self.nodes > MAX_NODES && !self.hashes.is_empty() {
            let hash = self.hashes.swap_remove(victims.usize(..self.hashes.len()));
            self.forget(hash);
        }
        self.hashes.push(whole);
        self.by_id.insert(graph.id(), whole);
        self.latest.insert(structure, whole);
        self.all.insert(whole, Cached { prepared, packed, stamps, structure });
        Ok(())
    }

    fn forget(&mut self, hash: u64) {
        let Some(Cached { prepared, structure, .. }) = self.all.remove(&hash) else { return };
        self.nodes -= prepared.graph.nodes().len();
        self.by_id.remove(&prepared.graph.id());
        if self.latest.get(&structure) == Some(&hash) {
            self.latest.remove(&structure);
        }
    }
}
