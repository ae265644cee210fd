//! Writes waiting nodes into the glue that needs their values.

use ggbay_core::op::{Binary, Norm};
use ggbay_core::{DType, Op, Tensor};

use super::flow::{Draft, Flow, Read, Wanted, gcd, same_elements};
use super::rules::{domain, is_light, is_movement};
use crate::ops::Choice;
use crate::ops::glue::terms::{Access, Id, Lookup, Term, View};
use crate::ops::glue::walk::{Spacing, Walk, steps};
use crate::ops::glue::{Glue, Stage};
use crate::ops::product::Prologue;
use crate::plan::Cost;

/// The nodes that one expression may visit, tried in turn until its arguments fit.
const BUDGETS: [usize; 3] = [48, 12, 3];
/// How many times over an expression may compute a value, to save a launch.
const MAX_REPEATS: usize = 16;

/// Numbers from this on tell maps that serve no source.
pub(super) const RESULT: usize = 8;

/// How the root of an expression gets to a term.
#[derive(Debug, Clone, Copy)]
pub(super) struct Path {
    /// Four elements at a time.
    pub(super) wide: bool,
    /// Each of the root's elements needs the one of the same number, and no other.
    pub(super) is_same: bool,
    /// Cut into this many equal parts, or a divisor of it, each of the root's needs only the same
    /// part of the term.
    pub(super) parts: usize,
    pub(super) repeats: usize,
}

#[derive(Clone)]
pub(super) struct Builder<'a> {
    pub(super) flow: &'a Flow<'a>,
    pub(super) glue: Glue,
    draft: Draft,
    /// The members that must be stored if others need them later, with their terms.
    shared: Vec<(usize, Id)>,
    /// The rows that its reductions have.
    rows: Option<usize>,
    /// Each map, with the node and the operand that it serves.
    maps: Vec<((usize, usize), Id)>,
    budget: usize,
    /// Waiting nodes that it loads, and those that it must not take in.
    wanted: Vec<usize>,
    barred: &'a [usize],
    /// The sources that a thread reads other than at its own element.
    strays: Vec<(usize, usize)>,
    /// The elements that it loads for each of the root's, leaving weights out.
    loads: usize,
}

impl<'a> Builder<'a> {
    fn new(flow: &'a Flow<'a>, budget: usize, barred: &'a [usize]) -> Self {
        let (glue, draft, shared, maps, wanted, strays) = Default::default();
        Self {
            flow,
            glue,
            draft,
            shared,
            rows: None,
            maps,
            budget,
            wanted,
            barred,
            strays,
            loads: 0,
        }
    }

    /// The map for a walk. Two operands never share one, or programs would differ with sizes that happen
    /// to be equal.
    pub(super) fn map(&mut self, at: (usize, usize), walk: &Walk) -> Id {
        let term = Term::Map(walk.map());
        let known =
            self.maps.iter().find(|&&(node, id)| node == at && self.glue.terms[id - 1] == term);
        if let Some(&(_, id)) = known {
            return id;
        }
        self.glue.terms.push(term);
        self.maps.push((at, self.glue.terms.len()));
        self.glue.terms.len()
    }

    /// The path into a reduction of these rows, if a team of the root has exactly one.
    pub(super) fn in_rows(&mut self, rows: usize, length: usize, path: Path) -> Option<Path> {
        let fits = *self.rows.get_or_insert(rows) == rows
            && path.parts.is_multiple_of(rows)
            && (!path.wide || length.is_multiple_of(4));
        fits.then_some(Path { parts: rows, ..path })
    }

    /// The term for a source, which is `src` or holds it.
    pub(super) fn read(
        &mut self,
        source: (usize, usize),
        src: Tensor,
        walk: Walk,
        path: Path,
    ) -> Option<Id> {
        let producer = self.flow.producer(source);
        let whole = producer.map(|at| self.flow.node(at).dst());
        let whole = whole.filter(|whole| whole.layout.dtype() == src.layout.dtype());
        let start = whole.map_or(0, |whole| src.place.offset - whole.place.offset);
        let within = walk.clone().from(start / src.layout.dtype().block_bytes());
        let len = whole.map_or(walk.len(), |whole| whole.layout.len());
        let is_whole = within.is_whole(len);
        let parts = gcd(path.parts, within.parts(len));

        if let Some(at) = producer.filter(|&at| self.flow.is_waiting(at)) {
            let spacing = if path.wide { within.spacing() } else { Spacing::Same };
            let repeats = path.repeats * walk.len().div_ceil(len);
            let viewed = Path { wide: spacing == Spacing::Dense, is_same: false, parts, repeats };
            let inner = if is_whole { path } else { viewed };
            if whole.is_some() && self.may_inline(at, inner) {
                let before = self.clone();
                match self.inline(at, inner) {
                    Some(of) if is_whole => return Some(of),
                    Some(of) => {
                        let map = self.map(source, &within);
                        return Some(self.glue.add(View { of, spacing: spacing.name(), map }));
                    }
                    // What cannot be done here is best stored with all that is made of it.
                    None if is_whole
                        && before.draft.members.last() != before.draft.kept.first() =>
                    {
                        return None;
                    }
                    None => *self = before,
                }
            }
            self.wanted.push(at);
        }
        self.note(source, if whole.is_some() { parts } else { 1 }, path.is_same && is_whole);
        let is_broadcast = walk.len() > src.layout.len();
        self.loads += usize::from(!src.place.weight && !is_broadcast) * path.repeats;
        let map = self.map(source, &walk);
        Some(self.access(0, src, &walk, map, None, path))
    }

