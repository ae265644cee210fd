//! A plan with its kernel objects, so that running it only enqueues.

use ggbay_compiler::{Launch, Plan, Scratch, Way};
use ggbay_core::{Graph, Result};

use super::{Kernels, Profile, clblast, host};
use crate::driver::{Bindings, ClResult, Mem, Replay, Session};
use crate::memory::{DeviceBytes, Workspace};

/// A plan of no more launches is flushed soon enough at its end.
const FEW_LAUNCHES: usize = 4;

pub(crate) struct Prepared {
    pub(crate) graph: Graph,
    plan: Plan,
    replay: Replay,
    /// For each of [`Plan::launches`], its object.
    objects: Vec<usize>,
    scratch: [usize; Scratch::COUNT],
    needs_codebooks: bool,
}

/// Enqueues launches, one after another.
pub(super) struct Launcher<'a> {
    pub(super) session: &'a Session,
    pub(super) bindings: Bindings<'a>,
    pub(super) profile: Option<&'a mut Profile>,
    replay: &'a Replay,
    kernels: &'a mut Kernels,
    count: usize,
    is_long: bool,
}

impl Launcher<'_> {
    pub(super) fn start(&mut self, launches: &[Launch], objects: &[usize]) -> ClResult<()> {
        let Session { queue, target, .. } = self.session;
        for (launch, &object) in launches.iter().zip(objects) {
            let event = self.kernels.get(object).start(
                queue,
                launch,
                (self.bindings, Some(self.replay.cue(launch))),
                self.profile.is_some(),
            )?;
            if let Some((profile, event)) = self.profile.as_deref_mut().zip(event) {
                profile.record(launch.variant.to_string(), launch.cost, event);
            }
            // Some drivers hold work back until a flush, and the device should start at once.
            if self.is_long && self.count.is_multiple_of(target.tuning.flush_every) {
                queue.flush()?;
            }
            self.count += 1;
        }
        Ok(())
    }
}

impl Prepared {
    /// Builds what the plan of a graph lacks. `structure` is as for [`Kernels::assign`].
    pub(crate) fn new(
        session: &Session,
        kernels: &mut Kernels,
        graph: Graph,
        plan: Plan,
        structure: u64,
    ) -> Result<Self> {
        let objects = session.check(kernels.assign(session, &plan, structure))?;
        let needs_codebooks = plan.steps.iter().any(|step| step.work.needs_codebooks());
        let (scratch, replay) = (plan.scratch(), Replay::default());
        Ok(Self { graph, plan, replay, objects, scratch, needs_codebooks })
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Enqueues it on a graph's buffers, whose weights must lie as the plan expects. The caller
    /// flushes the queue, or waits for it.
    pub(crate) fn run(
        &mut self,
        kernels: &mut Kernels,
        workspace: &mut Workspace,
        buffers: &[&DeviceBytes],
        mut profile: Option<&mut Profile>,
    ) -> Result<()> {
        let slots: Vec<&Mem> = buffers.iter().map(|buffer| buffer.mem()).collect();
        let mut objects = &self.objects[..];
        for steps in self.plan.steps.split_inclusive(|step| step.way == Way::Host) {
            workspace.reserve(self.scratch, self.needs_codebooks)?;
            let (session, bindings) = (workspace.session(), workspace.bind(&slots));
            self.replay.bind(bindings);
            let (replay, profile) = (&self.replay, profile.as_deref_mut());
            let (count, is_long) = (0, self.objects.len() > FEW_LAUNCHES);
            let mut launcher =
                Launcher { session, bindings, profile, replay, kernels, count, is_long };
            for step in steps {
                let (work, (own, rest)) = (&step.work, objects.split_at(step.work.launches.len()));
                let around;
                (around, objects) = rest.split_at(work.all_launches().count() - own.len());
                let tried =
                    work.gemms.as_ref().map(|route| clblast::attempt(&mut launcher, route, around));
                if !session.check(tried.unwrap_or(Ok(false)))? {
                    session.check(launcher.start(&work.launches, own))?;
                }
            }
            if let Some(step) = steps.last().filter(|step| step.way == Way::Host) {
                host::compute(workspace, buffers, &self.graph.nodes()[step.nodes[0]])?;
            }
        }
        Ok(())
    }
}
