//! Transformer layers to time: the graph that a Llama-like model sends, on made-up weights.

use ggbay_core::op::{Attention, Binary, Glu, Norm, Rope, RopeMode};
use ggbay_core::{BufferType, DType, Layout, Op, Place, Result, Tensor};

use super::builder::{Builder, Kind, Workload};

const HEADS: usize = 32;
const KV_HEADS: usize = 8;
const EXPERTS: usize = 32;
/// The experts that a token uses.
const USED: usize = 4;

const ADD: Op = Op::Binary(Binary::Add);
const SWIGLU: Op = Op::Glu { kind: Glu::Swiglu, swapped: false };

/// The sizes of a workload.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    /// The type of the weights.
    pub(super) dtype: DType,
    /// The width of the residual stream, which 32 heads share, four to a key and value.
    pub(super) width: usize,
    /// Whether the feed-forward blocks are mixtures of experts.
    pub(super) has_experts: bool,
    /// Layers, each with its own weights.
    pub(super) layers: usize,
    /// Tokens in the batch.
    pub(super) tokens: usize,
    /// Tokens in the cache, the batch included.
    pub(super) context: usize,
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

/// What each token got from its choice of this number.
fn of_choice(results: Tensor, choice: usize) -> Result<Tensor> {
    let ([width, _, tokens, _], [element, row, token, all]) =
        (results.layout.shape(), results.layout.strides());
    let layout = Layout::strided(DType::F32, [width, tokens, 1, 1], [element, token, all, all])?;
    Ok(Tensor::new(layout, Place::new(results.place.slot, results.place.offset + choice * row)))
}

fn norm(b: &mut Builder<'_>, x: Tensor, readers: u32) -> Result<Tensor> {
    let dst = b.result(&x.layout.shape())?;
    let weights = b.random(Kind::Weight, DType::F32, &[x.layout.shape()[0]], 1.0)?;
    b.node(Op::Norm { kind: Norm::Rms, eps: 1e-5 }, dst, &[x], 1)?;
    b.node(Op::Binary(Binary::Mul), dst, &[dst, weights], readers)
}

impl Model {
    pub(super) fn workload(&self, buffer_type: &dyn BufferType) -> Result<Workload> {
        let Self { width, tokens, context, .. } = *self;
        let (past, cells) = (context - tokens, context.next_multiple_of(256));
        let mut b = Builder::new(buffer_type);

        let places: Vec<i32> = (past..context).map(|place| place as i32).collect();
        let places = b.input(DType::I32, &[tokens], bytemuck::cast_slice(&places))?;
        let hides = |i: usize| {
            if i % cells > past + i / cells { half::f16::NEG_INFINITY } else { half::f16::ZERO }
        };
        let mask: Vec<_> = (0..cells * tokens).map(hides).collect();
        let mask = b.input(DType::F16, &[cells, tokens], bytemuck::cast_slice(&mask))?;

        let mut x = b.random(Kind::Input, DType::F32, &[width, tokens], 1.0)?;
        let output = b.result(&[width, tokens])?;
        for _ in 0..self.layers {
            let middle = self.attention(&mut b, x, places, mask)?;
            b.node(ADD, middle, &[middle, x], 2)?;
            let normed = norm(&mut b, middle, 2)?;
            let block = if self.has_experts { Self::experts } else { Self::dense };
            let fed = block(self, &mut b, normed)?;
            x = b.node(ADD, output, &[fed, middle], 0)?;
        }
        b.finish(output)
    }

    /// Matrices that keep their columns' deviation.
    fn matrices(&self, b: &mut Builder<'_>, dims: &[usize]) -> Result<Tensor> {
        b.random(Kind::Weight, self.dtype, dims, (dims[0] as f32).powf(-0.5))
    }

    fn product(&self, b: &mut Builder<'_>, x: Tensor, rows: usize) -> Result<Tensor> {
        let weights = self.matrices(b, &[x.layout.shape()[0], rows])?;
        let dst = b.result(&[rows, self.tokens])?;
        b.node(Op::MulMat { precise: false }, dst, &[weights, x], 1)
    }