    /// A row of a table for each id. `parts` is how the table falls to the node's elements.
    pub(super) fn look_up(
        &mut self,
        at: usize,
        [table, ids]: [usize; 2],
        [place, index]: [Walk; 2],
        parts: usize,
        path: Path,
    ) -> Option<Id> {
        let node = self.flow.node(at);
        for (source, tensor) in [(table, node.src(table)?), (ids, node.src(ids)?)] {
            let producer = self.flow.producer((at, source));
            self.wanted.extend(producer.filter(|&at| self.flow.is_waiting(at)));
            let whole = producer.map(|at| self.flow.node(at).dst());
            let own = match whole.filter(|whole| whole.place == tensor.place) {
                Some(whole) if source == ids => index.parts(whole.layout.len()),
                Some(whole) if same_elements(&whole, &tensor) => parts,
                _ => 1,
            };
            self.note((at, source), gcd(path.parts, own), false);
        }
        self.loads += path.repeats;
        Some(self.by_ids((at, 0), [node.src(table)?, node.src(ids)?], [place, index], path))
    }

    fn note(&mut self, source: (usize, usize), parts: usize, is_own: bool) {
        self.draft.parts.push((source, parts));
        self.strays.extend((!is_own).then_some(source));
    }

    fn by_ids(
        &mut self,
        (at, of): (usize, Id),
        [table, ids]: [Tensor; 2],
        [place, index]: [Walk; 2],
        path: Path,
    ) -> Id {
        let (map, ids_map) = (self.map((at, RESULT), &place), self.map((at, RESULT + 1), &index));
        let (rows, pitch) = (table.layout.shape()[1], table.layout.strides()[1] as u64);
        let lookup = Lookup { ids_type: ids.layout.dtype(), ids_map, ids: ids.into(), pitch, rows };
        self.access(of, table, &place, map, Some((lookup, index)), path)
    }

    /// Loads a tensor, or stores term `of` in it.
    fn access(
        &mut self,
        of: Id,
        tensor: Tensor,
        walk: &Walk,
        map: Id,
        lookup: Option<(Lookup, Walk)>,
        path: Path,
    ) -> Id {
        let (dtype, (lookup, index)) = (tensor.layout.dtype(), lookup.unzip());
        let pitch = lookup.as_ref().map_or(0, |lookup| lookup.pitch as usize);
        let is_aligned = (tensor.place.offset | pitch).is_multiple_of(4 * dtype.block_bytes());
        let has_one_id = index.is_none_or(|index| index.spacing() == Spacing::Same);
        let spacing = match walk.spacing() {
            _ if !path.wide => Spacing::Same,
            Spacing::Same if has_one_id && of == 0 => Spacing::Same,
            Spacing::Dense if has_one_id && is_aligned => Spacing::Dense,
            _ => Spacing::Apart,
        };
        self.glue.add(Access {
            of,
            dtype,
            spacing: spacing.name(),
            map,
            data: tensor.into(),
            lookup,
        })
    }

    /// Whether each reader may as well compute a value for itself.
    fn is_cheap(&self, at: usize) -> bool {
        let (node, value) = (self.flow.node(at), self.flow.value(at));
        let readers = value.reads.iter().map(|&(reader, index)| (self.flow.node(reader), index));
        let lens = readers.clone().filter_map(|(reader, index)| reader.src(index));
        let (lens, len) = (lens.map(|src| src.layout.len()), node.dst().layout.len());
        let is_product = |op: &Op| matches!(op, Op::MulMat { .. } | Op::MulMatId);
        let is_shared_out = lens.clone().all(|own| own < len) && lens.sum::<usize>() <= len;
        let only_products =
            readers.clone().all(|(reader, index)| is_product(reader.op()) && index == 1);
        is_shared_out
            || (is_movement(node.op()) && value.reads.len() > 1)
            || (value.is_private && (value.reads.len() == 1 || only_products))
    }

