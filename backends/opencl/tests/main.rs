//! The backend on a real OpenCL driver.
//!
//! Settings and drivers are read once in a process, so a test that needs others starts this
//! program again, to run [`the_checks_agree_with_the_reference`] on the cases that it names.

mod clblast;
mod docs;
mod floors;
mod launches;
mod oclgrind;
mod self_check;
mod settings;
mod sparse;
mod tune;
mod two_devices;
mod vendors;

use std::env;
use std::process::Command;
use std::sync::Mutex;

use ggbay_checks::Suite;
use ggbay_core::Provider;
use ggbay_opencl::OpenClProvider;
use ggbay_testkit::{Output, cdylib, command, run};

/// A filter of the full suite, or of the one on bad ids, in place of the quick suite.
const CASES: &str = "GGBAY_TEST_CASES";
/// Set where the driver is made to fail, so that warnings and declined ops are in order.
const FAULTY: &str = "GGBAY_TEST_FAULTY";

/// Prints every message, and keeps those that tell of a fallback.
struct Logger(Mutex<Vec<String>>);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let text = format!("{}: {}", record.level(), record.args());
        eprintln!("{text}");
        if is_fallback(&text) || text.contains("was not tried") {
            self.0.lock().unwrap().push(text);
        }
    }

    fn flush(&self) {}
}

fn is_fallback(line: &str) -> bool {
    let is_notice =
        ["is the processor", "building OpenCL kernels"].iter().any(|it| line.contains(it));
    line.starts_with("WARN") && !is_notice
}

fn fallbacks(output: &Output) -> Vec<&str> {
    output.stderr.lines().filter(|line| is_fallback(line)).collect()
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn the_checks_agree_with_the_reference() {
    static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let (suite, filter) = match env::var(CASES) {
        Ok(filter) if filter.starts_with("bad-ids") => (Suite::BadInput, filter),
        Ok(filter) => (Suite::Full, filter),
        Err(_) => (Suite::Quick, String::new()),
    };
    let device = OpenClProvider::new().devices().unwrap().remove(0);
    let report = ggbay_checks::run(&device, suite, &filter);
    println!("{report}");
    assert_eq!(report.failed(), 0, "{report}");
    if env::var_os(FAULTY).is_none() {
        // A fallback gives right results too, and would hide a wrong kernel.
        assert_eq!(*LOGGER.0.lock().unwrap(), [""; 0]);
        assert!(report.succeeded() && report.declined() == 0, "{report}");
    }
}

/// This program, set to run one test.
fn again(test: &str) -> Command {
    let mut command = command(env::current_exe().unwrap());
    command.args([test, "--exact", "--ignored", "--nocapture"]);
    command
}

/// A process that runs the cases of a filter.
fn cases(filter: &str) -> Command {
    let suite = if filter.starts_with("bad-ids") { Suite::BadInput } else { Suite::Full };
    for part in filter.split(',') {
        assert!(!ggbay_checks::cases(suite, part).is_empty(), "no case matches {part:?}");
    }
    let mut command = again("the_checks_agree_with_the_reference");
    command.env(CASES, filter);
    command
}

/// The variable that puts the test layer between a process and its driver.
fn layer() -> [(&'static str, std::path::PathBuf); 1] {
    [("OPENCL_LAYERS", cdylib("ggbay-test-layer", "ggbay_test_layer"))]
}

#[track_caller]
fn passes(command: &mut Command) -> Output {
    let output = run(command).success();
    assert!(output.stdout.contains("1 passed; 0 failed"), "{output}");
    output
}

/// How often the profile shows a kernel or a library call.
fn calls(output: &Output, name: &str) -> usize {
    let rows = output.stderr.lines().filter(|row| row.split(' ').next() == Some(name));
    let count = |row: &str| row.split_once(" x ")?.0.rsplit(' ').next()?.parse::<usize>().ok();
    rows.filter_map(count).sum()
}