    fn attention(
        &self,
        b: &mut Builder<'_>,
        x: Tensor,
        places: Tensor,
        mask: Tensor,
    ) -> Result<Tensor> {
        let Self { width, tokens, .. } = *self;
        let (head, normed) = (width / HEADS, norm(b, x, 3)?);
        let rope = Op::Rope(Rope::new(RopeMode::Normal, head as u32, 500_000.0));
        let mut rotated = |heads: usize| {
            let all = self.product(b, normed, head * heads)?;
            let split = reshaped(all, &[head, heads, tokens])?;
            b.node(rope, split, &[split, places], 1).map(|_| all)
        };
        let (q, k) = (rotated(HEADS)?, rotated(KV_HEADS)?);
        let v = self.product(b, normed, head * KV_HEADS)?;
        let mut cached = |new: Tensor| {
            let dims = [head * KV_HEADS, mask.layout.shape()[0]];
            let cache = b.random(Kind::Input, DType::F16, &dims, 1.0)?;
            by_head(b.node(Op::SetRows, cache, &[new, places], 0)?, KV_HEADS)
        };
        let srcs = [by_head(q, HEADS)?, cached(k)?, cached(v)?, mask];
        let attended = b.result(&[width, tokens])?;
        let attention = Op::FlashAttention(Attention::new((head as f32).powf(-0.5)));
        b.node(attention, reshaped(attended, &[head, HEADS, tokens])?, &srcs, 1)?;
        self.product(b, attended, width)
    }

    fn dense(&self, b: &mut Builder<'_>, x: Tensor) -> Result<Tensor> {
        let hidden = self.width * 7 / 2;
        let (gate, up) = (self.product(b, x, hidden)?, self.product(b, x, hidden)?);
        b.node(SWIGLU, gate, &[gate, up], 1)?;
        self.product(b, gate, self.width)
    }

    /// Each token's experts, and their shares. The logits are given, since a router's choices would
    /// change with the rounding of each tuning.
    fn route(&self, b: &mut Builder<'_>) -> Result<(Tensor, Tensor)> {
        let all = [EXPERTS, self.tokens];
        let (logits, odds) = (b.random(Kind::Input, DType::F32, &all, 2.0)?, b.result(&all)?);
        b.node(Op::SoftMax { scale: 1.0, max_bias: 0.0 }, odds, &[logits], 2)?;
        let order = b.tensor(Kind::Result, DType::I32, &all)?;
        b.node(Op::ArgSort { descending: true }, order, &[odds], 4)?;
        let first = Layout::strided(DType::I32, [USED, self.tokens, 1, 1], order.layout.strides())?;
        let (chosen, shares) =
            (Tensor::new(first, order.place), b.result(&[1, USED, self.tokens])?);
        b.node(Op::GetRows, shares, &[reshaped(odds, &[1, EXPERTS, self.tokens])?, chosen], 1)?;
        Ok((chosen, shares))
    }

    fn experts(&self, b: &mut Builder<'_>, x: Tensor) -> Result<Tensor> {
        let Self { width, tokens, .. } = *self;
        let (chosen, shares) = self.route(b)?;
        let product = |b: &mut Builder<'_>, x: Tensor, rows: usize| {
            let weights = self.matrices(b, &[x.layout.shape()[0], rows, EXPERTS])?;
            let dst = b.result(&[rows, USED, tokens])?;
            b.node(Op::MulMatId, dst, &[weights, x, chosen], 1)
        };
        let (each, hidden) = (reshaped(x, &[width, 1, tokens])?, (width / 4).max(256));
        let (gate, up) = (product(b, each, hidden)?, product(b, each, hidden)?);
        b.node(SWIGLU, gate, &[gate, up], 1)?;
        let down = product(b, gate, width)?;
        b.node(Op::Binary(Binary::Mul), down, &[down, shares], USED as u32)?;
        let sum = b.result(&[width, tokens])?;
        let add = |so_far, choice| b.node(ADD, sum, &[so_far, of_choice(down, choice)?], 1);
        (1..USED).try_fold(of_choice(down, 0)?, add)
    }
}
