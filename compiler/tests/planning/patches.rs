//! Plans that are made from earlier ones.

use std::sync::Arc;

use ggbay_checks::{Suite, cases};
use ggbay_compiler::Plan;
use ggbay_compiler::vendor::made_up;
use ggbay_core::{Graph, Node, Place, Tensor};

use crate::recorder::{graphs, patch};

#[test]
fn a_patched_plan_is_the_fresh_one_whatever_it_was_made_from() {
    let graphs = graphs(cases(Suite::Quick, "layer"));
    for target in made_up::ALL.map(|target| target()) {
        let fresh: Vec<_> =
            graphs.iter().map(|graph| patch(&target, graph, &Plan::default())).collect();
        for (graph, expected) in graphs.iter().zip(&fresh) {
            assert!(fresh.iter().all(|base| patch(&target, graph, base) == *expected));
        }
    }
}

#[test]
fn only_the_step_that_changed_is_made_again() {
    let (target, graph) =
        (made_up::hopper(), graphs(cases(Suite::Full, "layer/llama/q4_k_m/flash/n1")).remove(0));
    let mut nodes = graph.nodes().to_vec();
    let last = nodes.pop().unwrap();
    let Tensor { layout, place, .. } = last.dst();
    let moved = Tensor::new(layout, Place::new(place.slot, place.offset + (1 << 20)));
    let srcs: Vec<_> = last.srcs().map(Some).collect();
    nodes.push(Node::new(*last.op(), moved, &srcs).unwrap());

    let base = patch(&target, &graph, &Plan::default());
    let patched = patch(&target, &Graph::new(nodes).unwrap(), &base);
    for [old, new] in [
        [&base, &patched].map(|it| it.steps.clone()),
        [&base, &patched].map(|it| it.uncoupled().cloned().collect()),
    ] {
        let shared = old.iter().zip(&new).filter(|(old, new)| Arc::ptr_eq(old, new));
        assert_eq!(shared.count(), old.len() - 1);
    }
}
