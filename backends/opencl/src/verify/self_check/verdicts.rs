//! What the self-check has found on one device and driver, in memory and on disk.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Instant;

use ggbay_core::__private::updates_first;
use ggbay_core::{Error, Op, Result, Signature};
use xxhash_rust::xxh3::Xxh3;

use crate::driver::{Cache, lock};

/// How often a process looks for a small input. Each search takes longer than a prompt does.
const MAX_SEARCHES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finding {
    Right,
    Wrong,
    /// The driver would not build or run it. That may pass, so only this process avoids it.
    Broken,
    /// There was no memory, or no small input, to try it on. It runs, and may be tried again.
    Untried,
}

/// Tells this version and its kernels' sources from all others.
pub(super) fn build() -> &'static str {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let mut sources = Xxh3::new();
        ggbay_kernels::ALL.iter().for_each(|source| sources.update(source.text.as_bytes()));
        format!("{} {:x}", env!("CARGO_PKG_VERSION"), sources.digest128())
    });
    &BUILD
}

#[derive(Debug)]
pub(crate) struct Verdicts {
    device: String,
    cache: Cache,
    /// By the hash of what was checked.
    findings: Mutex<HashMap<u64, Finding>>,
    /// Likewise, the searches for a small input that have failed.
    searches: Mutex<HashMap<u64, usize>>,
    /// The kinds of op that no kernel gets right.
    declined: OnceLock<Mutex<BTreeSet<String>>>,
    /// What has been wrong in this process. The first brings a warning.
    faults: Mutex<BTreeSet<String>>,
}

impl Verdicts {
    pub(crate) fn new(device: &str, cache: Cache) -> Self {
        let (findings, searches, declined, faults) = Default::default();
        Self { device: device.into(), cache, findings, searches, declined, faults }
    }

    /// What this process has found of `subject`, if it has been tried.
    pub(super) fn known(&self, subject: &impl Hash) -> Option<Finding> {
        let findings = lock(&self.findings);
        findings.get(&findings.hasher().hash_one(subject)).copied()
    }

    /// The finding on `subject`: from memory, from the disk under its `text`, or by a `trial`
    /// that tells whether it is right.
    pub(super) fn find<T: Hash + Display>(
        &self,
        subject: &T,
        text: impl FnOnce(&T) -> String,
        trial: impl FnOnce() -> Result<bool>,
    ) -> Finding {
        if let Some(finding) = self.known(subject) {
            return finding;
        }
        let (device, started) = (&self.device, Instant::now());
        let entry = Cache::entry("verdict", &(text(subject) + env!("CARGO_PKG_VERSION")));
        let cached = self.cache.load(&entry).map(|verdict| verdict == [1]);
        let tried = || trial().inspect(|&right| self.cache.store(&entry, &[right.into()]));
        let outcome = cached.map_or_else(tried, Ok);
        let lacks_input = matches!(outcome, Err(Error::Unsupported(_)));
        let (finding, words) = match outcome {
            Ok(true) => (Finding::Right, "is right".into()),
            Ok(false) => (Finding::Wrong, "gives wrong results".into()),
            Err(error @ Error::Device { .. }) => {
                (Finding::Broken, format!("does not run: {error}"))
            }
            Err(error) => (Finding::Untried, format!("was not tried: {error}")),
        };
        let how = cached.map_or_else(|| format!("{:.0?}", started.elapsed()), |_| "cached".into());
        log::debug!("{device}: self-check: {subject} {words} ({how})");
        if matches!(finding, Finding::Wrong | Finding::Broken) {
            self.warn(&format!("the kernel {subject} {words}"));
        }
        let hash = lock(&self.findings).hasher().hash_one(subject);
        if finding != Finding::Untried || (lacks_input && self.gives_up(hash)) {
            lock(&self.findings).insert(hash, finding);
        }
        finding
    }

    /// Counts a failed search, and tells whether it was the last.
    fn gives_up(&self, hash: u64) -> bool {
        *lock(&self.searches).entry(hash).and_modify(|count| *count += 1).or_insert(1)
            >= MAX_SEARCHES
    }

    fn warn(&self, fault: &str) {
        let mut faults = lock(&self.faults);
        if faults.insert(fault.into()) && faults.len() == 1 {
            let remedy = "a plainer kernel or the CPU replaces each kernel that fails it";
            log::warn!("{}: the self-check failed, and {remedy}: {fault}", self.device);
        }
    }

