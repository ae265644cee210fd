//! The shapes that each op needs. What passes here can be indexed without further checks.

mod recurrent;
#[cfg(test)]
mod tests;

use super::{Op, Patch, Rope, RopeMode, Window};
use crate::{DType, Layout};

/// The rule that operands break.
pub(crate) type Verdict = Result<(), &'static str>;

fn need(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

/// Whether `part` repeats a whole number of times in `whole`, over the given dimensions.
fn repeats(part: &[usize], whole: &[usize]) -> bool {
    part.iter().zip(whole).all(|(&p, &w)| w.is_multiple_of(p))
}

fn is_vector(layout: &Layout, dtype: DType, at_least: usize) -> bool {
    layout.dtype() == dtype && layout.is_contiguous() && layout.len() >= at_least
}

/// Splits sources into `R` required and `O` optional ones.
fn operands<const R: usize, const O: usize>(
    srcs: &[Option<Layout>],
) -> Result<([Layout; R], [Option<Layout>; O]), &'static str> {
    need(srcs.len() <= R + O, "too many sources")?;
    let required: Vec<Layout> = srcs.iter().take(R).flatten().copied().collect();
    let required = required.try_into().map_err(|_| "a source is missing")?;
    Ok((required, std::array::from_fn(|i| srcs.get(R + i).copied().flatten())))
}

