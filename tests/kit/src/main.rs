//! Installs the stock hosts, and prints the variables that tests should run with, one a line.

use std::process::ExitCode;

use ggbay_testkit::{Package, cache_dir, kernel_caches};

fn install(built_here: bool) -> bool {
    let wanted =
        |package: &Package| package.is_built_here() == built_here && !package.is_installed();
    Package::ALL.into_iter().filter(wanted).all(|package| {
        let name = package.name();
        let verb = if built_here { "Building" } else { "Installing" };
        eprintln!("{verb} {name} in {}", cache_dir().display());
        package.install().inspect_err(|error| eprintln!("error: {name}: {error}")).is_ok()
    })
}

fn main() -> ExitCode {
    // Downloads leave the processors to the builds.
    let downloads = std::thread::spawn(|| install(false));
    if !(install(true) & downloads.join().unwrap_or(false)) {
        return ExitCode::FAILURE;
    }
    for (name, value) in kernel_caches() {
        println!("{name}={}", value.display());
    }
    ExitCode::SUCCESS
}
