//! What has been computed so far, and whether several nodes may become the next step.
//!
//! A step runs some nodes after their turn, and some before it. That is checked against addresses:
//! the values that are not private still lie where the host put them.

use std::cell::OnceCell;

use ggbay_core::{Node, Tensor};

use crate::ops::Choice;
use crate::target::Target;
use crate::values::{Value, Values};

/// A graph, and how each of its nodes would be computed alone.
pub(crate) struct Selector<'a> {
    pub(crate) values: &'a Values,
    pub(crate) target: &'a Target,
    pub(crate) may_fuse: &'a dyn Fn(usize) -> bool,
    pub(crate) select: &'a dyn Fn(usize) -> Option<Choice>,
}

/// Nodes that are computed together.
pub(crate) struct Step {
    /// Their numbers, in order. A cheap node may be part of several steps.
    pub(crate) nodes: Vec<usize>,
    /// Those whose results it stores.
    pub(crate) kept: Vec<usize>,
    /// In a chain, its links in the order that they run.
    pub(crate) links: Vec<Link>,
    pub(crate) choice: Option<Choice>,
    /// What it loads. With each goes a count of equal parts, such that a part of the step's work
    /// reads only the same part of that tensor's producer.
    pub(crate) reads: Vec<(Tensor, usize)>,
    pub(crate) writes: Vec<Tensor>,
}

/// The nodes of a step that has joined a chain, and those of them that it stores.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Link {
    pub(crate) nodes: Vec<usize>,
    pub(crate) kept: Vec<usize>,
}

/// Nodes that are to be one step.
#[derive(Debug, Clone, Default)]
pub(super) struct Draft {
    pub(super) members: Vec<usize>,
    pub(super) kept: Vec<usize>,
    /// A node and its source, with the count of [`Step::reads`] if that is more than 1.
    pub(super) parts: Vec<((usize, usize), usize)>,
}

impl Draft {
    pub(super) fn of(node: usize) -> Self {
        Self { members: vec![node], kept: vec![node], parts: Vec::new() }
    }

    pub(super) fn contains(&self, node: usize) -> bool {
        self.members.contains(&node)
    }

    /// Adds `reader`, whose result is stored in place of that of `producer`.
    pub(super) fn extend(&mut self, producer: usize, reader: usize) {
        self.kept.retain(|&kept| kept != producer);
        if !self.contains(reader) {
            self.members.push(reader);
            self.kept.push(reader);
        }
    }
}

/// A waiting node that must be stored before a step can be made.
#[derive(Debug, Clone, Copy)]
pub(super) struct Wanted(pub(super) usize);

/// One source that a step loads from memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct Read {
    pub(super) source: (usize, usize),
    pub(super) tensor: Tensor,
}

pub(super) struct Flow<'a> {
    selector: &'a Selector<'a>,
    choices: Vec<OnceCell<Option<Choice>>>,
    /// It is stored, or all that read it have run.
    finished: Vec<bool>,
    /// The light nodes whose turn has passed, in order.
    waiting: Vec<usize>,
    pub(super) steps: Vec<Step>,
}

/// Whether two tensors are the same elements in the same order, whatever their shapes.
pub(super) fn same_elements(a: &Tensor, b: &Tensor) -> bool {
    (a.place.slot, a.range(), a.layout.dtype()) == (b.place.slot, b.range(), b.layout.dtype())
        && (a.layout == b.layout || (a.layout.is_contiguous() && b.layout.is_contiguous()))
}

impl<'a> Flow<'a> {
    pub(super) fn new(selector: &'a Selector<'a>) -> Self {
        let count = selector.values.nodes.len();
        let (choices, finished) = (vec![OnceCell::new(); count], vec![false; count]);
        Self { selector, choices, finished, waiting: Vec::new(), steps: Vec::new() }
    }

