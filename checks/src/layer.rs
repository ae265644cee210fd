//! Transformer layers, with their nodes in the order that llama.cpp gives them.

use ggbay_core::op::{Attention, Glu, Norm, Rope, RopeMode};
use ggbay_core::{DType, Layout, Op, Result};
use ggbay_runtime::Value;

use crate::setup::{Role, Setup, visible};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Llama,
    /// Biases, norms on queries and keys, and NeoX rotation.
    Qwen,
    /// GeGLU, scaled queries, and norms after attention and the feed-forward network.
    Gemma,
    /// One product for queries, keys and values, and one for gate and up.
    Phi,
}

/// The types of a layer's matrices: query, key, value, output, gate, up, down.
pub(crate) type Mix = [DType; 7];

/// What `llama-quantize` makes of a layer in Q4_K_M.
pub(crate) const Q4_K_M: Mix = {
    use DType::{Q4_K, Q6_K};
    [Q4_K, Q4_K, Q6_K, Q4_K, Q4_K, Q4_K, Q6_K]
};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Model {
    pub style: Style,
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub head: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub mix: Mix,
    pub cache: DType,
    /// Heads are rotated around attention, as llama.cpp does for a quantized cache.
    pub hadamard: bool,
    pub flash: bool,
    pub tokens: usize,
    /// The tokens already in the cache.
    pub past: usize,
    /// The last layer goes on with the last token only.
    pub last_only: bool,
}

/// What all layers share.
struct Batch {
    positions: Value,
    key_cells: Value,
    value_cells: Value,
    mask: Value,
}

impl Model {
    /// Adds the layers. `tap` sees the intermediates, by name.
    pub fn build(&self, s: &Setup, tap: &dyn Fn(&str, Value)) -> Result<Value> {
        let batch = self.batch(s)?;
        let builder = Builder { s, model: self, batch, tap };
        let x = s.random(Role::Input, DType::F32, &[self.width, self.tokens])?;
        (1..=self.layers).try_fold(x, |x, layer| builder.layer(x, layer == self.layers))
    }

    /// The cells that attention sees: those in use, padded.
    pub fn context(&self) -> usize {
        (self.past + self.tokens).next_multiple_of(32)
    }

    fn cells(&self) -> usize {
        self.context() + 32
    }

    fn kv_width(&self) -> usize {
        self.head * self.kv_heads
    }

    fn batch(&self, s: &Setup) -> Result<Batch> {
        let used = self.past..self.past + self.tokens;
        let ids = |dtype, ids: Vec<f32>| s.exactly(Role::Input, dtype, &[ids.len()], &ids);
        let cells = || used.clone().map(|cell| cell as f32).collect();
        let mask = s.mask(DType::F32, &[self.context(), self.tokens], |key, token| {
            visible(key <= self.past + token)
        })?;
        // Without flash attention the value cache is transposed, and each element has an id.
        let transposed = used.clone().flat_map(|cell| {
            (0..self.kv_width()).map(move |element| (element * self.cells() + cell) as f32)
        });
        Ok(Batch {
            positions: ids(DType::I32, cells())?,
            key_cells: ids(DType::I64, cells())?,
            value_cells: ids(DType::I64, if self.flash { cells() } else { transposed.collect() })?,
            mask: if self.flash { s.cast(mask, DType::F16)? } else { mask },
        })
    }
}

struct Builder<'a> {
    s: &'a Setup,
    model: &'a Model,
    batch: Batch,
    tap: &'a dyn Fn(&str, Value),
}

