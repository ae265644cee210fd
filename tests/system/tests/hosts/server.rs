//! `llama-server`: parallel slots, a context shift, and a saved and restored slot.

use std::path::Path;

use ggbay_testkit::{Family, KL_BOUND, Llama, Logits, Model, Output, Package, Running};
use serde_json::{Value, json};

use crate::{FEW_TYPES, Pair, computed};

const SLOTS: usize = 4;
const SLOT_CONTEXT: usize = 256;
/// What every request is made to generate, so that both backends see the same tokens.
const REPLY: &str = "abcdefghijklmnopqrstuvwx";

pub(crate) struct Server {
    process: Running,
    port: String,
    agent: ureq::Agent,
}

impl Server {
    pub(crate) fn start(host: &Llama, slot_folder: &Path, options: &[&str]) -> Self {
        let mut command = host.tool("llama-server");
        command.args(["--host", "127.0.0.1", "--port", "0", "-ngl", "99", "--no-warmup"]);
        command.args(["--parallel", &SLOTS.to_string(), "--context-shift", "--cache-ram", "0"]);
        command.args(["--ctx-size", &(SLOTS * SLOT_CONTEXT).to_string()]);
        command.args(options).arg("--slot-save-path").arg(slot_folder);
        let mut process = Running::start(&mut command);
        let port = process.wait_for("listening on http://127.0.0.1:");
        Self { process, port, agent: ureq::Agent::config_builder().proxy(None).build().into() }
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Value {
        let request = self.agent.post(format!("http://127.0.0.1:{}/{path}", self.port));
        let response = request.content_type("application/json").send(body.to_string()).unwrap();
        serde_json::from_reader(response.into_body().into_reader()).unwrap()
    }

    /// Continues the first `length` tokens of an endless prompt that `seed` picks.
    fn complete(&self, slot: usize, seed: usize, length: usize) -> Value {
        let prompt: Vec<_> =
            (0..length).map(|at| 40 + (at * at + 7 * seed * (at + 1)) % 89).collect();
        let request = json!({
            "prompt": prompt,
            "id_slot": slot,
            "grammar": format!("root ::= \"{REPLY}\""),
            "n_predict": REPLY.len(),
            "n_probs": Model::VOCABULARY,
        });
        let response = self.post("completion", &request);
        assert_eq!(response["content"], REPLY);
        response
    }
}

/// What the model predicted at each step of a response, before the grammar had its say.
fn predictions(response: &Value) -> Logits {
    let steps = response["completion_probabilities"].as_array().unwrap();
    assert_eq!(steps.len(), REPLY.len());
    let row = |step: &Value| {
        let mut row = vec![f64::NAN; Model::VOCABULARY];
        for token in step["top_logprobs"].as_array().unwrap() {
            row[token["id"].as_u64().unwrap() as usize] = token["logprob"].as_f64().unwrap();
        }
        row
    };
    steps.iter().map(row).collect()
}

fn in_parallel(server: &Server) -> Vec<Value> {
    std::thread::scope(|scope| {
        let request = |slot| scope.spawn(move || server.complete(slot, slot, 9 + 5 * slot));
        let requests: Vec<_> = (0..SLOTS).map(request).collect();
        requests.into_iter().map(|request| request.join().unwrap()).collect()
    })
}

fn past_the_context(server: &Server) -> Value {
    let response = server.complete(0, 10, SLOT_CONTEXT - REPLY.len() / 2);
    assert_eq!(response["truncated"], true, "the context did not shift");
    response
}

fn from_a_restored_slot(server: &Server) -> Value {
    let file = json!({ "filename": "slot.bin" });
    server.complete(1, 20, 40);
    server.post("slots/1?action=save", &file);
    server.post("slots/1?action=erase", &json!({}));
    server.post("slots/2?action=restore", &file);
    let response = server.complete(2, 20, 43);
    assert_eq!(response["timings"]["prompt_n"], 3, "the restored cache was not used");
    response
}

fn serve(host: &Llama, slot_folder: &Path) -> (Vec<Logits>, Output) {
    let server = Server::start(host, slot_folder, &[]);
    let mut responses = in_parallel(&server);
    responses.extend([past_the_context(&server), from_a_restored_slot(&server)]);
    (responses.iter().map(predictions).collect(), server.process.interrupt().success())
}

#[track_caller]
fn agree(expected: &[Logits], got: &[Logits]) {
    for (request, (expected, got)) in expected.iter().zip(got).enumerate() {
        let divergence = got.divergence_from(expected);
        println!("request {request}: mean KL divergence {divergence:.6}");
        assert!(divergence <= KL_BOUND, "request {request}: mean KL divergence {divergence}");
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn slots_shifts_and_saved_state_agree_with_the_cpu() {
    let pair = Pair::llama();
    let (expected, _) = serve(&pair.cpu, pair.folder.path());
    let (got, output) = serve(&pair.opencl, pair.folder.path());
    computed(&output);
    agree(&expected, &got);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn slots_share_one_cache_in_1_0_with_no_fallback() {
    let pair = Pair::new(Package::LLAMA_1_0, Family::Llama31, &FEW_TYPES);
    let [(expected, _), (got, output)] = [&pair.cpu, &pair.opencl].map(|host| {
        // The default, unless the number of slots is given.
        let server = Server::start(host, pair.folder.path(), &["--kv-unified", "--verbose"]);
        let predicted: Vec<_> = in_parallel(&server).iter().map(predictions).collect();
        (predicted, server.process.interrupt().success())
    });
    computed(&output);
    assert!(output.stderr.contains("Flash Attention over K/V rows enabled"), "{output}");
    for warning in ["set to disabled", "stays on the CPU"] {
        assert!(!output.stderr.contains(warning), "{output}");
    }
    agree(&expected, &got);
}
