//! Both adapters around a mock backend: against each other, and against real releases of ggml.

#[cfg(target_os = "linux")]
mod bad_input;
#[cfg(target_os = "linux")]
mod ggml_host;
#[cfg(target_os = "linux")]
mod invented;
#[cfg(target_os = "linux")]
mod layouts;
mod mock;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod questions;
mod round_trip;
#[cfg(target_os = "linux")]
mod stock;

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Valgrind and stock llama.cpp: run `cargo xtask test`"]
fn the_boundary_is_clean_under_valgrind() {
    let mut valgrind = ggbay_testkit::command("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=9", "--leak-check=full"]);
    valgrind.args(["--errors-for-leak-kinds=definite", "--show-leak-kinds=definite"]);
    valgrind.arg(concat!(
        "--suppressions=",
        env!("CARGO_MANIFEST_DIR"),
        "/src/tests/valgrind.supp"
    ));
    valgrind.arg(std::env::current_exe().unwrap()).env("RUST_BACKTRACE", "0");
    valgrind.args([
        "--include-ignored",
        "bad_input::",
        "ggml_host::",
        "round_trip::",
        "stock::an_id",
    ]);
    let output = ggbay_testkit::run(&mut valgrind).success();
    assert!(output.stdout.contains("test tests::bad_input::"), "{output}");
}