impl Builder<'_> {
    fn layer(&self, mut x: Value, is_last: bool) -> Result<Value> {
        let (s, model) = (self.s, self.model);
        let [.., output, gate, up, down] = model.mix;
        let post_norm = |x| if model.style == Style::Gemma { self.norm("post", x) } else { Ok(x) };

        let [q, k, v] = self.project(self.norm("attn", x)?)?.map(|heads| self.hadamard(heads));
        let attended = self.hadamard(self.attend([q?, k?, v?])?)?;
        let mut y = self.product("attn_out", output, model.width, attended)?;
        if is_last && model.last_only {
            let last = s.ids(&[1], model.tokens - 1..model.tokens)?;
            (y, x) = (s.get_rows(y, last)?, s.get_rows(x, last)?);
        }
        let x = self.named("residual", s.add(post_norm(y)?, x)?)?;

        let normed = self.norm("ffn", x)?;
        let gated = if model.style == Style::Phi {
            s.glu(Glu::Swiglu, self.product("up", up, 2 * model.hidden, normed)?, None)?
        } else {
            let kind = if model.style == Style::Gemma { Glu::Geglu } else { Glu::Swiglu };
            let gate = self.product("gate", gate, model.hidden, normed)?;
            s.glu(kind, gate, Some(self.product("up", up, model.hidden, normed)?))?
        };
        let y = self.product("down", down, model.width, self.named("glu", gated)?)?;
        s.add(post_norm(y)?, x)
    }

    /// Queries, keys and values as `[head, heads, tokens]`, the first two rotated.
    fn project(&self, x: Value) -> Result<[Value; 3]> {
        let (s, model) = (self.s, self.model);
        let (q_width, kv_width) = (model.head * model.heads, model.kv_width());
        let fused = (model.style == Style::Phi)
            .then(|| self.product("qkv", model.mix[0], q_width + 2 * kv_width, x))
            .transpose()?;
        let part = |name, dtype, start: usize, width: usize| {
            let mut rows = match fused {
                Some(fused) => fused.slice(0, start..start + width)?,
                None => self.product(name, dtype, width, x)?,
            };
            if model.style == Style::Qwen {
                rows = s.add(rows, s.mapped(Role::Weight, DType::F32, &[width], |x| 0.3 * x)?)?;
            }
            rows.split_rows(model.head)
        };
        let rotate = |name, mut x| {
            if matches!(model.style, Style::Qwen | Style::Gemma) {
                x = self.norm("head", x)?;
            }
            let mode = if model.style == Style::Llama { RopeMode::Normal } else { RopeMode::Neox };
            let rope = Rope::new(mode, model.head as u32, 10_000.0);
            self.named(name, s.rope(rope, x, self.batch.positions, None)?)
        };
        let mut q = rotate("q_rope", part("q", model.mix[0], 0, q_width)?)?;
        if matches!(model.style, Style::Gemma | Style::Phi) {
            q = s.scale(q, (model.head as f32).powf(-0.5))?;
        }
        let v = part("v", model.mix[2], q_width + kv_width, kv_width)?;
        let k = rotate("k_rope", part("k", model.mix[1], q_width, kv_width)?)?;
        Ok([q, k, v])
    }

    /// Stores the keys and values, and attends over the cache.
    fn attend(&self, [q, k, v]: [Value; 3]) -> Result<Value> {
        let (s, model, batch) = (self.s, self.model, &self.batch);
        let (width, tokens, context) = (model.kv_width(), model.tokens, model.context());
        let prescaled = matches!(model.style, Style::Gemma | Style::Phi);
        let scale = if prescaled { 1.0 } else { (model.head as f32).powf(-0.5) };
        let by_head = |x: Value| x.permute([0, 2, 1, 3]);
        let store = |name, x: Value, cells| {
            let cache = s.random(Role::Plain, model.cache, &[width, model.cells()])?;
            let [element, _, token, all] = x.layout().strides();
            let rows = x.view([width, tokens, 1, 1], [element, token, all, all], 0)?;
            let cache = self.named(name, s.set_rows(cache, rows, cells)?)?;
            by_head(cache.slice(1, 0..context)?.split_rows(model.head)?)
        };
        let keys = store("k_cache", k, batch.key_cells)?;
        let merged = [model.head * model.heads, tokens];
        if model.flash {
            let qkv = [by_head(q)?, keys, store("v_cache", v, batch.value_cells)?];
            let attended = s.flash_attention(Attention::new(scale), qkv, Some(batch.mask))?;
            return self.named("attended", attended)?.reshape(&merged);
        }

        let dims = [model.cells(), model.head, model.kv_heads];
        let cache = self.named("v_cache", s.random(Role::Plain, model.cache, &dims)?)?;
        let v = if v.layout().is_contiguous() { v } else { s.cast(v, DType::F32)? };
        let elements = |x: Value| x.reshape(&[1, x.layout().len()]);
        s.set_rows(elements(cache)?, elements(v)?, batch.value_cells)?;
        let scores = Layout::new(DType::F32, &[context, tokens, model.heads])?;
        let scores =
            s.apply(Op::MulMat { precise: true }, scores, &[Some(keys), Some(by_head(q)?)])?;
        let weights = s.soft_max(self.named("scores", scores)?, Some(batch.mask), scale)?;
        let attended = self.named("attended", s.mul_mat(cache.slice(0, 0..context)?, weights)?)?;
        s.apply(Op::Copy, Layout::new(DType::F32, &merged)?, &[Some(by_head(attended)?)])
    }

    /// Multiplies each head by a Hadamard matrix, which is its own inverse.
    fn hadamard(&self, x: Value) -> Result<Value> {
        let Model { hadamard: true, head, .. } = *self.model else { return Ok(x) };
        let sign = |at: usize| (-1.0f32).powi(((at / head) & (at % head)).count_ones() as i32);
        let values: Vec<_> = (0..head * head).map(|at| sign(at) / (head as f32).sqrt()).collect();
        let matrix = self.s.exactly(Role::Plain, DType::F32, &[head, head], &values)?;
        self.s.mul_mat(matrix, x.reshape(&[head, x.layout().len() / head])?)?.reshape(&x.shape())
    }

    fn norm(&self, name: &str, x: Value) -> Result<Value> {
        let s = self.s;
        let normed = self.named(&format!("{name}_rms"), s.norm(Norm::Rms, x, 1e-5)?)?;
        let gain = s.mapped(Role::Weight, DType::F32, &x.shape()[..1], |x| 1.0 + 0.2 * x)?;
        self.named(&format!("{name}_norm"), s.mul(normed, gain)?)
    }

    /// A product whose results are about as large as its inputs.
    fn product(&self, name: &str, dtype: DType, rows: usize, x: Value) -> Result<Value> {
        let len = x.shape()[0];
        let scale = 1.4 / (len as f32).sqrt();
        let matrix = self.s.mapped(Role::Weight, dtype, &[len, rows], |x| scale * x)?;
        self.named(name, self.s.mul_mat(matrix, x)?)
    }

    fn named(&self, name: &str, value: Value) -> Result<Value> {
        (self.tap)(name, value);
        self.s.name(value, name)
    }
}
