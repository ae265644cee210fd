//! Runs plans: owns the backends, the memory of graphs, and the plans made so far.

mod memory;
mod run;
mod streams;
mod trace;

use std::collections::VecDeque;
use std::fmt;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ggbay_core::{Device, Error, Result};

pub use run::Outputs;
pub(crate) use run::{Run, copy};

use crate::graph::Structure;
use crate::plan::{Plan, Topology};
use crate::{ComputeGraph, Input, Schedule};
use memory::Memory;
use streams::Streams;
use trace::Trace;

/// Runs graphs on a list of devices, best first. Put the CPU last, to take what the others cannot.
///
/// A node runs beside the weights or cache that it uses, or else with its neighbours, and values
/// are copied between devices as needed. The memory for a graph's values is planned by lifetime,
/// kept between runs, and only ever grown. An unchanged graph, or one rebuilt the same way, reuses
/// its plan.
///
/// With `GGML_SCHED_DEBUG=1`, each new [`Schedule`] is printed to standard error. With
/// `GGML_SCHED_DEBUG_REALLOC=1`, a run that outgrows the memory already held fails.
///
/// See the [crate's example](crate).
pub struct Scheduler {
    // First, so that all work ends before the memory is freed.
    streams: Streams,
    memory: Memory,
    topology: Arc<Topology>,
    /// The most recently used first.
    plans: VecDeque<(Arc<Structure>, Arc<Plan>)>,
    trace: Option<Trace>,
    print_schedules: bool,
    forbid_growth: bool,
    stepwise: bool,
}

/// How many plans are kept.
const PLANS: usize = 8;

impl Scheduler {
    /// The most devices that one scheduler takes.
    pub const MAX_DEVICES: usize = Topology::MAX_DEVICES;

    /// The most runs that a pipelined scheduler has under way.
    pub const MAX_DEPTH: usize = 16;

    /// A scheduler whose runs are finished when [`Scheduler::run`] returns.
    pub fn new(devices: &[Arc<dyn Device>]) -> Result<Self> {
        Self::pipelined(devices, 1)
    }

    /// A scheduler with up to `depth` runs under way, so that one device can start the next batch
    /// while another finishes the last. Each run has its own inputs and copies.
    ///
    /// Call [`Scheduler::synchronize`] before reading or writing a tensor that a run uses.
    pub fn pipelined(devices: &[Arc<dyn Device>], depth: usize) -> Result<Self> {
        let max = Self::MAX_DEPTH;
        if !(1..=max).contains(&depth) {
            return Err(Error::Invalid(format!("a pipeline is 1 to {max} deep, not {depth}")));
        }
        let topology = Arc::new(Topology::new(devices, depth)?);
        Ok(Self {
            streams: Streams::open(devices, depth)?,
            memory: Memory::new(topology.clone()),
            topology,
            plans: VecDeque::new(),
            trace: None,
            print_schedules: is_set("GGML_SCHED_DEBUG"),
            forbid_growth: is_set("GGML_SCHED_DEBUG_REALLOC"),
            stepwise: false,
        })
    }

    /// A scheduler for [`Compare`](crate::Compare). With `stepwise`, each node is a split.
    pub(crate) fn for_comparing(devices: &[Arc<dyn Device>], stepwise: bool) -> Result<Self> {
        Ok(Self { stepwise, ..Self::new(devices)? })
    }

    /// Sets how many host threads each backend computes with, where that applies.
    pub fn set_threads(&mut self, threads: NonZeroUsize) {
        self.streams.set_threads(threads);
    }

    /// Plans a graph and allocates nothing. Its tensors need not have memory yet.
    pub fn schedule(&mut self, graph: &ComputeGraph) -> Result<Schedule> {
        let plan = self.plan(graph)?;
        Ok(self.describe(graph, plan))
    }

