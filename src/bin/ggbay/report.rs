//! `ggbay report`: one Markdown page about the OpenCL devices, to paste into a bug report.

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;
use std::time::Duration;

use ggbay::Provider;
use ggbay_checks::bench::{Workload, workloads};
use ggbay_checks::{Case, Outcome, Report, Suite};
use ggbay_opencl::OpenClProvider;
use ggbay_opencl::report::Portrait;
use indicatif::ProgressBar;

use crate::{Context, Exit, check, output};

/// The hot kernels of generating and of prompts.
const TIMED: &str = "mul_mat/q4_K, mul_mat/q6_K/k4096, flash_attn/f16/kv4096, flash_attn/f16/kv512, \
                     layer/q4_k_m";
/// A page with more is no longer one.
const FAILURES_SHOWN: usize = 20;
const LONGEST_FAILURE: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    /// An OpenCL device, by name; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME")]
    device: Vec<String>,
    /// Run the cases of `check` with these words in their names, in place of the quick ones
    #[arg(short, long, value_name = "WORDS")]
    check: Option<String>,
    /// Time the workloads of `bench` with these words in their names, in place of the usual ones
    #[arg(short, long, value_name = "WORDS", default_value = TIMED, hide_default_value = true)]
    bench: String,
}

pub fn run(context: &Context, args: &Args) -> Exit {
    let cases = match &args.check {
        Some(filter) => ggbay_checks::cases(Suite::Full, filter),
        None => ggbay_checks::cases(Suite::Quick, ""),
    };
    let workloads = workloads(&args.bench);
    if cases.is_empty() || workloads.is_empty() {
        let option = if cases.is_empty() { "--check" } else { "--bench" };
        return Err(format!("no name matches the words of {option}").into());
    }
    let provider = OpenClProvider::new();
    let names = match args.device.is_empty() {
        true => provider.devices()?.iter().map(|device| device.info().name.clone()).collect(),
        false => args.device.clone(),
    };
    let portraits = names.iter().map(|name| Portrait::new(&provider, name));
    let mut page = format!("# ggbay {} on {OS}, {ARCH}\n", env!("CARGO_PKG_VERSION"));
    for portrait in portraits.collect::<Result<Vec<_>, _>>()? {
        page += &section(&portrait, &cases, &workloads);
    }
    match context.json {
        true => output::json(&serde_json::json!({ "markdown": page }))?,
        false => output::line(page.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Whatever fails is part of the report.
fn section(portrait: &Portrait, cases: &[Case], workloads: &[Workload]) -> String {
    let device = portrait.device();
    let facts = format!("\n## {}\n{}", device.info().name, pairs("fact", &portrait.facts()));
    if let Err(error) = portrait.features() {
        return format!("{facts}\nIt does not start: {}\n", quoted(&error.to_string()));
    }
    let bar = ProgressBar::new((cases.len() + workloads.len()) as u64);
    let outcomes = bar.wrap_iter(cases.iter()).map(|case| (case.name().into(), case.run(&device)));
    let checks = checks(&outcomes.collect());
    let timings: String = bar.wrap_iter(workloads.iter()).map(|it| timing(it, portrait)).collect();
    bar.finish_and_clear();
    // Last, since those runs show which kernels are at fault.
    let features = pairs("feature", &portrait.features().unwrap_or_default());
    let heading = "| workload | time | GB/s | GFLOP/s |\n|---|--:|--:|--:|";
    format!("{facts}{features}\n### Checks\n\n{checks}\n### Timings\n\n{heading}\n{timings}")
}

fn pairs(heading: &str, rows: &[(&str, String)]) -> String {
    let rows = rows.iter().map(|(name, value)| format!("| {name} | {} |\n", quoted(value)));
    format!("\n| {heading} | value |\n|---|---|\n{}", rows.collect::<String>())
}

fn checks(report: &Report) -> String {
    let (passed, failed, declined) = (report.passed(), report.failed(), report.declined());
    let failures = report.outcomes().iter().filter(|(_, it)| matches!(it, Outcome::Failed(_)));
    let lines = failures.take(FAILURES_SHOWN).map(|(name, outcome)| {
        let text: String = check::describe(name, outcome).chars().take(LONGEST_FAILURE).collect();
        format!("- {}\n", quoted(&text))
    });
    format!("{passed} passed, {failed} failed, {declined} declined.\n{}", lines.collect::<String>())
}

fn timing(workload: &Workload, portrait: &Portrait) -> String {
    let cells = match workload.measure(&[portrait.device()], None).remove(0) {
        Ok(speed) => {
            let (bytes, flops) = (speed.bytes_per_second / 1e9, speed.flops / 1e9);
            format!("{:.1?} | {bytes:.1} | {flops:.1}", Duration::from_secs_f64(speed.seconds))
        }
        Err(error) => {
            format!("{} | |", quoted(error.to_string().lines().next().unwrap_or_default()))
        }
    };
    format!("| {} | {cells} |\n", workload.name())
}

/// A driver's text as a span of code. Its compiler's messages name files, and so their owner.
fn quoted(text: &str) -> String {
    let lines = text
        .lines()
        .map(|line| path_in(line).map_or(line.into(), |at| line[..at].to_owned() + "(a path)"));
    let words = lines.collect::<Vec<String>>().join(" ");
    let text = output::printable(&words.split_whitespace().collect::<Vec<_>>().join(" "));
    format!("`{}`", text.replace('`', "'").replace('|', "\\|"))
}

/// Where the first absolute path starts. It may hold spaces, so no one can say where it ends.
fn path_in(line: &str) -> Option<usize> {
    let starts_path = |&(at, _): &(usize, char)| {
        let is_first = !line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match line.as_bytes()[at..] {
            [b'/', next, ..] => is_first && next != b' ',
            [b'\\', b'\\', ..] => true,
            [drive, b':', b'\\' | b'/', ..] => is_first && drive.is_ascii_alphabetic(),
            _ => false,
        }
    };
    line.char_indices().find(starts_path).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_drivers_text_stays_text_and_names_no_file() {
        for (text, shown) in [
            ("mul_mat/q4_0 a / b  gfx90c:xnack-", "`mul_mat/q4_0 a / b gfx90c:xnack-`"),
            ("a|b `c` <img>\x1b", "`a\\|b 'c' <img>\\u{1b}`"),
            ("error: /home/Jo Ann/k.cl:3: no\nnext", "`error: (a path) next`"),
            ("in \"C:\\Users\\Jo Ann\\k.cl\"", "`in \"(a path)`"),
            ("é \\\\server\\jo", "`é (a path)`"),
        ] {
            assert_eq!(quoted(text), shown);
        }
    }
}
