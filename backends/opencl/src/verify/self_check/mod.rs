//! No kernel computes for the user before it has agreed with the reference on this device.
//!
//! When a plan brings kernels without a verdict, the nodes that they serve are shrunk until the
//! reference can follow (`shrink`), and run on made-up data (`data`, `trial`). Nodes whose kernels
//! fail are planned again more plainly, and in the end computed on the host.

mod data;
mod shrink;
mod trial;
mod verdicts;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use ggbay_compiler::{Apart, IsPacked, Plan, Step, Target, Variant, Way, Work, compile, repack};
use ggbay_core::{DType, Error, Graph, Result};
use shrink::Sample;
use verdicts::Finding;
pub(crate) use verdicts::Verdicts;

use crate::driver::side_by_side;
use crate::memory::Shared;

/// The kernels of one step. They share a verdict, since only their joint result can be judged.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Kernels<'a> {
    variants: Vec<&'a Variant>,
    call: Option<&'static str>,
}

impl<'a> Kernels<'a> {
    fn of(work: &'a Work) -> Self {
        let mut variants: Vec<_> = work.all_launches().map(|launch| &launch.variant).collect();
        // How often one is launched, for turns or slabs, changes nothing.
        let mut seen = HashSet::new();
        variants.retain(|&variant| seen.insert(variant));
        Self { variants, call: work.gemms.as_ref().map(|route| route.name()) }
    }

    /// All that the driver's compiler is given.
    fn text(&self) -> String {
        let sources = self.variants.iter().map(|v| format!("{:?}{}", v.options(), v.source()));
        sources.chain(self.call.map(String::from)).collect()
    }
}

impl fmt::Display for Kernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.variants.iter().map(ToString::to_string);
        names.chain(self.call.map(String::from)).collect::<Vec<_>>().join(" + ").fmt(f)
    }
}

/// The self-check of one device. Its trials have memory of their own, and hold no lock.
#[derive(Clone, Copy)]
pub(crate) struct SelfCheck<'a> {
    pub(crate) shared: &'a Arc<Shared>,
    /// Absent where it is turned off.
    pub(crate) verdicts: Option<&'a Verdicts>,
}

impl SelfCheck<'_> {
    /// Plans a graph with kernels that have passed. Those of `base` have.
    pub(crate) fn plan(&self, graph: &Graph, is_packed: IsPacked<'_>, base: &Plan) -> Plan {
        let mut ways = vec![Way::Fused; graph.nodes().len()];
        let mut trains = true;
        loop {
            let make = || compile(graph, &self.target(Way::Fused, trains), is_packed, &ways, base);
            let plan = self.shared.session().within_limits(base, make);
            let Some(verdicts) = self.verdicts else { return plan };
            let try_step = |step: &Step| self.try_step(step, graph, is_packed, trains);
            let failed = self.failed_steps(verdicts, &plan, base, try_step);
            if failed.is_empty() {
                return plan;
            }
            for (step, finding) in failed {
                if step.work.launches.iter().any(|launch| launch.variant.is_train()) {
                    trains = false;
                    continue;
                }
                for &at in &step.nodes {
                    ways[at] = step.way.plainer();
                    if ways[at] == Way::Host && finding == Finding::Wrong {
                        verdicts.decline(graph.nodes()[at].signature());
                    }
                }
            }
        }
    }

    /// The target on which fusing at will gives the kernels of this way.
    fn target(&self, way: Way, trains: bool) -> Target {
        let session = self.shared.session();
        let target = session.limited_target();
        let mut target = if way == Way::Portable { target.portable() } else { target };
        target.fusion &= way == Way::Fused;
        if !trains {
            target.tuning.trains = 0;
        }
        if session.clblast_failed.load(Ordering::Relaxed) {
            target.tuning.clblast = 0;
        }
        target
    }

    /// The steps whose kernels must not run, once those without a verdict have been tried.
    fn failed_steps<'p>(
        &self,
        verdicts: &Verdicts,
        plan: &'p Plan,
        base: &Plan,
        try_step: impl Fn(&Step) -> Result<bool> + Sync,
    ) -> Vec<(&'p Step, Finding)> {
        let programs = &self.shared.session().programs;
        let steps = plan.steps_besides(base).map(|step| (step, Kernels::of(&step.work)));
        let steps: Vec<_> = steps.filter(|(_, kernels)| !kernels.variants.is_empty()).collect();
        let mut seen = HashSet::new();
        let mut is_open = |kernels| seen.insert(kernels) && verdicts.known(kernels).is_none();
        let open: Vec<_> = steps.iter().filter(|(_, kernels)| is_open(kernels)).collect();

        let built = Once::new();
        side_by_side(open.into_iter(), programs.compilers(), |(step, kernels)| {
            verdicts.find(kernels, Kernels::text, || {
                // Together they build faster. One that does not build shows in its trial.
                built.call_once(|| drop(programs.prepare(plan.launches().map(|it| &it.variant))));
                try_step(step)
            })
        });
        let findings = steps.iter().filter_map(|(step, it)| Some((*step, verdicts.known(it)?)));
        findings
            .filter(|(_, finding)| matches!(finding, Finding::Wrong | Finding::Broken))
            .collect()
    }

    /// Whether a step's kernels are right. A train's cars are tried one by one in its program, since
    /// the reference could not follow a choice of experts that rounding has changed.
    fn try_step(
        &self,
        step: &Step,
        graph: &Graph,
        is_packed: IsPacked<'_>,
        trains: bool,
    ) -> Result<bool> {
        let sample = |step: &Step| {
            let (apart, kernels) = (Apart::of(step, graph)?, Kernels::of(&step.work));
            Sample::find(&apart, &self.target(step.way, trains), is_packed, &kernels)
        };
        if step.cars.is_empty() {
            return trial::run(self.shared, sample(step)?);
        }
        step.cars.iter().enumerate().try_fold(true, |is_right, (index, car)| {
            let sample = sample(car)?;
            let plan = step.carry(index, &sample.plan);
            let plan = plan.ok_or_else(|| Error::Unsupported("a car does not fit".into()))?;
            Ok(is_right && trial::run(self.shared, Sample { plan, ..sample })?)
        })
    }

    /// Whether weights of this type may be repacked, which a faulty kernel would destroy.
    pub(crate) fn may_pack(&self, dtype: DType) -> bool {
        let threads = self.shared.session().target.threads(repack::THREADS);
        let text = |name: &String| format!("{name} {threads} {}", verdicts::build());
        self.verdicts.is_none_or(|verdicts| {
            verdicts.find(&format!("pack {dtype}"), text, || trial::repack(self.shared, dtype))
                == Finding::Right
        })
    }
}
