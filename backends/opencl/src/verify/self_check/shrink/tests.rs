//! The steps of a model with eight billion weights, on a GPU that this machine does not have.

use ggbay_compiler::vendor::made_up;
use ggbay_compiler::{Way, compile};
use ggbay_core::DType::{self, F16, F32, I32, I64, Q4_K, Q6_K};
use ggbay_core::op::{Attention, Binary, Glu, Norm, Pool, Rope, RopeMode, Window, Window3d};
use ggbay_core::{Layout, Place};

use super::*;

/// Nodes whose every tensor has a buffer of its own.
#[derive(Default)]
struct Model {
    nodes: Vec<Node>,
    slots: usize,
}

impl Model {
    fn tensor(&mut self, dtype: DType, dims: &[usize]) -> Tensor {
        self.slots += 1;
        Tensor::new(Layout::new(dtype, dims).unwrap(), Place::new(self.slots, 0))
    }

    fn write(&mut self, op: Op, dst: Tensor, srcs: &[Tensor], readers: u32) -> Tensor {
        let srcs: Vec<_> = srcs.iter().copied().map(Some).collect();
        self.nodes.push(Node::new(op, dst, &srcs).unwrap().with_readers(readers));
        dst
    }

    fn op(&mut self, op: Op, dims: &[usize], srcs: &[Tensor]) -> Tensor {
        let dst = self.tensor(F32, dims);
        self.write(op, dst, srcs, 1)
    }

    fn norm(&mut self, x: Tensor, readers: u32) -> Tensor {
        let shape = x.layout.shape();
        let normed = self.op(Op::Norm { kind: Norm::Rms, eps: 1e-5 }, &shape, &[x]);
        let (gain, dst) = (self.tensor(F32, &shape[..1]), self.tensor(F32, &shape));
        self.write(Op::Binary(Binary::Mul), dst, &[normed, gain], readers)
    }

    fn product(&mut self, dtype: DType, rows: usize, x: Tensor) -> Tensor {
        let [length, tokens, ..] = x.layout.shape();
        let weights = self.tensor(dtype, &[length, rows]);
        self.op(Op::MulMat { precise: false }, &[rows, tokens], &[weights, x])
    }
}

fn view(tensor: Tensor, dims: &[usize]) -> Tensor {
    Tensor::new(Layout::new(tensor.layout.dtype(), dims).unwrap(), tensor.place)
}

/// `[128, heads, tokens]` as `[128, tokens, heads]`.
fn by_head(tensor: Tensor, heads: usize, tokens: usize) -> Tensor {
    let dtype = tensor.layout.dtype();
    let [s0, s1, s2, s3] = Layout::new(dtype, &[128, heads, tokens]).unwrap().strides();
    let layout = Layout::strided(dtype, [128, tokens, heads, 1], [s0, s2, s1, s3]);
    Tensor::new(layout.unwrap(), tensor.place)
}

fn layer(tokens: usize, keys: usize) -> Graph {
    let m = &mut Model::default();
    let (x, positions) = (m.tensor(F32, &[4096, tokens]), m.tensor(I32, &[tokens]));
    let normed = m.norm(x, 3);
    let [q, k] = [32, 8].map(|heads| {
        let (flat, dims) = (m.product(Q4_K, 128 * heads, normed), [128, heads, tokens]);
        let rope = Op::Rope(Rope::new(RopeMode::Normal, 128, 5e5));
        m.op(rope, &dims, &[view(flat, &dims), positions])
    });
    let [k, v] = [view(k, &[1024, tokens]), m.product(Q6_K, 1024, normed)].map(|rows| {
        let (cache, ids) = (m.tensor(F16, &[1024, 1 << 17]), m.tensor(I64, &[tokens]));
        by_head(m.write(Op::SetRows, cache, &[rows, ids], 1), 8, keys)
    });
    let srcs = [by_head(q, 32, tokens), k, v, m.tensor(F16, &[keys, tokens])];
    let heads = m.op(Op::FlashAttention(Attention::new(0.088)), &[128, 32, tokens], &srcs);
    let (out, sum) =
        (m.product(Q4_K, 4096, view(heads, &[4096, tokens])), m.tensor(F32, &[4096, tokens]));
    m.write(Op::Binary(Binary::Add), sum, &[out, x], 2);

    let normed = m.norm(sum, 2);
    let gate_and_up = [(); 2].map(|()| m.product(Q4_K, 14336, normed));
    let gated = m.op(Op::Glu { kind: Glu::Swiglu, swapped: false }, &[14336, tokens], &gate_and_up);
    let down = m.product(Q6_K, 4096, gated);
    let sum = m.op(Op::Binary(Binary::Add), &[4096, tokens], &[down, sum]);
    let normed = m.norm(sum, 1);
    m.product(Q6_K, 51865, normed);
    Graph::new(m.nodes.clone()).unwrap()
}

