//! Samples of llama.cpp's own tests of backends. They pass if all is declined, so each has a floor.

use ggbay_testkit::{Output, Package, command, plugin, run};

use crate::{DEVICE, computed};

/// Of the 24,085 cases of `test-backend-ops`.
const ACCEPTED: usize = 23_000;

/// Ops, a pattern for the parameters of their cases, and how many of those must run. The cases
/// share few kernels, and are those of what ggml's later releases changed.
const SAMPLES: [(&str, &str, usize); 4] = [
    ("MUL_MAT", "type_a=(q8_0|q4_K),type_b=f32,m=16,n=[19],k=256,", 31),
    ("MUL_MAT_ID,ADD_ID", "type_a=f32,.*(n_used=2,b=1|n_embd=129).*skip=1", 22),
    ("FLASH_ATTN_EXT", "^hs=128,nh=4,.*nb=(1|8),.*type_KV=f16", 4),
    ("ROPE,SWIGLU_CLAMP", "^type=f32.*(truncate=0|limit=)", 14),
];

fn suite(program: &str, args: &[&str]) -> Output {
    let mut command = command(Package::LLAMA_1_0.program(program));
    command.env("GGML_BACKEND_PATH", plugin("opencl")).env("GGBAY_PROFILE", "1");
    run(command.args(args).args(["-b", DEVICE])).success()
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn most_cases_of_test_backend_ops_are_accepted() {
    let output = suite("test-backend-ops", &["support", "--output", "csv"]);
    let accepted = output.stdout.lines().filter(|line| line.contains(r#","yes","#)).count();
    assert!(accepted >= ACCEPTED, "{accepted} cases are accepted");
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_sample_of_test_backend_ops_passes() {
    for (ops, parameters, floor) in SAMPLES {
        let output = suite("test-backend-ops", &["-o", ops, "-p", parameters]);
        computed(&output);
        let counts = output.stdout.lines().find_map(|line| line.strip_suffix(" tests passed"));
        let (passed, ran) = counts.and_then(|counts| counts.trim().split_once('/')).unwrap();
        println!("{ops}: {passed} passed");
        assert!(passed == ran && passed.parse::<usize>().unwrap() >= floor, "{output}");
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_sample_of_test_llama_archs_passes() {
    let output = suite("test-llama-archs", &["--seed", "1", "--arch", "^(llama|gpt-oss)$"]);
    computed(&output);
    let all = format!("{}{}", output.stdout, output.stderr);
    let rows = all.lines().filter(|line| line.starts_with('|') && line.contains(DEVICE));
    assert!(rows.filter(|row| row.contains("OK")).count() >= 3, "{output}");
    assert!(!all.contains("FAIL") && !all.contains("stays on the CPU"), "{output}");
}
