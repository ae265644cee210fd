//! Which steps share a launch by waiting for each other.

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up::{hopper, khronos, portable, turing};
use ggbay_compiler::{Plan, Target};
use ggbay_core::DType::{F32, Q4_0, Q4_K, Q5_0, Q6_K, Q8_0};
use ggbay_core::{DType, Graph, Node, Op};

use crate::recorder::{graphs, patch, placer, record};

fn names(plan: &Plan) -> Vec<String> {
    plan.launches().map(|it| it.variant.to_string()).collect()
}

fn plan(target: &Target, name: &str) -> Plan {
    record(target, cases(Suite::Full, name).into_iter().filter(|it| it.name() == name)).remove(0)
}

/// Layers of products, each of which has this type and these rows. Sums along a row part them.
fn layers(layers: &[Vec<(DType, usize)>]) -> Plan {
    let mut tensor = placer();
    let (mut x, mut nodes) = (tensor(0, F32, &[256]), Vec::new());
    for products in layers {
        let dst = tensor(0, F32, &[x.layout.len()]);
        nodes.push(Node::new(Op::CumSum, dst, &[Some(x)]).unwrap());
        x = dst;
        for &(dtype, rows) in products {
            let (w, dst) = (tensor(1, dtype, &[x.layout.len(), rows]), tensor(0, F32, &[rows]));
            nodes.push(Node::new(Op::MulMat { precise: false }, dst, &[Some(w), Some(x)]).unwrap());
            x = dst;
        }
    }
    patch(&hopper(), &Graph::new(nodes).unwrap(), &Plan::default())
}

fn cars(plan: &Plan) -> Vec<usize> {
    plan.steps.iter().map(|step| step.cars.len()).filter(|&count| count > 0).collect()
}

#[test]
fn what_follows_attention_is_one_launch_for_one_token() {
    assert_eq!(
        names(&plan(&hopper(), "layer/llama/q4_k_m/flash/n1")),
        // The copy casts a mask that all layers share.
        ["train q4_K q6_K q4_K, copy", "attention_vector f32 f16 f16", "train q4_K, q4_K, q6_K"]
    );
    let unfused = Target { fusion: false, ..hopper() };
    assert_eq!(cars(&plan(&unfused, "layer/llama/q4_k_m/flash/n1")), [0; 0]);
    assert_eq!(
        names(&plan(&hopper(), "block/experts/plain/n1")),
        ["train f32, chain soft_max sort_runs glue, q4_K, q6_K, q4_K, elementwise"]
    );
}

#[test]
fn a_column_for_each_head_is_still_one_token() {
    let [one, four] = [1, 4].map(|n| plan(&hopper(), &format!("layer/llama/hadamard/flash/n{n}")));
    assert_eq!(
        names(&one),
        [
            "train q4_K q6_K q4_K, f32, f32, f32, chain copy set_rows set_rows",
            "attention_vector f32 q8_0 q8_0",
            "train f32, q4_K, q4_K, q6_K"
        ]
    );
    assert_eq!(cars(&four), [0; 0]);
}

#[test]
fn a_small_batch_stages_its_columns_in_the_launch_that_reads_them() {
    let mut target = hopper();
    target.tuning.narrow_local = 0;
    let plan = plan(&target, "layer/llama/q4_k_m/flash/n4");
    let mut products = names(&plan);
    products.retain(|name| name.contains("_K"));
    let types = ["q4_K q6_K q4_K", "q4_K", "q4_K", "q6_K"];
    assert_eq!(products, types.map(|types| format!("train stage_narrow, {types}")));
    assert_eq!(cars(&plan), [0; 0]);
}

#[test]
fn the_checks_have_both_cars_of_a_pair_go_in_laps() {
    let (name, mut apart) = ("mul_mat/q4_K/many-planes/n40", hopper());
    apart.tuning.trains = 0;
    let groups = |target| plan(target, name).launches().map(|it| it.groups).collect::<Vec<_>>();
    assert!(matches!(groups(&apart)[..], [(133..), (133..)]), "{:?}", groups(&apart));
    assert_eq!(groups(&hopper()), [132]);
}

#[test]
fn a_last_layer_of_its_own_kind_has_no_train() {
    let layer = |last| vec![(Q4_K, 512), (last, 256)];
    assert_eq!(cars(&layers(&[Q4_K, Q4_K, Q4_K].map(layer))), [2, 2, 2]);
    assert_eq!(cars(&layers(&[Q4_K, Q4_K, Q6_K].map(layer))), [2, 2]);
}

#[test]
fn no_work_group_waits_where_it_could_wait_for_ever() {
    let graphs = graphs(cases(Suite::Full, "layer, block"));
    let trains = |target: &Target| {
        let plans = graphs.iter().map(|graph| patch(target, graph, &Plan::default()));
        let launches: Vec<_> =
            plans.flat_map(|it| it.launches().cloned().collect::<Vec<_>>()).collect();
        launches.into_iter().filter(|it| it.variant.is_train()).map(|it| it.groups).max()
    };
    for target in [portable(), khronos(), turing()] {
        assert_eq!(trains(&target), None);
    }
    for (units, knobs) in
        [(132, ""), (7, ""), (7, "narrow_local=0"), (7, "vector_threads=256,vector_occupancy=2048")]
    {
        let mut target = hopper();
        (target.facts.compute_units, target.tuning) = (units, target.tuning.with(knobs).unwrap());
        assert!(trains(&target) <= Some(units), "{units} units, {knobs}");
    }
    assert_eq!(trains(&hopper()), Some(132));
}

#[test]
fn products_whose_types_vary_by_layer_do_not_share_a_train() {
    let layer =
        |[first, last]: [DType; 2]| vec![(first, 512), (Q4_K, 768), (Q4_K, 1024), (last, 256)];
    assert_eq!(cars(&layers(&[[Q4_K, Q4_K], [Q4_K, Q6_K]].map(layer))), [4, 4]);
    assert_eq!(cars(&layers(&[[Q6_K, Q4_K], [Q4_K, Q6_K]].map(layer))), [3, 3]);
}

#[test]
fn layers_that_are_all_unlike_have_no_trains() {
    // No two products have the same sizes, and few kernels serve them all.
    let layer = |n: usize| {
        let types = [n, n / 3, n / 9].map(|digit| [Q4_0, Q5_0, Q8_0][digit % 3]);
        let rows = [8192 + 8192 * (n % 2), 8192, 8192].map(|rows| rows + 32 * n);
        types.into_iter().zip(rows).collect()
    };
    let all: Vec<_> = (0..27).map(layer).collect();
    assert_eq!(cars(&layers(&all[..2])), [3, 3]);
    assert_eq!(cars(&layers(&all)), [0; 0]);
}
