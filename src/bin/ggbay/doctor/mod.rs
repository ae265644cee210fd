//! `ggbay doctor`.

mod machine;
pub mod probe;
mod remedy;

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use self::probe::Finding;
#[cfg(feature = "dynamic")]
use crate::host::{self, Verdict};
use crate::output::{self, printable};
use crate::{Context, Exit};

#[derive(clap::Args)]
pub struct Patience {
    /// How long one backend or host may take to load or to start
    #[arg(long, value_name = "SECONDS", default_value_t = probe::PATIENCE.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

impl Patience {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }
}

pub fn run(context: &Context, patience: &Patience) -> Exit {
    let findings = probe::scan(context, probe::Scope::Everything, patience.duration())?;
    let advice = machine::advice(&findings);
    let mut problems = findings.iter().filter(|finding| finding.problem).count();
    #[cfg(feature = "dynamic")]
    let hosts = host::survey(context, patience.duration());
    if context.json {
        let entry = |finding: &Finding| {
            let mut entry = finding.to_json();
            entry["remedy"] = remedy::of(finding).into();
            entry
        };
        let advice = advice
            .iter()
            .map(|advice| json!({ "problem": advice.problem, "remedy": advice.remedy }));
        let entries: Value = findings.iter().map(entry).collect();
        let mut report = json!({ "entries": entries, "hosts": [] });
        report["advice"] = advice.collect();
        #[cfg(feature = "dynamic")]
        {
            report["hosts"] = hosts.iter().map(Verdict::to_json).collect();
        }
        output::json(&report)?;
        return Ok(ExitCode::SUCCESS);
    }
    for finding in &findings {
        let Finding { outcome, path, reason, .. } = finding;
        output::finding(outcome, path, reason, remedy::of(finding).as_deref())?;
    }
    #[cfg(feature = "dynamic")]
    if !hosts.is_empty() {
        output::line("\nOther programs:")?;
        hosts.iter().try_for_each(Verdict::print)?;
        problems += hosts.iter().filter(|host| host.is_problem()).count();
    }
    for advice in &advice {
        output::line(format_args!(
            "\n{}\nRemedy: {}",
            printable(&advice.problem),
            printable(&advice.remedy)
        ))?;
    }
    problems += advice.len();
    match problems {
        0 => output::line("\nNo problem was found.")?,
        1 => output::line("\n1 problem was found.")?,
        count => output::line(format_args!("\n{count} problems were found."))?,
    }
    Ok(ExitCode::SUCCESS)
}
