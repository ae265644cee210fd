//! Transformer layers to time: the graph that a Llama-like model sends, on made-up weights.

use std::sync::Arc;

use ggbay_core::op::{Attention, Binary, Glu, Norm, Rope, RopeMode};
use ggbay_core::{
    Buffer, BufferType, DType, Graph, Layout, Node, Op, Place, Region, Result, Tensor,
};

/// The elements that are made up; larger tensors repeat them.
const SAMPLE_LEN: usize = 256 * 1021;

/// The sizes of a workload.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    /// The type of the weights.
    pub(super) dtype: DType,
    /// The width of the residual stream, which 32 heads share, four to a key and value.
    pub(super) width: usize,
    /// The width of the feed-forward block.
    pub(super) hidden: usize,
    /// Layers, each with its own weights.
    pub(super) layers: usize,
    /// Tokens in the batch.
    pub(super) tokens: usize,
    /// Tokens in the cache, the batch included.
    pub(super) context: usize,
}

const HEADS: usize = 32;
const KV_HEADS: usize = 8;

pub(super) struct Workload {
    pub(super) graph: Graph,
    pub(super) buffers: Vec<Arc<dyn Buffer>>,
    pub(super) output: Tensor,
}

/// Gives each tensor a buffer of its own.
struct Builder<'a> {
    buffer_type: &'a dyn BufferType,
    buffers: Vec<Arc<dyn Buffer>>,
    nodes: Vec<Node>,
    /// Made-up bytes, by type and deviation.
    samples: Vec<((DType, f32), Vec<u8>)>,
}

impl Builder<'_> {
    fn tensor(&mut self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let layout = Layout::new(dtype, dims)?;
        self.buffers.push(self.buffer_type.alloc(layout.extent())?);
        Ok(Tensor::new(layout, Place::new(self.buffers.len() - 1, 0)))
    }

    /// A tensor whose bytes repeat `bytes`.
    fn filled(&mut self, dtype: DType, dims: &[usize], bytes: &[u8]) -> Result<Tensor> {
        let tensor = self.tensor(dtype, dims)?;
        let all: Vec<u8> = bytes.repeat(tensor.layout.extent().div_ceil(bytes.len()));
        self.buffers[tensor.place.slot].write(
            &Region::new(tensor.layout, 0),
            0,
            &all[..tensor.layout.extent()],
        )?;
        Ok(tensor)
    }

    fn random(&mut self, dtype: DType, dims: &[usize], deviation: f32) -> Result<Tensor> {
        let known = self.samples.iter().position(|(kind, _)| *kind == (dtype, deviation));
        let (kind, bytes) = match known {
            Some(index) => self.samples.swap_remove(index),
            None => {
                let uniform = |i: usize| {
                    xxhash_rust::xxh3::xxh3_64(&i.to_le_bytes()) as i32 as f32 / i32::MAX as f32
                };
                let values: Vec<f32> =
                    (0..SAMPLE_LEN).map(|i| uniform(i) * deviation * 3f32.sqrt()).collect();
                let mut bytes = vec![0; Layout::new(dtype, &[SAMPLE_LEN])?.extent()];
                ggbay_reference::quantize(dtype, &values, &mut bytes)?;
                ((dtype, deviation), bytes)
            }
        };
        // Tensors start at different blocks, so that no two are alike.
        let start = self.buffers.len() % 64 * dtype.block_bytes();
        let tensor = self.filled(dtype, dims, &bytes[start..]);
        self.samples.push((kind, bytes));
        tensor
    }

    /// Adds a node whose result `readers` later nodes read; 0 keeps it.
    fn node(&mut self, op: Op, dst: Tensor, srcs: &[Tensor], readers: u32) -> Result<Tensor> {
        let srcs: Vec<_> = srcs.iter().copied().map(Some).collect();
        let node = Node::new(op, dst, &srcs)?;
        self.nodes.push(if readers > 0 { node.with_readers(readers) } else { node });
        Ok(dst)
    }

    fn product(&mut self, dtype: DType, x: Tensor, dst: Tensor) -> Result<Tensor> {
        let length = x.layout.shape()[0];
        let mut weights =
            self.random(dtype, &[length, dst.layout.shape()[0]], (length as f32).powf(-0.5))?;
        weights.place.weight = true;
        self.node(Op::MulMat { precise: false }, dst, &[weights, x], 1)
    }

    fn norm(&mut self, x: Tensor, dst: Tensor, readers: u32) -> Result<Tensor> {
        let weights = self.random(DType::F32, &[x.layout.shape()[0]], 1.0)?;
        self.node(Op::Norm { kind: Norm::Rms, eps: 1e-5 }, dst, &[x], 1)?;
        self.node(Op::Binary(Binary::Mul), dst, &[dst, weights], readers)
    }
}

