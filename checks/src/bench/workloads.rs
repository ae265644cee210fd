//! What is timed. The sizes are those of Llama 3 8B, and of Stable Diffusion for convolutions.

use ggbay_core::DType::{self, F16, F32, I32, Q4_0, Q4_K, Q6_K, Q8_0};
use ggbay_core::op::{Glu, Norm, Window, Window3d};
use ggbay_core::{Op, Result};
use ggbay_runtime::Value;

use super::Workload;
use crate::cases::attention::Shape;
use crate::cases::{family, label, weight_types};
use crate::layer::{Model, Q4_K_M, Style};
use crate::matches_filter;
use crate::setup::{Role, Setup};

const WIDTH: usize = 4096;
const HIDDEN: usize = 14336;
const COMMON_TYPES: [DType; 5] = [F16, Q4_0, Q8_0, Q4_K, Q6_K];

/// The workloads whose names match a filter: see [`matches_filter`].
pub fn workloads(filter: &str) -> Vec<Workload> {
    let mut all: Vec<_> = weight_types().map(|dtype| product(dtype, [WIDTH, HIDDEN, 1])).collect();
    for sizes in [[HIDDEN, WIDTH, 1], [WIDTH, HIDDEN, 8]] {
        all.extend(COMMON_TYPES.map(|dtype| product(dtype, sizes)));
    }
    all.extend(weight_types().map(|dtype| product(dtype, [WIDTH, WIDTH, 512])));
    for cache in [F16, Q8_0] {
        all.extend(
            [(512, 1), (4096, 1), (32768, 1), (512, 512), (2048, 512)].map(|n| attention(cache, n)),
        );
    }
    for tokens in [1, 512] {
        let mixes = [("q4_0", [Q4_0; 7]), ("q4_k_m", Q4_K_M), ("q8_0", [Q8_0; 7])];
        all.extend(mixes.map(|(name, mix)| layer(name, mix, tokens)));
        all.extend(mixes.map(|(name, mix)| experts(name, mix, tokens)));
    }
    all.extend([Q6_K, Q8_0].map(logits));
    all.extend(convolutions());
    all.retain(|workload| matches_filter(&workload.name, filter));
    all
}

fn workload(
    name: String,
    columns: usize,
    build: impl Fn(&Setup) -> Result<Value> + Send + Sync + 'static,
) -> Workload {
    Workload { name, bound_by_memory: columns <= 8, build: Box::new(build) }
}

fn product(dtype: DType, [k, m, n]: [usize; 3]) -> Workload {
    workload(format!("mul_mat/{dtype}/k{k}-m{m}-n{n}"), n, move |s| {
        s.mul_mat(s.random(Role::Weight, dtype, &[k, m])?, s.floats(&[k, n])?)
    })
}

fn attention(dtype: DType, (context, queries): (usize, usize)) -> Workload {
    let shape = Shape {
        head: [128; 2],
        heads: [32, 8],
        cache: [dtype; 2],
        context,
        queries,
        ..Shape::BASE
    };
    workload(format!("flash_attn/{dtype}/kv{context}-n{queries}"), queries, move |s| shape.build(s))
}

/// Each 3 x 3 convolution comes with the matrix product of the same work, as its yardstick.
fn convolutions() -> Vec<Workload> {
    let on = |op: Op, kernel: [usize; 4], image: [usize; 4]| {
        let [kernel_size, image_size] = [kernel, image].map(|dims| label(&dims));
        workload(
            format!("{}/f16/{kernel_size}-on-{image_size}", family(op)),
            usize::MAX,
            move |s| {
                s.op(op, &[Some(s.random(Role::Weight, F16, &kernel)?), Some(s.floats(&image)?)])
            },
        )
    };
    let (same, mut all) = (Window::new([1; 2], [1; 2], [1; 2]), Vec::new());
    // Three levels of the denoiser, and one of the decoder.
    for (side, channels) in [(64, 320), (32, 640), (16, 1280), (128, 256)] {
        all.push(on(Op::Conv2d(same), [3, 3, channels, channels], [side, side, channels, 1]));
        let (k, n) = (9 * channels, side * side);
        let name = format!("conv_2d/f16/as-mul_mat/k{k}-m{channels}-n{n}");
        all.push(Workload { name, ..product(F16, [k, channels, n]) });
    }
    let cube = Op::Conv3d { window: Window3d::new([1; 3], [1; 3], [1; 3]), channels: 192 };
    all.push(on(cube, [3, 3, 3, 192 * 192], [32, 32, 4, 192]));
    all.push(on(Op::Conv2dDepthwise(same), [3, 3, 1, 512], [64, 64, 512, 1]));
    all.push(on(Op::ConvTranspose2d { stride: 2 }, [2, 2, 256, 512], [64, 64, 512, 1]));
    all
}

/// The feed-forward network of Qwen3 30B-A3B, with its router.
fn experts(name: &str, [.., gate, up, down]: [DType; 7], tokens: usize) -> Workload {
    let (width, hidden, count, used) = (2048, 768, 128, 8);
    workload(format!("experts/{name}/n{tokens}"), tokens, move |s| {
        let x = s.random(Role::Input, F32, &[width, tokens])?;
        s.also_compare(s.mul_mat(s.random(Role::Weight, F32, &[width, count])?, x)?);
        let ids = s.distinct_ids(I32, &[used, tokens], count)?;
        let by = |dtype, rows, x: Value| {
            s.mul_mat_id(s.random(Role::Weight, dtype, &[x.shape()[0], rows, count])?, x, ids)
        };
        let x = x.reshape(&[width, 1, tokens])?;
        by(down, width, s.glu(Glu::Swiglu, by(gate, hidden, x)?, Some(by(up, hidden, x)?))?)
    })
}

/// The last norm, and the product with a vocabulary of 32,000.
fn logits(dtype: DType) -> Workload {
    workload(format!("logits/{dtype}/n1"), 1, move |s| {
        let normed = s.norm(Norm::Rms, s.random(Role::Input, F32, &[WIDTH])?, 1e-5)?;
        let x = s.mul(normed, s.random(Role::Weight, F32, &[WIDTH])?)?;
        s.mul_mat(s.random(Role::Weight, dtype, &[WIDTH, 32_000])?, x)
    })
}

/// A layer whose last token is the 512th.
fn layer(name: &str, mix: [DType; 7], tokens: usize) -> Workload {
    let model = Model {
        style: Style::Llama,
        layers: 1,
        width: WIDTH,
        hidden: HIDDEN,
        head: 128,
        heads: 32,
        kv_heads: 8,
        mix,
        cache: F16,
        flash: true,
        tokens,
        past: 512 - tokens,
        hadamard: false,
        last_only: false,
    };
    workload(format!("layer/{name}/n{tokens}"), tokens, move |s| model.build(s, &|_, _| ()))
}
