//! `ggbay` with no command: lists the devices, then runs and checks a layer on the best.

use std::process::ExitCode;

use ggbay::DeviceHandle;
use ggbay_checks::{Report, Suite};

use crate::{Context, Exit, check, devices, output};

/// A Llama layer with Q4_K and Q6_K weights, for one token and for a batch.
const LAYERS: [&str; 2] = ["layer/llama/q4_k_m/flash/n1", "layer/llama/q4_k_m/flash/n37"];

pub fn run(context: &Context) -> Exit {
    let registry = context.registry()?;
    if !context.json {
        devices::print(&registry)?;
    }
    let best = registry.select("best")?;
    let mut checked = (check_layers(&best), best);
    // An app would leave what the best device lacks to the CPU.
    if let (0, 0, Ok(cpu)) = (checked.0.failed(), checked.0.passed(), registry.select("cpu")) {
        checked = (check_layers(&cpu), cpu);
    }
    let (report, device) = checked;

    if context.json {
        let mut listing = devices::to_json(&registry);
        listing["check"] = check::to_json(&device, &report);
        output::json(&listing)?;
    } else {
        let name = output::printable(&device.info().name);
        output::line(format_args!(
            "\nA quantized transformer layer on {name}, against the reference:"
        ))?;
        for (case, outcome) in report.outcomes() {
            output::line(output::printable(&format!("  {}", check::describe(case, outcome))))?;
        }
    }
    if report.succeeded() { Ok(ExitCode::SUCCESS) } else { Err("the layer did not pass".into()) }
}

fn check_layers(device: &DeviceHandle) -> Report {
    let cases = ggbay_checks::cases(Suite::Full, "layer");
    let chosen = cases.iter().filter(|case| LAYERS.contains(&case.name()));
    chosen.map(|case| (case.name().to_string(), case.run(device))).collect()
}