fn plan(graph: &Graph, target: &Target) -> Plan {
    compile(graph, target, &|_, _| true, &vec![Way::Fused; graph.nodes().len()], &Plan::default())
}

/// The sample of a graph of one step.
fn sample_of(nodes: Vec<Node>, target: &Target) -> Sample {
    let graph = Graph::new(nodes.clone()).unwrap();
    let plan = plan(&graph, target);
    let kernels = Kernels::of(&plan.steps[0].work);
    Sample::find(&Apart::of(&plan.steps[0], &graph).unwrap(), target, &|_, _| true, &kernels)
        .unwrap_or_else(|error| panic!("{kernels}: {error}: {nodes:?}"))
}

#[test]
fn a_result_whose_sizes_follow_from_the_source_shrinks_with_it() {
    let (window, image) = (Window::new([1, 1], [0, 0], [1, 1]), [2048, 2048, 6]);
    let pad = Op::Pad { before: [1, 0, 0, 0], after: [2, 5, 0, 0], circular: false };
    let pool = Op::Pool2d { kind: Pool::Max, size: [3, 3], window };
    for (op, dims) in [(pad, [2051, 2053, 6]), (pool, [2046, 2046, 6])] {
        let mut m = Model::default();
        let x = m.tensor(F32, &image);
        m.op(op, &dims, &[x]);
        assert!(sample_of(m.nodes, &made_up::portable()).bytes < 4 << 20, "{op:?}");
    }
}

#[test]
fn the_ops_of_large_image_models_shrink() {
    type Shape = [usize; 4];
    let (same, cube) = (Window::new([1; 2], [1; 2], [1; 2]), Window3d::new([1; 3], [1; 3], [1; 3]));
    let (halving, pixels) = (Window::new([2; 2], [0; 2], [1; 2]), [512, 512, 128, 1]);
    let cases: [(Op, Shape, &[Shape]); 14] = [
        (Op::Conv2d(same), pixels, &[[3, 3, 128, 128], pixels]),
        (Op::Conv2d(same), [16, 16, 1280, 2], &[[3, 3, 2560, 1280], [16, 16, 2560, 2]]),
        (Op::Conv2d(same), [64, 64, 320, 1], &[[3, 3, 4, 320], [64, 64, 4, 1]]),
        (Op::Conv2dDepthwise(same), pixels, &[[3, 3, 1, 128], pixels]),
        (
            Op::Conv3d { window: cube, channels: 384 },
            [104, 60, 4, 384],
            &[[3, 3, 3, 384 * 384], [104, 60, 4, 384]],
        ),
        (
            Op::Im2Col3d { window: cube, channels: 96 },
            [2592, 104, 60, 4],
            &[[3, 3, 3, 96 * 96], [104, 60, 4, 96]],
        ),
        (
            Op::ConvTranspose1d { stride: 8 },
            [8008, 768, 1, 1],
            &[[16, 768, 1536, 1], [1000, 1536, 1, 1]],
        ),
        (Op::ConvTranspose2d { stride: 2 }, pixels, &[[2, 2, 128, 256], [256, 256, 256, 1]]),
        (
            Op::Col2Im { stride: 8, channels: 768, padding: 4 },
            [80000, 768, 1, 1],
            &[[12288, 10000, 1, 1]],
        ),
        (
            Op::Im2ColBack { window: same, two_d: true },
            pixels,
            &[[1152, 512, 512, 1], [3, 3, 128, 128]],
        ),
        (
            Op::Pool2dBack { kind: Pool::Max, size: [2; 2], window: halving },
            pixels,
            &[[256, 256, 128, 1], pixels],
        ),
        (Op::WinPart { size: 14 }, [1280, 14, 14, 25], &[[1280, 64, 64, 1]]),
        (Op::WinUnpart { size: 14 }, [1280, 64, 64, 1], &[[1280, 14, 14, 25]]),
        (
            Op::AddRelPos,
            [4096, 4096, 16, 1],
            &[[4096, 4096, 16, 1], [64, 64, 64, 16], [64, 64, 64, 16]],
        ),
    ];
    for target in [made_up::portable(), made_up::hopper()] {
        for (op, result, srcs) in cases {
            let mut m = Model::default();
            let typed = srcs.iter().zip([F16, F32, F32]);
            let srcs: Vec<_> = typed.map(|(dims, dtype)| m.tensor(dtype, dims)).collect();
            let layouts: Vec<_> = srcs.iter().map(|src| Some(src.layout)).collect();
            let dst = m.tensor(infer(&op, &layouts, Some(result)).unwrap().dtype(), &result);
            m.write(op, dst, &srcs, 1);
            let work = sample_of(m.nodes, &target).work();
            assert!(work <= ROUNDS[2].1, "{op:?}: {work}");
        }
    }
}