    fn may_inline(&self, at: usize, path: Path) -> bool {
        self.flow.node(at).dst().layout.dtype() == DType::F32
            && self.budget > 0
            && path.repeats <= MAX_REPEATS
            && !self.barred.contains(&at)
            && (path.is_same || self.is_cheap(at))
    }

    fn enter(&mut self, at: usize) {
        self.budget = self.budget.saturating_sub(1);
        if !self.draft.contains(at) {
            self.draft.members.push(at);
        }
    }

    fn inline(&mut self, at: usize, path: Path) -> Option<Id> {
        self.enter(at);
        let term = self.term(at, path)?;
        if !self.is_cheap(at) && self.shared.iter().all(|&(known, _)| known != at) {
            self.shared.push((at, term));
        }
        Some(term)
    }

    /// Stores a node's value, which is term `of`.
    fn store(&mut self, at: usize, of: Id, path: Path) -> Option<()> {
        let (node, dst) = (self.flow.node(at), self.flow.node(at).dst());
        let shape = domain(node);
        if let Some(ids) = node.src(1).filter(|_| *node.op() == Op::SetRows) {
            let ([step, _, plane, cube], own) = (steps(&dst.layout), ids.layout.shape());
            let place = Walk::new(shape.into_iter().zip([step, 0, plane, cube]))?;
            let (sizes, steps) = ([shape[1], shape[2], shape[3]], steps(&ids.layout));
            let outer = (0..3).flat_map(|dim| [(own[dim], steps[dim]), (sizes[dim] / own[dim], 0)]);
            let index = Walk::new([(shape[0], 0)].into_iter().chain(outer))?;
            self.wanted.extend(self.flow.producer((at, 1)).filter(|&at| self.flow.is_waiting(at)));
            self.note((at, 1), 1, false);
            self.by_ids((at, of), [dst, ids], [place, index], path);
        } else {
            let walk = Walk::repeating(&dst.layout, shape)?;
            let map = if walk.is_whole(walk.len()) { 0 } else { self.map((at, RESULT), &walk) };
            self.access(of, dst, &walk, map, None, path);
        }
        Some(())
    }

    /// Joins the glue to `draft`, and stores the members that a later step needs.
    fn finish(&mut self, draft: &mut Draft, path: Path) -> Option<()> {
        draft.members.append(&mut self.draft.members);
        let mut shared = std::mem::take(&mut self.shared);
        shared.sort_unstable();
        for (at, term) in shared.into_iter().rev() {
            if !self.flow.completed(draft).contains(&at) {
                self.store(at, term, path)?;
                draft.kept.push(at);
            }
        }
        Some(())
    }

    fn check(&self) -> Result<(), Wanted> {
        self.wanted.first().map_or(Ok(()), |&at| Err(Wanted(at)))
    }
}

fn root_path(len: usize, wide: bool) -> Path {
    Path { wide, is_same: true, parts: len, repeats: 1 }
}

