//! `cargo xtask setup`: installs what the tests need beyond Rust.

use std::io::{self, Result};
use std::path::Path;
use std::process::Command;

/// The file that tells the OpenCL loader of PoCL.
pub(crate) const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";

/// How to tell that something is installed.
enum Sign {
    Library(&'static str),
    File(&'static str),
    Program(&'static str),
    PythonModule(&'static str),
}

/// Something of the system's: its name, its Debian package, and its sign.
type Need = (&'static str, &'static str, Sign);

const NEEDS: &[Need] = &[
    ("the OpenCL loader", "ocl-icd-libopencl1", Sign::Library("libOpenCL.so.1")),
    ("PoCL", "pocl-opencl-icd", Sign::File(POCL)),
    ("CLBlast", "libclblast1", Sign::Library("libclblast.so.1")),
    ("OpenBLAS", "libopenblas0-pthread", Sign::Library("libopenblas.so.0")),
    ("BLIS", "libblis4-openmp", Sign::Library("libblis.so.4")),
    ("Valgrind", "valgrind", Sign::Program("valgrind")),
    ("Oclgrind", "oclgrind", Sign::Program("oclgrind")),
    ("Clang", "clang", Sign::Program("clang")),
    ("CMake", "cmake", Sign::Program("cmake")),
    ("Ninja", "ninja-build", Sign::Program("ninja")),
    ("a C++ compiler", "g++", Sign::Program("g++")),
    ("curl", "curl", Sign::Program("curl")),
    ("Git", "git", Sign::Program("git")),
    ("pip", "python3-pip", Sign::PythonModule("pip")),
    ("pkg-config", "pkg-config", Sign::Program("pkg-config")),
];

/// What `cargo xtask vendors` runs, as the tests do.
const COMPILERS: &[Need] = &[
    ("Clang 19, for AMD's GPUs", "clang-19", Sign::Program("clang-19")),
    ("Intel's GPU compiler", "intel-opencl-icd", Sign::Program("ocloc")),
    ("Clang 15, for SPIR-V", "clang-15", Sign::Program("clang-15")),
    ("the SPIR-V translator", "llvm-spirv-15", Sign::Program("llvm-spirv-15")),
    ("SPIR-V Tools", "spirv-tools", Sign::Program("spirv-val")),
];

pub(crate) fn compilers() -> Result<()> {
    system(COMPILERS)
}

/// What the slow tests need besides.
const SLOW_NEEDS: &[Need] = &[
    ("Wine", "wine", Sign::Program("wine")),
    ("Wine for 64 bits", "wine64", Sign::File("/usr/lib/wine/wine64")),
    ("MinGW", "g++-mingw-w64-x86-64-posix", Sign::Program("x86_64-w64-mingw32-g++-posix")),
    ("GCC for aarch64", "gcc-aarch64-linux-gnu", Sign::Program("aarch64-linux-gnu-gcc")),
    ("glibc for aarch64", "libc6-dev-arm64-cross", Sign::File("/usr/aarch64-linux-gnu/lib/crt1.o")),
    ("QEMU", "qemu-user", Sign::Program("qemu-aarch64")),
];

/// Installs those, and Rust's standard library for the other targets.
pub(crate) fn for_slow_tests() -> Result<()> {
    system(SLOW_NEEDS)?;
    let targets = ["x86_64-pc-windows-gnu", "aarch64-unknown-linux-gnu"];
    crate::run(Command::new("rustup").args(["target", "add"]).args(targets))
}

/// Gives the variables that tests should run with, as lines of `NAME=value`.
pub(crate) fn run() -> Result<String> {
    // Both run whatever happens, so that the user learns at once of all that is left to do.
    let system = system(NEEDS).and(compilers());
    let hosts = crate::capture(crate::cargo("run").args(["--quiet", "--package", "ggbay-testkit"]));
    system?;
    String::from_utf8(hosts?).map_err(io::Error::other)
}

fn system(needs: &[Need]) -> Result<()> {
    let libraries = Command::new("/sbin/ldconfig").arg("-p").output();
    let libraries = libraries.map(|output| output.stdout).unwrap_or_default();
    let libraries = String::from_utf8_lossy(&libraries);
    let missing = needs.iter().filter(|(_, _, sign)| match *sign {
        Sign::Library(name) => !libraries.split_whitespace().any(|word| word == name),
        Sign::File(path) => !Path::new(path).exists(),
        Sign::Program(name) => !on_path(name),
        Sign::PythonModule(name) => {
            let import = Command::new("python3").args(["-c", &format!("import {name}")]).output();
            !import.is_ok_and(|output| output.status.success())
        }
    });
    let (names, packages): (Vec<_>, Vec<_>) =
        missing.map(|&(name, package, _)| (name, package)).unzip();
    if packages.is_empty() {
        return Ok(());
    }
    eprintln!("Installing {}", names.join(", "));
    let install = [&["install", "--yes", "--no-install-recommends"], &packages[..]].concat();
    apt_get(&["update"]).and_then(|()| apt_get(&install)).map_err(|error| {
        io::Error::other(format!(
            "could not install {} ({error}).\n\
             On Debian or Ubuntu, run: sudo apt-get update && sudo apt-get install {}\n\
             Elsewhere, install the same from your distribution. Then run this again.",
            names.join(", "),
            packages.join(" "),
        ))
    })
}

fn apt_get(args: &[&str]) -> Result<()> {
    if !on_path("apt-get") {
        return Err(io::Error::other("there is no apt-get"));
    }
    let is_root = crate::capture(Command::new("id").arg("-u"))? == b"0\n";
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    crate::run(command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]).args(args))
}

pub(crate) fn on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