#[test]
fn the_rarer_ops_of_large_language_models_shrink() {
    type Source<'a> = (DType, &'a [usize]);
    let floats = |dims| (F32, dims);
    let (heads, states) = (floats(&[64, 64, 2048][..]), floats(&[1 << 18, 4]));
    let (logits, streams) = (floats(&[128_256, 512]), floats(&[7168, 4, 2048]));
    let (rows, keys, mask) = (floats(&[7168, 2048]), [128, 1, 1 << 16], [1 << 16, 512]);
    let cases: [(Op, &[Source<'_>]); 14] = [
        (Op::Rwkv6, &[heads, heads, heads, floats(&[64, 64]), heads, states]),
        (Op::Rwkv7, &[heads, heads, heads, heads, heads, heads, states]),
        (Op::GatedLinearAttention { scale: 0.1 }, &[heads, heads, heads, heads, states]),
        (
            Op::LightningIndexer,
            &[floats(&[128, 64, 512]), (F16, &keys), floats(&[64, 512]), (F16, &mask)],
        ),
        (Op::TopKMask, &[(F16, &mask), (I32, &[2048, 512])]),
        (
            Op::HyperMix { eps: 1e-6, iterations: 20 },
            &[floats(&[24, 2048]), floats(&[3]), floats(&[24])],
        ),
        (Op::HyperPre { scale: 1.0, gated: false }, &[streams, floats(&[4, 2048])]),
        (Op::HyperPost, &[rows, streams, floats(&[4, 2048]), floats(&[4, 4, 2048])]),
        (Op::OutProd, &[(Q6_K, &[4096, 128_256]), floats(&[512, 128_256])]),
        (Op::OutProd, &[floats(&[4096, 512]), logits]),
        (Op::CrossEntropy, &[logits, logits]),
        (Op::GetRowsBack, &[rows, (I32, &[2048])]),
        (Op::RepeatBack, &[rows]),
        (Op::AdamW, &[logits, logits, logits, logits, floats(&[7])]),
    ];
    for (op, srcs) in cases {
        let mut m = Model::default();
        let srcs: Vec<_> = srcs.iter().map(|&(dtype, dims)| m.tensor(dtype, dims)).collect();
        let layouts: Vec<_> = srcs.iter().map(|src| Some(src.layout)).collect();
        let asked = [7168, if op == Op::GetRowsBack { 128_256 } else { 1 }, 1, 1];
        let result = infer(&op, &layouts, Some(asked)).unwrap();
        let dst = if op == Op::AdamW { srcs[0] } else { m.tensor(result.dtype(), &result.shape()) };
        m.write(op, dst, &srcs, 1);
        let work = sample_of(m.nodes, &made_up::hopper()).work();
        assert!(work <= ROUNDS[2].1, "{op:?}: {work}");
    }
}

#[test]
fn a_sample_has_none_of_its_callers_odd_values() {
    let mut m = Model::default();
    let srcs = [m.tensor(F32, &[64, 2, 3]), m.tensor(I32, &[3])];
    m.op(Op::Rope(Rope::new(RopeMode::Neox, 64, 0.0001)), &[64, 2, 3], &srcs);
    let sample = sample_of(m.nodes, &made_up::portable());
    assert!(matches!(sample.graph.nodes()[0].op(), Op::Rope(rope) if rope.freq_base > 1.0));
}

#[test]
fn every_step_of_a_large_layer_shrinks() {
    for target in made_up::ALL.map(|made_up| made_up()) {
        for (tokens, keys) in [(1, 256), (1, 1 << 16), (7, 256), (512, 8192)] {
            let graph = layer(tokens, keys);
            let plan = plan(&graph, &target);
            assert!(plan.steps.len() < graph.nodes().len());
            for step in plan.uncoupled() {
                let kernels = Kernels::of(&step.work);
                let apart = Apart::of(step, &graph).unwrap();
                let sample = Sample::find(&apart, &target, &|_, _| true, &kernels);
                let sample = sample.unwrap_or_else(|error| panic!("{kernels}: {error}"));
                assert!(sample.work() <= ROUNDS[2].1, "{kernels}: {}", sample.work());
            }
        }
    }
}

#[test]
fn the_products_after_a_sum_of_experts_are_tried_for_any_prompt() {
    for tokens in [155, 316, 600] {
        let m = &mut Model::default();
        let srcs = [m.tensor(F32, &[2048, 8, tokens]), m.tensor(F32, &[1, 8, tokens])];
        let weighted = m.tensor(F32, &[2048, 8, tokens]);
        m.write(Op::Binary(Binary::Mul), weighted, &srcs, 8);
        let of = |expert: usize| {
            let [element, row, token, all] = weighted.layout.strides();
            let layout = Layout::strided(F32, [2048, tokens, 1, 1], [element, token, all, all]);
            let offset = weighted.place.offset + expert * row;
            Tensor::new(layout.unwrap(), Place::new(weighted.place.slot, offset))
        };
        let add = |sum, expert| m.op(Op::Binary(Binary::Add), &[2048, tokens], &[sum, of(expert)]);
        let sum = (1..7).fold(of(0), add);
        let x = m.tensor(F32, &[2048, tokens]);
        m.write(Op::Binary(Binary::Add), x, &[sum, of(7)], 3);
        for rows in [4096, 512, 512] {
            m.product(Q4_K, rows, x);
        }
        let (graph, target) = (Graph::new(m.nodes.clone()).unwrap(), made_up::hopper());
        for step in &plan(&graph, &target).steps {
            let (apart, kernels) = (Apart::of(step, &graph).unwrap(), Kernels::of(&step.work));
            let found = Sample::find(&apart, &target, &|_, _| true, &kernels);
            assert!(found.is_ok(), "{kernels} for {tokens} tokens");
        }
    }
}

#[test]
fn a_chain_keeps_its_links_though_one_was_needed_late() {
    let m = &mut Model::default();
    let (x, table) = (m.tensor(F32, &[64]), m.tensor(F32, &[1, 64]));
    let order = m.tensor(I32, &[64]);
    m.write(Op::ArgSort { descending: true }, order, &[x], 2);
    let [first, second] = [(); 2].map(|()| m.op(Op::GetRows, &[1, 4], &[table, view(order, &[4])]));
    let gains = m.tensor(F32, &[1, 4]);
    let shares = m.op(Op::Binary(Binary::Mul), &[1, 4], &[first, gains]);
    for weights in [second, shares] {
        m.product(F32, 8, view(weights, &[4]));
    }
    let (graph, target) = (Graph::new(m.nodes.clone()).unwrap(), made_up::hopper());
    let chain = plan(&graph, &target).uncoupled().next().unwrap().clone();
    let kernels = Kernels::of(&chain.work);
    assert_eq!(kernels.to_string(), "chain sort_runs get_rows glue");
    Sample::find(&Apart::of(&chain, &graph).unwrap(), &target, &|_, _| true, &kernels).unwrap();
}

#[test]
fn a_sample_needs_no_program_that_its_model_does_not() {
    for tokens in [2, 20, 40, 100, 200, 512] {
        let (graph, target) = (layer(tokens, 256), made_up::hopper());
        let plan = plan(&graph, &target);
        let needed: Vec<_> = plan.launches().map(|launch| &launch.variant).collect();
        for step in &plan.steps {
            let (apart, kernels) = (Apart::of(step, &graph).unwrap(), Kernels::of(&step.work));
            let sample = Sample::find(&apart, &target, &|_, _| true, &kernels).unwrap();
            let is_lean = sample.plan.launches().all(|launch| needed.contains(&&launch.variant));
            assert!(is_lean, "{kernels} for {tokens} tokens");
        }
    }
}
