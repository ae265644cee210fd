//! The OpenCL plugin inside stock hosts, judged by each host's own CPU backend.

mod architectures;
mod builds;
mod callbacks;
mod embeddings;
mod families;
mod install;
mod layer;
mod package;
mod placement;
mod python;
mod rpc;
mod server;
mod suites;
mod whisper;
mod yardstick;

use ggbay_core::DType;
use ggbay_testkit::{Family, KL_BOUND, Llama, Model, Output, Package, Profile, Scored, plugin};
use tempfile::TempDir;

const DEVICE: &str = "OpenCL0";

/// The weight types for tests that are not about types: each further one costs kernel builds.
const FEW_TYPES: [DType; 2] = [DType::Q4_K, DType::Q8_0];

/// For tools whose results are their last lines, which later builds can lose at exit.
const FLUSHING_LLAMA: Package = Package::LLAMA_8646;

/// One host and model, on the CPU and on the plugin.
struct Pair {
    cpu: Llama,
    opencl: Llama,
    folder: TempDir,
}

impl Pair {
    fn new(package: Package, family: Family, types: &[DType]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let cpu = Llama::new(package, &Model::new(family, types).write(folder.path()));
        Self { opencl: cpu.with_plugin(&plugin("opencl"), DEVICE), cpu, folder }
    }

    fn llama() -> Self {
        Self::new(Package::LLAMA_9222, Family::Llama, &FEW_TYPES)
    }

    /// Asserts that the plugin computes, and agrees with the CPU under the same `settings`.
    #[track_caller]
    fn agree(&self, settings: &[&str], placement: &[&str]) -> Scored {
        let scored = self.opencl.score(&[settings, placement].concat());
        let divergence = scored.logits.divergence_from(&self.cpu.score(settings).logits);
        println!("{settings:?} {placement:?}: mean KL divergence {divergence:.6}");
        assert!(divergence <= KL_BOUND, "mean KL divergence {divergence}: {}", scored.output);
        computed(&scored.output);
        scored
    }

    /// The same with the whole model on the device, batched and one token at a time.
    #[track_caller]
    fn agree_on_device(&self, settings: &[&str]) {
        for batch in [Llama::CONTEXT, 1] {
            let size = batch.to_string();
            let scored = self.agree(&[settings, &["-ub", &size]].concat(), &["-ngl", "99"]);
            // One split is the token lookup, which llama.cpp keeps on the CPU.
            assert_eq!(scored.graph_splits(), 2, "{}", scored.output);
            assert!(computed(&scored.output).graphs >= Llama::CONTEXT / batch, "{}", scored.output);
        }
    }
}

/// Asserts that the plugin launched kernels.
#[track_caller]
fn computed(output: &Output) -> Profile {
    let profile = Profile::of(DEVICE, &output.stderr);
    assert!(profile.graphs > 0 && profile.launches > 0, "the plugin did not compute: {output}");
    profile
}
