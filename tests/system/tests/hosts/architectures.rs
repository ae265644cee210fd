//! Fusion changes no model's logits, wherever the host cuts its graph.

use std::path::PathBuf;
use std::{env, fs};

use ggbay_testkit::{GgmlProgram, Package, command, plugin, run};

use crate::computed;

/// A pattern of the architectures of `test-llama-archs`, in place of the sample.
const ARCHITECTURES: &str = "GGBAY_TEST_ARCHITECTURES";
/// The bound of `test-llama-archs` on the normalized squared error.
const BOUND: f32 = 1e-4;

fn error(got: &[f32], expected: &[f32]) -> f32 {
    let squares: f32 = got.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    squares / expected.iter().map(|x| x * x).sum::<f32>()
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn fusion_agrees_under_a_callback_and_partial_offload() {
    let (host, folder) = (Package::LLAMA_1_0, tempfile::tempdir().unwrap());
    let pattern = env::var(ARCHITECTURES).unwrap_or("^gpt-oss$".into());
    let mut save = command(host.program("test-llama-archs"));
    run(save.args(["--seed", "1", "--arch", &pattern, "--out"]).arg(folder.path())).success();
    let models: Vec<PathBuf> =
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!models.is_empty());

    let libraries = ["-lllama", "-lggml", "-lggml-base"];
    let program = GgmlProgram::compile("cc", "architectures", host, &libraries);
    for model in models {
        let logits = |fusion: &str, placements: &str| -> Vec<f32> {
            let mut program = command(program.path());
            program.arg(host.library("")).args([&format!(".{fusion}"), placements]).arg(&model);
            program.env("LD_LIBRARY_PATH", host.library("")).env("GGBAY_PROFILE", "1");
            program.env("GGML_BACKEND_PATH", plugin("opencl")).env("GGBAY_OPENCL_FUSION", fusion);
            computed(&run(&mut program).success());
            let bytes = fs::read(format!("{}.{fusion}", model.display())).unwrap();
            bytes.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word)).collect()
        };
        let (expected, fused) = (logits("off", "1"), logits("on", "4"));
        let runs: Vec<_> = fused.chunks(expected.len()).collect();
        let errors: Vec<_> = runs.iter().map(|run| error(run, &expected)).collect();
        assert!(runs.len() == 4 && errors.iter().all(|&it| it < BOUND), "{model:?}: {errors:?}");
        assert!(runs[0] == runs[1], "{model:?} differs between two runs");
    }
}
