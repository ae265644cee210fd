//! Our graphs as ggml's.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use ggbay_core::{Bound, Error, Node, Region, Result, Tensor};
use rustc_hash::FxHashMap;

use super::bindable::Bindable;
use super::buffer::{Shared, Shown};
use super::dataflow;
use super::dialect::Dialect;
use super::host::Lent;
use super::link::Link;
use super::questions::{set_op, stand_in, supports_op};
use crate::abi::*;
use crate::ggml::GraphContext;

/// A graph that a plugin can compute, while the buffers that it was built for live.
pub(super) struct Built {
    container: Container,
    serial: u32,
    _tensors: Vec<Shared>,
    _lent: Vec<Pinned<Lent>>,
}

// SAFETY: nothing in it changes once it is built, but for what a backend does while it computes.
unsafe impl Send for Built {}
// SAFETY: as for `Send`.
unsafe impl Sync for Built {}

enum Container {
    /// ggml's backends read more of a graph than we know of, so their own ggml makes it.
    Stock(GraphContext),
    Native(Box<NativeGraph>),
}

impl Built {
    pub fn new(device: &Link, bound: Bound<'_>) -> Result<Self> {
        let nodes = bound.graph().nodes();
        let mut builder = Builder {
            device,
            bound,
            slots: <_>::default(),
            leaves: <_>::default(),
            tensors: Vec::new(),
            order: Vec::new(),
        };
        let flow = dataflow::trace(nodes);
        let mut results = Vec::with_capacity(nodes.len());
        for ((node, producers), escapes) in nodes.iter().zip(&flow.producers).zip(flow.escapes) {
            // ggml's backends abort on an op that they would have declined.
            if matches!(device.dialect, Dialect::Stock(_)) && !supports_op(device, node.signature())
            {
                return Err(Error::Unsupported(format!("{} on {}", node.signature(), device.name)));
            }
            let mut srcs = [null_mut(); MAX_SOURCES];
            for (index, producer) in producers.iter().enumerate() {
                srcs[index] = match (node.src(index), producer) {
                    (None, _) => continue,
                    (Some(src), None) => builder.leaf(&src)?,
                    (Some(src), &Some(from)) => {
                        builder.view(&src, &nodes[from].dst(), results[from])?
                    }
                };
            }
            if let Some(index) = stand_in(node.signature()) {
                srcs[index] = builder.leaf(&node.dst())?;
            }
            results.push(builder.node(node, srcs, escapes)?);
        }
        let Builder { slots, tensors, order, .. } = builder;
        let container = match device.dialect {
            Dialect::Stock(ggml) => {
                let context = ggml.contexts.graph(tensors.len().max(1), 0);
                let context =
                    context.ok_or_else(|| device.failed("ggml_init", "it gave no context"))?;
                // SAFETY: `Built` keeps the tensors, and the graph has room for all of them.
                order.into_iter().for_each(|node| unsafe { context.push(node) });
                Container::Stock(context)
            }
            _ => Container::Native(NativeGraph::new(order)?),
        };
        let lent = slots.into_values().filter_map(|slot| match slot {
            Bindable::Lent(room, _) => Some(room),
            Bindable::Own(_) => None,
        });
        static BUILT: AtomicU32 = AtomicU32::new(0);
        let serial = BUILT.fetch_add(1, Ordering::Relaxed);
        Ok(Self { container, serial, _tensors: tensors, _lent: lent.collect() })
    }

    /// Lets `compute` hand the graph to the device that it was built for.
    ///
    /// # Safety
    /// No other thread is using the graph.
    pub unsafe fn send<T>(&self, device: &Link, compute: impl FnOnce(*mut RawGraph) -> T) -> T {
        let raw = match &self.container {
            Container::Stock(context) => context.graph,
            Container::Native(native) => native.graph.get().cast(),
        };
        let Some(remote) = &device.remote else { return compute(raw) };
        remote.send(self.serial, |uid| {
            if device.dialect.meanings().graphs.uid {
                // SAFETY: this ggml's graphs have a number, and the caller's promise.
                unsafe { (*raw.cast::<NumberedGraph>()).uid = uid };
            }
            compute(raw)
        })
    }
}

struct Builder<'a> {
    device: &'a Link,
    bound: Bound<'a>,
    slots: FxHashMap<usize, Bindable<'a>>,
    leaves: FxHashMap<Tensor, *mut RawTensor>,
    tensors: Vec<Shared>,
    /// The nodes, views included.
    order: Vec<*mut RawTensor>,
}

fn region(tensor: &Tensor) -> Region {
    Region::new(tensor.layout, tensor.place.offset)
}

