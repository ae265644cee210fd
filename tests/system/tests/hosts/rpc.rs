//! The plugin inside ggml's RPC server, with llama.cpp as the client.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use ggbay_core::DType;
use ggbay_testkit::{Family, KL_BOUND, Package, Profile, RpcServer, cdylib, plugin};

use crate::{DEVICE, FEW_TYPES, Pair};

fn server() -> RpcServer {
    RpcServer::with_plugin(&plugin("opencl"), DEVICE)
}

fn split_over_two_servers(family: Family, types: &[DType], settings: &[&str]) {
    let (pair, servers) = (Pair::new(Package::LLAMA_1_0, family, types), [server(), server()]);
    for batch in ["64", "1"] {
        let settings = [settings, &["-ub", batch]].concat();
        let placement = ["-ngl", "99", "--tensor-split", "1,2"];
        let scored = pair.cpu.with_servers(&servers).score(&[&settings, &placement[..]].concat());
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
    split_over_two_servers(Family::Llama, &FEW_TYPES, &[]);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_mixture_of_experts_is_split_over_two_servers() {
    split_over_two_servers(Family::MixtureOfExperts, &[DType::Q8_0], &[]);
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
    let servers = [RpcServer::start(DEVICE, &served)];
    pair.cpu.with_servers(&servers).score(&settings);
    assert!(!expected.is_empty());
    assert_eq!(launches(&servers[0].log()), expected);

    // Repacking ends with a copy, and the model has 15 matrices on the device.
    let copies = |trace| read_to_string(trace).unwrap().matches("clEnqueueCopyBuffer").count();
    assert_eq!(traces.map(copies), [15, 15]);
}
