//! `cargo xtask test`.

use std::io::Result;

use crate::{cargo, run, setup, target_dir};

#[derive(clap::Args)]
pub(crate) struct Test {
    /// Fail every OpenCL call in turn, where the default samples runs of the same call
    #[arg(long)]
    exhaustive: bool,
    /// Run the slow tests instead: Windows, aarch64, and apps that have builds of their own
    #[arg(long)]
    slow: bool,
    /// Arguments for the test programs, such as part of a test's name
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    args: Vec<String>,
}

impl Test {
    pub(crate) fn run(&self) -> Result<()> {
        let variables = setup::run()?;
        if self.slow {
            setup::for_slow_tests()?;
        }
        // Built along with the tests, the plugins share their dependencies. A test that builds
        // one for itself gets other features, and so compiles those again.
        run(cargo("build").args(["--workspace", "--lib", "--bins", "--tests"]))?;
        let mut test = cargo("test");
        test.env("GGBAY_TEST_ARTIFACTS", target_dir()?.join("debug"));
        test.args(["--workspace", "--no-fail-fast"]).args(self.slow.then_some("--test=slow"));
        test.args(["--", "--include-ignored"]).args(&self.args);
        test.envs(variables.lines().filter_map(|line| line.split_once('=')));
        // The tests expect PoCL's device, even beside a GPU, unless another driver is named.
        if std::env::var_os("OCL_ICD_VENDORS").is_none() {
            test.env("OCL_ICD_VENDORS", setup::POCL);
        }
        if self.exhaustive {
            test.env("GGBAY_TEST_EXHAUSTIVE", "1");
        }
        run(&mut test)
    }
}
