//! The kernels of other batch sizes, as guessed from one graph.

use std::collections::HashSet;

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up::hopper;
use ggbay_compiler::{Model, Plan, Variant};
use ggbay_core::Graph;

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
fn only_a_model_with_a_cache_is_foreseen() {
    assert!(!Model::may_be(&graph("block/experts/plain/n6")));
    assert!(!Model::may_be(&graph("layer/llama/q4_k_m/flash/n1")));
}
