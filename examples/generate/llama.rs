//! The graph of a Llama-family model.

use ggbay::op::{Attention, Glu, Norm, Rope};
use ggbay::{ComputeGraph, DType, DeviceTensor, GraphBuilder, Result, Value};

#[derive(Debug, Clone, Copy)]
pub struct Config {
    pub layers: usize,
    pub head: usize,
    pub kv_heads: usize,
    pub eps: f32,
    pub rope: Rope,
    pub flash_attention: bool,
}

pub struct Linear {
    pub weight: DeviceTensor,
    pub bias: Option<DeviceTensor>,
}

pub struct Layer {
    pub attention_norm: DeviceTensor,
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub query_norm: Option<DeviceTensor>,
    pub key_norm: Option<DeviceTensor>,
    pub rope_factors: Option<DeviceTensor>,
    /// The keys and the values of past tokens, a row for each.
    pub caches: [DeviceTensor; 2],
    pub output: Linear,
    pub ffn_norm: DeviceTensor,
    pub gate: Linear,
    pub up: Linear,
    pub down: Linear,
}

pub struct Llama {
    pub config: Config,
    pub embeddings: DeviceTensor,
    pub layers: Vec<Layer>,
    pub output_norm: DeviceTensor,
    pub output: Linear,
}

/// The graph for a batch of tokens, with its inputs and its result.
pub struct Pass {
    pub graph: ComputeGraph,
    pub inputs: Inputs,
    /// For the last token.
    pub logits: Value,
}

#[derive(Clone, Copy)]
pub struct Inputs {
    /// I32.
    pub tokens: Value,
    /// I32: each token's place in the text, which is also its row in the caches.
    pub positions: Value,
    /// F16 `[context, tokens]`: 0 where a token sees a row of the caches, else minus infinity.
    pub mask: Value,
}

impl Llama {
    /// A pass over `tokens` tokens that attends to the first `context` rows of the caches.
    pub fn pass(&self, tokens: usize, context: usize) -> Result<Pass> {
        let g = GraphBuilder::new();
        let inputs = Inputs {
            tokens: g.input("tokens", DType::I32, &[tokens])?,
            positions: g.input("positions", DType::I32, &[tokens])?,
            mask: g.input("mask", DType::F16, &[context, tokens])?,
        };
        let builder = Builder { g: &g, config: self.config, inputs };
        let mut x = g.get_rows(g.tensor(&self.embeddings), inputs.tokens)?;
        for layer in &self.layers {
            x = g.add(builder.attention(layer, x)?, x)?;
            x = g.add(builder.feed_forward(layer, x)?, x)?;
        }
        let last = builder.norm(&self.output_norm, x.slice(1, tokens - 1..tokens)?)?;
        let logits = g.output(builder.linear(&self.output, last)?)?;
        Ok(Pass { graph: g.finish(), inputs, logits })
    }
}

struct Builder<'a> {
    g: &'a GraphBuilder,
    config: Config,
    inputs: Inputs,
}

impl Builder<'_> {
    fn attention(&self, layer: &Layer, x: Value) -> Result<Value> {
        let (g, Config { head, kv_heads, rope, flash_attention, .. }) = (self.g, self.config);
        let Inputs { positions, mask, .. } = self.inputs;
        let [context, tokens, ..] = mask.shape();
        let x = self.norm(&layer.attention_norm, x)?;

        let rotated = |linear, norm: &Option<DeviceTensor>| {
            let heads = self.linear(linear, x)?.split_rows(head)?;
            let heads = norm.as_ref().map_or(Ok(heads), |norm| self.norm(norm, heads))?;
            g.rope(rope, heads, positions, layer.rope_factors.as_ref().map(|f| g.tensor(f)))
        };
        let query = rotated(&layer.query, &layer.query_norm)?;
        let value = self.linear(&layer.value, x)?;
        let key = rotated(&layer.key, &layer.key_norm)?;

        let by_head = |x: Value| x.permute([0, 2, 1, 3]);
        let cached = |cache, rows: Value| {
            let rows = rows.reshape(&[head * kv_heads, tokens])?;
            let cache = g.set_rows(g.tensor(cache), rows, positions)?;
            by_head(cache.slice(1, 0..context)?.split_rows(head)?)
        };
        let (keys, values) = (cached(&layer.caches[0], key)?, cached(&layer.caches[1], value)?);
        let (queries, scale) = (by_head(query)?, (head as f32).powf(-0.5));
        let attended = if flash_attention {
            g.flash_attention(Attention::new(scale), [queries, keys, values], Some(mask))?
        } else {
            let weights = g.soft_max(g.mul_mat(keys, queries)?, Some(mask), scale)?;
            let attended = g.mul_mat(g.cast(values.transpose()?, DType::F16)?, weights)?;
            g.cast(by_head(attended)?, DType::F32)?
        };
        self.linear(&layer.output, attended.reshape(&[head * query.shape()[1], tokens])?)
    }

    fn feed_forward(&self, layer: &Layer, x: Value) -> Result<Value> {
        let x = self.norm(&layer.ffn_norm, x)?;
        let (gate, up) = (self.linear(&layer.gate, x)?, self.linear(&layer.up, x)?);
        self.linear(&layer.down, self.g.glu(Glu::Swiglu, gate, Some(up))?)
    }

    fn norm(&self, gain: &DeviceTensor, x: Value) -> Result<Value> {
        self.g.mul(self.g.norm(Norm::Rms, x, self.config.eps)?, self.g.tensor(gain))
    }

    fn linear(&self, Linear { weight, bias }: &Linear, x: Value) -> Result<Value> {
        let y = self.g.mul_mat(self.g.tensor(weight), x)?;
        bias.as_ref().map_or(Ok(y), |bias| self.g.add(y, self.g.tensor(bias)))
    }
}
