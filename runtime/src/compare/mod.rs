//! Runs a graph on two devices and reports where they part.

mod measure;
mod report;

use std::fmt;
use std::slice::from_ref;
use std::sync::Arc;

use ggbay_core::{DType, Device, DeviceKind, Layout, Result};

pub use measure::{normalised_error, tolerance};
pub use report::{Comparison, Difference};

use crate::graph::View;
use crate::scheduler::{Run, copy};
use crate::{ComputeGraph, DeviceTensor, GraphBuilder, Input, Scheduler, TensorSet, Value};

/// Fills memory before a run. It reads as NaN in every float type, so a missed element shows.
const POISON: u8 = 0xff;

/// Compares a graph's results on a device with those on a reference device.
///
/// Both work on their own copies of the graph's tensors, which are left as they were. Either
/// device declining an op gives [`Error::Unsupported`](ggbay_core::Error).
///
/// ```
/// # use ggbay_core::{DType, Provider};
/// # use ggbay_runtime::{Compare, GraphBuilder};
/// # let cpu = ggbay_cpu::CpuProvider::new().devices()?.remove(0);
/// # let device = cpu.clone();
/// let g = GraphBuilder::new();
/// let x = g.input("x", DType::F32, &[3])?;
/// g.output(g.soft_max(g.mul(x, x)?, None, 1.0)?)?;
///
/// let inputs = [x.with(&[1.0f32, 2.0, 3.0])];
/// let comparison = Compare::new(&cpu, &device).every_node(&g.finish(), &inputs)?;
/// assert_eq!((comparison.compared, comparison.difference), (2, None));
/// # Ok::<(), ggbay_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Compare {
    reference: Arc<dyn Device>,
    /// The device under test, and after an accelerator the reference.
    subject: Vec<Arc<dyn Device>>,
    tolerance: Option<f64>,
    runs: usize,
}

/// A result to compare.
struct Probe {
    node: Option<usize>,
    view: View,
    layout: Layout,
    tolerance: f64,
}

impl Compare {
    /// Compares `subject` with `reference`, which also runs the ops that an accelerator declines.
    pub fn new(reference: &Arc<dyn Device>, subject: &Arc<dyn Device>) -> Self {
        let helper = (subject.info().kind == DeviceKind::Accelerator).then_some(reference);
        let subject = [subject].into_iter().chain(helper).cloned().collect();
        Self { reference: reference.clone(), subject, tolerance: None, runs: 1 }
    }

    /// Allows this normalised error everywhere, in place of each op's [`tolerance`].
    #[must_use]
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Has [`Compare::values`] run the subject this many times, at least once, to test what it
    /// keeps between runs, such as plans and repacked weights.
    #[must_use]
    pub fn with_runs(self, runs: usize) -> Self {
        Self { runs: runs.max(1), ..self }
    }

