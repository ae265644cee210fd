//! Joins the choices of neighbouring nodes, where one launch gives what they would in order.

mod chain;
mod flow;
mod norm;
mod product;
mod rope;

use flow::{Flow, Fusion, overwrites};
use ggbay_core::{Node, Tensor};

use crate::ops::Choice;
use crate::target::Target;

/// Nodes, and the one choice that computes them.
type Fused = (Fusion, Choice);

/// Nodes in order, and their choice if they have one.
type Step = (Vec<usize>, Option<Choice>);

/// Each is tried on the nodes from one on, and the first that fits takes them.
const RULES: &[fn(&Flow<'_>, usize) -> Option<Fused>] = &[
    product::with_source,
    product::with_siblings,
    rope::with_norm,
    rope::with_readers,
    norm::with_readers,
];

/// The graph's steps in order, as nodes and their choice. A node without one stays alone.
pub(crate) fn fuse(
    nodes: &[Node],
    choices: &[Option<Choice>],
    may_fuse: &[bool],
    target: &Target,
) -> Vec<Step> {
    let mut flow = Flow::new(nodes, choices, may_fuse);
    let mut steps = Vec::new();
    for (at, own) in choices.iter().enumerate() {
        if flow.is_taken(at) {
            continue;
        }
        let fused = flow.choice(at).and_then(|_| RULES.iter().find_map(|rule| rule(&flow, at)));
        let (fusion, choice) = fused.unzip();
        steps.push((
            flow.take(fusion.unwrap_or_else(|| Fusion::of(at))),
            choice.or_else(|| own.clone()),
        ));
    }
    share_spans(nodes, &mut steps);
    chain::join(steps, may_fuse, target)
}

/// Layers share a mask, so they share the launch that finds its visible keys.
fn share_spans(nodes: &[Node], steps: &mut [Step]) {
    let mut known: Option<Tensor> = None;
    for (members, choice) in steps {
        if let Some(Choice::Attention(attention)) = choice
            && let Some(mask) = attention.spanned_mask()
        {
            attention.has_spans = known.replace(mask) == Some(mask);
        }
        known.take_if(|mask| members.iter().any(|&at| overwrites(&nodes[at], mask)));
    }
}
