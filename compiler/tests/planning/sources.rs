//! No machine that runs the tests has the GPUs, but clang can tell whether their kernels are sound.

use std::collections::{BTreeMap, HashSet};
use std::process::Command;

use ggbay_checks::{Suite, cases};
use ggbay_compiler::vendor::made_up;
use ggbay_compiler::{Plan, Target, Variant, accesses, probe, repack};
use ggbay_core::Graph;

use crate::recorder::{graphs, patch};

/// Clang's front end alone, which takes many files in one process.
const STRICT: &str = "-cc1 -fsyntax-only -Wundef -Werror -triple nvptx64-nvidia-nvcl -cl-ext=+all \
    -finclude-default-header -fdeclare-opencl-builtins -x cl";
/// Clang 14 declares the half loads only with the extension, and lacks two newer built-ins.
const PRELUDE: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define dot_4x8packed_ss_int(a, b) ((int)((a) ^ (b)))
#define sub_group_shuffle_xor(x, lane) ((void)(lane), (x))
";

fn variants(target: &Target, graphs: &[Graph]) -> HashSet<Variant> {
    let mut variants = HashSet::from([probe::launch(&target.facts, target.capabilities).variant]);
    for graph in graphs {
        variants
            .extend(patch(target, graph, &Plan::default()).launches().map(|it| it.variant.clone()));
        for matrix in
            accesses(graph).iter().filter(|it| it.wants_packing).filter_map(|it| it.matrix)
        {
            let both = [true, false].map(|packs| repack::convert(target, matrix, packs).unwrap());
            variants.extend(both.into_iter().flat_map(|work| work.launches).map(|it| it.variant));
        }
    }
    variants
}

/// Clang's complaints about some variants of one language version.
fn complaints(version: &str, variants: &[&Variant]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let files = variants.iter().enumerate().map(|(index, variant)| {
        let path = folder.path().join(format!("{index}.cl"));
        std::fs::write(&path, format!("{PRELUDE}{}", variant.source())).unwrap();
        path
    });
    let resources = Command::new("clang").arg("-print-resource-dir").output().unwrap().stdout;
    let headers = format!("-isystem{}/include", String::from_utf8(resources).unwrap().trim());
    let mut clang = Command::new("clang");
    clang.args(STRICT.split(' ')).args([version, &headers]).args(files);
    let output = clang.output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
#[ignore = "needs clang: run `cargo xtask test`"]
fn every_kernel_of_the_checks_is_well_formed_on_every_kind_of_device() {
    // Each random graph has a dozen kernels of its own, and nothing in them that a few lack.
    let is_sampled = |name: &str| !name.starts_with("random/") || name.starts_with("random/00");
    let graphs = graphs(cases(Suite::Full, "").into_iter().filter(|it| is_sampled(it.name())));
    let variants: HashSet<_> =
        made_up::ALL.iter().flat_map(|target| variants(&target(), &graphs)).collect();
    let mut by_version: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for variant in &variants {
        let version = variant.options().split(' ').next().unwrap().to_owned();
        by_version.entry(version).or_default().push(variant);
    }
    let cores = std::thread::available_parallelism().unwrap().get();
    let mut all = String::new();
    for (version, variants) in by_version {
        all += &std::thread::scope(|scope| {
            let parts = variants.chunks(variants.len().div_ceil(cores));
            let threads: Vec<_> =
                parts.map(|part| scope.spawn(|| complaints(&version, part))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<String>()
        });
    }
    assert!(all.is_empty(), "of {} variants:\n{all}", variants.len());
}