/// A light node with the waiting ones that it reads, if there are any.
pub(super) fn stage(flow: &Flow<'_>, at: usize) -> Result<Option<(Draft, Choice)>, Wanted> {
    let node = flow.node(at);
    let waits = flow.value(at).producers.iter().flatten().any(|&it| flow.is_waiting(it));
    if !is_light(node) || !waits {
        return Ok(None);
    }
    let (len, mut barred) = (domain(node).iter().product::<usize>(), Vec::new());
    let mut budgets = &BUDGETS[..];
    while let [budget, smaller @ ..] = budgets {
        // A concatenation of odd widths is wide in no case.
        let tried =
            [true, false].into_iter().filter(|&wide| !wide || domain(node)[0].is_multiple_of(4));
        let attempt = |wide| {
            let (mut builder, path) = (Builder::new(flow, *budget, &barred), root_path(len, wide));
            builder.draft = Draft::of(at);
            let term = builder.term(at, path)?;
            builder.store(at, term, path)?;
            let mut draft = Draft { kept: vec![at], ..Draft::default() };
            builder.finish(&mut draft, path)?;
            // A team takes one row of the reductions, which a sum may have made a single element.
            let unit = if wide { 4 } else { 1 };
            let is_whole = builder.rows.is_none_or(|rows| (len / rows).is_multiple_of(unit));
            is_whole.then_some((builder, draft, unit))
        };
        // Four elements that are gathered one by one are better off with a thread each.
        let (mut found, gathers) =
            (tried.filter_map(attempt), |it: &Builder<'_>| it.glue.gathers());
        let Some(mut best) = found.next() else { break };
        if gathers(&best.0) {
            let is_alike = |other: &Draft| other.members == best.1.members;
            best = found.find(|other| is_alike(&other.1)).unwrap_or(best);
        }
        let (builder, mut draft, unit) = best;
        builder.check()?;
        if draft.members.len() == 1 {
            break;
        }
        if builder.glue.bytes() + 64 > flow.target().facts.parameter_bytes {
            budgets = smaller;
            continue;
        }
        // A thread may write an element that it alone has read.
        let is_in_place = |read: &Read, writer: usize| {
            let dst = flow.node(writer).dst();
            !builder.strays.contains(&read.source)
                && same_elements(&read.tensor, &dst)
                && *flow.node(writer).op() != Op::SetRows
        };
        if !flow.is_orderly(&draft, is_in_place) {
            let culprit = draft.members.iter().copied().filter(|&member| member != at).min();
            barred.extend(culprit);
            continue;
        }
        let Builder { glue, rows, draft: Draft { parts, .. }, .. } = builder;
        let rows = rows.unwrap_or(len / unit);
        let layouts = flow.reads(&draft).into_iter().map(|read| read.tensor.layout);
        let moved = layouts.map(|layout| layout.len().min(len)).sum::<usize>() + len;
        let cost =
            Cost { sizes: [domain(node)[0], len / domain(node)[0], 0], bytes: 4 * moved, flops: 0 };
        draft.parts = parts;
        return Ok(Some((
            draft,
            Choice::Glue(Stage { glue, rows, length: len / rows, unit, cost }.into()),
        )));
    }
    Ok(None)
}

/// The waiting node `at`, as the columns `x` of the products in `draft`. `bytes` are left for its
/// arguments.
pub(super) fn prologue(
    flow: &Flow<'_>,
    (at, x): (usize, Tensor),
    draft: &Draft,
    bytes: usize,
) -> Result<Option<(Draft, Prologue)>, Wanted> {
    let ([length, ..], path) = (x.layout.shape(), root_path(x.layout.len(), true));
    if !same_elements(&x, &flow.node(at).dst()) || !length.is_multiple_of(32) {
        return Ok(None);
    }
    for budget in BUDGETS {
        let mut builder =
            Builder { rows: Some(x.layout.rows()), ..Builder::new(flow, budget, &[]) };
        let mut eps = None;
        let mut build = || {
            if let Some((norm, side, own)) = weighted_norm(&builder, at, length) {
                [at, norm].into_iter().for_each(|member| builder.enter(member));
                let path = builder.in_rows(x.layout.rows(), length, path)?;
                let normed = builder.whole(norm, 0, path)?;
                let weight = builder.repeated(at, 1 - side, flow.node(at).src(1 - side)?, path)?;
                (builder.glue.squared, eps) = (normed, Some(own));
                builder.glue.result = builder.formula("a * b", [normed, weight], None);
            } else {
                builder.glue.result =
                    builder.may_inline(at, path).then(|| builder.inline(at, path))??;
            }
            let mut all = draft.clone();
            builder.finish(&mut all, path).map(|()| all)
        };
        let Some(all) = build() else { break };
        builder.check()?;
        if builder.glue.bytes() <= bytes {
            let Builder { glue, loads, .. } = builder;
            return Ok(Some((all, Prologue { glue, eps, loads })));
        }
    }
    Ok(None)
}

/// The RMS norm of whole columns that a node multiplies, which side of it that is, and its epsilon,
/// if neither is stored. The norm's factor can then wait for the product's results.
fn weighted_norm(builder: &Builder<'_>, at: usize, length: usize) -> Option<(usize, usize, f32)> {
    let (flow, node) = (builder.flow, builder.flow.node(at));
    let is_norm = |side| {
        let norm = flow.producer((at, side)).filter(|&norm| flow.is_waiting(norm))?;
        let (Op::Norm { kind: Norm::Rms, eps }, dst) =
            (*flow.node(norm).op(), flow.node(norm).dst())
        else {
            return None;
        };
        let fits = flow.only_reader(norm).is_some()
            && dst.layout == node.dst().layout
            && (dst.layout.dtype(), dst.layout.shape()[0]) == (DType::F32, length);
        fits.then_some((norm, side, eps))
    };
    let fits = *node.op() == Op::Binary(Binary::Mul) && builder.is_cheap(at);
    (0..2).filter(|_| fits).find_map(is_norm)
}
