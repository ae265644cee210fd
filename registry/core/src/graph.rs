use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::within;
use crate::op::Precision;
use crate::op::source::{updated, updates_first};
use crate::{Buffer, Error, HostMemory, Layout, Op, ReadGuard, Result, Signature, WriteGuard};

/// Where a tensor lies. A graph names buffers by slot, so it keeps none of them alive.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// An index into the buffers that the graph is bound to.
    pub slot: usize,
    /// Bytes from the start of that buffer.
    pub offset: usize,
    /// The data rarely changes, so a backend may keep it in a form of its own.
    pub weight: bool,
}

impl Place {
    /// The place of ordinary data.
    pub const fn new(slot: usize, offset: usize) -> Self {
        Self { slot, offset, weight: false }
    }

    /// The place of a model's weight.
    pub const fn weight(slot: usize, offset: usize) -> Self {
        Self { slot, offset, weight: true }
    }
}

/// An operand of a [`Node`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tensor {
    /// Its type, sizes and strides.
    pub layout: Layout,
    /// Where its first element lies.
    pub place: Place,
}

impl Tensor {
    /// A tensor of this layout at this place.
    pub const fn new(layout: Layout, place: Place) -> Self {
        Self { layout, place }
    }

    /// The bytes of its buffer that it spans.
    pub const fn range(&self) -> Range<usize> {
        self.place.offset..self.place.offset.saturating_add(self.layout.extent())
    }

    /// Whether the two spans share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.range(), other.range());
        self.place.slot == other.place.slot && a.start.max(b.start) < a.end.min(b.end)
    }
}

/// One op on placed tensors.
///
/// The result may be the very memory of a source of the same layout where ggml allows an op in
/// place: element-wise ops, norms, soft-max and RoPE. Any other overlap gives unspecified values.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    signature: Signature,
    dst: Place,
    srcs: Box<[Place]>,
    readers: Option<u32>,
}

impl Node {
    /// Checks the operands against the op, and their offsets against their types.
    pub fn new(op: Op, dst: Tensor, srcs: &[Option<Tensor>]) -> Result<Self> {
        for Tensor { layout, place } in srcs.iter().flatten().chain([&dst]) {
            if !place.offset.is_multiple_of(layout.dtype().alignment()) {
                let offset = place.offset;
                return Err(Error::Layout(format!("offset {offset} is not aligned for {layout}")));
            }
        }
        let layouts: Vec<_> = srcs.iter().map(|src| src.map(|s| s.layout)).collect();
        let signature = Signature::new(op, dst.layout, &layouts)?;
        let used = &srcs[..signature.srcs().len()];
        let srcs = used.iter().map(|src| src.map(|s| s.place).unwrap_or_default()).collect();
        let node = Self { signature, dst: dst.place, srcs, readers: None };
        if updates_first(&op) {
            node.check_updates()?;
        }
        Ok(node)
    }

    fn check_updates(&self) -> Result<()> {
        let spot = |t: Tensor| (t.layout, t.place.slot, t.place.offset);
        let writes: Vec<_> = self.writes().collect();
        let apart = |at: usize| writes[..at].iter().all(|other| !other.overlaps(&writes[at]));
        if self.src(0).map(spot) == Some(spot(self.dst())) && (0..writes.len()).all(apart) {
            return Ok(());
        }
        let rule = "the result must be the first source, and apart from the others that change";
        Err(Error::Shape { op: self.op().name(), reason: format!("{rule}, in {}", self.signature) })
    }

    /// Promises that the result is read only as `count` sources of later nodes, through views or
    /// not, in this graph or another. A backend that fuses all of them need not store it.
    #[must_use]
    pub fn with_readers(mut self, count: u32) -> Self {
        self.readers = Some(count);
        self
    }

    /// As [`Signature::with_precision`].
    #[must_use]
    pub fn with_precision(mut self, precision: Precision) -> Self {
        self.signature = self.signature.with_precision(precision);
        self
    }

    /// This node on other operands, with its op, its precision and its readers.
    pub fn with_operands(&self, dst: Tensor, srcs: &[Option<Tensor>]) -> Result<Self> {
        let moved = Self::new(*self.op(), dst, srcs)?.with_precision(self.signature.precision());
        Ok(Self { readers: self.readers, ..moved })
    }

    /// How many sources read the result, or `None` if it must be stored whatever reads it.
    pub fn readers(&self) -> Option<u32> {
        self.readers
    }

    /// The op and its layouts.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The op.
    pub fn op(&self) -> &Op {
        self.signature.op()
    }

    /// The result.
    pub fn dst(&self) -> Tensor {
        Tensor::new(*self.signature.dst(), self.dst)
    }

    /// One source, if present.
    pub fn src(&self, index: usize) -> Option<Tensor> {
        Some(Tensor::new(*self.signature.src(index)?, self.srcs[index]))
    }

    /// The sources that are present.
    pub fn srcs(&self) -> impl Iterator<Item = Tensor> + '_ {
        (0..self.srcs.len()).filter_map(|index| self.src(index))
    }

    /// Everything that it writes: the result, and then the sources that [`Op::AdamW`] updates.
    pub fn writes(&self) -> impl Iterator<Item = Tensor> + '_ {
        [self.dst()].into_iter().chain(updated(self.op()).filter_map(|index| self.src(index)))
    }
}

