use std::collections::BTreeSet;

use ggbay_compiler::vendor::made_up::{self, gfx1030, gfx1100, hopper};
use ggbay_compiler::{Matrix, Plan, Target, Tuning, Way, accesses, compile};
use ggbay_core::{Graph, HostBufferType};

use super::*;

fn graph(round: &Round, target: &Target) -> Graph {
    round.model(&target.facts, usize::MAX).workload(&HostBufferType).unwrap().graph
}

fn plan(graph: &Graph, target: &Target) -> Plan {
    let weights: Vec<_> = accesses(graph).into_iter().filter(|it| it.wants_packing).collect();
    let is_packed = |slot, matrix: &Matrix| {
        weights.iter().any(|it| (it.slot, it.matrix) == (slot, Some(*matrix)))
    };
    compile(graph, target, &is_packed, &vec![Way::Fused; graph.nodes().len()], &Plan::default())
}

#[test]
fn each_knob_is_searched_unless_a_plan_cannot_show_its_gain() {
    let searched: BTreeSet<_> = ROUNDS.iter().flat_map(|round| round.knobs).copied().collect();
    let all: BTreeSet<_> = Tuning::KNOBS.iter().map(|&(name, _)| name).collect();
    let for_tests = ["matrix_stand_in", "train_stand_in", "tensor_shape"];
    let of_the_host =
        ["build_ahead", "null_repeats", "read_ahead", "upload_threads", "flush_every"];
    assert_eq!(&all ^ &searched, for_tests.into_iter().chain(of_the_host).collect());
}

#[test]
fn each_searched_knob_bears_on_its_workload() {
    let mut targets = Vec::from(made_up::ALL.map(|target| target()));
    targets.extend([gfx1030(), gfx1100()]);
    let bears = |round: &Round, knob: &str, target: &Target| {
        let graph = graph(round, target);
        let usual = plan(&graph, target);
        let mut others = target.tuning.alternatives(knob).into_iter();
        others.any(|tuning| plan(&graph, &Target { tuning, ..target.clone() }) != usual)
    };
    let all = ROUNDS.iter().flat_map(|round| round.knobs.iter().map(move |&knob| (round, knob)));
    let idle = all.filter(|(round, knob)| !targets.iter().any(|it| bears(round, knob, it)));
    assert_eq!(idle.map(|(_, knob)| knob).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_knobs_nearest_values_are_tried_first() {
    let others = hopper().tuning.with("vector_choices=4").unwrap().alternatives("vector_choices");
    assert_eq!(others.iter().map(|it| it.vector_choices).collect::<Vec<_>>(), [2, 1, 8, 16]);
}

#[test]
fn one_token_is_timed_in_the_trains_that_a_host_would_get() {
    let plan = plan(&graph(&ROUNDS[0], &hopper()), &hopper());
    assert_eq!(plan.steps.iter().map(|step| step.cars.len()).max(), Some(4));
}
