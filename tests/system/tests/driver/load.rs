//! Long and busy lives: nothing grows, and nothing is left behind.

use ggbay_testkit::plugin;

use crate::app;
use crate::trace::Live;

/// Asserts that the same objects were alive at each of several marks.
#[track_caller]
fn flat(stock: &[Live]) {
    assert!(stock.len() > 1);
    stock.iter().for_each(|live| assert_eq!(live, &stock[0]));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn dropping_a_model_releases_its_buffers() {
    let (_, trace) = app(&["cycles"]).run();
    assert!(trace.count("clCreateBuffer") >= 200 && trace.launches() >= 400);
    let (loaded, dropped) = (trace.live_at("loaded"), trace.live_at("dropped"));
    flat(&loaded);
    flat(&dropped);
    assert_eq!(loaded[0].buffers - dropped[0].buffers, 2, "a plan keeps the weights alive");
    assert_eq!(trace.live_at_exit(), Live::default());
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn eight_threads_get_the_results_of_one() {
    let (_, trace) = app(&["threads"]).run();
    assert!(trace.launches() > 9 * 24 * 2);
    assert_eq!(trace.live_at_exit(), Live::default());
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn ten_thousand_changing_graphs_leave_memory_flat() {
    let (output, trace) = app(&["shapes"]).run();
    assert!(trace.launches() > 20_000);
    flat(&trace.live_at("round"));
    let resident: Vec<u64> = output.stdout.lines().map(|kib| kib.parse().unwrap()).collect();
    println!("resident KiB: {resident:?}");
    assert!(resident[4] < resident[0] + 2048, "{resident:?} KiB");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn graphs_that_take_turns_are_planned_once_and_from_each_other() {
    let (output, _) = app(&["turns"]).env("RUST_LOG", "ggbay_opencl::run=trace").run();
    let [made, patched] =
        ["making a plan", "patching a plan"].map(|it| output.stderr.matches(it).count());
    // The self-check plans too, with a cold cache.
    assert!(made < 20 && (299..320).contains(&patched), "{made} made, {patched} patched");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn rewriting_an_expert_costs_that_expert_alone() {
    let (output, trace) = app(&["experts"]).env("RUST_LOG", "ggbay_opencl::run=trace").run();
    let expert: usize = output.stdout.trim().parse().unwrap();
    // Its slabs and the two at its ends, and twice the expert that is copied out. The bank has 64.
    let copied = trace.between("rewrite", "done").bytes("clEnqueueCopyBuffer");
    assert!((3 * expert..5 * expert).contains(&copied), "{copied} bytes for {expert}");
    assert_eq!(output.stderr.matches("patching a plan").count(), 0, "{output}");
}

/// Drivers may search all kernel objects to release one.
#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_long_graph_shares_its_kernel_objects() {
    let (_, trace) = app(&["chain"]).env("GGBAY_OPENCL_FUSION", "off").run();
    assert!(trace.launches() >= 8000 && trace.count("clCreateKernel") < 1100);
    assert_eq!(trace.live_at_exit(), Live::default());
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_plugin_loads_and_unloads_a_hundred_times() {
    let (_, trace) = app(&["plugin-cycles", plugin("opencl").to_str().unwrap()]).run();
    assert!(trace.launches() > 200);
    flat(&trace.live_at("unloaded"));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn exit_with_live_objects_is_clean() {
    let (output, trace) = app(&["abandon"]).run();
    assert!(trace.live_at_exit().buffers > 0);
    assert!(!output.stderr.contains("panicked"), "{output}");
}
