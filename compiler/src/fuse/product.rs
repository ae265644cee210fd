//! Finds the nodes that go into one batch of products.

use ggbay_core::op::Binary;
use ggbay_core::{DType, Layout, Op, Tensor};

use super::flow::{Draft, Flow, Read, Wanted, same_elements};
use super::inline;
use crate::access::MAX_COUNT;
use crate::ops::Choice;
use crate::ops::elementwise::Gate;
use crate::ops::product::{Batch, Part, Twin};
use crate::ops::rope::Rotation;

const MAX_PARTS: usize = 4;
/// How far ahead other products of the same columns are sought.
const WINDOW: usize = 40;
/// The most that a batch's parameters take: besides its parts, and for each.
const PARAMETER_BYTES: [usize; 2] = [320, 160];
/// Quantized weights beside others are multiplied as floats, which for more bytes than these costs
/// more than a launch.
const MAX_MIXED_BYTES: usize = 8 << 20;

/// A product's node, with its own batch of one part.
type Product<'a> = (usize, &'a Batch);

fn product<'a>(flow: &'a Flow<'_>, at: usize) -> Option<Product<'a>> {
    let is_product = matches!(flow.node(at).op(), Op::MulMat { .. } | Op::MulMatId);
    match (is_product && flow.may_fuse(at)).then(|| flow.choice(at))?? {
        Choice::Products(batch) => Some((at, batch)),
        _ => None,
    }
}

/// The product at `at`, with as much around it as is safe.
pub(super) fn batch(flow: &Flow<'_>, at: usize) -> Result<Option<(Draft, Choice)>, Wanted> {
    let Some(first @ (_, own)) = product(flow, at) else { return Ok(None) };
    let room = flow.target().facts.parameter_bytes.saturating_sub(PARAMETER_BYTES[0]);
    let mut products = vec![first];
    let later = (at + 1..flow.nodes().len()).take(WINDOW);
    for next in later.filter(|&next| flow.node(next).src(1) == Some(own.columns.x)) {
        let is_same_value = flow.producer((next, 1)) == flow.producer((at, 1));
        let fits = |it: &Product<'_>| products.iter().all(|known| are_siblings(known.1, it.1));
        let sibling = product(flow, next).filter(|it| is_same_value && fits(it));
        products.extend(sibling);
    }
    products.truncate((room / PARAMETER_BYTES[1]).clamp(1, MAX_PARTS));

    let counts = (1..=products.len()).rev();
    let mut attempts = counts.flat_map(|count| [(count, true), (count, false)]);
    let found = attempts.find_map(|(count, with_endings)| {
        let (draft, mut batch) = gather(flow, &products[..count], with_endings);
        (flow.may_advance(&draft, at) && order(flow, &draft, &mut batch)).then_some((draft, batch))
    });
    let Some((mut draft, mut batch)) = found else { return Ok(None) };

    let source = flow.producer((at, 1)).filter(|&source| flow.is_waiting(source));
    // Only the columns can be glue. A matrix must be in memory, though they be made of it too.
    let loaded = flow.reads(&draft).into_iter().filter(|read| !is_column(flow, read));
    let mut producers = loaded.filter_map(|read| flow.producer(read.source));
    producers.find(|&it| flow.is_waiting(it)).map_or(Ok(()), |it| Err(Wanted(it)))?;
    if let Some(source) = source.filter(|_| batch.route.stages()) {
        let bytes = room.saturating_sub(batch.parts.len() * PARAMETER_BYTES[1]);
        if let Some((all, prologue)) =
            inline::prologue(flow, (source, batch.columns.x), &draft, bytes)?
        {
            let mut fused = batch.clone();
            fused.columns.prologue = Some(prologue);
            if order(flow, &all, &mut fused) {
                (draft, batch) = (all, fused);
            }
        }
    }
    Ok(Some((draft, Choice::Products(batch.into()))))
}

