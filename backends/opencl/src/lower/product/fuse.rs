//! Finds the nodes that go into one batch of products.

use ggbay_core::op::Binary;
use ggbay_core::{DType, Op, Tensor};

use super::{Batch, Columns, Part, Prologue, Route, tensor, tiled, vector};
use crate::lower::flow::{Flow, Fusion, same_elements};
use crate::lower::ops::{Rotation, gate_and_up, weighted_rms};
use crate::lower::{Lowering, MAX_COUNT, sources};

/// Q, K and V.
const MAX_PARTS: usize = 3;

/// Lowers the product at `at`, with as much around it as is safe.
pub(in crate::lower) fn emit(lowering: &mut Lowering<'_>, at: usize) {
    let flow = &lowering.flow;
    let [_, x] = sources(flow.node(at));
    let siblings = flow
        .while_unchanged(at, x)
        .filter(|&next| !flow.is_taken(next) && are_siblings(lowering, at, next));
    let products: Vec<_> = [at].into_iter().chain(siblings).take(MAX_PARTS).collect();
    let columns = Columns { x, prologue: Prologue::None };
    let fused = (1..=products.len())
        .rev()
        .any(|count| attempt(lowering, &Fusion::default(), columns, &products[..count]));
    if !fused {
        let batch = plain(lowering, columns, &[at]);
        launch(lowering, &batch, true);
    }
}

/// Lowers the norm or gated unit at `at` as part of the products that read it, if it can be.
pub(in crate::lower) fn absorb_source(lowering: &mut Lowering<'_>, at: usize) -> bool {
    let flow = &lowering.flow;
    let Some((columns, mut fusion, last)) = prologue(flow, at) else { return false };
    let Some(products) = flow.readers(last) else { return false };
    let value = flow.node(last).dst();
    let takes_as_columns = |&reader: &usize| {
        let node = flow.node(reader);
        matches!(node.op(), Op::MulMat { .. } | Op::MulMatId)
            && node
                .src(1)
                .is_some_and(|x| x.overlaps(&value) && x.layout.shape() == columns.x.layout.shape())
    };
    if products.len() > MAX_PARTS
        || !products.iter().all(takes_as_columns)
        || !products[1..].iter().all(|&next| are_siblings(lowering, products[0], next))
        || Route::of(lowering, flow.node(products[0])) == Route::Tiled
    {
        return false;
    }
    products.iter().for_each(|&product| fusion.link(last, product));
    attempt(lowering, &fusion, columns, &products)
}

/// The columns that start at a node, its nodes, and the last of them.
fn prologue(flow: &Flow<'_>, at: usize) -> Option<(Columns, Fusion, usize)> {
    if let Some(norm) = weighted_rms(flow, at) {
        let columns =
            Columns { x: norm.x, prologue: Prologue::Norm { weight: norm.weight, eps: norm.eps } };
        // The weights are read with the strides of the columns.
        return norm.x.layout.has_dense_rows().then_some((columns, norm.fusion, norm.last));
    }
    let node = flow.node(at);
    let (Op::Glu { kind, .. }, Some((x, up))) = (*node.op(), gate_and_up(node)) else {
        return None;
    };
    (x.layout == up.layout)
        .then(|| (Columns { x, prologue: Prologue::Gated { up, kind } }, Fusion::of(at), at))
}

/// Whether two products can share their columns' staging and a launch.
fn are_siblings(lowering: &Lowering<'_>, first: usize, second: usize) -> bool {
    let (a, b) = (lowering.flow.node(first), lowering.flow.node(second));
    let batches =
        |weights: Option<Tensor>| weights.map(|w| [w.layout.shape()[2], w.layout.shape()[3]]);
    std::mem::discriminant(a.op()) == std::mem::discriminant(b.op())
        && (a.src(1), a.src(2)) == (b.src(1), b.src(2))
        && batches(a.src(0)) == batches(b.src(0))
        && Route::of(lowering, a) == Route::of(lowering, b)
}

fn plain(lowering: &Lowering<'_>, columns: Columns, products: &[usize]) -> Batch {
    let first = lowering.flow.node(products[0]);
    let parts = products.iter().map(|&at| {
        let node = lowering.flow.node(at);
        Part::new(sources::<1>(node)[0], node.dst())
    });
    Batch {
        route: Route::of(lowering, first),
        columns,
        parts: parts.collect(),
        experts: first.src(2),
        rotation: None,
    }
}

