//! Packages for other systems, under Wine and QEMU.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ggbay_testkit::{GgmlProgram, Package, binary, command, run};
use serde_json::Value;
use tempfile::TempDir;

use crate::{computed, target_dir};

const MINGW: &str = "x86_64-w64-mingw32-gcc-posix";

/// Optimizing would only take minutes.
fn package(options: &[&str]) -> TempDir {
    let (out, mut xtask) = (tempfile::tempdir().unwrap(), Command::new(binary("xtask", "xtask")));
    xtask.arg("dist").args(options).arg("--out").arg(out.path());
    xtask.env("CARGO_TARGET_DIR", target_dir()).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
    assert!(xtask.status().unwrap().success());
    out
}

fn json(command: &mut Command, args: &[&str]) -> Value {
    run(command.args(args).arg("--json")).success().stdout.parse().unwrap()
}

/// Asserts that a device comes from a file of this name, and passes some cases.
fn check(ggbay: impl Fn() -> Command, device: &str, source: &str, cases: &str) {
    let listed = json(&mut ggbay(), &["devices"]);
    let found = listed["devices"].as_array().unwrap().iter().find(|it| it["name"] == device);
    assert!(found.is_some_and(|it| it["source"].as_str().unwrap().ends_with(source)), "{listed:#}");
    let checked = json(&mut ggbay(), &["check", "--device", device, "--filter", cases]);
    let cases = checked["devices"][0]["cases"].as_array().unwrap();
    assert!(cases.iter().filter(|case| case["outcome"] == "passed").count() >= 3, "{checked:#}");
}

const CASES: &str = "transfer, mul_mat/q4_0/weight/k768-m37-n3, layer/llama/q4_k_m/flash/n1";

/// A Windows of our own, whose server is stopped on drop.
struct Wine(PathBuf);

impl Wine {
    fn new() -> Self {
        let wine = Self(ggbay_testkit::cache_dir().join("wine"));
        run(wine.command("wineboot").arg("--init")).success();
        // Windows 10 has this function, which Rust's library needs, and Wine 8.0 lacks.
        let library = wine.0.join("drive_c/windows/system32/bcryptprimitives.dll");
        if !library.exists() {
            let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/slow/random.c");
            run(Command::new(MINGW).arg("-shared").arg(source).arg("-o").arg(library)).success();
        }
        wine
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut wine = command("wine");
        wine.arg(program).env("WINEPREFIX", &self.0).env("WINEDEBUG", "-all,err+module");
        wine.env("WINEDLLOVERRIDES", "mscoree,mshtml=").env_remove("DISPLAY");
        wine
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        run(Command::new("wineserver").arg("--kill").env("WINEPREFIX", &self.0));
    }
}

#[test]
fn windows_finds_its_plugins_and_ggml_takes_them() {
    let (dist, wine) = (package(&["--target", "x86_64-pc-windows-gnu"]), Wine::new());
    let ggbay = || wine.command(dist.path().join("bin/ggbay.exe"));
    check(ggbay, "CPU", "static", CASES);
    check(ggbay, "OpenCL0", r"lib\ggml-opencl-ggbay.dll", CASES);
    let named = || {
        let mut ggbay = ggbay();
        ggbay.arg("--plugin").arg(dist.path().join("lib/ggml-cpu-ggbay.dll"));
        ggbay
    };
    check(named, "CPU", "ggml-cpu-ggbay.dll", CASES);
    fs::write(dist.path().join("lib/ggml-cuda.dll"), "text").unwrap();
    assert!(json(&mut ggbay(), &["doctor"]).to_string().contains("it is a text file"));

    let agrees = |layer: &GgmlProgram| {
        let mut command = wine.command(layer.path());
        command.arg("OpenCL").env("GGBAY_PROFILE", "1");
        computed(&layer.agrees(command));
    };
    let [shared, fixed] = [Package::GGML_WINDOWS, Package::GGML_WINDOWS_STATIC];
    [shared, fixed].iter().for_each(|ggml| ggml.install().unwrap());
    let layer = GgmlProgram::compile(MINGW, "layer", shared, &["-lggml", "-lggml-base"]);
    for library in ["ggml.dll", "ggml-base.dll"] {
        fs::copy(shared.library(library), layer.path().with_file_name(library)).unwrap();
    }
    run(ggbay().args(["host", "install"]).arg(layer.path())).success();
    agrees(&layer);
    run(ggbay().args(["host", "remove"]).arg(layer.path())).success();
    assert!(!layer.path().with_file_name("ggml-opencl-ggbay.dll").exists());
    agrees(&GgmlProgram::link_statically(MINGW, fixed, dist.path()));
}

#[test]
fn aarch64_finds_its_plugins_in_another_libdir_and_computes() {
    let options = ["--target", "aarch64-unknown-linux-gnu", "--libdir", "lib/aarch64-linux-gnu"];
    let dist = package(&options);
    let ggbay = || {
        let mut qemu = command("qemu-aarch64");
        qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(dist.path().join("bin/ggbay"));
        qemu
    };
    check(ggbay, "CPU", "static", CASES);
    let devices = json(&mut ggbay(), &["devices"]).to_string();
    assert!(devices.contains("aarch64-linux-gnu/libggml-opencl-ggbay.so"), "{devices}");
    assert!(devices.contains("no OpenCL loader") && devices.contains("NEON"), "{devices}");
    assert!(dist.path().join("share/man/man1/ggbay.1").exists());
}

#[test]
fn a_package_for_glibc_2_28_runs_on_it() {
    let dist = package(&["--glibc", "2.28"]);
    let wheel = format!("ggbay-{}-py3-none-manylinux_2_28_x86_64.whl", env!("CARGO_PKG_VERSION"));
    assert!(dist.path().join(wheel).exists());
    let glibc = target_dir().join("glibc-2.28-x86_64/x86_64-conda-linux-gnu/sysroot/lib64");
    // conda-forge's libgcc_s is as old, where this machine's is not.
    let libraries = std::env::join_paths([&glibc, &Package::WHISPER.library("")]).unwrap();
    let ggbay = || {
        let mut loader = command(glibc.join("ld-linux-x86-64.so.2"));
        loader.args(["--inhibit-cache", "--library-path"]).arg(&libraries);
        loader.arg(dist.path().join("bin/ggbay")).arg("--plugin").arg(dist.path().join("lib"));
        loader
    };
    check(ggbay, "CPU", "libggml-cpu-ggbay.so", CASES);
    // The plugin loads, but this machine's drivers are too new.
    assert!(json(&mut ggbay(), &["devices"]).to_string().contains("OpenCL has no device"));
}