    /// Runs one node at a time and compares each result. The subject goes on from the reference's
    /// result, so errors do not add up, and nothing is fused.
    pub fn every_node(&self, graph: &ComputeGraph, inputs: &[Input<'_>]) -> Result<Comparison> {
        let mut subject = Side::new(&self.subject, graph, &[], true)?;
        let mut reference = Side::new(from_ref(&self.reference), graph, &[], true)?;
        let (mut actual, mut expected) = (subject.start(inputs)?, reference.start(inputs)?);
        let mut comparison = Comparison::default();
        for (index, node) in graph.structure.nodes.iter().enumerate() {
            expected.step(index)?;
            actual.step(index)?;
            for (view, layout) in node.writes() {
                let tolerance = tolerance(&node.signature);
                let probe = Probe { node: Some(index), view, layout, tolerance };
                let pair = [self.read(&mut expected, &probe)?, self.read(&mut actual, &probe)?];
                if !self.judge(graph, &probe, 0, [&pair[0], &pair[1]], &mut comparison) {
                    return Ok(comparison);
                }
                actual.adopt(&mut expected, view, layout)?;
            }
        }
        Ok(comparison)
    }

    /// Runs the whole graph as an app would, and compares the chosen values in the order they
    /// were computed. A value may differ by the sum of the tolerances on the worst path to it.
    pub fn values(
        &self,
        graph: &ComputeGraph,
        inputs: &[Input<'_>],
        chosen: &[Value],
    ) -> Result<Comparison> {
        let probes = probes(graph, chosen)?;
        let mut subject = Side::new(&self.subject, graph, &probes, false)?;
        let mut reference = Side::new(from_ref(&self.reference), graph, &probes, false)?;
        let mut outputs = reference.start(inputs)?.finish()?;
        let expected = probes.iter().map(|probe| self.read(&mut outputs.0, probe));
        let expected = expected.collect::<Result<Vec<_>>>()?;

        let mut comparison = Comparison::default();
        for run in 0..self.runs {
            if run > 0 {
                subject.load(graph, |tensor| !tensor.weight)?;
            }
            let mut outputs = subject.start(inputs)?.finish()?;
            for (probe, expected) in probes.iter().zip(&expected) {
                let actual = self.read(&mut outputs.0, probe)?;
                if !self.judge(graph, probe, run, [expected, &actual], &mut comparison) {
                    return Ok(comparison);
                }
            }
        }
        Ok(comparison)
    }

    fn read(&self, run: &mut Run<'_>, probe: &Probe) -> Result<Vec<f64>> {
        let (bytes, dtype) = (run.read::<u8>(probe.view, probe.layout)?, probe.layout.dtype());
        if let Some(values) = measure::decode(dtype, &bytes) {
            return Ok(values);
        }
        // The reference device knows how to dequantize.
        let g = GraphBuilder::new();
        let blocks = g.input("blocks", dtype, &probe.layout.shape())?;
        let values = g.output(g.cast(blocks, DType::F32)?)?;
        let values = Scheduler::for_comparing(from_ref(&self.reference), false)?
            .run(&g.finish(), &[blocks.with(&bytes)])?
            .read::<f32>(values)?;
        Ok(values.into_iter().map(f64::from).collect())
    }

    /// Adds one result to the comparison, and says whether it agrees.
    fn judge(
        &self,
        graph: &ComputeGraph,
        probe: &Probe,
        run: usize,
        [expected, actual]: [&[f64]; 2],
        comparison: &mut Comparison,
    ) -> bool {
        let (error, worst) = measure::error_and_worst(expected, actual);
        let tolerance = self.tolerance.unwrap_or(probe.tolerance);
        comparison.compared += 1;
        comparison.max_error = comparison.max_error.max(error);
        if error == 0.0 || (error.is_finite() && error <= tolerance) {
            return true;
        }
        let mut description = graph.names.of(probe.view.storage);
        if let Some(node) = probe.node {
            description += &format!(" = {}", graph.structure.nodes[node].signature);
        }
        let [n0, n1, n2, _] = probe.layout.shape();
        comparison.difference = Some(Difference {
            node: probe.node,
            description,
            run,
            error,
            tolerance,
            element: [worst % n0, worst / n0 % n1, worst / n0 / n1 % n2, worst / n0 / n1 / n2],
            expected: expected[worst],
            actual: actual[worst],
        });
        false
    }
}

impl fmt::Debug for Compare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Compare({:?} with {:?})",
            self.subject[0].info().name,
            self.reference.info().name
        )
    }
}

/// The chosen values in the order of their last writers, each with the tolerance of its path.
fn probes(graph: &ComputeGraph, chosen: &[Value]) -> Result<Vec<Probe>> {
    let mut last = vec![(None, 0.0); graph.structure.storages.len()];
    for (index, node) in graph.structure.nodes.iter().enumerate() {
        let operands = node.wiring.srcs().chain([node.wiring.dst]);
        let inherited = operands.map(|view| last[view.storage].1).fold(0.0, f64::max);
        for (view, _) in node.writes() {
            last[view.storage] = (Some(index), inherited + tolerance(&node.signature));
        }
    }
    let probe = |value: &Value| {
        let view = graph.view_of(value)?;
        let (node, tolerance) = last[view.storage];
        Ok(Probe { node, view, layout: *value.layout(), tolerance })
    };
    let mut probes = chosen.iter().map(probe).collect::<Result<Vec<_>>>()?;
    probes.sort_by_key(|probe| probe.node);
    Ok(probes)
}

/// A graph moved to one device.
struct Side {
    scheduler: Scheduler,
    graph: ComputeGraph,
}

impl Side {
    fn new(
        devices: &[Arc<dyn Device>],
        original: &ComputeGraph,
        probes: &[Probe],
        stepwise: bool,
    ) -> Result<Self> {
        let mut sets =
            [TensorSet::state, TensorSet::weights].map(|new| new(devices[0].buffer_type()));
        let tensors = original.tensors.all.iter().map(|(_, tensor)| {
            sets[usize::from(tensor.weight)].add_layout(tensor.name(), *tensor.layout())
        });
        let outputs = probes.iter().map(|probe| probe.view.storage);
        let graph = original.rebuilt(tensors.collect::<Result<_>>()?, outputs);
        let mut scheduler = Scheduler::for_comparing(devices, stepwise)?;
        scheduler.reserve(&graph)?;
        sets.into_iter().try_for_each(TensorSet::allocate)?;
        let side = Self { scheduler, graph };
        side.load(original, |_| true)?;
        Ok(side)
    }

    /// Gives some of the tensors the data of their originals.
    fn load(&self, original: &ComputeGraph, wanted: fn(&DeviceTensor) -> bool) -> Result<()> {
        let pairs = original.tensors.all.iter().zip(&self.graph.tensors.all);
        pairs.filter(|((_, from), _)| wanted(from)).try_for_each(|((_, from), (_, to))| {
            copy(&**from.backing.buffer()?, &from.region, &**to.backing.buffer()?, &to.region)
        })
    }

    fn start(&mut self, inputs: &[Input<'_>]) -> Result<Run<'_>> {
        self.scheduler.start(&self.graph, inputs, Some(POISON))
    }
}
