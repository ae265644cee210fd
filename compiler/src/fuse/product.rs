//! Finds the nodes that go into one batch of products.

use ggbay_core::op::Binary;
use ggbay_core::{DType, Op, Tensor};

use super::Fused;
use super::flow::{Flow, Fusion, same_elements};
use super::norm::weighted_rms;
use crate::access::MAX_COUNT;
use crate::kernel::Scratch;
use crate::ops::Choice;
use crate::ops::elementwise::{Gate, gate_and_up};
use crate::ops::product::{Batch, Columns, Part, Prologue, Route};
use crate::ops::rope::Rope;

/// Q, K and V.
const MAX_PARTS: usize = 3;
/// Half of the least that one allocation may hold. Beside larger results, a launch is nothing.
const MAX_HELD_BYTES: usize = 64 << 20;

/// A product's node, with its own batch of one part.
type Product<'a> = (usize, &'a Batch);

fn product<'a>(flow: &Flow<'a>, at: usize) -> Option<Product<'a>> {
    match flow.choice(at)? {
        Choice::Products(batch) => Some((at, batch)),
        _ => None,
    }
}

/// The product at `at`, with as much around it as is safe.
pub(super) fn with_siblings(flow: &Flow<'_>, at: usize) -> Option<Fused> {
    let first @ (_, batch) = product(flow, at)?;
    let later = flow.while_unchanged(at, batch.columns.x).filter_map(|next| product(flow, next));
    let siblings = later.filter(|(_, next)| are_siblings(batch, next));
    let products: Vec<_> = [first].into_iter().chain(siblings).take(MAX_PARTS).collect();
    let mut counts = (1..=products.len()).rev();
    counts.find_map(|count| attempt(flow, &Fusion::default(), batch.columns, &products[..count]))
}

/// The norm or gated unit at `at`, as part of the products that read it.
pub(super) fn with_source(flow: &Flow<'_>, at: usize) -> Option<Fused> {
    let (columns, mut fusion, last) = prologue(flow, at)?;
    let readers = flow.readers(last)?.into_iter().map(|reader| product(flow, reader));
    let (products, value) = (readers.collect::<Option<Vec<_>>>()?, flow.node(last).dst());
    let (_, first) = products[0];
    let fits = products.len() <= MAX_PARTS
        && products.iter().all(|(_, next)| are_siblings(first, next))
        && first.columns.x.overlaps(&value)
        && first.columns.x.layout.shape() == columns.x.layout.shape()
        && first.route != Route::Tiled;
    products.iter().for_each(|&(product, _)| fusion.link(last, product));
    fits.then(|| attempt(flow, &fusion, columns, &products))?
}

/// The columns that start at a node, its nodes, and the last of them.
fn prologue(flow: &Flow<'_>, at: usize) -> Option<(Columns, Fusion, usize)> {
    if let Some(norm) = weighted_rms(flow, at) {
        let columns =
            Columns { x: norm.x, prologue: Prologue::Norm { weight: norm.weight, eps: norm.eps } };
        // The weights are read with the strides of the columns.
        return norm.x.layout.has_dense_rows().then_some((columns, norm.fusion, norm.last));
    }
    let (gate, (x, up)) = (Gate::of(flow.node(at).op())?, gate_and_up(flow.node(at))?);
    let columns = Columns { x, prologue: Prologue::Gated { up, gate } };
    (x.layout == up.layout).then(|| (columns, Fusion::of(at), at))
}

/// Whether two products can share their columns' staging and a launch.
fn are_siblings(a: &Batch, b: &Batch) -> bool {
    let [a, b] = [a, b].map(|batch| {
        let [_, _, batches @ ..] = batch.parts[0].weights.layout.shape();
        (batch.columns.x, batch.experts, batches, batch.route)
    });
    a == b
}

