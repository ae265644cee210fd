//! A device in use: its context, its programs and its one queue.
//!
//! All backends and buffers of a device share that in-order queue. Repacking a weight, or reusing
//! scratch memory, is then ordered against every other use with no events and no waits.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ggbay_compiler::{Target, Tuning};
use ggbay_core::{HostMemory, Result};

use super::cl::{ClError, ClResult, Context, Queue};
use super::limits::Limits;
use super::probe::Prober;
use super::programs::Programs;
use super::{Cache, Hardware, Options};

pub(crate) struct Session {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) programs: Programs,
    pub(super) limits: Limits,
    pub(crate) cache: Arc<Cache>,
    /// CLBlast is given up at its first failure.
    pub(crate) clblast_failed: AtomicBool,
    pub(crate) queue: Arc<Queue>,
    pub(crate) context: Arc<Context>,
}

impl Session {
    pub(crate) fn start(name: &str, hardware: &Hardware, options: &Options) -> Result<Self> {
        let failed = |error: ClError| error.on(name);
        let context = Arc::new(Context::new(hardware.attributes.device).map_err(failed)?);
        let queue = Arc::new(Queue::new(&context, options.profile).map_err(failed)?);
        let cache = Arc::new(Cache::new(options.cache_dir.as_deref(), &hardware.driver));
        let prober = Prober { context: &context, queue: &queue, cache: &cache };
        let capabilities = prober.capabilities(hardware, options.tier).map_err(failed)?;
        let mut target = Target::new(hardware.facts.clone(), capabilities);
        let tuning = stored_tuning(&target, &cache).with(options.tier.knobs())?;
        (target.tuning, target.fusion) = (tuning.with(&options.knobs)?, options.fusion);
        let changes = target.tuning.changes_from(&target.default_tuning());
        log::debug!("{name}: {:?}, {capabilities:?}, tuned as [{changes}]", target.facts);
        let programs = Programs::new(context.clone(), cache.clone(), &target.facts);
        let (name, limits, clblast_failed) = (name.into(), Limits::default(), false.into());
        Ok(Self { name, target, programs, limits, cache, clblast_failed, queue, context })
    }

    /// Names this device in a driver's error.
    pub(crate) fn check<T>(&self, result: ClResult<T>) -> Result<T> {
        result.map_err(|error| error.on(&self.name))
    }

    /// Zeros in host memory that the driver has pinned.
    pub(crate) fn pin(&self, size: usize) -> Result<HostMemory> {
        self.check(self.context.alloc_pinned(size).and_then(|mem| self.queue.map(mem, size)))
    }

    /// What `ggbay tune` stored, or else the defaults.
    pub(crate) fn stored_tuning(&self) -> Tuning {
        stored_tuning(&self.target, &self.cache)
    }

    /// Stores `knob=value` pairs for later starts, and tells where.
    pub(crate) fn store_tuning(&self, knobs: &str) -> io::Result<PathBuf> {
        self.cache.try_store(&tuning_entry(&self.target), knobs.as_bytes())
    }
}

/// It changes with the tier, the knobs and their defaults.
fn tuning_entry(target: &Target) -> String {
    Cache::entry(
        "tuning",
        &format!("{:?}", (target.capabilities, Tuning::KNOBS, target.default_tuning())),
    )
}

fn stored_tuning(target: &Target, cache: &Cache) -> Tuning {
    let knobs = cache.load(&tuning_entry(target)).and_then(|bytes| String::from_utf8(bytes).ok());
    let tuning = knobs.and_then(|knobs| target.default_tuning().with(&knobs).ok());
    tuning.unwrap_or_else(|| target.default_tuning())
}

#[cfg(test)]
mod tests {
    use ggbay_compiler::{Capabilities, Facts};

    use super::*;

    #[test]
    fn a_stored_tuning_serves_its_own_tier_unless_it_is_unsound() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(root.path()), "driver");
        let [portable, other] = [false, true].map(|subgroups| {
            Target::new(
                Facts::made_up(256, 32 << 10),
                Capabilities { subgroups, ..Capabilities::default() },
            )
        });
        cache.store(&tuning_entry(&portable), b"vector_pairs=4");
        assert_eq!(stored_tuning(&portable, &cache).vector_pairs, 4);
        assert_eq!(stored_tuning(&other, &cache), other.default_tuning());
        cache.store(&tuning_entry(&portable), b"vector_pairs=4,vector_lanes=3");
        assert_eq!(stored_tuning(&portable, &cache), portable.default_tuning());
    }
}
