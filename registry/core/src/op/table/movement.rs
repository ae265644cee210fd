//! Ops that put elements elsewhere.

use super::*;

family!(movement {
    /// `x`, converted to the result's type. Elements are paired in order, so shapes may differ.
    Copy => {
        name: "CPY",
        traits: { also: &["CONT", "DUP"], repeated_in: Some(1) },
        sources: { x: Role::Elements },
        shape(asked): {
            let shape = asked.unwrap_or(x.shape());
            let len = shape.into_iter().fold(1, usize::saturating_mul);
            need(x.len() == len, "both sides need the same number of elements")?;
            Ok(shape)
        },
        stock: |s| match (x.dtype(), s.out()) {
            (from, to) if from.is_quantized() => {
                [from, F32].contains(&to) && packed(&x) && packed(&s.dst)
            }
            (from, to) if to.is_quantized() => {
                let whole = x.shape()[0].is_multiple_of(to.block_len());
                (from == F32 || s.recent && from.is_float()) && whole && dense(&x) && packed(&s.dst)
            }
            (F32, I32) | (I32, F32) => packed(&x) && packed(&s.dst),
            (from, to) => from == to || (from.is_real() && to.is_real()),
        },
        examples: [
            example(Op::Copy, &[ROWS]).giving(F32).about("to f32"),
            example(Op::Copy, &[of(F32, &[K, 3])]).giving_any().about("from f32"),
            example(Op::Copy, &[ROWS]).about("unchanged"),
        ],
    }

    /// `table[k, rows, p, q]`, `ids[n, p, q]` to `[k, n, p, q]`.
    GetRows => {
        name: "GET_ROWS",
        traits: { yields: Yields::Decoded },
        sources: { table: Role::Elements, ids: ids(&[(0, 1)], Skips::Nothing) },
        shape: {
            let (table, ids) = (table.shape(), ids.shape());
            need(ids[1..] == [table[2], table[3], 1], "ids must match the table's batches")?;
            Ok([table[0], ids[0], ids[1], ids[2]])
        },
        stock: |s| dense(&table) && (table.dtype().is_real() && s.out() == F32 || s.all_of(&[I32])),
        examples: [example(Op::GetRows, &[ROWS, of(I32, &[2])]).giving(F32).about("table")],
    }

    /// `rows[k, n, p, q]`, `ids[n, ..]`: writes those rows of the result and keeps the others.
    SetRows => {
        name: "SET_ROWS",
        traits: { partial: true, repeated_in: Some(2) },
        sources: { rows: Role::Elements, ids: wide_ids(&[(RESULT, 1)]) },
        shape(asked): {
            let (rows, ids) = (rows.shape(), ids.shape());
            let matched = ids[0] == rows[1] && ids[3] == 1 && repeats(&ids[1..3], &rows[2..]);
            need(matched, "there must be one id for each row")?;
            Ok([rows[0], asked?[1], rows[2], rows[3]])
        },
        stock: |s| {
            let typed = rows.dtype() == F32 || (s.recent && rows.dtype().is_float());
            typed && s.out().is_real() && dense(&rows) && dense(&s.dst)
        },
        examples: [example(Op::SetRows, &[of(F32, &[K, 3]), of(I64, &[3])])
            .sized([K, 5, 1, 1])
            .giving_any()
            .about("cache")],
    }

    /// `a`, `b`, of the result's type, one after the other.
    Concat {
        /// The dimension that grows, 0 to 3.
        dim: u32,
    } => {
        name: "CONCAT",
        traits: { yields: Yields::Same },
        slots: |p| p.int(dim),
        sources: { a: Role::Elements, b: Role::Elements },
        shape: {
            let (mut a, b, dim) = (a.shape(), b.shape(), dim as usize);
            need(dim < 4, "there are only four dimensions")?;
            need((0..4).all(|d| d == dim || a[d] == b[d]), "the other dimensions must agree")?;
            a[dim] += b[dim];
            Ok(a)
        },
        stock: |s| {
            s.all_of(&[F32, F16, BF16, I32]) && s.all(dense) || s.recent && s.all(packed)
        },
        examples: [example(Op::Concat { dim: 1 }, &[ROWS, any(&[K, 2])])],
    }

    /// `x`, of the result's type, tiled to the result's shape.
    Repeat => {
        name: "REPEAT",
        traits: { yields: Yields::Same },
        sources: { x: Role::Elements },
        shape(asked): {
            need(repeats(&x.shape(), &asked?), "the source must repeat to the result's shape")?;
            asked
        },
        stock: |s| s.all_of(&[F32, F16, BF16, I16, I32]) && dense(&x),
        examples: [example(Op::Repeat, &[ROWS]).sized([2 * K, 6, 1, 1])],
    }

    /// `x`, with zeros around it.
    Pad {
        /// Elements added at the start of each dimension.
        before: [u32; 4],
        /// Elements added at the end of each dimension.
        after: [u32; 4],
        /// `x` wraps around in place of the zeros.
        circular: bool,
    } => {
        name: "PAD",
        slots: |p| {
            let pairs = before.iter_mut().zip(after);
            pairs.fold(p, |p, (before, after)| p.int(before).int(after)).flag(circular)
        },
        sources: { x: VALUES },
        shape: {
            let shape: Shape = std::array::from_fn(|d| padded(x.shape()[d], before[d], after[d]));
            let fits = !circular || !x.is_empty() || shape.contains(&0);
            need(fits, "there is nothing to wrap around")?;
            Ok(shape)
        },
        stock: |s| s.plain(),
        examples: [
            example(Op::Pad { before: [0; 4], after: [0, 1, 0, 0], circular: false }, &[ROWS]),
        ],
    }

    /// `x`, each row mirrored about its ends: `[a, b, c]` to `[b, a, b, c, b]`.
    PadReflect {
        /// Elements added at the start; fewer than a row has.
        before: u32,
        /// Elements added at the end; fewer than a row has.
        after: u32,
    } => {
        name: "PAD_REFLECT_1D",
        slots: |p| p.int(before).int(after),
        sources: { x: VALUES },
        shape: {
            let len = x.shape()[0];
            need((before.max(after) as usize) < len, "the padding must be shorter than a row")?;
            Ok(rows_of(padded(len, before, after), &x))
        },
        stock: |s| s.plain(),
        examples: [example(Op::PadReflect { before: 3, after: 1 }, &[ROWS])],
    }

    /// `x`, with element `i` moved to `i + shift`, wrapping around.
    Roll {
        /// The move along each dimension.
        shift: [i32; 4],
    } => {
        name: "ROLL",
        slots: |p| p.ints(shift),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| {
            s.plain() && shift.iter().zip(x.shape()).all(|(by, n)| (by.unsigned_abs() as usize) < n)
        },
        examples: [example(Op::Roll { shift: [1, -1, 0, 0] }, &[ROWS])],
    }

    /// `base`, `part`: `base` with a patch replaced by `part`. The result may be `base` itself.
    Set(patch: Patch) => {
        name: "SET",
        traits: { yields: Yields::Same, contiguous: true },
        slots: |p| p.ints(&mut patch.strides).int(&mut patch.offset).in_place(),
        sources: { base: Role::Elements, part: Role::Elements },
        shape: patched(&base, &part, &patch),
        stock: |s| s.all_of(&[F32, I32]) && s.all(packed),
        examples: [example(Op::Set(Patch::new([0; 3], 0)), &[any(&[K]), any(&[K])])],
    }

    /// `base`, `part`: `base` with `part` added to a patch. The result may be `base` itself.
    Acc(patch: Patch) => {
        name: "ACC",
        traits: { yields: Yields::Same, contiguous: true },
        slots: |p| p.ints(&mut patch.strides).int(&mut patch.offset).in_place(),
        sources: { base: VALUES, part: VALUES },
        shape: patched(&base, &part, &patch),
        stock: |s| s.plain(),
        examples: [example(Op::Acc(Patch::new([0; 3], 0)), &[any(&[K]), any(&[K])])],
    }

    /// `x[n, n, ..]`, with zeros outside the triangle.
    Tri(part: Triangle) => {
        name: "TRI",
        slots: |p| {
            use Triangle::*;
            p.choice(part, &[(0, UpperDiag), (1, Upper), (2, LowerDiag), (3, Lower)])
        },
        sources: { x: VALUES },
        shape: need(x.shape()[0] == x.shape()[1], "the matrix must be square").map(|()| x.shape()),
        stock: |s| s.floats_or(&[F32]) && packed(&x),
        examples: [example(Op::Tri(Triangle::Lower), &[any(&[8, 8])])],
    }

    /// `x[n, 1, ..]` to `[n, n, ..]`: on the diagonal, with zeros elsewhere.
    Diag => {
        name: "DIAG",
        sources: { x: VALUES },
        shape: {
            let [n, rows, p, q] = x.shape();
            need(rows == 1, "each diagonal must be one row")?;
            Ok([n, n, p, q])
        },
        stock: |s| s.plain(),
        examples: [example(Op::Diag, &[any(&[8, 1, 2])])],
    }

    /// `x`, with minus infinity where `column > row + past`.
    DiagMaskInf {
        /// The columns that every row keeps beyond its own.
        past: u32,
    } => {
        name: "DIAG_MASK_INF",
        traits: { in_place: 1 },
        slots: |p| p.int(past),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.plain(),
        examples: [example(Op::DiagMaskInf { past: 0 }, &[ROWS])],
    }

    /// `x`, unchanged, after a wait. It serves to test schedulers.
    Sleep {
        /// How long to wait: a second at most.
        microseconds: u32,
    } => {
        name: "SLEEP",
        traits: { yields: Yields::Same, in_place: 1 },
        slots: |p| p.int(microseconds),
        sources: { x: Role::Elements },
        shape: need(microseconds <= 1_000_000, "the wait is too long").map(|()| x.shape()),
        // ggml's only waits, and leaves a result elsewhere unwritten. So it has no `stock`.
        examples: [example(Op::Sleep { microseconds: 10 }, &[ROWS])],
    }
});

