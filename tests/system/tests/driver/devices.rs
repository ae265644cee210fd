//! Machines other than this one: more platforms, tighter limits, and drivers that misbehave.

use std::path::Path;

use ggbay_testkit::Output;

use crate::{Watched, app};

/// The app on a machine with these platforms, as the layer spells them.
fn machine(scenario: &str, platforms: &str) -> Watched {
    app(&[scenario]).env("POCL_DEVICES", "pthread pthread pthread").driver("PLATFORMS", platforms)
}

/// Asserts that the devices are these, and are numbered in this order.
#[track_caller]
fn lists(output: &Output, descriptions: &[&str]) {
    let lines: Vec<_> = output.stdout.lines().collect();
    assert_eq!(lines.len(), descriptions.len(), "{output}");
    for (index, (line, description)) in lines.iter().zip(descriptions).enumerate() {
        assert!(
            line.starts_with(&format!("OpenCL{index}\t")) && line.contains(description),
            "{output}"
        );
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_gpu_on_a_later_platform_comes_first() {
    lists(&machine("list", ",gpu").run().0, &["Test GPU 0"]);
    lists(&machine("list", "cpu,gpu").run().0, &["Test GPU 1"]);
    lists(&machine("list", "cpu+gpu,gpu").run().0, &["Test GPU 1", "Test GPU 2"]);
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_cpu_is_offered_with_a_warning_where_there_is_no_gpu() {
    let (output, _) = machine("list", ",cpu").run();
    lists(&output, &["Test CPU 0"]);
    assert!(output.stderr.contains("WARN") && output.stderr.contains("CPU"), "{output}");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn selectors_take_an_index_or_part_of_a_name() {
    let select = |platform, device| {
        let app = machine("list", "cpu,gpu+gpu").env("GGML_OPENCL_PLATFORM", platform);
        app.env("GGML_OPENCL_DEVICE", device).run().0
    };
    lists(&select("0", ""), &["Test CPU 0"]);
    lists(&select("Platform B", ""), &["Test GPU 1", "Test GPU 2"]);
    lists(&select("1", "1"), &["Test GPU 2"]);
    lists(&select("", "GPU 2"), &["Test GPU 2"]);
    lists(&select("", "Test CPU"), &["Test CPU 0"]);
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_selector_that_matches_nothing_lists_the_choices() {
    for (variable, choices) in [
        ("GGML_OPENCL_PLATFORM", ["Test Platform A", "Test Platform B"]),
        ("GGML_OPENCL_DEVICE", ["Test GPU 0", "Test GPU 1"]),
    ] {
        for value in ["no such name", "7", "99999999999999999999999"] {
            let (output, _) = machine("list", "gpu,gpu").env(variable, value).attempt();
            assert_eq!(output.status.code(), Some(1), "{output}");
            let mut named = choices.iter().chain([&variable, &value]);
            assert!(named.all(|text| output.stderr.contains(text)), "{output}");
        }
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn two_devices_share_a_graph() {
    for platforms in ["gpu+gpu", "gpu,gpu"] {
        let (_, trace) = machine("two-devices", platforms).run();
        assert!(trace.launches() > 4);
        assert_eq!(trace.live_at_exit().buffers, 0);
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn small_work_groups_give_right_results() {
    for limit in ["64", "32"] {
        let limited = |scenario| app(&[scenario]).env("POCL_MAX_WORK_GROUP_SIZE", limit).run();
        let (output, trace) = limited("once");
        assert!(trace.between("repeat", "done").launches() > 1, "{output}");
        assert!(limited("dense").1.launches() > 1);
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_buffer_that_would_fail_at_first_use_fails_at_allocation() {
    let small_device = |bytes| app(&["allocate", bytes]).driver("CAPACITY", 32 << 20).run().0;
    assert_eq!(small_device("16000000").stdout, "Ok(16000000)\n");
    let output = small_device("64000000");
    assert!(output.stdout.starts_with("Err(OutOfMemory"), "{output}");
    assert!(output.stdout.contains("OpenCL0") && output.stdout.contains("64000000"), "{output}");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_buffer_over_the_cap_gives_both_sizes() {
    let (output, _) = app(&["allocate", "300000000"]).env("POCL_MEMORY_LIMIT", "1").run();
    assert!(output.stdout.starts_with("Err(TooLarge { requested: 300000000, max: 268"), "{output}");
}

/// The app on a driver that compiles `kernel` as if this line came before it.
fn miscompiling(kernel: &str, line: &str, cache: &Path) -> Watched {
    let heading = format!("KERNEL {kernel}(");
    let app = app(&["once"]).env("GGBAY_CACHE_DIR", cache);
    app.driver("REPLACE", format!("{line}\n{heading}")).driver("FIND", heading)
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_miscompiled_kernel_is_caught_with_one_warning() {
    for (kernel, line) in [
        ("norm", "#define sqrt(x) sqrt(1.2f * (x))"),
        ("norm", "#error this compiler gives up"),
        ("product_vector", "#define get_group_id(dimension) 0"),
    ] {
        let cache = tempfile::tempdir().unwrap();
        for start in ["first", "second"] {
            let (output, trace) = miscompiling(kernel, line, cache.path()).run();
            assert_eq!(output.stderr.matches("self-check failed").count(), 1, "{start}: {output}");
            assert!(trace.launches() > 0, "the sound kernels were given up too: {output}");
        }
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_declined_node_that_arrives_is_computed_with_one_warning() {
    let (output, _) = app(&["declined"]).run();
    assert_eq!(output.stderr.matches("so the host computes it").count(), 1, "{output}");
}
