//! A small app on the OpenCL backend, which the driver tests start in a process of its own.
//!
//! It exits with 0 if all was right, with 1 if ggbay returned an error, and panics at a wrong
//! result. Given a trace file, it marks there the points at which the tests take stock.

mod model;
mod scenarios;

use std::process::ExitCode;

fn main() -> ExitCode {
    env_logger::Builder::new()
        .filter_level(log::LevelFilter::Warn)
        .parse_default_env()
        .format_timestamp(None)
        .init();
    let args: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["list"] => scenarios::list(),
        ["once"] => scenarios::once(),
        ["dense"] => scenarios::dense(),
        ["two-devices"] => scenarios::two_devices(),
        ["allocate", bytes] => scenarios::allocate(bytes.parse().expect("a size")),
        ["cycles"] => scenarios::cycles(),
        ["threads"] => scenarios::threads(),
        ["shapes"] => scenarios::shapes(),
        ["turns"] => scenarios::turns(),
        ["chain"] => scenarios::chain(),
        ["declined"] => scenarios::declined(),
        ["experts"] => scenarios::experts(),
        ["foreseen", signal] => scenarios::foreseen(signal.as_ref()),
        ["abandon"] => scenarios::abandon(),
        ["plugin-cycles", plugin] => scenarios::plugin_cycles(plugin.as_ref()),
        _ => panic!("unknown scenario {args:?}"),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
