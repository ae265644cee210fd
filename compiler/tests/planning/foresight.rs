//! The kernels of other batch sizes, as guessed from one graph.

use std::collections::HashSet;

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up::hopper;
use ggbay_compiler::{Model, Plan, Variant};
use ggbay_core::{DType, Graph, Layout, Node, Op, Place, Tensor};

use crate::recorder::{graphs, patch};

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
