//! Messages on standard error.

use std::io::Write;

use ggbay::__private::settings;
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::output::printable;

struct Logger;

/// Shows warnings and errors, or whatever `GGBAY_LOG` asks for.
pub fn install() {
    let chosen = settings::log_level().inspect_err(|error| say("warning", &error.to_string()));
    let level = chosen.ok().flatten().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(LevelFilter::Warn);
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(level);
    }
}

pub fn say(kind: &str, text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    let _ = writeln!(std::io::stderr(), "{kind}: {}", lines.join("\n  "));
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        let kind = match record.level() {
            Level::Warn => "warning".into(),
            level => level.as_str().to_lowercase(),
        };
        say(&kind, &record.args().to_string());
    }

    fn flush(&self) {}
}
