//! Sentence embeddings with all-MiniLM-L6-v2, or another BERT, from the files that it is published in.
//!
//! `cargo run --release --example embed -- FOLDER "A cat sits on the mat." "Prices fell."`

#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use ggbay::op::Norm;
use ggbay::{DType, DeviceTensor, GraphBuilder, ModelFile, Registry, Scheduler, Value};
use tokenizers::Tokenizer;

/// Prints each sentence's embedding, of unit length, as a JSON array on a line of its own.
#[derive(Parser)]
struct Args {
    /// A folder with model.safetensors, config.json and tokenizer.json
    folder: PathBuf,
    #[arg(required = true)]
    sentences: Vec<String>,
    /// A device, by name, kind or backend
    #[arg(short, long, default_value = "best")]
    device: String,
}

#[derive(serde::Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
}

fn main() -> Result<()> {
    let mut out = std::io::stdout();
    embed(&Args::parse())?.iter().try_for_each(|vector| Ok(writeln!(out, "{vector:?}")?))
}

fn embed(Args { folder, sentences, device }: &Args) -> Result<Vec<Vec<f32>>> {
    let file = ModelFile::open(folder.join("model.safetensors"))?;
    let read = |name| std::fs::read(folder.join(name)).context(name);
    let config: Config = serde_json::from_slice(&read("config.json")?).context("config.json")?;
    ensure!(config.model_type == "bert" && config.hidden_act == "gelu", "not a BERT with GELU");
    let mut tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(|e| anyhow!(e))?;
    tokenizer.with_padding(None).with_truncation(None).map_err(|e| anyhow!(e))?;

    let registry = Registry::new();
    let devices = [registry.select(device)?.device(), registry.select("cpu")?.device()];
    let (weights, mut scheduler) = (file.load_all(&devices[0])?, Scheduler::new(&devices)?);
    let weight = |name: &str| weights.get(name).with_context(|| format!("no tensor {name:?}"));

    let embed = |sentence: &String| {
        let encoded = tokenizer.encode(sentence.as_str(), true).map_err(|e| anyhow!(e))?;
        let ids: Vec<_> = encoded.get_ids().iter().map(|&id| id as i32).collect();
        let (len, most) = (ids.len(), config.max_position_embeddings);
        ensure!(len <= most, "a sentence has {len} tokens, and the model takes {most}");

        let g = GraphBuilder::new();
        let tokens = g.input("tokens", DType::I32, &[len])?;
        let vector = g.output(encoder(&g, &config, weight, tokens)?)?;
        Ok(scheduler.run(&g.finish(), &[tokens.with(&ids)])?.read(vector)?)
    };
    sentences.iter().map(embed).collect()
}

/// The mean of BERT's last layer over the tokens, normalized.
fn encoder<'a>(
    g: &GraphBuilder,
    config: &Config,
    weight: impl Fn(&str) -> Result<&'a DeviceTensor>,
    tokens: Value,
) -> Result<Value> {
    let part = |name: &str, part| weight(&format!("{name}.{part}")).map(|it| g.tensor(it));
    let biased = |name: &str, x| anyhow::Ok(g.add(x, part(name, "bias")?)?);
    let linear = |name: &str, x| biased(name, g.mul_mat(part(name, "weight")?, x)?);
    let norm = |name: &str, x| {
        biased(name, g.mul(g.norm(Norm::Layer, x, config.layer_norm_eps)?, part(name, "weight")?)?)
    };
    let table = |name| part(&format!("embeddings.{name}_embeddings"), "weight");

    let mut x = g.get_rows(table("word")?, tokens)?;
    let [width, len, ..] = x.shape();
    x = g.add(x, table("position")?.slice(1, 0..len)?)?;
    x = norm("embeddings.LayerNorm", g.add(x, table("token_type")?.slice(1, 0..1)?)?)?;
    let head = width / config.num_attention_heads;
    for layer in 0..config.num_hidden_layers {
        let name = |part| format!("encoder.layer.{layer}.{part}");
        let heads =
            |part| anyhow::Ok(linear(&name(part), x)?.split_rows(head)?.permute([0, 2, 1, 3])?);
        let (q, k) = (heads("attention.self.query")?, heads("attention.self.key")?);
        let v = g.cast(heads("attention.self.value")?.transpose()?, DType::F32)?;
        let shares = g.soft_max(g.mul_mat(k, q)?, None, (head as f32).powf(-0.5))?;
        let joined = g.cast(g.mul_mat(v, shares)?.permute([0, 2, 1, 3])?, DType::F32)?;
        let attended = linear(&name("attention.output.dense"), joined.reshape(&[width, len])?)?;
        x = norm(&name("attention.output.LayerNorm"), g.add(attended, x)?)?;
        let hidden = g.gelu_erf(linear(&name("intermediate.dense"), x)?)?;
        x = norm(&name("output.LayerNorm"), g.add(linear(&name("output.dense"), hidden)?, x)?)?;
    }
    let mean = g.mean(g.cast(x.transpose()?, DType::F32)?)?;
    Ok(g.norm(Norm::L2, mean.reshape(&[width])?, 1e-12)?)
}
