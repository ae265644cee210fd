//! Our BLAS backend.

use ggbay::DType;
use ggbay_testkit::{Family, KL_BOUND, Llama, Model, Package, plugin};

use crate::sandbox::{Report, Sandbox, check, json, text};

#[test]
#[ignore = "needs OpenBLAS and BLIS: run `cargo xtask test`"]
fn it_names_its_vendor_and_computes_with_it() {
    let (s, file) = (Sandbox::new(), plugin("blas"));
    for (vendor, search) in [("OpenBLAS", &[][..]), ("BLIS", &[file.as_path()])] {
        let ggbay = || {
            let mut command = s.ggbay(search);
            command.env("GGBAY_BLAS", vendor.to_lowercase());
            command
        };
        let listed = json(&mut ggbay(), &["devices"]);
        assert!(text(&listed["devices"][0], "description").starts_with(vendor), "{listed}");
        let passed = check(&mut ggbay(), "BLAS", &["--quick"]);
        assert!(passed.iter().any(|name| name.starts_with("mul_mat")), "{passed:?}");
    }
}

#[test]
fn a_new_major_version_of_a_library_is_found() {
    let s = Sandbox::new();
    // Two of its symbols, which are not called until something is computed.
    let mkl = ["-DENTRY=cblas_sgemm", "-Wl,--defsym=MKL_Get_Version_String=cblas_sgemm"];
    s.fake("mkl/libmkl_rt.so.3", "", &mkl);
    let listed = json(s.ggbay(&[]).env("LD_LIBRARY_PATH", s.path("mkl")), &["devices"]);
    assert_eq!(listed["devices"][0]["description"], "MKL");
}

#[test]
fn a_choice_that_is_no_blas_is_explained() {
    let s = Sandbox::new();
    for (choice, words) in [("libm.so.6", "no cblas_sgemm"), ("abacus", "OpenBLAS")] {
        let report = Report::of(s.ggbay(&[]).env("GGBAY_BLAS", choice));
        let entry = report.expect("static", "loaded", &["BLAS has no device", choice, words]);
        assert!(text(entry, "remedy").contains("GGBAY_BLAS"));
    }
}

#[test]
#[ignore = "needs OpenBLAS and stock llama.cpp: run `cargo xtask test`"]
fn llama_cpp_gives_it_prompts_and_not_single_tokens() {
    let s = Sandbox::new();
    let model = Model::new(Family::Llama, &[DType::F16, DType::F32]).write(&s.folder("model"));
    // This host's own BLAS backend would take the products first.
    let without_its_own =
        s.fake("none.so", "", &["-DENTRY=ggml_backend_blas_reg", "-DON_START=return NULL"]);
    let cpu = Llama::new(Package::LLAMA_7700, &model).env("LD_PRELOAD", without_its_own);
    let with_blas = cpu
        .with_plugin(&plugin("blas"), "none")
        .env("GGBAY_BLAS", "openblas")
        .env("GGBAY_LOG", "debug");
    let prompt = with_blas.score(&[]);
    assert!(prompt.output.stderr.contains("with 1 thread"), "{}", prompt.output);
    assert!(prompt.logits.divergence_from(&cpu.score(&[]).logits) <= KL_BOUND);
    let tokens = with_blas.score(&["--ubatch-size", "1"]).output;
    assert!(
        tokens.stderr.contains("OpenBLAS") && !tokens.stderr.contains("with 1 thread"),
        "{tokens}"
    );
}
