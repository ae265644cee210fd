//! Hands a backend the same [`Graph`] for as long as the host's graph does not change.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use ggbay_core::{Buffer, Graph, Result};
use rustc_hash::FxBuildHasher;

use super::buffer::{Attached, BufferState};
use super::convert::{Converted, HostGraph, Seen, Slot};
use super::host::Host;
use super::weights::holds_weights;
use crate::abi::{RawBuffer, RawGraph};
use crate::cache::Cache;

#[derive(Default)]
pub(super) struct GraphCache(Cache<Entry>);

struct Entry {
    graph: Graph,
    uid: u64,
    slots: Vec<Known>,
    nodes: Vec<Seen>,
    leaves: Vec<Seen>,
}

/// A buffer, without keeping it alive.
struct Known {
    raw: *mut RawBuffer,
    weights: bool,
    base: usize,
    size: usize,
    own: Option<Weak<BufferState>>,
}

impl GraphCache {
    /// The host's graph as ours, with its buffers.
    ///
    /// # Safety
    /// The graph is null, or it and its tensors and their buffers are live.
    pub unsafe fn get(
        &mut self,
        host: &Host,
        raw: *const RawGraph,
    ) -> Result<(Graph, Vec<Arc<dyn Buffer>>)> {
        // SAFETY: the caller's promise.
        let given = unsafe { HostGraph::new(host, raw)? };
        let key = key(&given);
        let known = self.0.find(key, |entry| {
            // SAFETY: a graph that matches names the entry's buffers, so they are live.
            let attached = entry.matches(host, &given).then(|| unsafe { entry.attach(host) })??;
            entry.uid = given.uid;
            Some((entry.graph.clone(), attached))
        });
        let (graph, attached) = match known {
            Some(known) => known,
            None => {
                let Converted { graph, slots, nodes, leaves } = given.convert(host)?;
                let known = slots.iter().map(Known::new).collect();
                let entry =
                    Entry { graph: graph.clone(), uid: given.uid, slots: known, nodes, leaves };
                self.0.insert(key, given.nodes.len(), entry);
                (graph, slots.into_iter().map(|slot| slot.attached).collect())
            }
        };
        attached
            .iter()
            .filter_map(|attached| attached.own.as_ref())
            .try_for_each(|own| own.check())?;
        Ok((graph, attached.into_iter().map(|attached| attached.buffer).collect()))
    }
}

/// Tells most graphs apart by a few of their nodes. Hosts build one after another in one place.
fn key(graph: &HostGraph<'_>) -> u64 {
    let count = graph.nodes.len();
    let sample = [0, count / 2, count.wrapping_sub(1)].map(|index| {
        // SAFETY: a live graph's nodes are null or live.
        let fields = &unsafe { graph.nodes.get(index)?.as_ref() }?.fields;
        Some((fields.op, fields.shape, fields.params, fields.srcs[0], fields.data))
    });
    FxBuildHasher.hash_one((count, sample))
}

impl Entry {
    fn matches(&self, host: &Host, given: &HostGraph<'_>) -> bool {
        if given.nodes.len() != self.nodes.len() || self.slots.iter().any(Known::was_freed) {
            return false;
        }
        let numbered = given.uid != 0 && given.uid == self.uid;
        // We hear when our own buffers are freed, so a number is enough where there are no others.
        if numbered
            && host.meanings().frozen_graphs
            && self.slots.iter().all(|slot| slot.own.is_some())
        {
            return true;
        }
        // SAFETY: an address is followed only once it has been found in the live graph: as a node,
        // or as a source of an unchanged node.
        let unchanged = |seen: &Seen| unsafe { (*seen.tensor).fields == seen.fields };
        // The same nodes under the same number have the same readers, which are slow to look up.
        let mut nodes = self.nodes.iter().zip(given.nodes);
        nodes.all(|(seen, &node)| {
            seen.tensor == node.cast_const()
                && unchanged(seen)
                && (numbered || given.uses(node) == seen.uses)
        }) && self.leaves.iter().all(unchanged)
    }

    /// The buffers, if they are what they were.
    ///
    /// # Safety
    /// Their addresses are those of live buffers.
    unsafe fn attach(&self, host: &Host) -> Option<Vec<Attached>> {
        let attach = |known: &Known| {
            // SAFETY: the caller's promise.
            let now = unsafe { Attached::new(host, known.raw) }.ok()?;
            // SAFETY: the caller's promise.
            let weights = unsafe { holds_weights(host, known.raw, &now) };
            let same = (weights, now.base, now.buffer.size())
                == (known.weights, known.base, known.size)
                && now.own.as_ref().map(Arc::as_ptr) == known.own.as_ref().map(Weak::as_ptr);
            same.then_some(now)
        };
        self.slots.iter().map(attach).collect()
    }
}

impl Known {
    fn new(Slot { raw, weights, attached }: &Slot) -> Self {
        let own = attached.own.as_ref().map(Arc::downgrade);
        Self {
            raw: *raw,
            weights: *weights,
            base: attached.base,
            size: attached.buffer.size(),
            own,
        }
    }

    fn was_freed(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.strong_count() == 0)
    }
}
