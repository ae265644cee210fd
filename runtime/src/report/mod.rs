//! A plan, as an app sees it.

mod dot;
mod text;

use std::sync::Arc;

use crate::graph::{Names, Structure};
use crate::plan::{Plan, Reason, Topology};

/// How a graph would run, from [`Scheduler::schedule`](crate::Scheduler::schedule).
///
/// Its `Display` lists the splits, their copies, and the reason for each node's device.
pub struct Schedule {
    pub(crate) plan: Arc<Plan>,
    pub(crate) structure: Arc<Structure>,
    pub(crate) names: Arc<Names>,
    pub(crate) topology: Arc<Topology>,
    pub(crate) memory: Vec<MemoryUse>,
}

/// The memory for a graph's inputs, results and copies on one device, in bytes.
///
/// Devices that share memory, as BLAS does with the CPU, count it once, under the last of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// What the scheduler will hold once it has reserved or run the graph. It is more than
    /// `planned` only if it already holds more.
    pub reserved: usize,
    /// What this graph needs.
    pub planned: usize,
    /// The most that is in use at once, which no plan can go below.
    pub peak_live: usize,
}

impl Schedule {
    /// The memory on each device, in the scheduler's order.
    pub fn memory(&self) -> &[MemoryUse] {
        &self.memory
    }

    /// The number of runs of nodes that devices are given, one after another.
    pub fn split_count(&self) -> usize {
        self.plan.splits.len()
    }

    /// For each node in order, the position of its device in the scheduler's list.
    pub fn devices(&self) -> impl Iterator<Item = usize> {
        self.plan.assignments.iter().map(|assignment| assignment.device)
    }

    /// Why a node runs where it does.
    fn reason(&self, node: usize) -> String {
        let name = |storage| printable(&self.names.of(storage));
        match self.plan.assignments[node].reason {
            Reason::Writes(storage) => format!("writes to {}", name(storage)),
            Reason::Beside(storage) => format!("beside {}", name(storage)),
            Reason::Offloaded(storage) => format!("worth copying {} in", name(storage)),
            Reason::Neighbours => "follows its neighbours".into(),
            Reason::Best => "best device".into(),
            Reason::Fallback => "the preferred devices do not support it".into(),
        }
    }
}

impl std::fmt::Debug for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Schedule({} splits, {:?})", self.split_count(), self.memory)
    }
}

/// A name with what does not print escaped, so that it cannot drive a terminal or end a line.
fn printable(name: &str) -> String {
    name.escape_debug().to_string()
}
