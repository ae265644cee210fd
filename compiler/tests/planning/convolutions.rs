//! Convolutions on the matrix units of GPUs that the tests cannot run on.

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up;
use ggbay_compiler::{Plan, Scratch, Way};
use ggbay_core::op::{Precision, Rounding, Window};
use ggbay_core::{DType, Graph, Layout, Node, Op, Place, Tensor};

use crate::recorder::{patch, record};

fn count(plan: &Plan, kernel: &str) -> usize {
    plan.launches().filter(|launch| launch.variant.kernel == kernel).count()
}

/// The last layers of a diffusion model's decoder.
fn decoding(precision: Precision) -> Plan {
    let tensor = |slot, dtype, dims: &[usize]| {
        Tensor::new(Layout::new(dtype, dims).unwrap(), Place::new(slot, 0))
    };
    let [dst, image] = [0, 1].map(|slot| tensor(slot, DType::F32, &[1024, 1024, 128]));
    let srcs = [tensor(2, DType::F16, &[3, 3, 128, 128]), image].map(Some);
    let node = Node::new(Op::Conv2d(Window::new([1; 2], [1; 2], [1; 2])), dst, &srcs).unwrap();
    let graph = Graph::new(vec![node.with_precision(precision)]).unwrap();
    patch(&made_up::hopper(), &graph, &Plan::default())
}

#[test]
fn a_large_image_is_never_unfolded_whole() {
    let plan = decoding(Precision::new(None, None));
    assert!(count(&plan, "product_warp_group") > 1);
    assert!(plan.scratch()[Scratch::Work as usize] < 64 << 20);
}

#[test]
fn an_image_that_must_not_be_rounded_stays_off_the_matrix_unit() {
    let plan = decoding(Precision::new(None, Some(Rounding::F32)));
    assert_eq!(count(&plan, "product_tiled"), plan.launches().count());
    assert_eq!(plan.steps[0].way, Way::Fused);
}

#[test]
fn the_checks_reach_every_route() {
    let targets = [made_up::hopper(), made_up::ampere()];
    let plans = targets.map(|target| record(&target, cases(Suite::Full, "conv_2d/"))).concat();
    for (kernel, times) in [
        ("product_tiled", 1),
        ("product_tensor", 1),
        ("product_warp_group", 1),
        ("gather_tensor", 2),
    ] {
        assert!(plans.iter().any(|plan| count(plan, kernel) >= times), "{kernel}");
    }
}
