//! `GGBAY_PROFILE`: time and throughput for each kernel and size, from the driver's events.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use ggbay_compiler::Cost;

use crate::driver::{ClResult, Event, lock};
use crate::memory::Watcher;

/// Events held before they are read, which waits for the device.
const MAX_PENDING: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Profile {
    graphs: usize,
    pending: Vec<((String, Cost), Event)>,
    /// Launches and their time.
    rows: HashMap<(String, Cost), (u32, Duration)>,
}

/// ggml's RPC server never closes a backend, but it frees a client's buffers when that leaves.
impl Watcher for Mutex<Profile> {
    fn emptied(&self, device: &str) {
        std::mem::take(&mut *lock(self)).report(device);
    }
}

impl Profile {
    pub(crate) fn record(&mut self, kernel: String, cost: Cost, event: Event) {
        self.pending.push(((kernel, cost), event));
    }

    pub(crate) fn end_graph(&mut self) -> ClResult<()> {
        self.graphs += 1;
        if self.pending.len() > MAX_PENDING { self.collect() } else { Ok(()) }
    }

    fn collect(&mut self) -> ClResult<()> {
        for (kind, event) in self.pending.drain(..) {
            event.wait()?;
            let (count, time) = self.rows.entry(kind).or_default();
            *count = count.saturating_add(1);
            *time += event.duration()?;
        }
        Ok(())
    }

    /// Prints to standard error directly, since hosts hide most of their logs.
    pub(crate) fn report(mut self, device: &str) {
        if let Err(error) = self.collect() {
            log::warn!("{device}: the profile is incomplete: {error}");
        }
        if self.graphs > 0 {
            // One write, or the host's log thread cuts into the lines.
            let mut table = Vec::new();
            let _ = self.write(device, &mut table).and_then(|()| io::stderr().write_all(&table));
        }
    }

    fn write(&self, device: &str, out: &mut impl Write) -> io::Result<()> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let launches: u64 = rows.iter().map(|(_, (count, _))| u64::from(*count)).sum();
        let total: f64 = rows.iter().map(|(_, (_, time))| time.as_secs_f64()).sum();
        writeln!(out, "ggbay profile: {device}: {} graphs, {launches} launches", self.graphs)?;
        let width = rows.iter().map(|((kernel, _), _)| kernel.len()).fold(34, usize::max);
        for ((kernel, cost), (count, time)) in rows {
            let sizes: Vec<_> =
                cost.sizes.iter().filter(|&&size| size > 0).map(usize::to_string).collect();
            let each = time.as_secs_f64().max(f64::MIN_POSITIVE) / f64::from(*count);
            write!(
                out,
                "{kernel:<width$} {:<18} {count:>7} x {:>9.1} us {:>5.1}% {:>8.1} GB/s",
                sizes.join("x"),
                each * 1e6,
                100.0 * time.as_secs_f64() / total,
                cost.bytes as f64 / each / 1e9,
            )?;
            if cost.flops > 0 {
                write!(out, " {:>9.1} GFLOP/s", cost.flops as f64 / each / 1e9)?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
