//! The two routes to ggml's ZenDNN and Hexagon libraries, with stand-ins that compute.

use std::path::{Path, PathBuf};
use std::process::Command;

use ggbay_testkit::{Package, run, workspace_root};

use crate::sandbox::{Report, Sandbox, check, compile, json};

/// The file's name, the backend's, and the backend of ggml's that does the work.
const VENDORS: [(&str, &str, &str); 2] = [("zendnn", "ZenDNN", "blas"), ("hexagon", "HTP", "cpu")];

fn build_stand_ins(folder: &Path) {
    let ggml = Package::LLAMA_9222.prefix().join("lib").display().to_string();
    for (file, name, inner) in VENDORS {
        let options = [
            format!("-DENTRY=ggml_backend_{file}_reg"),
            format!("-DINNER=ggml_backend_{inner}_reg"),
            format!("-Wl,--no-as-needed,-rpath,{ggml}"),
            format!("{ggml}/libggml-{inner}.so"),
            format!("{ggml}/libggml-base.so"),
        ];
        compile("vendor.c", &folder.join(format!("libggml-{file}.so")), name, options);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn they_load_by_name_from_a_usual_folder() {
    let s = Sandbox::new();
    s.install();
    build_stand_ins(&s.folder("lib"));
    let listed = json(&mut s.ggbay(&[]), &["devices"]);
    for (_, backend, _) in VENDORS {
        let device = listed["devices"]
            .as_array()
            .unwrap()
            .iter()
            .find(|device| device["backend"] == backend);
        let name =
            device.unwrap_or_else(|| panic!("no {backend} in {listed}"))["name"].as_str().unwrap();
        assert!(
            !check(&mut s.ggbay(&[]), name, &["--quick", "--filter", "mul_mat f32, mul_mat f16"])
                .is_empty()
        );
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn their_features_link_them() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("vendors");
    std::fs::create_dir_all(&folder).unwrap();
    build_stand_ins(&folder);
    let mut cargo = Command::new(env!("CARGO"));
    // The whole workspace, so that dependencies have the features that they were built with.
    cargo.args([
        "build",
        "--workspace",
        "--example",
        "linked",
        "--features",
        "ggbay/zendnn,ggbay/hexagon",
    ]);
    run(cargo.current_dir(workspace_root()).env("GGBAY_GGML_LIB_DIR", &folder)).success();
    let program = Path::new(env!("CARGO_BIN_EXE_ggbay")).with_file_name("examples").join("linked");
    assert_eq!(run(&mut Sandbox::new().command(program)).success().stdout, "ZenDNN\nHexagon\n");
}

#[test]
fn a_zdnn_library_loads_from_a_usual_folder() {
    let s = Sandbox::new();
    s.install();
    let library = s.fake("lib/libggml-zdnn.so", "zDNN", &[]);
    Report::of(&mut s.ggbay(&[])).expect(library, "loaded", &[]);
}