    pub(super) fn target(&self) -> &'a Target {
        self.selector.target
    }

    pub(super) fn nodes(&self) -> &'a [Node] {
        &self.selector.values.nodes
    }

    pub(super) fn node(&self, at: usize) -> &'a Node {
        &self.nodes()[at]
    }

    pub(super) fn value(&self, at: usize) -> &'a Value {
        &self.selector.values.all[at]
    }

    pub(super) fn producer(&self, (at, index): (usize, usize)) -> Option<usize> {
        *self.value(at).producers.get(index)?
    }

    pub(super) fn choice(&self, at: usize) -> Option<&Choice> {
        self.choices[at].get_or_init(|| (self.selector.select)(at)).as_ref()
    }

    pub(super) fn may_fuse(&self, at: usize) -> bool {
        (self.selector.may_fuse)(at) && !self.finished[at]
    }

    pub(super) fn is_finished(&self, at: usize) -> bool {
        self.finished[at]
    }

    pub(super) fn is_waiting(&self, at: usize) -> bool {
        self.waiting.binary_search(&at).is_ok()
    }

    pub(super) fn oldest(&self) -> Option<usize> {
        self.waiting.first().copied()
    }

    pub(super) fn latest(&self) -> Option<usize> {
        self.waiting.last().copied()
    }

    pub(super) fn postpone(&mut self, at: usize) {
        self.waiting.push(at);
    }

    /// The node and source that alone read a private value, if they read the whole of it.
    pub(super) fn only_reader(&self, at: usize) -> Option<(usize, usize)> {
        let (value, dst) = (self.value(at), self.node(at).dst());
        let [(reader, index)] = value.reads[..] else { return None };
        let is_whole = same_elements(&self.node(reader).src(index)?, &dst);
        (value.is_private && is_whole && self.may_fuse(reader)).then_some((reader, index))
    }

    /// The sources of the members that no member gives.
    pub(super) fn reads(&self, draft: &Draft) -> Vec<Read> {
        let sources =
            |&at: &usize| (0..self.value(at).producers.len()).map(move |index| (at, index));
        let all = draft.members.iter().flat_map(sources);
        let outer =
            all.filter(|&source| self.producer(source).is_none_or(|it| !draft.contains(it)));
        let read = |source: (usize, usize)| {
            Some(Read { source, tensor: self.node(source.0).src(source.1)? })
        };
        outer.filter_map(read).collect()
    }

    fn writes(&self, draft: &Draft) -> Vec<(usize, Tensor)> {
        draft.kept.iter().flat_map(|&at| self.node(at).writes().map(move |it| (at, it))).collect()
    }

    /// Whether the members can run at once. `harmless(read, writer)` says which overlaps of a read
    /// with a later member's result the kernel can bear.
    pub(super) fn is_orderly(
        &self,
        draft: &Draft,
        harmless: impl Fn(&Read, usize) -> bool,
    ) -> bool {
        let (reads, writes) = (self.reads(draft), self.writes(draft));
        writes.iter().all(|&(writer, write)| {
            let bears = |read: &Read| read.source.0 <= writer && harmless(read, writer);
            writes.iter().all(|(other, second)| *other == writer || !second.overlaps(&write))
                && reads.iter().all(|read| !read.tensor.overlaps(&write) || bears(read))
        })
    }

    /// The first of these nodes that must run before some later member does.
    fn obstacle(&self, draft: &Draft, mut others: impl Iterator<Item = usize>) -> Option<usize> {
        let (reads, writes) = (self.reads(draft), self.writes(draft));
        others.find(|&at| {
            let node = self.node(at);
            let changes = |tensor: &Tensor| node.writes().any(|it| it.overlaps(tensor));
            let touches =
                |tensor: &Tensor| changes(tensor) || node.srcs().any(|it| it.overlaps(tensor));
            reads.iter().any(|read| read.source.0 > at && changes(&read.tensor))
                || writes.iter().any(|(writer, write)| *writer > at && touches(write))
        })
    }

    /// Whether the members after `turn` may go ahead of the other nodes between.
    pub(super) fn may_advance(&self, draft: &Draft, turn: usize) -> bool {
        let last = draft.members.iter().copied().fold(turn, usize::max);
        let passed = (turn..last).filter(|&at| !self.finished[at] && !draft.contains(at));
        self.obstacle(draft, passed).is_none()
    }

    /// The members that no later step will need to compute again.
    pub(super) fn completed(&self, draft: &Draft) -> Vec<usize> {
        let mut members = draft.members.clone();
        members.sort_unstable();
        let mut completed = Vec::new();
        for &at in members.iter().rev() {
            let Value { reads, is_private, .. } = self.value(at);
            let has_run =
                |read: &(usize, usize)| self.finished[read.0] || completed.contains(&read.0);
            if draft.kept.contains(&at) || (*is_private && reads.iter().all(has_run)) {
                completed.push(at);
            }
        }
        completed
    }

    /// Checks that the step leaves every waiting node what it needs, and needs none of them.
    pub(super) fn admit(&self, draft: &Draft) -> Result<(), Wanted> {
        let completed = self.completed(draft);
        // The latest comes first, since it may take the others in.
        let staying = self.waiting.iter().rev().copied().filter(|at| !completed.contains(at));
        self.obstacle(draft, staying).map_or(Ok(()), |at| Err(Wanted(at)))
    }

    pub(super) fn take(&mut self, draft: Draft, choice: Option<Choice>) {
        self.completed(&draft).into_iter().for_each(|at| self.finished[at] = true);
        // A node that was computed for one reader may have lost its last with this step.
        for &at in self.waiting.iter().rev() {
            let Value { reads, is_private, .. } = self.value(at);
            let is_spent = *is_private && reads.iter().all(|read| self.finished[read.0]);
            self.finished[at] |= is_spent;
        }
        self.waiting.retain(|&at| !self.finished[at]);
        let parts = |read: Read| {
            let counts = draft.parts.iter().filter(|(source, _)| *source == read.source);
            (read.tensor, counts.map(|&(_, count)| count).reduce(gcd).unwrap_or(1))
        };
        let reads = self.reads(&draft).into_iter().map(parts).collect();
        let writes = self.writes(&draft).into_iter().map(|(_, tensor)| tensor).collect();
        let Draft { members: mut nodes, mut kept, .. } = draft;
        nodes.sort_unstable();
        kept.sort_unstable();
        self.steps.push(Step { nodes, kept, links: Vec::new(), choice, reads, writes });
    }
}

pub(super) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
