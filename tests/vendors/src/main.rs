//! `cargo xtask vendors`: compiles the kernels that real GPUs would be given, with their makers'
//! compilers, and judges what comes out.

mod assembly;
mod chips;
mod compilers;
mod kernels;
#[path = "../../../compiler/tests/planning/recorder.rs"]
#[allow(dead_code, reason = "no check case is planned here")]
mod recorder;
mod rules;

use std::io::{self, Result};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use clap::Parser;
use ggbay_checks::matches_filter;
use ggbay_compiler::Launch;

use crate::chips::{CHIPS, Chip};
use crate::compilers::Report;

/// Compiles the hot kernels for AMD's and Intel's GPUs and as SPIR-V, and judges the result
#[derive(Parser)]
#[command(bin_name = "cargo xtask vendors")]
struct Args {
    /// Only the chips whose names match, as in "gfx11, arc"
    #[arg(long, default_value = "")]
    chips: String,
    /// The workloads of `ggbay bench` whose kernels are compiled
    #[arg(long, default_value = "layer/, experts/, logits/, flash_attn/f16")]
    workloads: String,
    /// Only the kernels whose names and types match, as in "product_vector q4_K"
    #[arg(long, default_value = "")]
    kernels: String,
    /// Only the first variant of each kernel for each first type
    #[arg(long)]
    sample: bool,
    /// Changes to each chip's tuning, as GGBAY_OPENCL_KNOBS takes them
    #[arg(long, default_value = "")]
    knobs: String,
    /// A folder in which to keep each source and its assembly
    #[arg(long)]
    keep: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(faults) => eprintln!("error: {faults} kernels break a rule"),
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

/// Prints a table for each chip, and counts the kernels at fault.
fn run(args: &Args) -> Result<usize> {
    let graphs = kernels::graphs(&args.workloads)?;
    let temporary = tempfile::tempdir()?;
    let (mut count, mut faults) = (0, 0);
    for chip in CHIPS.iter().filter(|chip| matches_filter(chip.name, &args.chips)) {
        let mut target = (chip.target)();
        target.tuning = target.tuning.with(&args.knobs).map_err(io::Error::other)?;
        let mut launches = kernels::launches(&target, &graphs, args.sample);
        launches.retain(|launch| matches_filter(&launch.variant.to_string(), &args.kernels));
        let folder = args.keep.as_deref().unwrap_or(temporary.path()).join(chip.name);
        let reports = in_parallel(&launches, |index, launch| {
            chip.compiler.compile(launch, &folder.join(index.to_string()))
        });

        println!("\n{:<52}{}", chip.name, Report::HEADING);
        for (index, (launch, report)) in launches.iter().zip(reports).enumerate() {
            faults += usize::from(!print_row(chip, index, launch, &report?));
            count += 1;
        }
    }
    if count == 0 { Err(io::Error::other("no kernel matches")) } else { Ok(faults) }
}

/// Tells whether the kernel keeps all rules.
fn print_row(chip: &Chip, index: usize, launch: &Launch, report: &Report) -> bool {
    let name = format!("{} x{}", launch.variant, launch.variant.threads);
    println!("{index:>3} {name:<48}{report}");
    let faults = rules::faults(chip, &launch.variant, report);
    faults.iter().for_each(|fault| println!("    FAULT: {fault}"));
    faults.is_empty()
}

/// Maps items in order, on every core.
fn in_parallel<T: Sync, R: Send>(items: &[T], map: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().expect("taking an item cannot panic").next();
    let work =
        || std::iter::from_fn(next).map(|(at, item)| (at, map(at, item))).collect::<Vec<_>>();
    let mut results: Vec<_> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
