//! Places a workload's tensors as a host would, and makes up their contents.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use ggbay_core::{
    Buffer, BufferType, DType, Graph, Layout, Node, Op, Place, Region, Result, Tensor,
};

/// The elements that are made up; larger tensors repeat them.
const SAMPLE_LEN: usize = 256 * 1021;

/// Tensors of one kind share a buffer, since chains and trains reach only a few.
#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Weight,
    /// A cache, or what else must last from run to run.
    Input,
    /// Each run writes it before it reads it.
    Result,
}

enum Content {
    Bytes(Vec<u8>),
    Random { deviation: f32 },
}

/// A graph that has no memory yet.
pub(super) struct Workload {
    pub(super) graph: Graph,
    pub(super) output: Tensor,
    sizes: Vec<usize>,
    contents: Vec<(Tensor, Content)>,
}

pub(super) struct Builder<'a> {
    buffer_type: &'a dyn BufferType,
    /// The bytes of each buffer, and the one that each [`Kind`] is filling.
    sizes: Vec<usize>,
    open: [Option<usize>; 3],
    nodes: Vec<Node>,
    contents: Vec<(Tensor, Content)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(buffer_type: &'a dyn BufferType) -> Self {
        let (sizes, open, nodes, contents) = Default::default();
        Self { buffer_type, sizes, open, nodes, contents }
    }

    pub(super) fn tensor(&mut self, kind: Kind, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let (layout, memory) = (Layout::new(dtype, dims)?, self.buffer_type);
        let bytes = memory.alloc_size(&layout).next_multiple_of(memory.alignment());
        let open = &mut self.open[kind as usize];
        open.take_if(|slot| self.sizes[*slot] + bytes > memory.max_size());
        let slot = *open.get_or_insert_with(|| {
            self.sizes.push(0);
            self.sizes.len() - 1
        });
        let mut place = Place::new(slot, self.sizes[slot]);
        place.weight = matches!(kind, Kind::Weight);
        self.sizes[slot] += bytes;
        Ok(Tensor::new(layout, place))
    }

    pub(super) fn result(&mut self, dims: &[usize]) -> Result<Tensor> {
        self.tensor(Kind::Result, DType::F32, dims)
    }

    pub(super) fn input(&mut self, dtype: DType, dims: &[usize], bytes: &[u8]) -> Result<Tensor> {
        let tensor = self.tensor(Kind::Input, dtype, dims)?;
        self.contents.push((tensor, Content::Bytes(bytes.into())));
        Ok(tensor)
    }

    pub(super) fn random(
        &mut self,
        kind: Kind,
        dtype: DType,
        dims: &[usize],
        deviation: f32,
    ) -> Result<Tensor> {
        let tensor = self.tensor(kind, dtype, dims)?;
        self.contents.push((tensor, Content::Random { deviation }));
        Ok(tensor)
    }

    /// Adds a node whose result `readers` later nodes read; 0 keeps it.
    pub(super) fn node(
        &mut self,
        op: Op,
        dst: Tensor,
        srcs: &[Tensor],
        readers: u32,
    ) -> Result<Tensor> {
        let srcs: Vec<_> = srcs.iter().copied().map(Some).collect();
        let node = Node::new(op, dst, &srcs)?;
        self.nodes.push(if readers > 0 { node.with_readers(readers) } else { node });
        Ok(dst)
    }

    pub(super) fn finish(self, output: Tensor) -> Result<Workload> {
        let Self { sizes, nodes, contents, .. } = self;
        Ok(Workload { graph: Graph::new(nodes)?, output, sizes, contents })
    }
}

fn sample(dtype: DType, deviation: f32) -> Result<Vec<u8>> {
    let uniform =
        |i: usize| xxhash_rust::xxh3::xxh3_64(&i.to_le_bytes()) as i32 as f32 / i32::MAX as f32;
    let values: Vec<f32> = (0..SAMPLE_LEN).map(|i| uniform(i) * deviation * 3f32.sqrt()).collect();
    let mut bytes = vec![0; Layout::new(dtype, &[SAMPLE_LEN])?.extent()];
    ggbay_reference::quantize(dtype, &values, &mut bytes)?;
    Ok(bytes)
}

impl Workload {
    /// Its buffers, by slot, with their contents.
    pub(super) fn load(&self, buffer_type: &dyn BufferType) -> Result<Vec<Arc<dyn Buffer>>> {
        let buffers: Vec<_> =
            self.sizes.iter().map(|&size| buffer_type.alloc(size)).collect::<Result<_>>()?;
        let mut samples = HashMap::new();
        for (index, (Tensor { layout, place, .. }, content)) in self.contents.iter().enumerate() {
            let dtype = layout.dtype();
            let bytes = match *content {
                Content::Bytes(ref bytes) => &bytes[..],
                Content::Random { deviation } => {
                    let sample = match samples.entry((dtype, deviation.to_bits())) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(sample(dtype, deviation)?),
                    };
                    // Tensors start at different blocks, so that no two are alike.
                    &sample[index % 64 * dtype.block_bytes()..]
                }
            };
            let all = bytes.repeat(layout.extent().div_ceil(bytes.len()));
            let region = Region::new(*layout, place.offset);
            buffers[place.slot].write(&region, 0, &all[..layout.extent()])?;
        }
        Ok(buffers)
    }
}