/// The part of a square matrix to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// `column >= row`
    UpperDiag,
    /// `column > row`
    Upper,
    /// `column <= row`
    LowerDiag,
    /// `column < row`
    Lower,
}

/// Where one tensor lies within a contiguous other. Its rows are densely packed there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Patch {
    /// Bytes from one step to the next along dimensions 1, 2 and 3.
    pub strides: [usize; 3],
    /// Bytes before its first element.
    pub offset: usize,
}

impl Patch {
    /// The patch with these strides at this offset, in bytes.
    pub const fn new(strides: [usize; 3], offset: usize) -> Self {
        Self { strides, offset }
    }
}

/// Saturates, as other sizes here do: no layout has a dimension of `usize::MAX`.
pub(super) fn padded(len: usize, before: u32, after: u32) -> usize {
    len.saturating_add(before as usize).saturating_add(after as usize)
}

pub(super) fn patched(base: &Layout, part: &Layout, patch: &Patch) -> Rule<Shape> {
    let (dtype, [s1, s2, s3]) = (part.dtype(), patch.strides);
    need(base.is_contiguous(), "the base must be contiguous")?;
    need(!dtype.is_quantized(), "a patch cannot be quantized")?;
    let placed = Layout::strided(dtype, part.shape(), [dtype.block_bytes(), s1, s2, s3])
        .map_err(|_| "the patch's strides are not aligned, or too large")?;
    need(patch.offset.is_multiple_of(dtype.alignment()), "the patch's offset is not aligned")?;
    let end = patch.offset.saturating_add(placed.extent());
    need(end <= base.extent(), "the patch must lie inside the base")?;
    Ok(base.shape())
}
