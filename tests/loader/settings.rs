//! Variables as people write them, and messages about settings that do not do what was meant.

use std::fs;

use ggbay_testkit::{plugin, run};

use crate::sandbox::{Report, Sandbox, names, text};

#[test]
fn doctor_names_a_bad_setting() {
    let s = Sandbox::new();
    for (name, value, words) in [
        ("GGBAY_OPENCL_KNOBS", "foo=1", "no tuning knob \"foo\""),
        ("GGBAY_OPENCL_FUSION", "of", "on, off"),
        ("GGBAY_PROFILE", "maybe", "off, on"),
        ("GGBAY_CACHE_DIR", "$HOME/cache", "no shell has expanded"),
        ("GGBAY_BLAS", "~nobody/libblas.so", "no shell has expanded"),
    ] {
        let report = Report::of(s.ggbay(&[]).env(name, value));
        let entry = report.expect("static", "rejected", &[name, words]);
        assert!(text(entry, "remedy").contains("correct or unset"), "{entry}");
    }
    for name in ["GGBAY_LOG", "GGBAY_ALLOW_WORLD_WRITABLE", "GGML_SCHED_DEBUG"] {
        assert!(Report::of(s.ggbay(&[]).env(name, "loud")).0["advice"].to_string().contains(name));
    }
}

#[test]
fn a_search_path_is_read_as_a_shell_would_have_given_it() {
    let s = Sandbox::new();
    let file = s.fake("home/p/libggml-cuda.so", "Good", &[]);
    for typed in ["~/p/libggml-cuda.so".into(), format!("\"{}\"\r", file.display())] {
        let ggbay = || s.ggbay(&[typed.as_ref()]);
        assert_eq!(names(&mut ggbay()), ["Good", "CPU"]);
        let advice = Report::of(&mut ggbay()).0["advice"].to_string();
        assert!(advice.contains("load nothing") && advice.contains(file.to_str().unwrap()));
    }
}

#[test]
fn for_a_folder_doctor_suggests_the_plugin_of_the_best_device() {
    let s = Sandbox::new();
    s.fake("p/libggml-blas.so", "Helper", &["-DKIND=3"]);
    s.fake("p/libggml-cuda.so", "Integrated", &["-DKIND=2"]);
    let best = s.fake("p/libggml-vulkan.so", "Discrete", &[]);
    let advice = Report::of(&mut s.ggbay(&[&s.path("p")])).0["advice"].to_string();
    assert!(advice.contains(best.to_str().unwrap()), "{advice}");
}

#[test]
fn installing_a_plugin_says_who_will_not_use_it() {
    let s = Sandbox::new();
    s.install();
    let install = |file| run(s.ggbay(&[]).args(["plugin", "install"]).arg(file)).success().stdout;
    let said = install(s.fake("libggml-mine.so", "Mine", &[]));
    assert!(said.contains("ggbay host install") && !said.contains("not use this copy"), "{said}");
    let twin = s.fake("lib/libggml-cuda-mine.so", "Twin", &[]);
    let said = install(twin.clone());
    assert!(said.contains("not use this copy") && said.contains(twin.to_str().unwrap()), "{said}");
    assert!(install(plugin("cpu")).contains("part of the program"));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_switch_is_off_and_a_folder_is_found_as_meant() {
    let s = Sandbox::new();
    let mut check = ggbay_testkit::command(env!("CARGO_BIN_EXE_ggbay"));
    check.args(["check", "--device", "OpenCL0", "--filter", "norm/len1025"]);
    check.current_dir(s.folder("work")).env("HOME", s.path("home"));
    check.env("GGBAY_CACHE_DIR", "~/my cache\r");
    for (value, on) in [("Off", false), ("FALSE\r", false), ("yes", true)] {
        let output = run(check.env("GGBAY_PROFILE", value)).success();
        assert_eq!(output.stderr.contains("ggbay profile"), on, "{output}");
    }
    assert!(fs::read_dir(s.path("home/my cache")).unwrap().count() > 0);
    assert_eq!(fs::read_dir(s.path("work")).unwrap().count(), 0);
}
