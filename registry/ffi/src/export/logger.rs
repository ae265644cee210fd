//! Sends the plugin's copy of the `log` crate to the host's log.

use std::sync::Mutex;

use ggbay_core::__private::settings;
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::host::Host;
use crate::abi::LOG_TARGET;
use crate::system::lock;

struct Logger(Mutex<Option<&'static Host>>);

static LOGGER: Logger = Logger(Mutex::new(None));

/// The level that the user asked for.
fn chosen_level() -> Option<LevelFilter> {
    settings::log_level().ok()??.parse().ok()
}

/// Whether a ggml host's user is to see a message that is meant for them.
pub(super) fn shows(level: Level) -> bool {
    chosen_level().unwrap_or(LevelFilter::Info) >= level
}

/// Logs to this host from now on, unless the plugin's author has set a logger.
pub(super) fn install(host: &'static Host) {
    let mut sink = lock(&LOGGER.0);
    if sink.is_some() || log::set_logger(&LOGGER).is_ok() {
        *sink = Some(host);
        log::set_max_level(chosen_level().unwrap_or_else(|| host.log_level()));
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        // A host in the same library as the plugin shares this logger: its records must not loop.
        let sink = *lock(&self.0);
        if let Some(host) = sink.filter(|_| record.target() != LOG_TARGET) {
            host.log(record.level(), &record.args().to_string());
        }
    }

    fn flush(&self) {}
}
