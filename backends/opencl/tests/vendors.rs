//! What GPUs that are not at hand would run, and what their drivers may do.

use std::process::Command;

use ggbay_core::{DType, DeviceKind, Layout, Op, Provider, Signature};
use ggbay_opencl::OpenClProvider;
use ggbay_testkit::{Output, binary, command, run};
use tempfile::TempDir;

use crate::{again, calls, cases, layer, passes};

/// Runs cases with a profile.
#[track_caller]
fn profiled(command: &mut Command) -> Output {
    passes(command.env("GGBAY_PROFILE", "1"))
}

/// Cases on a driver that puts some lines before each program. Its verdicts are its own.
fn with_prelude(filter: &str, prelude: &str, cache: &TempDir) -> Command {
    let mut command = cases(filter);
    command.envs(layer()).env("GGBAY_CACHE_DIR", cache.path());
    command.env("GGBAY_TEST_CL_FIND", "#define THREADS ");
    command.env("GGBAY_TEST_CL_REPLACE", format!("{prelude}\n#define THREADS "));
    command
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn the_dot_tier_is_right() {
    let sample = "mul_mat/q2_K/weight/k768-m37-n9, mul_mat_id/q4_0/weight/2-of-8/own/n70, \
        flash_attn/f16/masked-nan/d64-18-of-n35";
    let output = profiled(cases(sample).env("GGBAY_OPENCL_TIER", "dot"));
    assert!(calls(&output, "product_dot") > 0 && calls(&output, "product_tiled") == 0, "{output}");
    assert!(output.stderr.contains("attention_halves=1"), "{output}");
    assert!(calls(&output, "attention_tiled") > 0, "{output}");
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn each_matrix_instructions_layout_is_right_on_its_stand_in() {
    // Both kernels see a layout through one interface, so attention takes one of each maker.
    for (layout, with_attention) in [(1, true), (2, false), (3, true), (4, false)] {
        let attention = if with_attention { ",flash_attn/f16/head/d64-kv113-n35" } else { "" };
        let mut sample = cases(&format!("mul_mat/q4_0/weight/k576-m37-n40{attention}"));
        let output =
            profiled(sample.env("GGBAY_OPENCL_KNOBS", format!("matrix_stand_in={layout}")));
        assert!(calls(&output, "product_matrix") > 0, "{output}");
        assert_eq!(calls(&output, "attention_matrix") > 0, with_attention, "{output}");
    }
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_kernel_with_a_limit_gets_a_smaller_variant() {
    let mut sample = cases("norm/len1025, mul_mat/q4_0/weight/k768-m37-n3");
    sample.envs(layer()).env("GGBAY_TEST_CL_PLATFORMS", "gpu");
    let output = profiled(sample.env("GGBAY_TEST_CL_KERNEL_LIMIT", "64"));
    for kernel in ["norm", "product_vector"] {
        let is_limited = |line: &str| line.contains(kernel) && line.contains("takes 64 threads");
        assert!(output.stderr.lines().any(is_limited) && calls(&output, kernel) > 0, "{output}");
    }
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_device_that_flushes_subnormal_halves_gets_scales_right() {
    let flushing = "static float flushed(float x) { return fabs(x) < 0x1p-14f ? 0.0f : x; }
        static float load1(const private half *p) { return flushed(vload_half(0, p)); }
        #undef vload_half2
        #define vload_half2(index, p) (float2)(load1(p), load1((p) + 1))";
    let cache = TempDir::new().unwrap();
    let mut sample = with_prelude("mul_mat/q4_K/weight/k256-m3-n1", flushing, &cache);
    let output = passes(sample.env("GGBAY_TEST_CL_EXTENSIONS", ""));
    assert!(output.stderr.contains("flushes_halves: true"), "{output}");
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_mobile_dot_product_is_used_only_where_it_is_right() {
    let sum = "static int added(int4 x) { return x.x + x.y + x.z + x.w; }\n#define";
    let arm = "arm_dot(a, b) added(convert_int4(a) * convert_int4(b))";
    let wrong = "arm_dot(a, b) added(convert_int4(a) * convert_int4(as_uchar4(b)))";
    let qualcomm = "qcom_dot8_acc(a, b, c) \
        (c + added(convert_int4(as_uchar4(a)) * convert_int4(as_char4(b))))";
    for (extension, function, vendor) in [
        ("cl_arm_integer_dot_product_int8", arm, "Some(Arm)"),
        ("cl_arm_integer_dot_product_int8", wrong, "None"),
        ("cl_qcom_dot_product8", qualcomm, "Some(Qualcomm, unsigned first)"),
    ] {
        let (cache, prelude) = (TempDir::new().unwrap(), format!("{sum} {function}"));
        let mut sample = with_prelude("mul_mat/q8_0/plain/k768-m37-n1", &prelude, &cache);
        let output = passes(sample.env("GGBAY_TEST_CL_EXTENSIONS", extension));
        assert!(output.stderr.contains(&format!("vendor: {vendor},")), "{output}");
    }
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn only_a_gpu_with_its_own_memory_has_weights_copied_in() {
    const SHARED: &str = "GGBAY_TEST_CL_SHARED_MEMORY";
    let Ok(shared) = std::env::var(SHARED) else {
        for shared in ["0", "1"] {
            let mut test = again("vendors::only_a_gpu_with_its_own_memory_has_weights_copied_in");
            passes(test.envs(layer()).env("GGBAY_TEST_CL_PLATFORMS", "gpu").env(SHARED, shared));
        }
        return;
    };
    let device = OpenClProvider::new().devices().unwrap().remove(0);
    let square = Layout::new(DType::F32, &[512, 512]).unwrap();
    let batch = Signature::new(Op::MulMat { precise: false }, square, &[Some(square); 2]).unwrap();
    let kind = if shared == "1" { DeviceKind::IntegratedGpu } else { DeviceKind::Gpu };
    assert_eq!((device.info().kind, device.offload_op(&batch)), (kind, shared == "0"));
}

/// `ggbay` on the test layer.
fn ggbay(arguments: &[&str]) -> Command {
    let mut ggbay = command(binary("ggbay", "ggbay"));
    ggbay.args(arguments).envs(layer());
    ggbay
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn an_embedded_device_needs_long_integers() {
    let says = |command, extensions| {
        let mut embedded = ggbay(&[command]);
        embedded.env("GGBAY_TEST_CL_PROFILE", "EMBEDDED_PROFILE");
        run(embedded.env("GGBAY_TEST_CL_EXTENSIONS", extensions)).stdout
    };
    assert!(says("doctor", "").contains("has no 64-bit integers"));
    assert!(!says("devices", "").contains("OpenCL0"));
    assert!(says("devices", "cles_khr_int64").contains("OpenCL0"));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_report_tells_of_a_faulty_kernel_and_of_no_path() {
    let cache = TempDir::new().unwrap();
    let mut report = ggbay(&["report", "--check", "norm/len1025", "--bench", "logits/q8_0"]);
    report.env("GGBAY_CACHE_DIR", cache.path()).env("GGBAY_TEST_CL_FIND", "KERNEL norm(");
    let page =
        run(report.env("GGBAY_TEST_CL_REPLACE", "#line 1 \"/home/jo/k.cl\"\n#error\nKERNEL norm("));
    let page = page.success().stdout;
    let faults = "| faults that the self-check found | `the kernel norm";
    for part in ["## OpenCL0", "| compute units |", faults, " 0 failed", "| logits/q8_0/n1 | "] {
        assert!(page.contains(part), "{part:?} is not in:\n{page}");
    }
    assert!(!page.contains("/home/jo") && !page.contains(cache.path().to_str().unwrap()), "{page}");
}