fn reshaped(tensor: Tensor, dims: &[usize]) -> Result<Tensor> {
    Ok(Tensor::new(Layout::new(tensor.layout.dtype(), dims)?, tensor.place))
}

/// Rows of `heads` heads, seen as attention takes them: head by head.
fn by_head(tensor: Tensor, heads: usize) -> Result<Tensor> {
    let ([width, rows, ..], [element, row, whole, _]) =
        (tensor.layout.shape(), tensor.layout.strides());
    let layout = Layout::strided(
        tensor.layout.dtype(),
        [width / heads, rows, heads, 1],
        [element, row, row / heads, whole],
    )?;
    Ok(Tensor::new(layout, tensor.place))
}

impl Workload {
    pub(super) fn new(buffer_type: &dyn BufferType, model: &Model) -> Result<Self> {
        let &Model { dtype, width, hidden, layers, tokens, context } = model;
        let (head, past) = (width / HEADS, context - tokens);
        let (kv_width, cells) = (head * KV_HEADS, context.next_multiple_of(256));
        let mut b =
            Builder { buffer_type, buffers: Vec::new(), nodes: Vec::new(), samples: Vec::new() };

        let places: Vec<i32> = (past..context).map(|place| place as i32).collect();
        let places = b.filled(DType::I32, &[tokens], bytemuck::cast_slice(&places))?;
        let hides = |i: usize| {
            if i % cells > past + i / cells { half::f16::NEG_INFINITY } else { half::f16::ZERO }
        };
        let mask: Vec<_> = (0..cells * tokens).map(hides).collect();
        let mask = b.filled(DType::F16, &[cells, tokens], bytemuck::cast_slice(&mask))?;
        let mut x = b.random(DType::F32, &[width, tokens], 1.0)?;
        let widths = [width, width, kv_width, kv_width, width, width, width, hidden, hidden];
        let values = widths
            .map(|width| b.tensor(DType::F32, &[width, tokens]))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let [normed, q, k, v, attended, middle, output, gate, up] =
            std::array::from_fn(|i| values[i]);

        let rope = Op::Rope(Rope::new(RopeMode::Normal, head as u32, 500_000.0));
        for _ in 0..layers {
            let keys = b.random(DType::F16, &[kv_width, cells], 1.0)?;
            let values = b.random(DType::F16, &[kv_width, cells], 1.0)?;
            b.norm(x, normed, 3)?;
            for (dst, heads) in [(q, HEADS), (k, KV_HEADS)] {
                let split = reshaped(b.product(dtype, normed, dst)?, &[head, heads, tokens])?;
                b.node(rope, split, &[split, places], 1)?;
            }
            b.product(dtype, normed, v)?;
            b.node(Op::SetRows, keys, &[k, places], 0)?;
            b.node(Op::SetRows, values, &[v, places], 0)?;
            let attention = Op::FlashAttention(Attention::new((head as f32).powf(-0.5)));
            let srcs =
                [by_head(q, HEADS)?, by_head(keys, KV_HEADS)?, by_head(values, KV_HEADS)?, mask];
            b.node(attention, reshaped(attended, &[head, HEADS, tokens])?, &srcs, 1)?;
            b.product(dtype, attended, middle)?;
            b.node(Op::Binary(Binary::Add), middle, &[middle, x], 2)?;

            b.norm(middle, normed, 2)?;
            b.product(dtype, normed, gate)?;
            b.product(dtype, normed, up)?;
            b.node(Op::Glu { kind: Glu::Swiglu, swapped: false }, gate, &[gate, up], 1)?;
            b.product(dtype, gate, output)?;
            x = b.node(Op::Binary(Binary::Add), output, &[output, middle], 0)?;
        }
        Ok(Self { graph: Graph::new(b.nodes)?, buffers: b.buffers, output: x })
    }
}