impl<'a> Builder<'a> {
    fn slot(&mut self, tensor: &Tensor) -> Result<&Bindable<'a>> {
        let slot = tensor.place.slot;
        if !self.slots.contains_key(&slot) {
            self.slots.insert(slot, Bindable::new(self.device, &*self.bound.buffers()[slot])?);
        }
        Ok(&self.slots[&slot])
    }

    fn is_native(&self) -> bool {
        matches!(self.device.dialect, Dialect::Native)
    }

    /// The tensor, which the plugin has not yet seen.
    fn place(&mut self, tensor: &Tensor) -> Result<RawTensor> {
        let mut raw = self.slot(tensor)?.place(&region(tensor));
        if tensor.place.weight && self.is_native() {
            raw.fields.flags |= FLAG_WEIGHT;
        }
        Ok(raw)
    }

    /// Keeps a tensor of the buffer that `at` lies in.
    fn keep(&mut self, raw: RawTensor, at: &Tensor) -> Result<*mut RawTensor> {
        let (native, dialect) = (self.is_native(), self.device.dialect);
        let kept = match self.slot(at)? {
            Bindable::Own(buffer) if !native => buffer.initialize(raw)?,
            _ => Arc::new(dialect.pin(raw)),
        };
        self.tensors.push(kept.clone());
        Ok(kept.get())
    }

    fn leaf(&mut self, tensor: &Tensor) -> Result<*mut RawTensor> {
        if let Some(&known) = self.leaves.get(tensor) {
            return Ok(known);
        }
        let native = self.is_native();
        let leaf = match self.slot(tensor)? {
            Bindable::Own(buffer) if !native => {
                let Shown { tensor, viewed } = buffer.show(&region(tensor))?;
                self.tensors.extend(viewed.into_iter().chain([tensor.clone()]));
                tensor.get()
            }
            _ => self.place(tensor).and_then(|raw| self.keep(raw, tensor))?,
        };
        self.leaves.insert(*tensor, leaf);
        Ok(leaf)
    }

    /// A source that lies within an earlier result.
    fn view(
        &mut self,
        src: &Tensor,
        whole: &Tensor,
        result: *mut RawTensor,
    ) -> Result<*mut RawTensor> {
        if src == whole {
            return Ok(result);
        }
        let mut view = self.place(src)?;
        let name = "VIEW";
        view.fields.op =
            self.device.dialect.numbering()?.number(name).ok_or(Error::Unsupported(name.into()))?;
        view.fields.flags |= FLAG_COMPUTE;
        view.fields.srcs[0] = result;
        let offset = src.place.offset - whole.place.offset;
        view.fields.params[..2].copy_from_slice(&[offset as i32, (offset as u64 >> 32) as i32]);
        view_of(&mut view, result, offset);
        let view = self.keep(view, src)?;
        self.order.push(view);
        Ok(view)
    }

    fn node(
        &mut self,
        node: &Node,
        srcs: [*mut RawTensor; MAX_SOURCES],
        escapes: bool,
    ) -> Result<*mut RawTensor> {
        let dst = node.dst();
        let mut raw = self.place(&dst)?;
        // Some of ggml's backends keep scratch behind a result.
        if let Bindable::Own(buffer) = self.slot(&dst)? {
            buffer.check_room(node)?;
        }
        let in_place = node.src(0).is_some_and(|src| {
            src.layout == dst.layout && src.range() == dst.range() && src.overlaps(&dst)
        });
        set_op(self.device.dialect, &mut raw, node.signature(), in_place)?;
        raw.fields.srcs = srcs;
        raw.fields.flags |= if escapes { FLAG_OUTPUT } else { 0 };
        // To ggml's backends, a tensor that is no view is theirs to pad and to store as they like.
        let partial =
            ggbay_core::__private::traits(node.op()).partial || !dst.layout.is_contiguous();
        if !self.is_native() && (partial || dst.layout.dtype().is_quantized()) {
            view_of(&mut raw, self.leaf(&dst)?, 0);
        }
        let raw = self.keep(raw, &dst)?;
        self.order.push(raw);
        Ok(raw)
    }
}

/// Makes `view` a view into one of our tensors. ggml's views never nest.
fn view_of(view: &mut RawTensor, target: *mut RawTensor, offset: usize) {
    // SAFETY: both callers pass a tensor that the builder keeps.
    let Fields { view_src, view_offset, .. } = unsafe { (*target).fields };
    view.fields.view_src = if view_src.is_null() { target } else { view_src };
    view.fields.view_offset = view_offset + offset;
}

/// A graph for one of our plugins, with the arrays that it points to.
struct NativeGraph {
    graph: Pinned<NumberedGraph>,
    _tensors: [Vec<*mut RawTensor>; 2],
    _table: (Vec<i32>, Vec<u32>),
}

impl NativeGraph {
    fn new(mut nodes: Vec<*mut RawTensor>) -> Result<Box<Self>> {
        static NEXT_UID: AtomicU64 = AtomicU64::new(1);
        let node_count =
            i32::try_from(nodes.len()).map_err(|_| Error::Invalid("too many nodes".into()))?;
        let size = 2 * nodes.len() + 1;
        let (mut keys, mut counts) = (vec![null_mut(); size], vec![0; size]);
        let mut occupied = vec![0; size.div_ceil(32)];
        let find = |keys: &[*mut RawTensor], tensor| {
            UseCounts::probes(size, tensor)
                .find(|&slot| keys[slot].is_null() || keys[slot].cast_const() == tensor)
        };
        for &node in &nodes {
            // SAFETY: the nodes are the builder's own.
            for src in unsafe { (*node).fields.srcs }.into_iter().filter(|src| !src.is_null()) {
                find(&keys, src)
                    .filter(|&slot| keys[slot] == src)
                    .inspect(|&slot| counts[slot] += 1);
            }
            if let Some(slot) = find(&keys, node) {
                keys[slot] = node;
                occupied[slot / 32] |= 1 << (slot % 32);
            }
        }
        let uses = UseCounts {
            counts: counts.as_mut_ptr(),
            size,
            occupied: occupied.as_mut_ptr(),
            keys: keys.as_mut_ptr(),
        };
        let graph = RawGraph {
            capacity: node_count,
            node_count,
            leaf_count: 0,
            nodes: nodes.as_mut_ptr(),
            unused: [0; 3],
            uses,
            order: 0,
        };
        let graph =
            Pinned::new(NumberedGraph { graph, uid: NEXT_UID.fetch_add(1, Ordering::Relaxed) });
        Ok(Box::new(Self { graph, _tensors: [nodes, keys], _table: (counts, occupied) }))
    }
}
