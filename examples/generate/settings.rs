//! The settings of a model, as llama.cpp reads them.

use anyhow::{Result, bail, ensure};
use ggbay::ModelFile;
use ggbay::op::{Rope, RopeMode};

use crate::llama::Config;

/// Above any real model's layers, heads or head size.
const MAX_COUNT: usize = 4096;

pub fn read(file: &ModelFile) -> Result<Config> {
    let architecture = file.require("general.architecture")?;
    ensure!(
        ["llama", "qwen2", "qwen3"].contains(&architecture),
        "its architecture is {architecture:?}, and not llama, qwen2 or qwen3"
    );
    let settings = Settings { file, architecture };
    let width = settings.count("embedding_length", None, MAX_COUNT * MAX_COUNT)?;
    let heads = settings.count("attention.head_count", None, MAX_COUNT)?;
    let head = settings.count("attention.key_length", Some(width / heads), MAX_COUNT)?;
    settings.only("attention.value_length", head)?;
    settings.only("expert_count", 0)?;
    Ok(Config {
        layers: settings.count("block_count", None, MAX_COUNT)?,
        head,
        kv_heads: settings.count("attention.head_count_kv", Some(heads), heads)?,
        eps: settings.real("attention.layer_norm_rms_epsilon", None)?,
        rope: settings.rope(head)?,
        flash_attention: true,
    })
}

struct Settings<'a> {
    file: &'a ModelFile,
    architecture: &'a str,
}

impl Settings<'_> {
    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.architecture)
    }

    fn count(&self, name: &str, default: Option<usize>, max: usize) -> Result<usize> {
        let key = self.key(name);
        let count = self.file.get(&key)?.or(default).map_or_else(|| self.file.require(&key), Ok)?;
        ensure!((1..=max).contains(&count), "{key} must be from 1 to {max}, and is {count}");
        Ok(count)
    }

    fn real(&self, name: &str, default: Option<f32>) -> Result<f32> {
        let key = self.key(name);
        let real = self.file.get(&key)?.or(default).map_or_else(|| self.file.require(&key), Ok)?;
        ensure!(real > 0.0 && real.is_finite(), "{key} must be positive, and is {real}");
        Ok(real)
    }

    /// Refuses a setting that would change the results in a way that is not written here.
    fn only(&self, name: &str, supported: usize) -> Result<()> {
        let key = self.key(name);
        let value = self.file.get(&key)?.unwrap_or(supported);
        ensure!(value == supported, "{key} is {value}, and only {supported} is supported");
        Ok(())
    }

    fn rope(&self, head: usize) -> Result<Rope> {
        let mode = if self.architecture == "llama" { RopeMode::Normal } else { RopeMode::Neox };
        let rotated = self.count("rope.dimension_count", Some(head), head)?;
        let mut rope = Rope::new(mode, rotated as u32, self.real("rope.freq_base", Some(1e4))?);
        rope.attn_factor = self.real("rope.scaling.attn_factor", Some(1.0))?;
        // Older files have the second spelling. In either, 0 means no scaling.
        let mut spellings = ["rope.scaling.factor", "rope.scale_linear"].into_iter();
        let factor = spellings.find(|name| self.file.settings().contains_key(&self.key(name)));
        let key = self.key("rope.scaling.type");
        match (self.file.get(&key)?.unwrap_or("linear"), factor) {
            ("linear", Some(name)) if self.file.get(&self.key(name))? != Some(0f32) => {
                rope.freq_scale = self.real(name, None)?.recip();
            }
            ("linear" | "none", _) => {}
            (other, _) => bail!("{key} is {other:?}, and only linear scaling is supported"),
        }
        Ok(rope)
    }
}
