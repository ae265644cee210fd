//! C programs of ggml alone, which print numbers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Output, Package, command, run, workspace_root};

/// One of the C files among the tests of hosts, compiled.
pub struct GgmlProgram {
    name: String,
    ggml: Package,
    path: PathBuf,
    _folder: TempDir,
}

impl GgmlProgram {
    /// Compiles it against a ggml, whose libraries the options must name.
    pub fn compile(compiler: &str, name: &str, ggml: Package, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let suffix = if compiler.contains("mingw") { "exe" } else { "" };
        let path = folder.path().join(name).with_extension(suffix);
        let mut cc = Command::new(compiler);
        cc.arg(workspace_root().join(format!("tests/system/tests/hosts/{name}.c")));
        cc.arg("-I").arg(ggml.prefix().join("include")).arg("-L").arg(ggml.library(""));
        run(cc.arg("-o").arg(&path).args(options)).success();
        Self { name: name.into(), ggml, path, _folder: folder }
    }

    /// The program `layer`, with a static ggml and each static library of a package of ours.
    pub fn link_statically(compiler: &str, ggml: Package, dist: &Path) -> Self {
        let mut ours = Command::new("pkg-config");
        ours.args(["--cflags", "--libs", "ggbay-opencl", "ggbay-cpu", "ggbay-blas"]);
        let ours = run(ours.env("PKG_CONFIG_PATH", dist.join("lib/pkgconfig"))).success().stdout;
        let theirs = match compiler.contains("mingw") {
            true => "-static -l:ggml.a -l:ggml-base.a",
            false => "-lggml -lggml-base",
        };
        let options = format!("-DLINKED -Wl,--gc-sections {ours} {theirs} -lstdc++ -lm");
        Self::compile(compiler, "layer", ggml, &options.split_whitespace().collect::<Vec<_>>())
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs it on a backend, given its file or its name, with profiling on.
    pub fn command(&self, backend: impl AsRef<OsStr>) -> Command {
        let mut program = command(&self.path);
        program.arg(backend).arg(self.ggml.library("libggml-cpu.so"));
        program.env("LD_LIBRARY_PATH", self.ggml.library("")).env("GGBAY_PROFILE", "1");
        program
    }

    /// Asserts that a command prints what this program does on ggml's own CPU backend.
    #[track_caller]
    pub fn agrees(&self, mut command: Command) -> Output {
        let numbers = |output: &Output| -> Vec<f64> {
            output.stdout.lines().map(|line| line.parse().expect("a number")).collect()
        };
        let stock = Self::compile("cc", &self.name, Package::GGML_0_26, &["-lggml", "-lggml-base"]);
        let expected = run(&mut stock.command(stock.ggml.library("libggml-cpu.so"))).success();
        let output = run(&mut command).success();
        let (got, expected) = (numbers(&output), numbers(&expected));
        assert_eq!(got.len(), expected.len(), "{output}");
        let error: f64 = got.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        let error = error / expected.iter().map(|x| x * x).sum::<f64>();
        // ggml's own bound for one product, whose columns its CPU backend rounds to 8 bits.
        assert!(error < 5e-4, "normalized squared error {error}");
        output
    }
}
