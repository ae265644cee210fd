//! How tightly and how quickly Llama graphs are planned: `cargo bench --bench planning`.

#[path = "../examples/generate/llama.rs"]
#[allow(dead_code, reason = "nothing is run here")]
mod llama;

use std::sync::Arc;
use std::time::Duration;

use cpu_time::ThreadTime;
use ggbay::op::{Rope, RopeMode};
use ggbay::{ComputeGraph, DType, Device, HostBufferType, Registry, Result, Scheduler, TensorSet};
use llama::{Config, Layer, Linear, Llama};

#[derive(Clone, Copy)]
struct Shape {
    name: &'static str,
    layers: usize,
    width: usize,
    hidden: usize,
    head: usize,
    kv_heads: usize,
    vocabulary: usize,
}

#[rustfmt::skip]
const SHAPES: [Shape; 4] = [
    Shape { name: "SmolLM2 135M", layers: 30, width: 576, hidden: 1536, head: 64, kv_heads: 3, vocabulary: 49_152 },
    Shape { name: "Llama 2 7B", layers: 32, width: 4096, hidden: 11_008, head: 128, kv_heads: 32, vocabulary: 32_000 },
    Shape { name: "Llama 3 8B", layers: 32, width: 4096, hidden: 14_336, head: 128, kv_heads: 8, vocabulary: 128_256 },
    Shape { name: "Llama 3 70B", layers: 80, width: 8192, hidden: 28_672, head: 128, kv_heads: 8, vocabulary: 128_256 },
];

const ROUNDS: usize = 25;

/// The graph of a model whose tensors are never allocated.
fn graph(
    shape: Shape,
    flash_attention: bool,
    tokens: usize,
    context: usize,
) -> Result<ComputeGraph> {
    let Shape { width, hidden, head, kv_heads, vocabulary, .. } = shape;
    let weights = std::cell::RefCell::new(TensorSet::weights(Arc::new(HostBufferType)));
    let mut caches = TensorSet::state(Arc::new(HostBufferType));
    let norm = || weights.borrow_mut().add("norm", DType::F32, &[width]);
    let matrix = |k, m| weights.borrow_mut().add("matrix", DType::Q8_0, &[k, m]);
    let linear = |k, m| matrix(k, m).map(|weight| Linear { weight, bias: None });
    let mut cache = || caches.add("cache", DType::F16, &[head * kv_heads, context]);
    let layers = (0..shape.layers).map(|_| {
        Ok(Layer {
            attention_norm: norm()?,
            query: linear(width, width)?,
            key: linear(width, head * kv_heads)?,
            value: linear(width, head * kv_heads)?,
            query_norm: None,
            key_norm: None,
            rope_factors: None,
            caches: [cache()?, cache()?],
            output: linear(width, width)?,
            ffn_norm: norm()?,
            gate: linear(width, hidden)?,
            up: linear(width, hidden)?,
            down: linear(hidden, width)?,
        })
    });
    let rope = Rope::new(RopeMode::Normal, head as u32, 10_000.0);
    let model = Llama {
        config: Config { layers: shape.layers, head, kv_heads, eps: 1e-5, rope, flash_attention },
        embeddings: matrix(width, vocabulary)?,
        layers: layers.collect::<Result<_>>()?,
        output_norm: norm()?,
        output: linear(width, vocabulary)?,
    };
    Ok(model.pass(tokens, context)?.graph)
}

fn memory(devices: &[Arc<dyn Device>]) -> Result<()> {
    println!("planned memory over the peak of live bytes, the worst of contexts 512 and 4,096");
    println!("{:14}{:12}{:>10}{:>10}{:>10}", "model", "attention", "1 token", "32", "512");
    for shape in SHAPES {
        for (attention, flash) in [("flash", true), ("soft-max", false)] {
            print!("{:14}{attention:12}", shape.name);
            for tokens in [1, 32, 512] {
                let mut worst = 0.0_f64;
                for context in [512, 4096] {
                    let graph = graph(shape, flash, tokens, context)?;
                    let memory = Scheduler::new(devices)?.schedule(&graph)?.memory()[0];
                    worst = worst.max(memory.planned as f64 / memory.peak_live as f64);
                }
                print!("{worst:10.3}");
            }
            println!();
        }
    }
    Ok(())
}

fn time(devices: &[Arc<dyn Device>]) -> Result<()> {
    let deep = |layers| graph(Shape { layers, ..SHAPES[2] }, true, 512, 4096);
    let per_layer = deep(2)?.node_count() - deep(1)?.node_count();
    let graphs = [deep(10_000 / per_layer)?, deep(100_000 / per_layer)?];
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        // Ten small plans are kept together. One alone would reuse the pages of the last, which
        // the allocator does not keep for a large one.
        for ((graph, plans), best) in graphs.iter().zip([10, 1]).zip(&mut best) {
            let schedulers = (0..plans).map(|_| Scheduler::new(devices));
            let (mut schedulers, started) =
                (schedulers.collect::<Result<Vec<_>>>()?, ThreadTime::now());
            schedulers.iter_mut().try_for_each(|scheduler| scheduler.schedule(graph).map(drop))?;
            *best = (started.elapsed() / plans).min(*best);
        }
    }
    println!("\nplanning time on the processor, the best of {ROUNDS} in turn");
    for (graph, time) in graphs.iter().zip(best) {
        println!("{:>7} nodes: {time:.2?}", graph.node_count());
    }
    println!("ratio: {:.1}", best[1].div_duration_f64(best[0]));
    Ok(())
}

fn main() -> Result<()> {
    let devices = [Registry::new().select("CPU")?.device()];
    memory(&devices)?;
    time(&devices)
}