/// Lowers `products` and the nodes of `before` together, with what follows them if possible.
fn attempt(
    lowering: &mut Lowering<'_>,
    before: &Fusion,
    columns: Columns,
    products: &[usize],
) -> bool {
    [true, false].into_iter().any(|with_epilogues| {
        let mut batch = plain(lowering, columns, products);
        let mut fusion = before.clone();
        products.iter().for_each(|&product| fusion.add(product));
        if with_epilogues && !gate(lowering, &mut batch, &mut fusion, products) {
            for (index, &tail) in products.iter().enumerate() {
                extend(&lowering.flow, &mut batch, &mut fusion, index, tail);
            }
        }

        // The thread that writes an element is the one that reads its addends.
        let is_addend = |read: &Tensor, write: &Tensor| {
            let adds_to_write = |part: &Part| {
                part.dst == *write && [part.bias, part.residual].contains(&Some(*read))
            };
            same_elements(read, write)
                && batch
                    .parts
                    .iter()
                    .filter(|part| [part.bias, part.residual].contains(&Some(*read)))
                    .count()
                    == 1
                && batch.parts.iter().any(adds_to_write)
        };
        // Columns that an earlier launch has staged may be overwritten, if they serve as nothing else.
        let is_staged = |read: &Tensor| {
            let has_other_role = |part: &Part| {
                let roles =
                    [Some(part.weights), part.twin.map(|(twin, _)| twin), part.bias, part.residual];
                roles.iter().flatten().any(|role| role.overlaps(read))
            };
            [Some(columns.x), columns.other()].iter().flatten().any(|staged| staged.overlaps(read))
                && read.layout.dtype().is_float()
                && !batch.parts.iter().any(has_other_role)
        };
        let in_place = lowering.flow.allows(&fusion, is_addend);
        let safe = in_place
            || (batch.route != Route::Tiled
                && lowering
                    .flow
                    .allows(&fusion, |read, write| is_addend(read, write) || is_staged(read)));
        if safe {
            lowering.flow.take(&fusion);
            launch(lowering, &batch, in_place);
        }
        safe
    })
}

/// `columns_last`: the columns are still whole while results are written.
fn launch(lowering: &mut Lowering<'_>, batch: &Batch, columns_last: bool) {
    match batch.route {
        Route::Vector { .. } => vector::emit(lowering, batch, columns_last),
        Route::Tensor { bfloat } => tensor::emit(lowering, batch, bfloat),
        Route::Tiled => tiled::emit(lowering, batch),
    }
}

fn is_dense_f32(tensor: &Tensor) -> bool {
    tensor.layout.dtype() == DType::F32 && tensor.layout.is_contiguous()
}

/// Joins two products into one part, if a gated unit alone reads them.
fn gate(
    lowering: &Lowering<'_>,
    batch: &mut Batch,
    fusion: &mut Fusion,
    products: &[usize],
) -> bool {
    let (flow, &[first, second]) = (&lowering.flow, products) else { return false };
    let (Some((unit, source)), Some((same_unit, _))) =
        (flow.only_reader(first), flow.only_reader(second))
    else {
        return false;
    };
    let (Op::Glu { kind, .. }, dst) = (*flow.node(unit).op(), flow.node(unit).dst()) else {
        return false;
    };
    let (gate, up) = (batch.parts[source % 2].weights, batch.parts[1 - source % 2].weights);
    let fits = unit == same_unit
        && batch.route != Route::Tiled
        && is_dense_f32(&dst)
        && gate.layout == up.layout
        && lowering.storage(&gate, 32) == lowering.storage(&up, 32);
    if fits {
        batch.parts = vec![Part { twin: Some((up, kind)), ..Part::new(gate, dst) }];
        fusion.link(first, unit);
        fusion.link(second, unit);
    }
    fits
}

/// Follows one product's results through additions, a rotation and a write to a cache.
fn extend(flow: &Flow<'_>, batch: &mut Batch, fusion: &mut Fusion, index: usize, mut tail: usize) {
    let one_token = matches!(batch.route, Route::Vector { .. })
        && batch.experts.is_none()
        && batch.result_columns() == 1;
    let part = &mut batch.parts[index];
    while let Some((next, source)) = flow.only_reader(tail) {
        let node = flow.node(next);
        let (dst, Some(other)) = (node.dst(), node.src(1 - source.min(1))) else { return };
        // Another part may have taken the node, as its other operand.
        if fusion.contains(next) {
            return;
        }
        let keeps_elements = is_dense_f32(&dst) && dst.layout.len() == part.dst.layout.len();
        match node.op() {
            Op::Binary(Binary::Add)
                if keeps_elements && is_dense_f32(&other) && part.head.is_none() =>
            {
                if part.bias.is_none() && other.layout.shape() == [part.rows(), 1, 1, 1] {
                    part.bias = Some(other);
                } else if part.residual.is_none() && other.layout.len() == dst.layout.len() {
                    part.residual = Some(other);
                } else {
                    return;
                }
            }
            Op::Rope(_) if one_token && source == 0 && keeps_elements && part.head.is_none() => {
                let ([head, _, tokens, _], rotation) = (dst.layout.shape(), Rotation::of(node));
                if tokens != 1
                    || head % 2 != 0
                    || batch.rotation.is_some_and(|held| Some(held) != rotation)
                {
                    return;
                }
                (part.head, batch.rotation) = (Some(head), rotation);
            }
            Op::SetRows if one_token && source == 0 => {
                let layout = dst.layout;
                if !(layout.dtype().is_float()
                    && layout.has_dense_rows()
                    && layout.strides()[1] <= MAX_COUNT
                    && layout.shape()[2..] == [1, 1]
                    && other.layout.is_contiguous())
                {
                    return;
                }
                part.ids = Some(other);
            }
            _ => return,
        }
        part.dst = dst;
        fusion.link(tail, next);
        if part.ids.is_some() {
            return;
        }
        tail = next;
    }
}
