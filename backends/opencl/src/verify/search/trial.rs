//! Times one workload under several tunings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ggbay_compiler::{Matrix, Plan, Target, Tuning, Way, compile};
use ggbay_core::{Buffer, Device, Error, Region, Result};

use super::builder::Workload;
use super::workload::Model;
use crate::memory::{ClBuffer, DeviceBytes, Shared};
use crate::run::{Kernels, Prepared};

/// A plan is run for about this long, and at least twice.
const TIMING: Duration = Duration::from_millis(40);
/// How far a tuning's results may lie from the device's usual ones, as a normalized squared error.
const TOLERANCE: f64 = 2e-3;

pub(super) struct Trials<'a> {
    shared: &'a Shared,
    workload: Workload,
    buffers: Vec<Arc<dyn Buffer>>,
    expected: Vec<f32>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(device: &dyn Device, shared: &'a Shared, model: &Model) -> Result<Self> {
        let workload = model.workload(&*device.buffer_type())?;
        let buffers = workload.load(&*device.buffer_type())?;
        // An ordinary run repacks the weights, and has been through the self-check.
        let mut backend = device.open()?;
        backend.compute(workload.graph.bind(&buffers)?)?;
        backend.synchronize()?;
        let mut trials = Self { shared, workload, buffers, expected: Vec::new() };
        trials.expected = trials.take_output()?;
        Ok(trials)
    }

    /// The best time of each tuning, or why it has none.
    pub(super) fn run(&self, tunings: &[Tuning]) -> Vec<Result<Duration>> {
        let session = self.shared.session();
        let buffers: Vec<_> = self
            .buffers
            .iter()
            .filter_map(|buffer| Some(&ClBuffer::of(self.shared, &**buffer)?.bytes))
            .collect();
        let plan = |tuning: &Tuning| {
            let workspace = self.shared.workspace();
            let target = Target { tuning: tuning.clone(), ..session.limited_target() };
            let is_packed =
                |slot: usize, matrix: &Matrix| buffers[slot].packing(&workspace).is_packed(matrix);
            let graph = &self.workload.graph;
            compile(
                graph,
                &target,
                &is_packed,
                &vec![Way::Fused; graph.nodes().len()],
                &Plan::default(),
            )
        };
        let fitted = |tuning| session.within_limits(&Plan::default(), || plan(tuning));
        let plans: Vec<_> = tunings.iter().map(fitted).collect();
        // All at once, for speed. One that does not build fails again below, with its own tuning.
        let _ = session
            .programs
            .prepare(plans.iter().flat_map(Plan::launches).map(|launch| &launch.variant));

        let mut times: Vec<Result<Duration>> = Vec::new();
        for plan in &plans {
            // Noise must not choose between tunings that give the same plan.
            let same = plans[..times.len()].iter().position(|earlier| earlier == plan);
            times.push(
                same.map_or_else(
                    || self.time(plan.clone(), &buffers),
                    |index| times[index].clone(),
                ),
            );
        }
        times
    }

    fn time(&self, plan: Plan, buffers: &[&DeviceBytes]) -> Result<Duration> {
        let session = self.shared.session();
        let mut kernels = Kernels::default();
        let mut prepared =
            Prepared::new(session, &mut kernels, self.workload.graph.clone(), plan, 0)?;
        let mut workspace = self.shared.workspace();
        let mut run = || {
            let start = Instant::now();
            let ran = prepared.run(&mut kernels, &mut workspace, buffers, None);
            ran.and(session.check(session.queue.finish())).map(|()| start.elapsed())
        };

        run()?;
        let (mut best, start) = (run()?, Instant::now());
        while start.elapsed() < TIMING {
            best = best.min(run()?);
        }
        drop(workspace);

        let square = |x: f32| f64::from(x).powi(2);
        let error: f64 = self
            .take_output()?
            .iter()
            .zip(&self.expected)
            .map(|(got, expected)| square(got - expected))
            .sum();
        let error = error / self.expected.iter().copied().map(square).sum::<f64>();
        if error <= TOLERANCE {
            Ok(best)
        } else {
            Err(Error::Invalid(format!("its results differ by {error:.1e}")))
        }
    }

    /// Reads the results, and leaves NaN in their place.
    fn take_output(&self) -> Result<Vec<f32>> {
        let output = self.workload.output;
        let (buffer, mut values) =
            (&self.buffers[output.place.slot], vec![0f32; output.layout.len()]);
        buffer.read(
            &Region::new(output.layout, output.place.offset),
            0,
            bytemuck::cast_slice_mut(&mut values),
        )?;
        buffer.clear(0xff)?;
        Ok(values)
    }
}
