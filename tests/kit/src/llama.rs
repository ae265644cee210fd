//! Drives stock llama.cpp, on its own CPU backend or on a plugin.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Logits, Output, Package};

/// The largest mean KL divergence from a host's CPU backend that counts as the same answer.
pub const KL_BOUND: f64 = 0.002;

/// A llama.cpp build with a model, and where to compute it.
#[derive(Debug, Clone)]
pub struct Llama {
    package: Package,
    model: PathBuf,
    device: String,
    /// For `--rpc`.
    servers: Option<String>,
    env: Vec<(String, OsString)>,
}

impl Llama {
    /// The tokens that [`Llama::score`] evaluates. The second half is scored.
    pub const CONTEXT: u64 = 64;

    /// The host on its own CPU backend.
    pub fn new(package: Package, model: &Path) -> Self {
        Self { package, model: model.into(), device: "none".into(), servers: None, env: Vec::new() }
    }

    /// The same on a plugin's device, with profiling on. Pass `none` for an accelerator, which
    /// llama.cpp uses without being asked.
    pub fn with_plugin(&self, plugin: &Path, device: &str) -> Self {
        let host = Self { device: device.into(), ..self.clone() };
        host.env("GGML_BACKEND_PATH", plugin).env("GGBAY_PROFILE", "1")
    }

    /// The same on the devices of the RPC servers at these addresses, which have one each.
    pub fn with_servers(&self, endpoints: &[String]) -> Self {
        let devices: Vec<_> = (0..endpoints.len()).map(|index| format!("RPC{index}")).collect();
        Self { device: devices.join(","), servers: Some(endpoints.join(",")), ..self.clone() }
    }

    /// Sets a variable for the host.
    #[must_use]
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// One of the host's tools, such as `llama-server`, with the model and device filled in.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = crate::command(self.package.program(name));
        command.envs(self.env.iter().cloned()).arg("--model").arg(&self.model);
        command.args(self.servers.iter().flat_map(|servers| ["--rpc", servers]));
        // One thread, since ggml's threads spin while other tests need the cores.
        command.args(["--device", &self.device, "--threads", "1"]);
        if self.device == "none" && self.env.iter().any(|(name, _)| name == "GGML_BACKEND_PATH") {
            // Newer hosts read the variable only for certain options, and `none` is not one.
            command.args(["--override-tensor", "^$=CPU"]);
        }
        command
    }

    /// Evaluates a fixed text with a tool that takes one, and gives the file that it saved to the
    /// path that follows `args`.
    pub fn evaluate(&self, tool: &str, args: &[&str]) -> (Output, Vec<u8>) {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let (text, saved) = (folder.path().join("text"), folder.path().join("saved"));
        std::fs::write(&text, TEXT.repeat(4)).expect("the text is written");
        let context = Self::CONTEXT.to_string();
        let mut command = self.tool(tool);
        command.args(["--ctx-size", &context, "--batch-size", &context, "--chunks", "1"]);
        command.args(["--verbose", "--file"]).arg(text).args(args).arg(&saved);
        let output = crate::run(&mut command).success();
        let saved = std::fs::read(saved).unwrap_or_else(|error| panic!("{error}: {output}"));
        (output, saved)
    }

    /// What `llama-perplexity`, with these further arguments, predicts for a fixed text.
    pub fn score(&self, args: &[&str]) -> Scored {
        let args = [args, &["--no-warmup", "--kl-divergence-base"]].concat();
        let (output, saved) = self.evaluate("llama-perplexity", &args);
        Scored { logits: Logits::parse(&saved), output }
    }
}

const TEXT: &str = "The harbour wakes before the town does. Boats come in on the tide, their \
    crews stack crates along the quay, and by seven the first buyers are arguing over 40 kinds \
    of fish. Nobody writes the prices down, yet everyone knows them by noon. In winter the \
    market moves indoors, where the smell of salt and diesel lingers until spring. ";

/// The outcome of [`Llama::score`].
#[derive(Debug, Clone)]
pub struct Scored {
    /// What the model predicted.
    pub logits: Logits,
    /// What the host printed.
    pub output: Output,
}

impl Scored {
    /// The most pieces that the host cut a graph into, each for one backend.
    pub fn graph_splits(&self) -> u32 {
        // `graph splits = 2`, `graph splits = 4 (with bs=64), 3 (with bs=1)`, or from 1.0
        // `graph: nodes = 71, splits = 4 / 3, input objects = 4`.
        let line = self.output.stderr.lines().rev().find_map(|line| line.split_once(" splits = "));
        let counts = line.and_then(|(_, rest)| rest.split(", input").next());
        let most = counts.into_iter().flat_map(|counts| counts.split([' ', ',']));
        let most = most.filter_map(|word| word.parse().ok()).max();
        most.unwrap_or_else(|| panic!("no count of graph splits: {}", self.output))
    }
}
