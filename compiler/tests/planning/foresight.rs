//! The kernels of other batch sizes, as guessed from one graph.

use std::collections::HashSet;

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up::hopper;
use ggbay_compiler::{Model, Plan, Variant};
use ggbay_core::DType::F32;
use ggbay_core::{DType, Graph, Layout, Node, Op, Place, Tensor};

use crate::recorder::{graphs, patch, placer};

fn graph(name: &str) -> Graph {
    graphs(cases(Suite::Full, name).into_iter().filter(|case| case.name() == name)).remove(0)
}

fn variants(graph: &Graph) -> Vec<Variant> {
    patch(&hopper(), graph, &Plan::default()).launches().map(|it| it.variant.clone()).collect()
}

#[test]
fn one_batch_tells_the_kernels_of_all_others() {
    for family in ["llama", "qwen", "gemma", "phi"] {
        let layer = |tokens| graph(&format!("layer/{family}/q4_k_m/flash/n{tokens}"));
        let model = Model::of(&layer(4)).unwrap();
        let guesses = Model::batches().map(|batch| model.at(batch).unwrap());
        let foreseen: HashSet<_> = guesses.flat_map(|guess| variants(&guess)).collect();
        for tokens in [1, 37] {
            let mut missing = variants(&layer(tokens));
            missing.retain(|variant| !foreseen.contains(variant));
            // These layers cast a mask of an odd length, which hosts would pad.
            let names =
                missing.iter().map(Variant::to_string).filter(|name| !name.contains("copy"));
            let names: Vec<_> = names.collect();
            assert_eq!(names, [""; 0], "{family}, {tokens} tokens");
        }
    }
}

#[test]
fn a_guess_keeps_attention_over_listed_cells() {
    let indexed = |node: &Node| {
        let Op::FlashAttention(params) = *node.op() else { return node.clone() };
        let list = Layout::new(DType::I32, &node.src(3).unwrap().layout.shape()[..1]).unwrap();
        let mut srcs: Vec<_> = (0..5).map(|index| node.src(index)).collect();
        srcs.push(Some(Tensor::new(list, Place::new(99, 0))));
        Node::new(Op::IndexedAttention(params), node.dst(), &srcs).unwrap()
    };
    let nodes: Vec<_> = graph("layer/llama/q4_k_m/flash/n4").nodes().iter().map(indexed).collect();
    let model = Model::of(&Graph::new(nodes.clone()).unwrap()).unwrap();
    assert_eq!(model.at([33, 768]).unwrap().nodes().len(), nodes.len());
}

#[test]
fn only_a_model_with_a_cache_is_foreseen() {
    assert!(!Model::may_be(&graph("block/experts/plain/n6")));
    assert!(!Model::may_be(&graph("layer/llama/q4_k_m/flash/n1")));
}

#[test]
fn the_mask_of_a_longer_context_runs_into_nothing() {
    let model = Model::of(&graph("layer/llama/q4_k_m/flash/n4")).unwrap();
    let guess = model.at([16, 8192]).unwrap();
    let attention = guess.nodes().iter().find(|it| matches!(it.op(), Op::FlashAttention(_)));
    let mask = attention.unwrap().src(3).unwrap();
    let tensors = guess.nodes().iter().flat_map(|node| node.srcs().chain([node.dst()]));
    assert_eq!(tensors.filter(|it| it.place != mask.place && it.overlaps(&mask)).count(), 0);
}

#[test]
fn five_to_sixteen_tokens_share_the_program_of_q_k_and_v() {
    let model = Model::of(&graph("layer/llama/q4_k_m/flash/n4")).unwrap();
    let all = (5..=16).flat_map(|tokens| variants(&model.at([tokens, 256]).unwrap()));
    let joint: HashSet<_> = all.filter(|it| it.to_string().ends_with("q4_K q6_K q4_K")).collect();
    assert_eq!(joint.len(), 1);
}

