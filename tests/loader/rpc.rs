//! Devices of RPC servers in our registry.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use ggbay::{DType, DeviceHandle, GraphBuilder, Registry, Result, Scheduler, Source};
use ggbay_testkit::{Package, Relay, RpcServer, command, free_address, plugin, run};

use crate::sandbox::{Report, check, json};

fn ggbay(package: Package, servers: &str) -> Command {
    let mut ggbay = command(env!("CARGO_BIN_EXE_ggbay"));
    ggbay.arg("--plugin").arg(package.library("libggml-rpc.so")).args(["--rpc", servers]);
    ggbay
}

/// A server that reads a greeting, gives this answer, and waits for the client to leave.
fn mock(answer: Vec<u8>) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let endpoint = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let greeted = client.read_exact(&mut [0; 33]).and_then(|()| client.write_all(&answer));
            drop(greeted.and_then(|()| client.read_to_end(&mut Vec::new())));
        }
    });
    endpoint
}

/// Runs the test again in a process of its own, which has no other ggml, and says if this is that.
fn is_alone(test: &str) -> bool {
    let alone = std::env::var_os("GGBAY_TEST_ALONE").is_some();
    if !alone {
        let mut this = command(std::env::current_exe().unwrap());
        this.args([test, "--ignored"]).env("GGBAY_TEST_ALONE", "1");
        assert!(run(&mut this).success().stdout.contains("1 passed"));
    }
    alone
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn servers_devices_are_listed_and_pass_the_checks() {
    let servers = [RpcServer::stock(), RpcServer::with_plugin(&plugin("opencl"), "OpenCL0")];
    let [stock, ours] = servers.each_ref().map(RpcServer::endpoint);
    let ggbay = || ggbay(Package::LLAMA_1_0, &format!("{stock}, {ours}"));
    let listed = json(&mut ggbay(), &["devices"]);
    let devices = listed["devices"].as_array().unwrap().iter().filter(|it| it["backend"] == "RPC");
    let names: Vec<_> = devices.map(|device| [&device["name"], &device["source"]]).collect();
    assert_eq!(names, [["RPC0", &stock], ["RPC1", &ours]]);
    assert!(!listed["problems"].to_string().contains("rpc"), "{listed}");

    let some = ["--quick", "--filter", "transfer, rope, layer q4_k_m/flash/n1"];
    for (device, args) in [("rpc", &some[..1]), ("RPC1", &some)] {
        let passed = check(&mut ggbay(), device, args);
        for family in ["transfer", "rope", "layer"] {
            assert!(passed.iter().any(|name| name.starts_with(family)), "{passed:?}");
        }
    }
    // ggml's CPU backend declines some of these, which a client cannot ask.
    assert!(!check(&mut ggbay(), "RPC0", &["--filter", "out_prod, ssm_scan, cpy iq"]).is_empty());
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_server_that_cannot_be_used_is_an_error_that_says_why() {
    let version_7 = [&28u64.to_le_bytes()[..], &[7, 0, 1], &[0; 25]].concat();
    let cases = [
        (free_address().to_string(), "it cannot be reached: Connection refused"),
        (mock(version_7), "version 7.0.1 of the protocol"),
        (mock(b"HTTP/1.1 400 Bad Request\r\n\r\n".into()), "not ggml's RPC server"),
        (mock(Vec::new()), "did not answer in time"),
        ("127.0.0.1".into(), "not HOST:PORT"),
        ("tcp://127.0.0.1:1".into(), "not HOST:PORT"),
        ("127.0.0.1:65536".into(), "not HOST:PORT"),
        ("[::1]:1".into(), "IPv4"),
    ];
    let refused = |command: &mut Command, endpoint: &str, why: &str| {
        let output = run(command.arg("devices"));
        assert_eq!(output.status.code(), Some(1), "{output}");
        assert!(output.stderr.contains(endpoint) && output.stderr.contains(why), "{output}");
    };
    for (endpoint, why) in &cases {
        refused(&mut ggbay(Package::LLAMA_1_0, endpoint), endpoint, why);
    }
    let (closed, why) = &cases[0];
    refused(&mut ggbay(Package::GGML_0_26, closed), closed, "before ggml 1.0");
    let mut bare = command(env!("CARGO_BIN_EXE_ggbay"));
    refused(bare.args(["--rpc", closed]), closed, "RPC library is not loaded");

    let report = Report::of(&mut ggbay(Package::LLAMA_1_0, closed));
    assert!(report.expect(closed, "rejected", &[why])["remedy"].to_string().contains("start"));
}

fn connect(endpoint: &str) -> Result<(Registry, DeviceHandle)> {
    let registry = Registry::empty();
    assert!(registry.load(Package::LLAMA_1_0.library("libggml-rpc.so"))?.is_empty());
    let device = registry.connect(endpoint)?.remove(0);
    Ok((registry, device))
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_graph_travels_once_unless_the_server_has_forgotten_it() -> Result<()> {
    if !is_alone("a_graph_travels_once") {
        return Ok(());
    }
    let server = RpcServer::stock();
    let relay = Relay::to(&server);
    let (registry, device) = connect(&relay.endpoint())?;
    assert_eq!(*device.source(), Source::Server(relay.endpoint()));
    // The server would not answer a second connection.
    let again = registry.connect(&relay.endpoint().replace("127.0.0.1", "localhost"))?;
    assert_eq!((again[0].info(), registry.devices().len()), (device.info(), 1));
    assert_eq!(connect(&relay.endpoint())?.1.info().name, "RPC0");

    let g = GraphBuilder::new();
    let x = g.input("x", DType::F32, &[1])?;
    let sum = g.output((0..99).try_fold(x, |sum, _| g.add(sum, x))?)?;
    let (graph, mut scheduler) = (g.finish(), Scheduler::new(&[device.device()])?);
    let mut is_sent = |value: f32| -> Result<bool> {
        let before = relay.traffic();
        let data = [value];
        let mut outputs = scheduler.run(&graph, &[x.with(&data)])?;
        // So a timer around a run measures the server's work.
        assert!(relay.traffic().since(before).round_trips > 0, "the run did not wait");
        assert_eq!(outputs.read::<f32>(sum)?, [100.0 * value]);
        Ok(relay.traffic().since(before).sent > 20_000)
    };
    assert_eq!([is_sent(1.0)?, is_sent(2.0)?], [true, false]);
    drop(device.buffer_type().alloc(64)?);
    assert_eq!([is_sent(3.0)?, is_sent(4.0)?], [true, false]);

    drop((scheduler, device, again, registry));
    assert!(connect(&server.endpoint()).is_ok(), "the server is still held");
    Ok(())
}