pub(crate) fn check(op: &Op, dst: &Layout, srcs: &[Option<Layout>]) -> Verdict {
    let out = dst.shape();
    let result_is = |shape: [usize; 4]| need(out == shape, "the result has the wrong shape");
    let holds_indices = |of: &Layout| {
        need(dst.dtype() == DType::I32, "the result must be i32")?;
        need(i32::try_from(of.shape()[0]).is_ok(), "a row is too long for i32 indices")
    };
    let has_type_of = |x: &Layout| need(x.dtype() == dst.dtype(), "all need the same type");
    match op {
        Op::Copy => {
            let ([x], []) = operands(srcs)?;
            need(x.len() == dst.len(), "both sides need the same number of elements")
        }
        Op::Binary(_) => {
            let ([a, b], []) = operands(srcs)?;
            need(repeats(&b.shape(), &a.shape()), "the second must repeat to the first's shape")?;
            result_is(a.shape())
        }
        Op::Unary(_)
        | Op::Scale { .. }
        | Op::Norm { .. }
        | Op::Clamp { .. }
        | Op::LeakyRelu { .. }
        | Op::Xielu { .. }
        | Op::Roll { .. }
        | Op::CumSum
        | Op::DiagMaskInf { .. } => {
            let ([x], []) = operands(srcs)?;
            result_is(x.shape())
        }
        Op::Glu { .. } => {
            let ([gate], [up]) = operands(srcs)?;
            let mut shape = gate.shape();
            match up {
                Some(up) => need(up.shape() == shape, "gate and up need the same shape")?,
                None => shape[0] /= 2,
            }
            result_is(shape)
        }
        Op::MulMat { .. } => {
            let ([a, b], []) = operands(srcs)?;
            let (a, b) = (a.shape(), b.shape());
            need(a[0] == b[0], "rows need the same length")?;
            need(repeats(&a[2..], &b[2..]), "the first's batches must divide the second's")?;
            result_is([a[1], b[1], b[2], b[3]])
        }
        Op::MulMatId => {
            let ([a, b, ids], []) = operands(srcs)?;
            need(ids.dtype() == DType::I32, "ids must be i32")?;
            let (a, b, ids) = (a.shape(), b.shape(), ids.shape());
            need(a[0] == b[0], "rows need the same length")?;
            need(a[3] == 1 && b[3] == 1 && ids[2..] == [1, 1], "too many dimensions")?;
            need(ids[1] == b[2] && ids[0].is_multiple_of(b[1]), "ids must match the tokens")?;
            result_is([a[1], ids[0], b[2], 1])
        }
        Op::GetRows => {
            let ([table, ids], []) = operands(srcs)?;
            need(ids.dtype() == DType::I32, "ids must be i32")?;
            let (table, ids) = (table.shape(), ids.shape());
            need(ids[1..] == [table[2], table[3], 1], "ids must match the table's batches")?;
            result_is([table[0], ids[0], ids[1], ids[2]])
        }
        Op::SetRows => {
            let ([rows, ids], []) = operands(srcs)?;
            need(matches!(ids.dtype(), DType::I32 | DType::I64), "ids must be i32 or i64")?;
            let (rows, ids) = (rows.shape(), ids.shape());
            let matched = ids[0] == rows[1] && ids[3] == 1 && repeats(&ids[1..3], &rows[2..]);
            need(matched, "there must be one id for each row")?;
            result_is([rows[0], out[1], rows[2], rows[3]])
        }
        Op::Rope(rope) => {
            let ([x, positions], [factors]) = operands(srcs)?;
            check_rope(rope, &x, &positions, factors.as_ref())?;
            result_is(x.shape())
        }
        Op::SoftMax { .. } => {
            let ([x], [mask, sinks]) = operands(srcs)?;
            check_scores(x.shape(), mask.as_ref(), sinks.as_ref())?;
            result_is(x.shape())
        }
        Op::FlashAttention(_) | Op::IndexedAttention(_) => {
            let ([q, k, v], [mask, sinks, rows]) = operands(srcs)?;
            let (q, k, v) = (q.shape(), k.shape(), v.shape());
            let indexed = matches!(op, Op::IndexedAttention(_));
            need(indexed || rows.is_none(), "too many sources")?;
            need(!indexed || (rows.is_some() && mask.is_some()), "a source is missing")?;
            let keys = rows.map_or(k[1], |rows| rows.shape()[0]);
            if let Some(rows) = rows {
                let listed = is_vector(&rows, DType::I32, 0) && rows.shape() == [keys, q[3], 1, 1];
                need(listed, "each sequence needs a list of i32 rows")?;
                need([k[3], v[3]] == [1, 1], "all sequences must share the keys and values")?;
            }
            need(q[0] == k[0], "queries and keys need the same head size")?;
            need(k[1] == v[1], "there must be one value for each key")?;
            let grouped = repeats(&k[2..], &q[2..]) && repeats(&v[2..], &q[2..]);
            need(grouped, "key and value heads must divide the query heads")?;
            check_scores([keys, q[1], q[2], q[3]], mask.as_ref(), sinks.as_ref())?;
            result_is([v[0], q[2], q[1], q[3]])
        }
        Op::Fill { .. } => {
            let ([], [like]) = operands(srcs)?;
            result_is(like.map_or(out, |like| like.shape()))
        }
        Op::Arange { start, stop, step } => {
            let ([], []) = operands(srcs)?;
            let count = ((stop - start) / step).ceil();
            need(stop > start && count >= 1.0, "the steps must lead up from start to stop")?;
            result_is([count as usize, 1, 1, 1])
        }
        Op::AddId => {
            let ([x, biases, ids], []) = operands(srcs)?;
            need(ids.dtype() == DType::I32, "ids must be i32")?;
            let (x, biases) = (x.shape(), biases.shape());
            need(biases == [x[0], biases[1], 1, 1], "the biases must be rows of the same length")?;
            need(ids.shape() == [x[1], x[2], 1, 1], "there must be one id for each row")?;
            result_is(x)
        }
        Op::Concat { dim } => {
            let ([a, b], []) = operands(srcs)?;
            has_type_of(&a).and(has_type_of(&b))?;
            let (mut a, b, dim) = (a.shape(), b.shape(), *dim as usize);
            need(dim < 4, "there are only four dimensions")?;
            need((0..4).all(|d| d == dim || a[d] == b[d]), "the other dimensions must agree")?;
            a[dim] += b[dim];
            result_is(a)
        }
        Op::Repeat => {
            let ([x], []) = operands(srcs)?;
            has_type_of(&x)?;
            need(repeats(&x.shape(), &out), "the source must repeat to the result's shape")
        }
        Op::Pad { before, after, circular } => {
            let ([x], []) = operands(srcs)?;
            need(!circular || !x.is_empty() || dst.is_empty(), "there is nothing to wrap around")?;
            result_is(std::array::from_fn(|d| padded(x.shape()[d], before[d], after[d])))
        }
        Op::PadReflect { before, after } => {
            let ([x], []) = operands(srcs)?;
            let [k, n, p, q] = x.shape();
            need((*before.max(after) as usize) < k, "the padding must be shorter than a row")?;
            result_is([padded(k, *before, *after), n, p, q])
        }
        Op::Set(patch) | Op::Acc(patch) => {
            let ([base, part], []) = operands(srcs)?;
            has_type_of(&base).and(has_type_of(&part))?;
            need(base.is_contiguous() && dst.is_contiguous(), "the base must be contiguous")?;
            check_patch(patch, &part, dst)?;
            result_is(base.shape())
        }
        Op::Sum => operands::<1, 0>(srcs).and(result_is([1; 4])),
        Op::SumRows | Op::Mean => {
            let ([x], []) = operands(srcs)?;
            let [_, n, p, q] = x.shape();
            result_is([1, n, p, q])
        }
        Op::ArgMax => {
            let ([x], []) = operands(srcs)?;
            let [k, n, p, q] = x.shape();
            need(k > 0 && [p, q] == [1, 1], "the source must be a matrix with a column")?;
            holds_indices(&x).and(result_is([n, 1, 1, 1]))
        }
        Op::ArgSort { .. } => {
            let ([x], []) = operands(srcs)?;
            holds_indices(&x).and(result_is(x.shape()))
        }
        Op::TopK => {
            let ([x], []) = operands(srcs)?;
            let [k, n, p, q] = x.shape();
            need(out[0] <= k, "a row has fewer elements than are asked for")?;
            holds_indices(&x).and(result_is([out[0], n, p, q]))
        }
        Op::GroupNorm { groups, .. } => {
            let ([x], []) = operands(srcs)?;
            need(*groups > 0, "there must be a group")?;
            result_is(x.shape())
        }
        Op::Im2Col { window, two_d } => {
            let ([kernel, image], []) = operands(srcs)?;
            result_is(unfolded(window, *two_d, kernel.shape(), image.shape())?)
        }
        Op::Pool2d { size, window, .. } => {
            let ([x], []) = operands(srcs)?;
            need(window.dilation == [1, 1], "the dilation must be 1")?;
            let x = x.shape();
            let along = |dim| window.positions(dim, x[dim], size[dim] as usize).ok_or(NO_POSITION);
            result_is([along(0)?, along(1)?, x[2], x[3]])
        }
        Op::Tri(_) => {
            let ([x], []) = operands(srcs)?;
            need(out[0] == out[1], "the matrix must be square")?;
            result_is(x.shape())
        }
        Op::Diag => {
            let ([x], []) = operands(srcs)?;
            let [n, rows, p, q] = x.shape();
            need(rows == 1, "each diagonal must be one row")?;
            result_is([n, n, p, q])
        }
        Op::SolveTri => {
            let ([a, b], []) = operands(srcs)?;
            let [_, n, p, q] = b.shape();
            need(a.shape() == [n, n, p, q], "the first must be square, with the second's rows")?;
            result_is(b.shape())
        }
        Op::SsmConv => result_is(recurrent::conv(srcs)?),
        Op::SsmScan { snapshots } => {
            need(dst.is_contiguous(), "the result must be contiguous")?;
            result_is(recurrent::scan(*snapshots as usize, srcs)?)
        }
        Op::GatedDeltaNet { snapshots } => {
            need(dst.is_contiguous(), "the result must be contiguous")?;
            result_is(recurrent::delta_net(*snapshots as usize, srcs)?)
        }
    }
}

