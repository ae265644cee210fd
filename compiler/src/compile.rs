//! The passes in their order.

use std::sync::Arc;

use ggbay_core::__private::updates_first;
use ggbay_core::{Graph, Node, Op, Place, Signature, Tensor};

use crate::access::IsPacked;
use crate::fuse::fuse;
use crate::kernel::Scratch;
use crate::ops::{self, Choice};
use crate::plan::{Launch, Work};
use crate::target::{Target, Way};

/// Whether a kernel computes this op, wherever its operands lie.
pub fn supports(signature: &Signature, target: &Target) -> bool {
    let placed = |slot, layout| Tensor::new(layout, Place::new(slot, 0));
    // An op that updates its first source has that for its result.
    let slots = usize::from(!updates_first(signature.op()))..;
    let srcs = signature.srcs().iter().zip(slots).map(|(src, slot)| Some(placed(slot, (*src)?)));
    let node = Node::new(*signature.op(), placed(0, *signature.dst()), &srcs.collect::<Vec<_>>());
    let node = node.map(|node| node.with_precision(signature.precision()));
    signature.dst().is_empty()
        // Kernels have no clock, so the host waits between them.
        || matches!(signature.op(), Op::Sleep { .. })
        || node.is_ok_and(|node| ops::select(&node, target, &|_, _| false).is_some())
}

/// Nodes that are computed together.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// Their numbers, in order.
    pub nodes: Vec<usize>,
    /// With [`Way::Host`], there is one node and no work.
    pub way: Way,
    pub work: Arc<Work>,
    choice: Option<Choice>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub steps: Vec<Arc<Step>>,
}

impl Plan {
    /// The bytes needed of each [`Scratch`].
    pub fn scratch(&self) -> [usize; Scratch::COUNT] {
        let most = |which: usize| self.steps.iter().map(|step| step.work.scratch[which]).max();
        std::array::from_fn(|which| most(which).unwrap_or(0))
    }

    /// Every launch that it may make, in order.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.steps.iter().flat_map(|step| step.work.all_launches())
    }

    /// The steps that it does not share with the plan that it was patched from.
    pub fn steps_besides<'a>(&'a self, base: &Self) -> impl Iterator<Item = &'a Step> {
        let is_new = |step: &&Arc<Step>| {
            base.step_at(step.nodes[0]).is_none_or(|old| !Arc::ptr_eq(old, step))
        };
        self.steps.iter().filter(is_new).map(|step| &**step)
    }

    /// The step that starts at this node.
    pub fn step_at(&self, node: usize) -> Option<&Arc<Step>> {
        let index = self.steps.binary_search_by_key(&node, |step| step.nodes[0]).ok()?;
        Some(&self.steps[index])
    }
}

/// Plans a graph, each node in its way or else on the host.
///
/// `base` is the plan of a similar graph on the same target, or an empty one. It changes nothing
/// but the time: steps that stay the same are shared with it, and only the others are emitted.
pub fn compile(
    graph: &Graph,
    target: &Target,
    is_packed: IsPacked<'_>,
    ways: &[Way],
    base: &Plan,
) -> Plan {
    let portable = target.portable();
    let target_for = |way| if way == Way::Portable { &portable } else { target };
    let select = |(node, &way): (&Node, &Way)| {
        (way != Way::Host).then(|| ops::select(node, target_for(way), is_packed))?
    };
    let choices: Vec<_> = graph.nodes().iter().zip(ways).map(select).collect();
    let may_fuse = |at: usize| target.fusion && ways[at] == Way::Fused && choices[at].is_some();
    let may_fuse: Vec<_> = (0..choices.len()).map(may_fuse).collect();

    let step = |(nodes, choice): (Vec<usize>, Option<Choice>)| {
        let way = if choice.is_some() { ways[nodes[0]] } else { Way::Host };
        let same = |old: &&Arc<Step>| (&old.nodes, old.way, &old.choice) == (&nodes, way, &choice);
        base.step_at(nodes[0]).filter(same).cloned().unwrap_or_else(|| {
            let work = choice.as_ref().map(|choice| choice.emit(target_for(way)));
            Arc::new(Step { nodes, way, work: work.unwrap_or_default(), choice })
        })
    };
    Plan { steps: fuse(graph.nodes(), &choices, &may_fuse, target).into_iter().map(step).collect() }
}
