//! Which route a product takes on tensor cores.

use std::collections::HashSet;

use ggbay_compiler::vendor::made_up::hopper;
use ggbay_compiler::{Plan, Target};
use ggbay_core::DType::{F32, Q4_K};
use ggbay_core::{Graph, Node, Op};

use crate::recorder::{patch, placer};

fn product(target: &Target, [length, rows]: [usize; 2], columns: usize) -> Plan {
    let mut tensor = placer();
    let sources = [tensor(1, Q4_K, &[length, rows]), tensor(0, F32, &[length, columns])];
    let dst = tensor(0, F32, &[rows, columns]);
    let node = Node::new(Op::MulMat { precise: false }, dst, &sources.map(Some)).unwrap();
    patch(target, &Graph::new(vec![node]).unwrap(), &Plan::default())
}

/// The batches of up to 100 columns that get the narrow kernel, as the first and the last.
fn narrow_span(target: &Target, matrix: [usize; 2]) -> [usize; 2] {
    let mut apart = target.clone();
    apart.tuning.trains = 0;
    let is_narrow = |&columns: &usize| {
        product(&apart, matrix, columns).launches().any(|it| it.variant.kernel == "product_narrow")
    };
    let all: Vec<_> = (1..=100).filter(is_narrow).collect();
    let (first, last) = (all[0], all[all.len() - 1]);
    assert_eq!(all, Vec::from_iter(first..=last));
    [first, last]
}

#[test]
fn the_larger_a_matrix_the_fewer_narrow_tiles_decode_it() {
    for (rows, last) in [(4096, 64), (12_288, 48), (14_336, 32), (128_256, 16)] {
        assert_eq!(narrow_span(&hopper(), [4096, rows]), [2, last], "{rows} rows");
    }
}

#[test]
fn a_smaller_gpu_repeats_less() {
    let mut target = hopper();
    target.facts.compute_units = 30;
    assert_eq!(narrow_span(&target, [4096, 4096]), [2, 32]);
}

#[test]
fn either_knob_keeps_the_narrow_kernel_to_one_tile() {
    for knobs in ["narrow_columns=16", "narrow_repeats=0"] {
        let target = Target { tuning: hopper().tuning.with(knobs).unwrap(), ..hopper() };
        assert_eq!(narrow_span(&target, [256, 1]), [2, 16], "{knobs}");
    }
}

#[test]
fn more_tiles_and_taller_matrices_need_no_further_program() {
    let small = (9..=64).map(|columns| ([4096, 4096], columns));
    let mut programs = HashSet::new();
    for (matrix, columns) in small.chain([([4096, 128_256], 16), ([14_336, 4096], 32)]) {
        let plan = product(&hopper(), matrix, columns);
        assert_eq!(plan.launches().count(), 1, "{matrix:?} by {columns}");
        programs.extend(plan.launches().map(|it| it.variant.clone()));
    }
    assert_eq!(programs.len(), 1);
}
