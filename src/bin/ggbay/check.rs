//! `ggbay check`.

use std::io;
use std::process::ExitCode;

use ggbay::{DeviceHandle, Registry};
use ggbay_checks::{Case, Outcome, Report, Suite};
use serde_json::{Value, json};

use crate::{Context, Exit, output};

/// Without `--verbose`, only this many declined cases are named for each device.
const DECLINED_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Run a few cases of each family
    #[arg(long)]
    quick: bool,
    /// Print every case as it ends
    #[arg(short, long)]
    verbose: bool,
}

/// What `check` and `bench` run, and where.
#[derive(clap::Args)]
pub struct Selection {
    /// A device, by name, index, kind or backend; may be repeated [default: all]
    #[arg(short, long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Only names with all of these words; a comma starts another choice, as in "mul_mat q4_0, rope"
    #[arg(short, long, value_name = "WORDS", default_value = "", hide_default_value = true)]
    pub filter: String,
}

impl Selection {
    /// At least one device.
    pub fn devices(&self, registry: &Registry) -> ggbay::Result<Vec<DeviceHandle>> {
        match registry.devices() {
            // With no device at all, this says why.
            all if all.is_empty() => registry.select("best").map(|device| vec![device]),
            all if self.devices.is_empty() => Ok(all),
            _ => self.devices.iter().map(|name| registry.select(name)).collect(),
        }
    }

    pub fn nothing_matches(&self) -> Exit {
        Err(format!("no name matches the filter {:?}", self.filter).into())
    }
}

pub fn run(context: &Context, args: &Args) -> Exit {
    let devices = args.selection.devices(&context.registry()?)?;
    let suite = if args.quick { Suite::Quick } else { Suite::Full };
    let cases = ggbay_checks::cases(suite, &args.selection.filter);
    if cases.is_empty() {
        return args.selection.nothing_matches();
    }
    let mut reports = Vec::new();
    for device in &devices {
        reports.push(match context.json {
            true => cases.iter().map(|case| (case.name().into(), case.run(device))).collect(),
            false => run_and_print(device, &cases, args.verbose)?,
        });
    }
    let all: Report = reports.iter().flat_map(Report::outcomes).cloned().collect();
    if context.json {
        let devices = devices.iter().zip(&reports).map(|(device, report)| to_json(device, report));
        output::json(&json!({ "ok": all.succeeded(), "devices": devices.collect::<Value>() }))?;
    }
    match (all.failed(), all.passed()) {
        (0, 0) => Err("no case ran: all were declined".into()),
        (0, _) => Ok(ExitCode::SUCCESS),
        (failed, _) => Err(format!("{failed} of the cases failed").into()),
    }
}

fn family(case: &Case) -> &str {
    case.name().split('/').next().unwrap_or_default()
}

/// Prints a line for each family as it ends, since a device may take minutes over them all.
fn run_and_print(device: &DeviceHandle, cases: &[Case], verbose: bool) -> io::Result<Report> {
    let say = |text: String| output::line(output::printable(&text));
    let info = device.info();
    say(format!("{}: {}", info.name, info.description))?;
    say(format!(
        "  {:18}{:>7}{:>8}{:>10}{:>13}",
        "", "passed", "failed", "declined", "worst error"
    ))?;

    let mut families: Vec<&str> = Vec::new();
    for name in cases.iter().map(family) {
        families.extend((!families.contains(&name)).then_some(name));
    }
    let mut outcomes = Vec::new();
    for name in families {
        let start = outcomes.len();
        let mut worst = None;
        for case in cases.iter().filter(|case| family(case) == name) {
            let outcome = case.run(device);
            if let Outcome::Passed(error) = outcome {
                worst = Some(error.max(worst.unwrap_or(0.0)));
            }
            if verbose || matches!(outcome, Outcome::Failed(_)) {
                say(describe(case.name(), &outcome))?;
            }
            outcomes.push((case.name().to_string(), outcome));
        }
        let part: Report = outcomes[start..].iter().cloned().collect();
        let (passed, failed, declined) = (part.passed(), part.failed(), part.declined());
        let worst = worst.map_or("-".into(), |error| format!("{error:.1e}"));
        say(format!("  {name:18}{passed:7}{failed:8}{declined:10}{worst:>13}"))?;
    }

    let report: Report = outcomes.into_iter().collect();
    let (passed, failed, declined) = (report.passed(), report.failed(), report.declined());
    if !verbose {
        let skipped = report.outcomes().iter().filter(|(_, o)| matches!(o, Outcome::Declined(_)));
        skipped
            .take(DECLINED_SHOWN)
            .try_for_each(|(name, outcome)| say(describe(name, outcome)))?;
        if declined > DECLINED_SHOWN {
            say(format!("declined {} more, which --verbose lists", declined - DECLINED_SHOWN))?;
        }
    }
    say(format!("{}: {passed} passed, {failed} failed, {declined} declined", info.name))?;
    Ok(report)
}

pub fn describe(name: &str, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Passed(error) => format!("passed {name}: error {error:.1e}"),
        Outcome::Declined(op) => format!("declined {name}: no {op}"),
        Outcome::Failed(reason) => format!("FAILED {name}: {reason}"),
    }
}

pub fn to_json(device: &DeviceHandle, report: &Report) -> Value {
    let cases = report.outcomes().iter().map(|(name, outcome)| match outcome {
        Outcome::Passed(error) => json!({ "name": name, "outcome": "passed", "error": error }),
        Outcome::Declined(op) => json!({ "name": name, "outcome": "declined", "reason": op }),
        Outcome::Failed(reason) => json!({ "name": name, "outcome": "failed", "reason": reason }),
    });
    json!({
        "name": device.info().name,
        "passed": report.passed(),
        "failed": report.failed(),
        "declined": report.declined(),
        "cases": cases.collect::<Value>(),
    })
}
