//! A graph's plan: which nodes are computed together, and by what work.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ggbay_core::Tensor;

use crate::fuse::Link;
use crate::kernel::Scratch;
use crate::ops::Choice;
use crate::plan::{Launch, Work};
use crate::target::Way;

/// Nodes that are computed together.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// Their numbers, in order. A cheap node may be part of several steps.
    pub nodes: Vec<usize>,
    /// Those whose results it stores, of which there is one at least.
    pub kept: Vec<usize>,
    /// With [`Way::Host`], there is one node and no work.
    pub way: Way,
    pub work: Work,
    /// In a chain, its links in the order that they run.
    pub(crate) links: Vec<Link>,
    /// In a train, the steps that it does the work of.
    pub cars: Vec<Arc<Step>>,
    pub(crate) choice: Option<Choice>,
    pub(crate) writes: Vec<Tensor>,
    /// Where the private values that it reads and writes start.
    pub(crate) homes: Vec<usize>,
}

impl Step {
    pub(crate) fn of_cars(cars: &[Arc<Self>], train: Launch) -> Self {
        let mut work = Work::default();
        work.set_train(train);
        let all = |of: fn(&Self) -> &[usize]| {
            let all: BTreeSet<_> = cars.iter().flat_map(|car| of(car)).copied().collect();
            all.into_iter().collect()
        };
        let (nodes, kept) = (all(|car| &car.nodes), all(|car| &car.kept));
        let (links, choice, writes, homes) = Default::default();
        Self { nodes, kept, way: Way::Fused, work, links, cars: cars.into(), choice, writes, homes }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub steps: Vec<Arc<Step>>,
    pub(crate) value_bytes: usize,
}

impl Plan {
    /// The bytes needed of each [`Scratch`].
    pub fn scratch(&self) -> [usize; Scratch::COUNT] {
        let most = |which: usize| self.steps.iter().map(|step| step.work.scratch[which]).max();
        let mut bytes = std::array::from_fn(|which| most(which).unwrap_or(0));
        bytes[Scratch::Values as usize] = self.value_bytes;
        bytes
    }

    /// Every launch that it may make, in order.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.steps.iter().flat_map(|step| step.work.all_launches())
    }

    /// Its steps, with the cars of each train in its place.
    pub fn uncoupled(&self) -> impl Iterator<Item = &Arc<Step>> {
        let each = self.steps.iter();
        each.flat_map(|step| step.cars.is_empty().then_some(step).into_iter().chain(&step.cars))
    }

    /// The steps that it does not share with the plan that it was patched from.
    pub fn steps_besides<'a>(&'a self, base: &Self) -> impl Iterator<Item = &'a Step> {
        let known: HashSet<_> = base.steps.iter().map(Arc::as_ptr).collect();
        self.steps
            .iter()
            .filter(move |step| !known.contains(&Arc::as_ptr(step)))
            .map(|step| &**step)
    }
}