    /// The first line of each fault, since a compiler's log may follow.
    pub(crate) fn faults(&self) -> Vec<String> {
        lock(&self.faults).iter().filter_map(|fault| Some(fault.lines().next()?.into())).collect()
    }

    fn declined(&self) -> &Mutex<BTreeSet<String>> {
        self.declined.get_or_init(|| {
            let stored = self.cache.load(&Cache::entry("declined", build())).unwrap_or_default();
            Mutex::new(String::from_utf8_lossy(&stored).lines().map(String::from).collect())
        })
    }

    /// Leaves ops of this kind to other devices from now on.
    pub(super) fn decline(&self, signature: &Signature) {
        // Hosts run these in place on a cache or weights in our memory, and abort if we refuse.
        let is_needed = updates_first(signature.op())
            || matches!(
                signature.op(),
                Op::Copy | Op::SetRows | Op::Set(_) | Op::Acc(_) | Op::Rope(_) | Op::Scale { .. }
            );
        let mut declined = lock(self.declined());
        if !is_needed && declined.insert(kind(signature)) {
            let lines: String = declined.iter().flat_map(|kind| [kind, "\n"]).collect();
            self.cache.store(&Cache::entry("declined", build()), lines.as_bytes());
        }
    }

    pub(crate) fn declines(&self, signature: &Signature) -> bool {
        let declined = lock(self.declined());
        let declines = !declined.is_empty() && declined.contains(&kind(signature));
        if declines {
            self.warn(&format!("{} gives wrong results", kind(signature)));
        }
        declines
    }
}

/// The op with its first two sources' types, as in `MUL_MAT q4_0 f32`.
fn kind(signature: &Signature) -> String {
    let types = signature.srcs().iter().flatten().take(2).flat_map(|src| [" ", src.dtype().name()]);
    [signature.op().name()].into_iter().chain(types).collect()
}

#[cfg(test)]
mod tests {
    use ggbay_core::{DType, Layout};

    use super::*;

    fn find(root: &tempfile::TempDir, source: &str, outcome: Result<bool>) -> Finding {
        let verdicts = Verdicts::new("device", Cache::new(Some(root.path()), "driver"));
        verdicts.find(&"kernel", |_| source.into(), || outcome)
    }

    #[test]
    fn a_verdict_lasts_until_the_source_changes() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(find(&root, "old", Ok(false)), Finding::Wrong);
        assert_eq!(find(&root, "old", Ok(true)), Finding::Wrong);
        assert_eq!(find(&root, "new", Ok(true)), Finding::Right);
    }

    #[test]
    fn an_error_is_no_verdict() {
        let root = tempfile::tempdir().unwrap();
        let (device, call, reason) = Default::default();
        assert_eq!(find(&root, "", Err(Error::Device { device, call, reason })), Finding::Broken);
        let full = Error::OutOfMemory { device: String::new(), requested: 1 };
        assert_eq!(find(&root, "", Err(full)), Finding::Untried);
        assert_eq!(find(&root, "", Ok(true)), Finding::Right);
    }

    #[test]
    fn the_search_for_an_input_ends_but_the_wait_for_memory_does_not() {
        let trials = |error: fn() -> Error| {
            let (verdicts, mut count) = (Verdicts::new("device", Cache::new(None, "driver")), 0);
            for _ in 0..10 {
                let trial = || {
                    count += 1;
                    Err(error())
                };
                assert_eq!(verdicts.find(&"kernel", |_| String::new(), trial), Finding::Untried);
            }
            count
        };
        assert_eq!(trials(|| Error::Unsupported("too large".into())), MAX_SEARCHES);
        assert_eq!(trials(|| Error::OutOfMemory { device: String::new(), requested: 1 }), 10);
    }

    #[test]
    fn a_declined_op_stays_so_unless_hosts_cannot_do_without_it() {
        let root = tempfile::tempdir().unwrap();
        let start = || Verdicts::new("device", Cache::new(Some(root.path()), "driver"));
        let on = |op, dtype| {
            let row = Layout::new(dtype, &[8]).unwrap();
            Signature::new(op, row, &[Some(row)]).unwrap()
        };
        start().decline(&on(Op::CumSum, DType::F32));
        start().decline(&on(Op::Copy, DType::F32));
        assert!(start().declines(&on(Op::CumSum, DType::F32)));
        assert!(!start().declines(&on(Op::CumSum, DType::F16)));
        assert!(!start().declines(&on(Op::Copy, DType::F32)));
    }
}
