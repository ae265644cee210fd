//! The host's tensors and graphs as ours.

use ggbay_core::op::Precision;
use ggbay_core::{Error, Graph, Layout, Node, Op, Place, Result, Signature, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::buffer::{self, Attached};
use super::host::Host;
use super::weights::{holds_weights, note_changes};
use crate::abi::*;
use crate::ops::{self, Numbering};

/// The most nodes in one graph, views included. The largest models have some tens of thousands.
pub(super) const MAX_NODES: usize = 1 << 20;

/// An op with its sources, up to the last that is present.
struct Decoded<'a> {
    op: Op,
    precision: Precision,
    count: usize,
    srcs: [Option<&'a RawTensor>; MAX_SOURCES],
    layouts: [Option<Layout>; MAX_SOURCES],
}

/// # Safety
/// The tensor's sources are null or live.
unsafe fn decode<'a>(numbering: &Numbering, fields: &'a Fields) -> Result<Decoded<'a>> {
    let (op, precision, srcs) = numbering.decode(fields)?;
    // SAFETY: the caller's promise.
    let srcs = srcs.map(|src| unsafe { src.as_ref() });
    let count = srcs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let mut layouts = [None; MAX_SOURCES];
    for (layout, src) in layouts.iter_mut().zip(&srcs[..count]) {
        *layout = src.map(|src| src.fields.layout()).transpose()?;
    }
    ops::modernize(&op, &mut layouts);
    Ok(Decoded { op, precision, count, srcs, layouts })
}

/// # Safety
/// The tensor's sources are null or live.
pub(super) unsafe fn signature(numbering: &Numbering, fields: &Fields) -> Result<Signature> {
    // SAFETY: the caller's promise.
    unsafe {
        let Decoded { op, precision, count, layouts, .. } = decode(numbering, fields)?;
        Ok(Signature::new(op, fields.layout()?, &layouts[..count])?.with_precision(precision))
    }
}

/// A tensor as it was when its graph was converted.
pub(super) struct Seen {
    pub tensor: *const RawTensor,
    pub fields: Fields,
    /// How often the whole graph reads it, if it is a node and the host says.
    pub uses: Option<u32>,
}

/// A buffer that a graph names.
pub(super) struct Slot {
    pub raw: *mut RawBuffer,
    pub weights: bool,
    pub attached: Attached,
}

/// A graph, and everything that it was made from.
pub(super) struct Converted {
    pub graph: Graph,
    pub slots: Vec<Slot>,
    pub nodes: Vec<Seen>,
    /// The sources that are not nodes of this graph.
    pub leaves: Vec<Seen>,
}

/// A host's graph, for the length of one call.
pub(super) struct HostGraph<'a> {
    pub nodes: &'a [*mut RawTensor],
    uses: Option<&'a UseCounts>,
    /// 0 if there is none.
    pub uid: u64,
}

impl<'a> HostGraph<'a> {
    /// # Safety
    /// The graph is null, or it and its tensors and their buffers are live for `'a`.
    pub unsafe fn new(host: &Host, raw: *const RawGraph) -> Result<Self> {
        let features = host.meanings().graphs;
        // SAFETY: the caller's promise; the probe found which fields the host's graphs have.
        unsafe {
            let graph = raw.as_ref().ok_or(Error::Invalid("the graph is a null pointer".into()))?;
            let nodes = match graph.node_count as usize {
                0 => &[],
                count @ ..=MAX_NODES if !graph.nodes.is_null() => {
                    std::slice::from_raw_parts(graph.nodes, count)
                }
                _ => {
                    let count = graph.node_count;
                    let why = format!("a graph of {count} nodes has none, or over {MAX_NODES}");
                    return Err(Error::Invalid(why));
                }
            };
            let uid = if features.uid { (*raw.cast::<NumberedGraph>()).uid } else { 0 };
            Ok(Self { nodes, uses: features.use_counts.then_some(&graph.uses), uid })
        }
    }

    pub fn uses(&self, tensor: *const RawTensor) -> Option<u32> {
        // SAFETY: the table is a live graph's.
        unsafe { self.uses?.get(tensor) }
    }