/// A layer as Mamba 2's for one sequence, whose convolution remembers two tokens.
fn recurrent(tokens: usize, clear: Option<Op>) -> Graph {
    let (scratch, weights, states) = (0, 1, 2);
    let mut tensor = placer();
    let view = |whole: Tensor, start, shape, strides| {
        let place = Place::new(whole.place.slot, whole.place.offset + start);
        Tensor::new(Layout::strided(F32, shape, strides).unwrap(), place)
    };
    let part = |whole, start, dims: &[usize]| {
        let layout = Layout::new(F32, dims).unwrap();
        view(whole, start, layout.shape(), layout.strides())
    };
    let (window, state) = (tensor(states, F32, &[2 * 64]), tensor(states, F32, &[16 * 64]));
    let (x, id) = (tensor(scratch, F32, &[64, tokens]), tensor(scratch, DType::I32, &[1]));
    let [w, filter, decay, bias] = [[64, 64], [3, 64], [1, 4], [4, 1]].map(|dims| {
        let mut weight = tensor(weights, F32, &dims);
        weight.place.weight = true;
        weight
    });
    let [b, c] = [(); 2].map(|()| tensor(scratch, F32, &[16, 1, tokens]));
    let mut nodes = Vec::new();
    let mut add = |op, dst, srcs: &[Tensor], readers| {
        let srcs: Vec<_> = srcs.iter().copied().map(Some).collect();
        nodes.push(Node::new(op, dst, &srcs).unwrap().with_readers(readers));
        dst
    };
    if let Some(op) = clear {
        for cleared in [window, state] {
            add(op, cleared, &[cleared], 1);
        }
    }
    let (product, row) = (Op::MulMat { precise: false }, 4 * (2 + tokens));
    let past = add(Op::GetRows, tensor(scratch, F32, &[2 * 64]), &[window, id], 1);
    let new = add(product, tensor(scratch, F32, &[64, tokens]), &[w, x], 1);
    let turned = view(new, 0, [tokens, 64, 1, 1], [256, 4, 256 * tokens, 256 * tokens]);
    let all = tensor(scratch, F32, &[2 + tokens, 64]);
    add(Op::Concat { dim: 0 }, all, &[part(past, 0, &[2, 64]), turned], 2);
    add(Op::Copy, window, &[view(all, 4 * tokens, [2, 64, 1, 1], [4, row, 64 * row, 64 * row])], 0);
    let mixed = add(Op::SsmConv, tensor(scratch, F32, &[64, tokens]), &[all, filter], 1);
    let steps = add(Op::Repeat, tensor(scratch, F32, &[4, tokens]), &[bias], 1);
    let (before, heads) = (part(state, 0, &[16, 16, 4]), part(mixed, 0, &[16, 4, tokens]));
    let both = tensor(scratch, F32, &[64 * tokens + 16 * 64]);
    add(Op::SsmScan { snapshots: 1 }, both, &[before, heads, steps, decay, b, c, id], 2);
    add(Op::Copy, state, &[part(both, 256 * tokens, &[16 * 64])], 0);
    add(product, tensor(scratch, F32, &[64, tokens]), &[w, part(both, 0, &[64, tokens])], 0);
    Graph::new(nodes).unwrap()
}

#[test]
fn the_start_of_a_sequence_tells_a_recurrent_model_s_later_graphs() {
    let ops = |graph: &Graph| -> Vec<_> {
        graph.nodes().iter().map(|node| (*node.op(), node.dst().layout.shape())).collect()
    };
    for clear in [Op::Fill { value: 0.0 }, Op::Scale { scale: 0.0, bias: 0.0 }] {
        let start = Model::of(&recurrent(2, Some(clear))).unwrap();
        let later = start.resumed().unwrap();
        assert!(later.resumed().is_none());
        for (model, clear) in [(start, Some(clear)), (later, None)] {
            for tokens in [1, 5, 37] {
                let (guess, real) = (model.at([tokens, 256]).unwrap(), recurrent(tokens, clear));
                assert_eq!(ops(&guess), ops(&real), "{tokens} tokens after {clear:?}");
                assert!(variants(&guess) == variants(&real), "{tokens} tokens after {clear:?}");
            }
        }
    }
}
