//! The passes in their order.

use std::collections::HashMap;
use std::sync::Arc;

use ggbay_core::__private::updates_first;
use ggbay_core::{Graph, Node, Op, Place, Signature, Tensor};

use crate::access::IsPacked;
use crate::emit::Homes;
use crate::fuse::{self, Selector, fuse};
use crate::homes;
use crate::ops::attention::span_bytes;
use crate::ops::{self, Choice};
use crate::steps::{Plan, Step};
use crate::target::{Target, Way};
use crate::train;
use crate::values::Values;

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
    let plan = plan(graph, target, is_packed, (ways, &[]), base);
    Plan { steps: train::couple(plan.steps, target, base), ..plan }
}

/// A plan without trains. None of `stops` waits to be fused into what reads it.
pub(crate) fn plan(
    graph: &Graph,
    target: &Target,
    is_packed: IsPacked<'_>,
    (ways, stops): (&[Way], &[usize]),
    base: &Plan,
) -> Plan {
    let portable = target.portable();
    let target_for = |way| if way == Way::Portable { &portable } else { target };
    let mut pinned = vec![!target.fusion; ways.len()];
    let (values, mut steps, bytes) = loop {
        let values = Values::new(graph.nodes(), &pinned);
        let select = |at: usize| {
            let select = || ops::select(&values.nodes[at], target_for(ways[at]), is_packed);
            (ways[at] != Way::Host).then(select)?
        };
        let may_fuse = |at: usize| target.fusion && ways[at] == Way::Fused;
        let selector = Selector { values: &values, target, may_fuse: &may_fuse, select: &select };
        let steps = fuse(&selector, stops);
        let bytes = homes::lay_out(&values, &steps);
        let homeless = homes::homeless(&values, &steps, &bytes, &target.facts);
        if homeless.is_empty() {
            break (values, steps, bytes);
        }
        homeless.into_iter().for_each(|at| pinned[at] = true);
    };
    share_scratch(&mut steps);

    let known: HashMap<_, _> = base.uncoupled().map(|step| (step.kept[0], step)).collect();
    let step = |fused: fuse::Step| {
        let fuse::Step { nodes, kept, links, choice, reads, writes } = fused;
        let way = if choice.is_some() { ways[nodes[0]] } else { Way::Host };
        let tensors = reads.iter().map(|(tensor, _)| tensor).chain(&writes);
        let homes: Vec<_> = tensors.filter_map(|it| Some(bytes[values.owner(it)?].start)).collect();
        let same = |old: &&&Arc<Step>| {
            (&old.nodes, &old.kept, old.way, &old.homes, &old.writes, &old.choice)
                == (&nodes, &kept, way, &homes, &writes, &choice)
        };
        known.get(&kept[0]).filter(same).map(|&old| old.clone()).unwrap_or_else(|| {
            let all = Homes { first_slot: values.first_slot, bytes: &bytes };
            let work = choice.as_ref().map(|choice| choice.emit(target_for(way), all));
            let work = work.unwrap_or_default();
            Arc::new(Step {
                nodes,
                kept,
                way,
                work,
                links,
                cars: Vec::new(),
                choice,
                writes,
                homes,
            })
        })
    };
    let value_bytes = bytes.iter().map(|bytes| bytes.end).max().unwrap_or(0);
    Plan { steps: steps.into_iter().map(step).collect(), value_bytes }
}

/// Layers share masks, so they share the launch that finds a mask's visible keys. Products of experts
/// share the one that sorts their choices.
fn share_scratch(steps: &mut [fuse::Step]) {
    const MAX_MASKS: usize = 4;
    let (mut masks, mut choices) = (Vec::<(Tensor, usize)>::new(), None::<(Tensor, usize)>);
    for step in steps {
        match &mut step.choice {
            Some(Choice::Attention(attention)) => {
                if let Some(own) = attention.spanned_mask() {
                    let known = masks.iter().find(|(mask, _)| *mask == own).map(|&(_, at)| at);
                    if known.is_none() && masks.len() == MAX_MASKS {
                        masks.clear();
                    }
                    let free = masks.last().map_or(0, |(mask, at)| at + span_bytes(mask));
                    masks.extend(known.is_none().then_some((own, free)));
                    (attention.spans_at, attention.has_spans) =
                        (known.unwrap_or(free), known.is_some());
                }
            }
            Some(Choice::Products(batch)) => {
                if let Some(own) = batch.sorted_choices() {
                    batch.has_routes = choices.replace(own) == Some(own);
                }
            }
            _ => {}
        }
        let is_changed = |tensor: &Tensor| step.writes.iter().any(|it| it.overlaps(tensor));
        masks.retain(|(mask, _)| !is_changed(mask));
        choices.take_if(|(ids, _)| is_changed(ids));
    }
}