    pub fn convert(&self, host: &Host) -> Result<Converted> {
        let mut seen = Vec::with_capacity(self.nodes.len());
        let mut index_of = FxHashMap::with_capacity_and_hasher(self.nodes.len(), <_>::default());
        for (index, &tensor) in self.nodes.iter().enumerate() {
            // SAFETY: a live graph's nodes are live.
            let fields = unsafe { tensor.as_ref() }.ok_or_else(buffer::no_tensor)?.fields;
            seen.push(Seen { tensor, fields, uses: self.uses(tensor) });
            index_of.insert(tensor, index);
        }
        let readers = readers(host, &seen, &index_of);
        let (numbering, flagged) = (host.numbering(), host.meanings().graphs.compute_flag);
        let mut placer = Placer { host, slots: Vec::new(), last: 0 };
        let (mut nodes, mut leaves) = (Vec::with_capacity(seen.len()), Vec::new());
        let mut listed: FxHashSet<_> = index_of.into_keys().collect();
        let computes = |fields: &Fields| {
            let skipped = flagged && fields.flags & FLAG_COMPUTE == 0;
            !(skipped || fields.is_empty() || numbering.is_view(fields.op))
        };
        // SAFETY: a live graph's tensors are live.
        unsafe { note_changes(seen.iter().map(|seen| &seen.fields).filter(|it| computes(it))) };
        for (Seen { tensor, fields, .. }, readers) in seen.iter().zip(readers) {
            if !computes(fields) {
                continue;
            }
            // SAFETY: a live graph's tensors and buffers are live.
            unsafe {
                let node = placer.node(fields).map_err(|error| match error {
                    Error::Unsupported(what) => {
                        Error::Unsupported(format!("{what}, at {}", RawTensor::label(*tensor)))
                    }
                    error => error,
                })?;
                nodes.push(match readers {
                    Some(count) if fields.view_src.is_null() => node.with_readers(count),
                    _ => node,
                });
                let outside =
                    fields.srcs.iter().filter(|&&src| !src.is_null() && listed.insert(src));
                leaves.extend(outside.map(|&tensor| Seen {
                    tensor,
                    fields: (*tensor).fields,
                    uses: None,
                }));
            }
        }
        Ok(Converted { graph: Graph::new(nodes)?, slots: placer.slots, nodes: seen, leaves })
    }
}

/// For each node, how many sources of the whole graph read its result, through views or not; or
/// `None` if something else may.
fn readers(
    host: &Host,
    nodes: &[Seen],
    index_of: &FxHashMap<*mut RawTensor, usize>,
) -> Vec<Option<u32>> {
    let numbering = host.numbering();
    let direct = |Seen { tensor, fields, uses }: &Seen| {
        // A cast names itself as its destination, which ggml counts as a use.
        let uses =
            uses.and_then(|uses| uses.checked_sub((fields.srcs[1].cast_const() == *tensor).into()));
        uses.filter(|&uses| uses > 0 && fields.flags & FLAG_OUTPUT == 0)
    };
    let mut readers: Vec<_> = nodes.iter().map(direct).collect();
    // A host that stops after a product may look at its sources, as importance matrices do.
    if let Some(Seen { fields, .. }) = nodes.last().filter(|_| host.is_ggml())
        && ["MUL_MAT", "MUL_MAT_ID"].map(|name| numbering.number(name)).contains(&Some(fields.op))
    {
        fields.srcs.iter().filter_map(|src| index_of.get(src)).for_each(|&src| readers[src] = None);
    }
    for (index, Seen { fields, .. }) in nodes.iter().enumerate().rev() {
        if let Some(&viewed) =
            numbering.is_view(fields.op).then(|| index_of.get(&fields.srcs[0])).flatten()
        {
            let through = readers[index].filter(|_| viewed < index);
            readers[viewed] =
                readers[viewed].zip(through).and_then(|(all, view)| all.checked_add(view - 1));
        }
    }
    readers
}

/// Numbers buffers in the order of their first use.
struct Placer<'a> {
    host: &'a Host,
    slots: Vec<Slot>,
    last: usize,
}

impl Placer<'_> {
    /// # Safety
    /// The tensor's sources and all their buffers are null or live.
    unsafe fn node(&mut self, fields: &Fields) -> Result<Node> {
        // SAFETY: the caller's promise.
        unsafe {
            let Decoded { op, precision, count, srcs, layouts } =
                decode(self.host.numbering(), fields)?;
            let mut placed = [None; MAX_SOURCES];
            for index in 0..count {
                if let (Some(src), Some(layout)) = (srcs[index], layouts[index]) {
                    // An empty tensor may have no memory at all.
                    let place =
                        if layout.is_empty() { Place::default() } else { self.place(&src.fields)? };
                    placed[index] = Some(Tensor::new(layout, place));
                }
            }
            let dst = Tensor::new(fields.layout()?, self.place(fields)?);
            Ok(Node::new(op, dst, &placed[..count])?.with_precision(precision))
        }
    }

    unsafe fn place(&mut self, fields: &Fields) -> Result<Place> {
        // SAFETY: as in `node`.
        let raw = unsafe { fields.home() };
        if self.slots.get(self.last).is_none_or(|slot| slot.raw != raw) {
            self.last =
                self.slots.iter().position(|slot| slot.raw == raw).unwrap_or(self.slots.len());
        }
        if self.last == self.slots.len() {
            // SAFETY: as in `node`; attaching fails for a null buffer.
            self.slots.push(unsafe {
                let attached = Attached::new(self.host, raw)?;
                Slot { raw, weights: holds_weights(self.host, raw, &attached), attached }
            });
        }
        let slot = &self.slots[self.last];
        let mut place = Place::new(self.last, buffer::offset(fields, slot.attached.base)?);
        place.weight = slot.weights || (fields.flags & FLAG_WEIGHT != 0 && !self.host.is_ggml());
        Ok(place)
    }
}
