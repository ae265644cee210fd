//! Runs a vendor's compiler on one kernel, and reads its report.

use std::io::{self, Result};
use std::path::Path;
use std::process::Command;
use std::{fmt, fs};

use ggbay_compiler::{Argument, Launch};
use ggbay_testkit::Package;

use crate::assembly::{AMD, INTEL, Mix};

/// The instructions by which AMD's chips can reach private memory.
const AMD_PRIVATE_ACCESSES: [&str; 3] = ["\tscratch_store", "\tbuffer_store", "\tflat_store"];

/// Each with its name for a chip.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Compiler {
    Amd(&'static str),
    Intel(&'static str),
    /// The path that Mesa's Rusticl takes, as far as all its GPUs share it.
    SpirV,
}

/// What is `None` is not known for that compiler.
#[derive(Debug, Default)]
pub(crate) struct Report {
    /// For AMD a lane's. Intel gives each hardware thread a fixed number.
    pub(crate) registers: Option<usize>,
    pub(crate) spilt_bytes: Option<usize>,
    pub(crate) private_bytes: Option<usize>,
    pub(crate) local_bytes: Option<usize>,
    /// On each SIMD, as far as registers and local memory allow.
    pub(crate) waves: Option<usize>,
    pub(crate) hot_loop: Option<Mix>,
}

impl Compiler {
    /// Leaves the source and the assembly in `folder`.
    pub(crate) fn compile(self, launch: &Launch, folder: &Path) -> Result<Report> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("kernel.cl"), launch.variant.source())?;
        let options = launch.variant.options();
        let report = match self {
            Self::Amd(chip) => amd(chip, &options, launch, folder),
            Self::Intel(chip) => intel(chip, &options, launch, folder),
            Self::SpirV => spir_v(&options, folder),
        };
        report
            .map_err(|error| io::Error::other(format!("{} for {self:?}: {error}", launch.variant)))
    }
}

fn amd(chip: &str, options: &str, launch: &Launch, folder: &Path) -> Result<Report> {
    Package::ROCM_LIBRARIES.install()?;
    let libraries = Package::ROCM_LIBRARIES.prefix().join("lib/amdgcn/bitcode");
    let mut clang = tool("clang-19", "-x cl -O3 -target amdgcn-amd-amdhsa -S kernel.cl", folder);
    clang.arg(format!("-mcpu={chip}")).args(options.split(' '));
    run(clang.arg(format!("--rocm-device-lib-path={}", libraries.display())))?;
    let listing = fs::read_to_string(folder.join("kernel.s"))?;
    // Functions of the libraries may come before the kernel.
    let figures = listing.rsplit("; Kernel info:").next().unwrap_or_default();
    let number =
        |label| number_after(figures, label).ok_or(io::Error::other(format!("no {label}")));

    let local_bytes = number("; LDSByteSize:")? + given_local_bytes(launch);
    // Four SIMDs share GCN's 64 KiB, or the 128 KiB of two compute units of RDNA.
    let lanes = number(".wavefront_size:")?;
    let groups = if lanes == 64 { 64 << 10 } else { 128 << 10 } / local_bytes.max(1);
    // LLVM keeps the room for scalars that it then moves to lanes of a vector register instead.
    let uses_scratch = AMD_PRIVATE_ACCESSES.iter().any(|access| listing.contains(access));
    Ok(Report {
        registers: Some(number("; NumVgprs:")?),
        spilt_bytes: Some(4 * number(".vgpr_spill_count:")?),
        private_bytes: Some(if uses_scratch { number("; ScratchSize:")? } else { 0 }),
        local_bytes: Some(local_bytes),
        waves: Some(
            number("; Occupancy:")?.min(groups * launch.variant.threads.div_ceil(lanes) / 4),
        ),
        hot_loop: AMD.hot_loop(&listing),
    })
}

fn intel(chip: &str, options: &str, launch: &Launch, folder: &Path) -> Result<Report> {
    let dumps = tempfile::tempdir()?;
    let mut ocloc =
        tool("ocloc", "compile -file kernel.cl -output_no_suffix --format zebin", folder);
    ocloc.args(["-device", chip, "-options", options, "-out_dir"]).arg(dumps.path());
    run(ocloc.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", dumps.path()))?;
    // A kernel that spills is compiled a second time, and the later name sorts last.
    let paths = fs::read_dir(dumps.path())?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "asm"));
    let listing = fs::read_to_string(paths.iter().max().ok_or(io::Error::other("no assembly"))?)?;
    fs::write(folder.join("kernel.s"), &listing)?;
    // The binary describes its kernel in YAML.
    let binary = String::from_utf8_lossy(&fs::read(dumps.path().join("kernel"))?).into_owned();
    let stated = |label| number_after(&binary, label).unwrap_or(0);
    let size_of =
        |usage| binary.split_once(usage).and_then(|(_, rest)| number_after(rest, "size:"));
    let spilt = number_after(&listing, "//.spill size");
    // Some chips have one space for both.
    let private = size_of("private_space").or(size_of("single_space").filter(|_| spilt.is_none()));
    Ok(Report {
        registers: Some(stated("grf_count:")),
        spilt_bytes: Some(spilt.unwrap_or(0)),
        private_bytes: Some(private.unwrap_or(0)),
        local_bytes: Some(stated("slm_size:") + given_local_bytes(launch)),
        waves: None,
        hot_loop: INTEL.hot_loop(&listing),
    })
}

fn spir_v(options: &str, folder: &Path) -> Result<Report> {
    let arguments = "-x cl -O0 -target spir64 -emit-llvm -c kernel.cl -o kernel.bc";
    run(tool("clang-15", arguments, folder).args(options.split(' ')))?;
    // For later versions, this translator leaves constants out of the entry point's list.
    let arguments = "--spirv-max-version=1.3 --spirv-ext=+SPV_KHR_integer_dot_product kernel.bc";
    run(&mut tool("llvm-spirv-15", arguments, folder))?;
    run(&mut tool("spirv-val", "kernel.spv", folder))?;
    Ok(Report::default())
}

/// The local memory that comes as arguments.
fn given_local_bytes(launch: &Launch) -> usize {
    let bytes = |argument| if let Argument::Local(bytes) = argument { bytes } else { 0 };
    launch.arguments.iter().map(bytes).sum()
}

fn number_after(text: &str, label: &str) -> Option<usize> {
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

fn tool(program: &str, arguments: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

/// Fails with what the program said.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| {
        io::Error::other(format!("{program}: {error}. `cargo xtask setup` installs it"))
    })?;
    if output.status.success() {
        return Ok(());
    }
    let [out, err] = [&output.stdout, &output.stderr].map(|said| String::from_utf8_lossy(said));
    Err(io::Error::other(format!("{program} ended with {}\n{out}{err}", output.status)))
}

impl Report {
    pub(crate) const HEADING: &str =
        "registers  spilt private  local waves | loop: vector matrix    dot  float";
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mix = |part: fn(Mix) -> usize| self.hot_loop.map(part);
        let cells = [
            (self.registers, 9),
            (self.spilt_bytes, 7),
            (self.private_bytes, 8),
            (self.local_bytes, 7),
            (self.waves, 6),
            (mix(|it| it.vector), 15),
            (mix(|it| it.matrices), 7),
            (mix(|it| it.dots), 7),
            (mix(|it| it.floats), 7),
        ];
        cells.into_iter().try_for_each(|(cell, width)| match cell {
            Some(number) => write!(f, "{number:width$}"),
            None => write!(f, "{:>width$}", "-"),
        })
    }
}