/// Whether two products can share their columns' staging and a launch.
fn are_siblings(a: &Batch, b: &Batch) -> bool {
    let key = |batch: &Batch| {
        let [_, _, batches @ ..] = batch.parts[0].weights.layout.shape();
        (batch.experts, batches, batch.route)
    };
    let [first, second] = [a, b].map(|batch| batch.parts[0].weights.layout);
    let is_small = |layout: Layout| layout.extent() <= MAX_MIXED_BYTES;
    let are_alike = first.dtype().is_quantized() == second.dtype().is_quantized();
    key(a) == key(b) && (are_alike || (is_small(first) && is_small(second)))
}

fn is_column(flow: &Flow<'_>, read: &Read) -> bool {
    let (at, index) = read.source;
    matches!(flow.node(at).op(), Op::MulMat { .. } | Op::MulMatId) && index == 1
}

/// Whether a batch can bear the overlaps among its nodes. It notes if the columns must be staged first.
fn order(flow: &Flow<'_>, draft: &Draft, batch: &mut Batch) -> bool {
    let is_product = |at: &&usize| matches!(flow.node(**at).op(), Op::MulMat { .. } | Op::MulMatId);
    let first = draft.members.iter().filter(is_product).copied().min().unwrap_or(0);
    // The thread that writes an element is the only one that reads it.
    let is_addend = |read: &Read, writer: usize| {
        let dst = flow.node(writer).dst();
        let mut adding = batch.parts.iter().filter(|part| part.residual == Some(read.tensor));
        read.source.0 == writer
            && same_elements(&read.tensor, &dst)
            && adding.next().is_some_and(|part| part.dst == dst && part.head.is_none())
            && adding.next().is_none()
    };
    // Once an earlier launch has staged the columns, what they are made of may be overwritten.
    let is_staged = |read: &Read, writer: usize| {
        writer >= first && (read.source.0 < first || is_column(flow, read)) && batch.route.stages()
    };
    let lasts = flow.is_orderly(draft, is_addend);
    let is_safe = lasts
        || flow
            .is_orderly(draft, |read, writer| is_addend(read, writer) || is_staged(read, writer));
    batch.columns_last = lasts;
    is_safe
}

/// These products as one batch, with what follows each if `with_endings`.
fn gather(flow: &Flow<'_>, products: &[Product<'_>], with_endings: bool) -> (Draft, Batch) {
    let members: Vec<_> = products.iter().map(|&(at, _)| at).collect();
    let mut draft = Draft { kept: members.clone(), members, ..Draft::default() };
    let mut batch = Batch { parts: Vec::new(), ..products[0].1.clone() };
    let mut tails = Vec::new();
    for &(at, own) in products {
        let mut ending = Ending { flow, batch: &mut batch, draft: &mut draft, part: own.parts[0] };
        let mut tail = at;
        while let Some(next) = with_endings.then(|| ending.take_reader(tail)).flatten() {
            tail = next;
        }
        let part = ending.part;
        batch.parts.push(part);
        tails.push(tail);
    }
    let pairs = (0..tails.len()).flat_map(|gate| (0..tails.len()).map(move |up| [gate, up]));
    let mut pairs = pairs.filter(|_| with_endings && batch.route.stages());
    if let Some((sides, unit, part)) = pairs.find_map(|sides| gate(flow, &batch, &tails, sides)) {
        sides.into_iter().for_each(|side| draft.extend(tails[side], unit));
        batch.parts[sides[0]] = part;
        batch.parts.remove(sides[1]);
    }
    (draft, batch)
}

fn is_dense_f32(tensor: &Tensor) -> bool {
    tensor.layout.dtype() == DType::F32 && tensor.layout.is_contiguous()
}