    /// Allocates the memory for a graph ahead of time. Reserve the largest graph first, so that
    /// later runs neither allocate nor run out of memory.
    pub fn reserve(&mut self, graph: &ComputeGraph) -> Result<()> {
        let plan = self.plan(graph)?;
        self.grow(&plan)
    }

    /// Runs a graph. Every input must be given, with [`Value::with`](crate::Value::with).
    pub fn run<'a>(
        &'a mut self,
        graph: &'a ComputeGraph,
        inputs: &[Input<'_>],
    ) -> Result<Outputs<'a>> {
        self.start(graph, inputs, None)?.finish()
    }

    /// Waits for all runs to finish.
    pub fn synchronize(&mut self) -> Result<()> {
        self.streams.synchronize()
    }

    /// Starts recording each input, copy and split of later runs. While it records, the scheduler
    /// waits for each split in order to time it.
    pub fn start_trace(&mut self) {
        self.trace = Some(Trace::new());
    }

    /// Stops recording, and returns the trace as JSON that Perfetto opens, with a track for each
    /// device. It has the first million events.
    pub fn finish_trace(&mut self) -> String {
        self.trace.take().unwrap_or_else(Trace::new).to_json(&self.topology)
    }

    /// Plans, allocates, and writes the inputs, after setting all of the graph's memory to
    /// `poison` if that is given.
    pub(crate) fn start<'a>(
        &'a mut self,
        graph: &'a ComputeGraph,
        inputs: &[Input<'_>],
        poison: Option<u8>,
    ) -> Result<Run<'a>> {
        let inputs = graph.match_inputs(inputs)?;
        graph.tensors.backings.iter().try_for_each(|backing| backing.buffer().map(drop))?;
        let plan = self.plan(graph)?;
        if self.forbid_growth {
            self.memory.check_no_growth(&plan)?;
        }
        self.grow(&plan)?;
        let turn = self.streams.next_turn()?;
        if let Some(byte) = poison {
            self.memory.clear(byte)?;
        }
        self.memory.activate(&plan, &graph.structure)?;
        Run::start(self, graph, plan, turn, &inputs)
    }

    fn grow(&mut self, plan: &Plan) -> Result<()> {
        if !self.memory.holds(plan) {
            self.streams.synchronize()?;
            self.memory.grow(plan)?;
        }
        Ok(())
    }

    fn plan(&mut self, graph: &ComputeGraph) -> Result<Arc<Plan>> {
        let backings = graph.tensors.backings.iter();
        let access: Vec<_> = backings.map(|b| self.topology.access(&*b.buffer_type)).collect();
        let known = self.plans.iter().position(|(structure, plan)| {
            let same = Arc::ptr_eq(structure, &graph.structure) || *structure == graph.structure;
            same && plan.buffers == access
        });
        let plan = match known.and_then(|index| self.plans.remove(index)) {
            Some((_, plan)) => plan,
            None => {
                let plan = Plan::new(&graph.structure, &self.topology, &access, self.stepwise)?;
                let plan = Arc::new(plan);
                if self.print_schedules {
                    let text = self.describe(graph, plan.clone()).to_string();
                    // A closed standard error is no reason to fail the run.
                    let _ = std::io::stderr().write_all(text.as_bytes());
                }
                plan
            }
        };
        self.plans.push_front((graph.structure.clone(), plan.clone()));
        self.plans.truncate(PLANS);
        Ok(plan)
    }

    fn describe(&self, graph: &ComputeGraph, plan: Arc<Plan>) -> Schedule {
        Schedule {
            memory: self.memory.measure(&plan),
            plan,
            structure: graph.structure.clone(),
            names: graph.names.clone(),
            topology: self.topology.clone(),
        }
    }
}

/// Whether one of ggml's switches is on. As in ggml, an unknown value turns it on.
fn is_set(variable: &str) -> bool {
    ggbay_core::__private::settings::switch(variable).unwrap_or(true)
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.topology.devices.iter().map(|device| &device.info().name);
        write!(f, "Scheduler({:?})", names.collect::<Vec<_>>())
    }
}
