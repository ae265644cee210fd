//! The kernels that cannot have the device's largest work-group, mostly for their registers.

use std::collections::HashSet;
use std::sync::Mutex;

use ggbay_compiler::{Plan, Target, Variant};

use super::{Session, lock};

#[derive(Default)]
pub(crate) struct Limits {
    asked: Mutex<HashSet<Variant>>,
    /// As [`ggbay_compiler::Facts::kernel_limits`].
    found: Mutex<Vec<(&'static str, usize)>>,
}

impl Session {
    /// Its target, with the limits that are known by now.
    pub(crate) fn limited_target(&self) -> Target {
        let mut target = self.target.clone();
        target.facts.kernel_limits.clone_from(&lock(&self.limits.found));
        target
    }

    /// What `make` plans, once no kernel turns out to have a limit that it did not know of.
    /// The steps that the plan shares with `base` have been asked about.
    pub(crate) fn within_limits(&self, base: &Plan, make: impl Fn() -> Plan) -> Plan {
        loop {
            let known = lock(&self.limits.found).len();
            let plan = make();
            // Such a driver reports less than it takes.
            if !self.target.capabilities.large_work_groups {
                let launches = plan.steps_besides(base).flat_map(|step| step.work.all_launches());
                self.ask_about(launches.map(|launch| &launch.variant));
            }
            if lock(&self.limits.found).len() == known {
                return plan;
            }
        }
    }

    /// A kernel that does not build, or gives no answer, fails later with the reason.
    fn ask_about<'a>(&self, variants: impl Iterator<Item = &'a Variant>) {
        let mut new: Vec<_> = variants.collect();
        let asked = lock(&self.limits.asked);
        new.retain(|variant| !asked.contains(variant));
        drop(asked);
        let mut seen = HashSet::new();
        new.retain(|&variant| seen.insert(variant));
        if new.is_empty() {
            return;
        }
        let _ = self.programs.prepare(new.iter().copied());
        for variant in new {
            let limit = self.programs.load(variant).and_then(|it| it.most_threads(&self.context));
            if let Some(limit) = limit.ok().filter(|limit| (1..variant.threads).contains(limit)) {
                log::debug!("{}: {variant} takes {limit} threads at most", self.name);
                lock(&self.limits.found).push((variant.kernel, 1 << limit.ilog2()));
            }
            lock(&self.limits.asked).insert(variant.clone());
        }
    }
}