/// Two parts as one, and the node that joins them, if a gated unit alone reads them.
fn gate(
    flow: &Flow<'_>,
    batch: &Batch,
    tails: &[usize],
    sides: [usize; 2],
) -> Option<([usize; 2], usize, Part)> {
    let [Some((unit, 0)), Some((same, 1))] = sides.map(|side| flow.only_reader(tails[side])) else {
        return None;
    };
    let (kind, dst) = (Gate::of(flow.node(unit).op())?, flow.node(unit).dst());
    let [gate, up] = sides.map(|side| batch.parts[side]);
    let is_plain = |part: &Part| {
        (part.residual, part.head) == (None, None)
            && (part.bias.is_none() || batch.route.has_pairs())
    };
    let fits = unit == same
        && is_dense_f32(&dst)
        && [gate, up].iter().all(is_plain)
        && (gate.bias.is_none() || up.bias.is_none() || gate.by_expert == up.by_expert)
        && (gate.weights.layout, gate.storage) == (up.weights.layout, up.storage);
    let twin = Some(Twin { weights: up.weights, bias: up.bias, gate: kind });
    let by_expert = gate.by_expert || up.by_expert;
    fits.then_some((sides, unit, Part { twin, dst, by_expert, ..gate }))
}

/// Follows one product's results through copies, additions, a rotation and a write to a cache.
struct Ending<'a> {
    flow: &'a Flow<'a>,
    batch: &'a mut Batch,
    draft: &'a mut Draft,
    part: Part,
}

impl Ending<'_> {
    /// Takes in the node that alone reads `tail`, if the kernel can do it.
    fn take_reader(&mut self, tail: usize) -> Option<usize> {
        let Self { flow, batch, draft, part } = self;
        let (next, source) = flow.only_reader(tail)?;
        let (node, side) = (flow.node(next), 1 - source.min(1));
        let (dst, other) = (node.dst(), node.src(side));
        let (has_pairs, is_direct) = (batch.route.has_pairs(), batch.experts.is_none());
        // What is still to be computed is better added where the results are read.
        let is_ready = |index| flow.producer((next, index)).is_none_or(|it| flow.is_finished(it));
        let mut others = (0..node.signature().srcs().len()).filter(|&index| index != source);
        if draft.contains(next) || !others.all(is_ready) || part.ids.is_some() {
            return None;
        }
        let (len, rows) = (part.dst.layout.len(), part.rows());
        let keeps_elements = is_dense_f32(&dst) && dst.layout.len() == len;
        let may_add =
            keeps_elements && part.head.is_none() && other.is_some_and(|it| is_dense_f32(&it));
        match (node.op(), other) {
            (Op::Copy, _) if source == 0 && keeps_elements => {}
            (Op::Binary(Binary::Add), Some(other)) if may_add => {
                // For one column, only a weight is taken for a bias: the kernel is then that for more.
                let is_row = other.layout.shape() == [rows, 1, 1, 1];
                let is_bias = is_row && (other.place.weight || len > rows);
                let role = if is_bias { &mut part.bias } else { &mut part.residual };
                if role.is_some() || !(is_bias || other.layout.len() == len) {
                    return None;
                }
                *role = Some(other);
            }
            (Op::AddId, Some(other))
                if may_add && has_pairs && source == 0 && part.bias.is_none() =>
            {
                let experts = part.weights.layout.shape()[2];
                if node.src(2) != batch.experts || other.layout.shape() != [rows, experts, 1, 1] {
                    return None;
                }
                (part.bias, part.by_expert) = (Some(other), true);
            }
            (Op::Rope(_), _) if has_pairs && is_direct && source == 0 && keeps_elements => {
                let (rotation, [head, heads, _, batches]) =
                    (Rotation::of(node)?, dst.layout.shape());
                let fits = (part.head, head % 2, head * heads, batches) == (None, 0, rows, 1)
                    && batch.rotation.as_ref().is_none_or(|held| *held == rotation);
                (part.head, batch.rotation) = fits.then_some((Some(head), Some(rotation)))?;
            }
            (Op::SetRows, Some(ids)) if has_pairs && is_direct && source == 0 => {
                let layout = dst.layout;
                let fits = layout.dtype().is_float()
                    && layout.has_dense_rows()
                    && layout.strides()[1] <= MAX_COUNT
                    && layout.shape()[2..] == [1, 1]
                    && ids.layout.is_contiguous();
                part.ids = Some(fits.then_some(ids)?);
            }
            _ => return None,
        }
        part.dst = dst;
        draft.extend(tail, next);
        Some(next)
    }
}
