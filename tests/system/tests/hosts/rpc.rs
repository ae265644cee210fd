//! The plugin inside ggml's RPC server, with llama.cpp as the client.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::Path;

use ggbay_core::DType;
use ggbay_testkit::{
    Family, KL_BOUND, Llama, Model, Package, Profile, Relay, RpcServer, Traffic, cdylib, plugin,
};
use serde_json::json;

use crate::server::Server;
use crate::{DEVICE, FEW_TYPES, Pair};

const TOKENS: usize = 4;

fn server() -> RpcServer {
    RpcServer::with_plugin(&plugin("opencl"), DEVICE)
}

fn split_over_two_servers(family: Family, types: &[DType]) {
    let (pair, servers) = (Pair::new(Package::LLAMA_1_0, family, types), [server(), server()]);
    let endpoints = servers.each_ref().map(RpcServer::endpoint);
    for batch in ["64", "1"] {
        let settings = ["-ub", batch];
        let placement = ["-ngl", "99", "--tensor-split", "1,2"];
        let scored = pair.cpu.with_servers(&endpoints).score(&[&settings[..], &placement].concat());
        let divergence = scored.logits.divergence_from(&pair.cpu.score(&settings).logits);
        println!("{settings:?}: mean KL divergence {divergence:.6}");
        assert!(divergence <= KL_BOUND, "mean KL divergence {divergence}: {}", scored.output);
        assert_eq!(scored.graph_splits(), 3, "{}", scored.output);
    }
    for log in servers.iter().map(RpcServer::log) {
        assert!(Profile::of(DEVICE, &log).graphs > 64, "the plugin did not compute: {log}");
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_model_is_split_over_two_servers() {
    split_over_two_servers(Family::Llama, &FEW_TYPES);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_mixture_of_experts_is_split_over_two_servers() {
    split_over_two_servers(Family::MixtureOfExperts, &[DType::Q8_0]);
}

/// The launches of each kernel and size in the profiles of a log.
fn launches(log: &str) -> BTreeMap<String, u64> {
    let mut all = BTreeMap::new();
    let rows = log.lines().filter(|line| line.contains(" GB/s"));
    for (kernel, count) in rows.filter_map(|row| row.split_once(" x ")?.0.rsplit_once(' ')) {
        *all.entry(kernel.trim().into()).or_default() += count.parse::<u64>().unwrap();
    }
    all
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_server_repacks_and_launches_as_the_host_itself_would() {
    let pair = Pair::new(Package::LLAMA_1_0, Family::Llama, &FEW_TYPES);
    let (plugin, layer) = (plugin("opencl"), cdylib("ggbay-test-layer", "ggbay_test_layer"));
    let traces = ["local", "served"].map(|name| pair.folder.path().join(name));
    let [local, served] = traces.each_ref().map(|trace| {
        [
            ("GGML_BACKEND_PATH", plugin.as_os_str()),
            ("OPENCL_LAYERS", layer.as_os_str()),
            ("GGBAY_TEST_CL_TRACE", trace.as_os_str()),
            ("GGBAY_OPENCL_SELF_CHECK", "off".as_ref()),
        ]
    });
    let settings = ["-ngl", "99", "-ub", "1", "-fa", "on"];
    let host = local.iter().fold(pair.opencl.clone(), |host, (name, value)| host.env(name, value));
    let expected = launches(&host.score(&settings).output.stderr);
    let server = RpcServer::start(DEVICE, &served);
    pair.cpu.with_servers(&[server.endpoint()]).score(&settings);
    assert!(!expected.is_empty());
    assert_eq!(launches(&server.log()), expected);

    // Repacking ends with a copy, and the model has 15 matrices on the device.
    let copies = |trace| read_to_string(trace).unwrap().matches("clEnqueueCopyBuffer").count();
    assert_eq!(traces.map(copies), [15, 15]);
}

/// What passes to and from each of so many servers while llama.cpp generates `TOKENS` tokens.
fn traffic(model: &Path, servers: usize) -> Vec<Traffic> {
    let servers: Vec<_> = (0..servers).map(|_| RpcServer::stock()).collect();
    let relays: Vec<_> = servers.iter().map(Relay::to).collect();
    let endpoints: Vec<_> = relays.iter().map(Relay::endpoint).collect();
    let host = Llama::new(Package::LLAMA_1_0, model).with_servers(&endpoints);
    let (folder, even) = (tempfile::tempdir().unwrap(), vec!["1"; servers.len()].join(","));
    let client = Server::start(&host, folder.path(), &["-fa", "on", "--tensor-split", &even]);
    let generate = |tokens: usize| -> Vec<_> {
        let before: Vec<_> = relays.iter().map(Relay::traffic).collect();
        let request = json!({
            "prompt": [40, 41],
            "id_slot": 0,
            "cache_prompt": false,
            // It keeps the reply from ending, and from holding bytes that are no text.
            "grammar": "root ::= [a-z]{99}",
            "n_predict": tokens,
        });
        assert_eq!(client.post("completion", &request)["tokens_predicted"], tokens);
        relays.iter().zip(before).map(|(relay, before)| relay.traffic().since(before)).collect()
    };
    // The difference leaves out the prompt, and the graphs' first journey.
    let [_, short, long] = [2, 2, 2 + TOKENS].map(generate);
    long.into_iter().zip(short).map(|(long, short)| long.since(short)).collect()
}

/// This is also the measurement of `docs/several-machines.md`, which names a model and a count.
#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_token_costs_one_round_trip_for_each_server() {
    let folder = tempfile::tempdir().unwrap();
    let generated = || Model::new(Family::Llama, &[DType::Q8_0]).write(folder.path());
    let model = std::env::var_os("GGBAY_TEST_RPC_MODEL").map_or_else(generated, Into::into);
    let count = std::env::var("GGBAY_TEST_RPC_SERVERS").map_or(2, |count| count.parse().unwrap());
    for (server, traffic) in traffic(&model, count).into_iter().enumerate() {
        let [sent, received] = [traffic.sent, traffic.received].map(|bytes| bytes / TOKENS);
        println!("server {server}: {sent} bytes to it and {received} back for each token");
        assert_eq!(traffic.round_trips, TOKENS, "{traffic:?}");
    }
}
