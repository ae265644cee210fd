//! Finds a device's capabilities by building and running a kernel that uses them.

use ggbay_compiler::{Capabilities, Launch, Tier, probe, vendor};

use super::cl::{ClResult, Context, Queue};
use super::{Bindings, Cache, Hardware, Loaded, programs};

pub(super) struct Prober<'a> {
    pub(super) context: &'a Context,
    pub(super) queue: &'a Queue,
    pub(super) cache: &'a Cache,
}

impl Prober<'_> {
    pub(super) fn capabilities(&self, hardware: &Hardware, tier: Tier) -> ClResult<Capabilities> {
        let mut failure = None;
        let found = vendor::capabilities(&hardware.attributes, &hardware.facts, |capabilities| {
            if !tier.allows(&capabilities) {
                return false;
            }
            let works = self.works(&probe::launch(&hardware.facts, capabilities));
            works.unwrap_or_else(|error| {
                log::debug!("no {capabilities:?}: {error}");
                failure = failure.take().or(Some(error).filter(|error| error.is_out_of_memory()));
                false
            })
        });
        failure.map_or(Ok(found), Err)
    }

    fn works(&self, launch: &Launch) -> ClResult<bool> {
        let entry = Cache::entry(
            "probe",
            &format!("{:?}{}", launch.variant.options(), launch.variant.source()),
        );
        if let Some(verdict) = self.cache.load(&entry) {
            return Ok(verdict == [1]);
        }
        let outcome = self.run(launch);
        lasting(&outcome).inspect(|&works| self.cache.store(&entry, &[works.into()]));
        outcome
    }

    fn run(&self, launch: &Launch) -> ClResult<bool> {
        let (variant, ones) = (&launch.variant, [half::f16::ONE; probe::ONES]);
        let program = programs::compile(self.context, variant, &variant.source())?;
        let mut verdicts = vec![0u32; variant.threads];
        let out = self.context.alloc(size_of_val(&verdicts[..]))?;
        let input = self.context.alloc(size_of_val(&ones))?;
        self.queue.fill(&out, 0..out.size(), 0)?;
        self.queue.write(&input, 0, bytemuck::bytes_of(&ones))?;
        let bindings = Bindings { slots: &[&out, &input], ..Bindings::default() };
        Loaded::new(&program, variant)?.start(self.queue, launch, (bindings, None), false)?;
        self.queue.read(&out, 0, bytemuck::cast_slice_mut(&mut verdicts))?;
        Ok(verdicts.iter().all(|&verdict| verdict == 1))
    }
}

/// Only the compiler's refusal or a result is remembered. Any other failure may pass.
fn lasting(outcome: &ClResult<bool>) -> Option<bool> {
    outcome
        .as_ref()
        .map_or_else(|error| error.is_refusal_to_build().then_some(false), |&works| Some(works))
}

#[cfg(test)]
mod tests {
    use cl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES};

    use super::super::cl::Called;
    use super::lasting;

    #[test]
    fn a_passing_failure_is_not_remembered() {
        let outcomes = [
            Ok(true),
            Ok(false),
            Err(CL_BUILD_PROGRAM_FAILURE),
            Err(CL_OUT_OF_RESOURCES),
            Err(CL_OUT_OF_HOST_MEMORY),
        ];
        let kept = outcomes.map(|outcome| lasting(&outcome.called("clBuildProgram")));
        assert_eq!(kept, [Some(true), Some(false), Some(false), None, None]);
    }
}
