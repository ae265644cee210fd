//! Stock whisper.cpp, which takes the plugin from `GGML_BACKEND_PATH` alone.

use std::path::Path;
use std::process::Command;

use ggbay_testkit::{Output, Package, command, plugin, run, write_whisper};
use serde_json::Value;

use crate::computed;

pub fn whisper(prefix: &Path, folder: &Path, attention: &str) -> Command {
    let mut tool = command(prefix.join("bin/whisper-cli"));
    tool.current_dir(folder).args(["-m", "whisper.bin", "-f", "tone.wav", "-t", "1", attention]);
    tool.args(["--beam-size", "1", "--best-of", "1", "--no-fallback", "--no-timestamps"]);
    tool.args(["--output-json-full", "--output-file", "words"]);
    tool
}

/// The first tokens of the transcript, with their probabilities.
pub fn transcribe(tool: &mut Command) -> (Output, Vec<(u64, f64)>) {
    let output = run(tool).success();
    let words = std::fs::read(tool.get_current_dir().unwrap().join("words.json")).unwrap();
    let words: Value = serde_json::from_slice(&words).unwrap();
    let tokens =
        words["transcription"][0]["tokens"].as_array().unwrap_or_else(|| panic!("{output}"));
    let token = |token: &Value| (token["id"].as_u64().unwrap(), token["p"].as_f64().unwrap());
    let tokens = tokens[..8].iter().map(token).collect();
    (output, tokens)
}

#[test]
#[ignore = "needs PoCL and stock whisper.cpp: run `cargo xtask test`"]
fn the_same_tokens_with_and_without_flash_attention() {
    let (folder, prefix) = (tempfile::tempdir().unwrap(), Package::WHISPER.prefix());
    write_whisper(folder.path());
    for attention in ["--flash-attn", "--no-flash-attn"] {
        let (_, expected) = transcribe(whisper(&prefix, folder.path(), attention).arg("--no-gpu"));
        let mut tool = whisper(&prefix, folder.path(), attention);
        tool.env("GGML_BACKEND_PATH", plugin("opencl")).env("GGBAY_PROFILE", "1");
        let (output, got) = transcribe(&mut tool);
        println!("{attention}: {got:?} for {expected:?}");
        computed(&output);
        for (expected, got) in expected.iter().zip(&got) {
            assert_eq!(got.0, expected.0);
            assert!((got.1 / expected.1 - 1.0).abs() < 0.05, "{got:?} for {expected:?}");
        }
    }
}
