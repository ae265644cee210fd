//! Lays a model's tensors out on devices, and then copies them there.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use ggbay::{DType, Device, DeviceTensor, Loader, ModelFile, TensorSet};
use indicatif::{ProgressBar, ProgressStyle};

use crate::llama::{Config, Layer, Linear, Llama};

/// A model's tensors, with no device memory yet.
pub struct Placement<'a> {
    file: &'a ModelFile,
    config: Config,
    devices: &'a [Arc<dyn Device>],
    weights: Loader<'a>,
    /// The names of the weights so far.
    used: HashSet<String>,
    /// The caches' memory on each device.
    sets: Vec<TensorSet>,
    caches: Vec<DeviceTensor>,
}

impl<'a> Placement<'a> {
    pub fn new(file: &'a ModelFile, config: Config, devices: &'a [Arc<dyn Device>]) -> Self {
        let sets = devices.iter().map(|device| TensorSet::state(device.buffer_type())).collect();
        let (used, caches) = Default::default();
        Self { file, config, devices, weights: file.loader(), used, sets, caches }
    }

    /// The model, with `counts` layers on each device in turn. The output counts as the last layer.
    /// The token lookup stays on the last device, the CPU.
    pub fn model(&mut self, counts: &[usize], context: usize) -> Result<Llama> {
        let homes = counts.iter().enumerate().flat_map(|(home, &n)| std::iter::repeat_n(home, n));
        let homes: Vec<_> = homes.collect();
        let layers = (0..self.config.layers).map(|layer| self.layer(layer, homes[layer], context));
        let (layers, last) = (layers.collect::<Result<_>>()?, homes[self.config.layers]);
        let tied = !self.file.contains("output.weight");
        let model = Llama {
            config: self.config,
            embeddings: self.required("token_embd.weight", self.devices.len() - 1)?,
            layers,
            output_norm: self.required("output_norm.weight", last)?,
            output: self.linear(if tied { "token_embd" } else { "output" }, last)?,
        };
        // To leave one out would change the results in silence.
        match self.file.names().find(|&name| !self.used.contains(name)) {
            Some(name) => bail!("the model has a tensor that is not supported: {name:?}"),
            None => Ok(model),
        }
    }

    /// The bytes that [`Placement::load`] will allocate on a device.
    pub fn size(&self, home: usize) -> usize {
        self.weights.size(&self.devices[home]).saturating_add(self.sets[home].size())
    }

    /// Allocates the tensors and fills them.
    pub fn load(self) -> Result<()> {
        self.sets.into_iter().try_for_each(TensorSet::allocate)?;
        // Masked rows are still multiplied, so they must hold numbers.
        self.caches.iter().try_for_each(|cache| cache.fill(0))?;
        let style = ProgressStyle::with_template("loading {wide_bar} {bytes}/{total_bytes}")?;
        let bar = ProgressBar::no_length().with_style(style);
        self.weights.load_with(|done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })?;
        bar.finish_and_clear();
        Ok(())
    }

    fn layer(&mut self, index: usize, home: usize, context: usize) -> Result<Layer> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let dims = [self.config.head * self.config.kv_heads, context];
        let mut cache = |part| self.sets[home].add(&name(part), DType::F16, &dims);
        let caches = [cache("keys")?, cache("values")?];
        self.caches.extend(caches.clone());
        Ok(Layer {
            attention_norm: self.required(&name("attn_norm.weight"), home)?,
            query: self.linear(&name("attn_q"), home)?,
            key: self.linear(&name("attn_k"), home)?,
            value: self.linear(&name("attn_v"), home)?,
            query_norm: self.optional(&name("attn_q_norm.weight"), home)?,
            key_norm: self.optional(&name("attn_k_norm.weight"), home)?,
            rope_factors: self.optional("rope_freqs.weight", home)?,
            caches,
            output: self.linear(&name("attn_output"), home)?,
            ffn_norm: self.required(&name("ffn_norm.weight"), home)?,
            gate: self.linear(&name("ffn_gate"), home)?,
            up: self.linear(&name("ffn_up"), home)?,
            down: self.linear(&name("ffn_down"), home)?,
        })
    }

    fn linear(&mut self, name: &str, home: usize) -> Result<Linear> {
        let weight = self.required(&format!("{name}.weight"), home)?;
        Ok(Linear { weight, bias: self.optional(&format!("{name}.bias"), home)? })
    }

    fn required(&mut self, name: &str, home: usize) -> Result<DeviceTensor> {
        self.used.insert(name.into());
        Ok(self.weights.add(name, &self.devices[home])?)
    }

    fn optional(&mut self, name: &str, home: usize) -> Result<Option<DeviceTensor>> {
        self.file.contains(name).then(|| self.required(name, home)).transpose()
    }
}