fn check_rope(rope: &Rope, x: &Layout, positions: &Layout, factors: Option<&Layout>) -> Verdict {
    let ([head, _, tokens, _], dims) = (x.shape(), rope.dims as usize);
    let sectioned = !matches!(rope.mode, RopeMode::Normal | RopeMode::Neox);
    let pairs = if rope.mode == RopeMode::Vision { dims } else { dims / 2 };
    need(dims > 0 && dims.is_multiple_of(2), "the rotated dimensions must be even")?;
    let offset = rope.offset as usize;
    need(offset + 2 * pairs <= head, "the rotated dimensions must fit in a head")?;
    need(offset.is_multiple_of(2), "the offset must be even")?;
    need(offset == 0 || rope.mode != RopeMode::Vision, "this mode takes no offset")?;
    need(!sectioned || rope.sections != [0; 4], "this mode needs sections")?;
    let count = tokens.saturating_mul(if sectioned { 4 } else { 1 });
    need(is_vector(positions, DType::I32, count), "each token needs its i32 positions")?;
    need(
        factors.is_none_or(|f| is_vector(f, DType::F32, pairs)),
        "each pair needs an f32 frequency factor",
    )
}

fn check_scores(scores: [usize; 4], mask: Option<&Layout>, sinks: Option<&Layout>) -> Verdict {
    let covers =
        |m: [usize; 4]| m[0] == scores[0] && m[1] >= scores[1] && repeats(&m[2..], &scores[2..]);
    need(mask.is_none_or(|m| covers(m.shape())), "the mask must cover the scores")?;
    need(sinks.is_none_or(|s| is_vector(s, DType::F32, scores[2])), "each head needs an f32 sink")
}

/// Saturates, as other sizes here do: no layout has a dimension of `usize::MAX`.
fn padded(len: usize, before: u32, after: u32) -> usize {
    len.saturating_add(before as usize).saturating_add(after as usize)
}

fn check_patch(patch: &Patch, part: &Layout, whole: &Layout) -> Verdict {
    let (dtype, [s1, s2, s3]) = (part.dtype(), patch.strides);
    need(!dtype.is_quantized(), "a patch cannot be quantized")?;
    let placed = Layout::strided(dtype, part.shape(), [dtype.block_bytes(), s1, s2, s3])
        .map_err(|_| "the patch's strides are not aligned, or too large")?;
    need(patch.offset.is_multiple_of(dtype.alignment()), "the patch's offset is not aligned")?;
    let end = patch.offset.saturating_add(placed.extent());
    need(end <= whole.extent(), "the patch must lie inside the base")
}

const NO_POSITION: &str = "the window needs a stride, and must fit in the padded source";

/// The shape that [`Op::Im2Col`] gives.
fn unfolded(
    window: &Window,
    two_d: bool,
    kernel: [usize; 4],
    image: [usize; 4],
) -> Result<[usize; 4], &'static str> {
    let along = |dim| window.positions(dim, image[dim], kernel[dim]).ok_or(NO_POSITION);
    let channels = if two_d { 2 } else { 1 };
    need(kernel[channels] == image[channels], "kernel and image need the same channels")?;
    if two_d {
        return Ok([kernel[0] * kernel[1] * kernel[2], along(0)?, along(1)?, image[3]]);
    }
    need(image[3] == 1 && window.padding[1] == 0, "a 1-D image has no height")?;
    Ok([kernel[0] * kernel[1], along(0)?, image[2], 1])
}