/// Nodes to run in order. It is plain data: clones are cheap, and compare equal at once.
#[derive(Debug, Clone)]
pub struct Graph(Arc<Contents>);

#[derive(Debug)]
struct Contents {
    id: u64,
    nodes: Vec<Node>,
    /// The bytes that each slot's buffer must have.
    reach: Vec<usize>,
}

impl Graph {
    /// The most buffers that one graph can name.
    pub const MAX_SLOTS: usize = 1 << 20;

    /// A graph of these nodes. Nodes with an empty result are left out.
    pub fn new(mut nodes: Vec<Node>) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        nodes.retain(|node| !node.signature.dst().is_empty());
        let mut reach = Vec::new();
        for tensor in nodes.iter().flat_map(|node| node.srcs().chain([node.dst()])) {
            let slot = tensor.place.slot;
            if slot >= Self::MAX_SLOTS {
                let max = Self::MAX_SLOTS;
                return Err(Error::Invalid(format!("slot {slot} is past the limit of {max}")));
            }
            reach.resize(reach.len().max(slot + 1), 0);
            reach[slot] = reach[slot].max(tensor.range().end);
        }
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self(Arc::new(Contents { id, nodes, reach })))
    }

    /// A non-zero number that only this graph and its clones have.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The nodes, in order.
    pub fn nodes(&self) -> &[Node] {
        &self.0.nodes
    }

    /// Gives each slot its own buffer, and checks that every tensor lies inside it.
    pub fn bind<'a>(&'a self, buffers: &'a [Arc<dyn Buffer>]) -> Result<Bound<'a>> {
        let (named, given) = (self.0.reach.len(), buffers.len());
        if given < named {
            return Err(Error::Invalid(format!("the graph names {named} buffers but got {given}")));
        }
        for (&reach, buffer) in self.0.reach.iter().zip(buffers) {
            within(0, reach, buffer.size())?;
        }
        // Overlap is judged by slot, which one buffer in two slots would defeat.
        let mut addresses: Vec<_> = buffers.iter().map(|b| Arc::as_ptr(b).addr()).collect();
        addresses.sort_unstable();
        if addresses.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::Invalid("one buffer is bound to two slots".into()));
        }
        Ok(Bound { graph: self, buffers })
    }
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() || self.nodes() == other.nodes()
    }
}

/// A graph with its buffers, checked to hold every tensor.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    graph: &'a Graph,
    buffers: &'a [Arc<dyn Buffer>],
}

impl<'a> Bound<'a> {
    /// The graph.
    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// The buffers, by slot.
    pub fn buffers(&self) -> &'a [Arc<dyn Buffer>] {
        self.buffers
    }

    /// Borrows a node's operands, for backends that compute in host memory.
    ///
    /// A source that shares memory with what the node writes is copied, so the slices never alias.
    pub fn host_operands(&self, node: &Node) -> Result<HostOperands> {
        let writes: Vec<_> = node.writes().collect();
        let source = |src: Tensor| {
            let guard = self.host_memory(&src)?.read(src.range())?;
            if !writes.iter().any(|written| src.overlaps(written)) {
                return Ok(guard);
            }
            let copy = HostMemory::zeroed(guard.len())?;
            copy.write(0..guard.len())?.copy_from_slice(&guard);
            copy.read(0..guard.len())
        };
        let srcs = (0..node.srcs.len()).map(|index| node.src(index).map(source).transpose());
        let srcs = srcs.collect::<Result<_>>()?;
        let write = |tensor: &Tensor| self.host_memory(tensor)?.write(tensor.range());
        let updated = writes[1..].iter().map(write).collect::<Result<_>>()?;
        Ok(HostOperands { dst: write(&writes[0])?, srcs, updated })
    }

    fn host_memory(&self, tensor: &Tensor) -> Result<&'a HostMemory> {
        let slot = tensor.place.slot;
        let memory = self.buffers.get(slot).and_then(|buffer| buffer.host_memory());
        memory.ok_or_else(|| Error::Unsupported(format!("buffer {slot} is not in host memory")))
    }
}

/// A node's operands as bytes, each starting at its tensor's first element.
#[derive(Debug)]
pub struct HostOperands {
    dst: WriteGuard,
    srcs: Vec<Option<ReadGuard>>,
    updated: Vec<WriteGuard>,
}

impl HostOperands {
    /// The result, and the sources by position. An absent source is empty.
    pub fn split(&mut self) -> (&mut [u8], Vec<&[u8]>) {
        let (mut writes, srcs) = self.split_writes();
        (writes.swap_remove(0), srcs)
    }

    /// As [`HostOperands::split`], with all of [`Node::writes`] in place of the result.
    pub fn split_writes(&mut self) -> (Vec<&mut [u8]>, Vec<&[u8]>) {
        let srcs = self.srcs.iter().map(|src| src.as_ref().map_or(&[][..], Deref::deref));
        let writes = [&mut self.dst].into_iter().chain(&mut self.updated);
        (writes.map(|guard| &mut **guard).collect(), srcs.collect())
    }
}