/// `products` and the nodes of `before` together, with what follows them if possible.
fn attempt(
    flow: &Flow<'_>,
    before: &Fusion,
    columns: Columns,
    products: &[Product<'_>],
) -> Option<Fused> {
    let (first, last) = (products[0].1, products[products.len() - 1].0);
    [(true, false), (true, true), (false, false)].into_iter().find_map(
        |(with_epilogues, defers)| {
            let parts = products.iter().map(|(_, own)| own.parts[0]).collect();
            let mut batch = Batch { columns, parts, ..first.clone() };
            let mut fusion = before.clone();
            products.iter().for_each(|&(product, _)| fusion.add(product));
            if with_epilogues && gate(flow, &mut batch, &mut fusion, products).is_none() {
                for (index, &(tail, _)) in products.iter().enumerate() {
                    let tail = extend(flow, &mut batch, &mut fusion, index, tail);
                    if defers {
                        defer_rotation(flow, &mut batch, &mut fusion, (index, tail), last);
                    }
                }
            }
            batch.columns_last = flow.allows(&fusion, |read, write| is_addend(&batch, read, write));
            let harmless = |read: &Tensor, write: &Tensor| {
                is_addend(&batch, read, write) || is_staged(&batch, read)
            };
            let safe = batch.columns_last
                || (batch.route != Route::Tiled && flow.allows(&fusion, harmless));
            safe.then(|| (fusion, Choice::Products(batch.into())))
        },
    )
}

/// Whether the thread that writes an element is the only one that reads it, as an addend.
fn is_addend(batch: &Batch, read: &Tensor, write: &Tensor) -> bool {
    let mut adding =
        batch.parts.iter().filter(|part| [part.bias, part.residual].contains(&Some(*read)));
    same_elements(read, write)
        && adding.next().is_some_and(|part| part.dst == *write)
        && adding.next().is_none()
}

/// Whether a tensor serves only to make the columns. Once an earlier launch has staged those, it
/// may be overwritten.
fn is_staged(batch: &Batch, read: &Tensor) -> bool {
    let has_other_role = |part: &Part| {
        let roles = [Some(part.weights), part.twin.map(|(twin, _)| twin), part.bias, part.residual];
        roles.iter().flatten().any(|role| role.overlaps(read))
    };
    batch.columns.inputs().any(|input| input.overlaps(read))
        && read.layout.dtype().is_float()
        && !batch.parts.iter().any(has_other_role)
}

fn is_dense_f32(tensor: &Tensor) -> bool {
    tensor.layout.dtype() == DType::F32 && tensor.layout.is_contiguous()
}

/// Joins two products into one part, if a gated unit alone reads them.
fn gate(
    flow: &Flow<'_>,
    batch: &mut Batch,
    fusion: &mut Fusion,
    products: &[Product<'_>],
) -> Option<()> {
    let &[(first, _), (second, _)] = products else { return None };
    let ((unit, source), (same_unit, _)) = (flow.only_reader(first)?, flow.only_reader(second)?);
    let (kind, dst) = (Gate::of(flow.node(unit).op())?, flow.node(unit).dst());
    let (gate, up) = (batch.parts[source % 2], batch.parts[1 - source % 2]);
    let fits = unit == same_unit
        && batch.route != Route::Tiled
        && is_dense_f32(&dst)
        && (gate.weights.layout, gate.storage) == (up.weights.layout, up.storage);
    fits.then(|| {
        batch.parts = vec![Part { twin: Some((up.weights, kind)), dst, ..gate }];
        fusion.link(first, unit);
        fusion.link(second, unit);
    })
}

/// Follows one product's results through copies, additions, a rotation and a write to a cache.
/// Gives the last of its nodes.
fn extend(
    flow: &Flow<'_>,
    batch: &mut Batch,
    fusion: &mut Fusion,
    index: usize,
    mut tail: usize,
) -> usize {
    let one_token = matches!(batch.route, Route::Vector { .. })
        && batch.experts.is_none()
        && batch.result_columns() == 1;
    let part = &mut batch.parts[index];
    while let Some((next, source)) = flow.only_reader(tail) {
        let node = flow.node(next);
        let (dst, other) = (node.dst(), node.src(1 - source.min(1)));
        // Another part may have taken the node, as its other operand.
        if fusion.contains(next) {
            break;
        }
        let keeps_elements = is_dense_f32(&dst) && dst.layout.len() == part.dst.layout.len();
        match (node.op(), other) {
            (Op::Copy, _) if source == 0 && keeps_elements => {}
            (Op::Binary(Binary::Add), Some(other))
                if keeps_elements && is_dense_f32(&other) && part.head.is_none() =>
            {
                if part.bias.is_none() && other.layout.shape() == [part.rows(), 1, 1, 1] {
                    part.bias = Some(other);
                } else if part.residual.is_none() && other.layout.len() == dst.layout.len() {
                    part.residual = Some(other);
                } else {
                    break;
                }
            }
            (Op::Rope(_), _)
                if one_token && source == 0 && keeps_elements && part.head.is_none() =>
            {
                let Some(Choice::Rope(rope)) = flow.choice(next) else { break };
                let [head, _, tokens, _] = dst.layout.shape();
                if tokens != 1
                    || head % 2 != 0
                    || batch.rotation.as_ref().is_some_and(|held| *held != rope.rotation)
                {
                    break;
                }
                (part.head, batch.rotation) = (Some(head), Some(rope.rotation.clone()));
            }
            (Op::SetRows, Some(other)) if one_token && source == 0 => {
                let layout = dst.layout;
                if !(layout.dtype().is_float()
                    && layout.has_dense_rows()
                    && layout.strides()[1] <= MAX_COUNT
                    && layout.shape()[2..] == [1, 1]
                    && other.layout.is_contiguous())
                {
                    break;
                }
                part.ids = Some(other);
            }
            _ => break,
        }
        part.dst = dst;
        fusion.link(tail, next);
        tail = next;
        if part.ids.is_some() {
            break;
        }
    }
    tail
}

/// Takes in a rotation of a part's results that comes before the `last` product. Hosts give that
/// product the memory which the rotation has read, so the results go to scratch memory instead.
fn defer_rotation(
    flow: &Flow<'_>,
    batch: &mut Batch,
    fusion: &mut Fusion,
    (index, tail): (usize, usize),
    last: usize,
) -> Option<()> {
    let (next, 0) = flow.only_reader(tail).filter(|&(next, _)| next < last)? else { return None };
    let Choice::Rope(rope) = flow.choice(next)? else { return None };
    let mut x = Scratch::work_as(rope.x.layout);
    x.place.offset = batch.held_bytes();
    let part = &mut batch.parts[index];
    let fits = part.ids.is_none()
        && part.head.is_none()
        && is_dense_f32(&x)
        && x.range().end <= MAX_HELD_BYTES;
    fits.then(|| {
        part.dst.place = x.place;
        batch.deferred.push(Rope { x, ..*rope.clone() });
        fusion.link(tail, next);
    })
}
