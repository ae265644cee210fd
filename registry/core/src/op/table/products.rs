//! Products of matrices.

use super::*;

family!(products {
    /// `a[k, m]`, `b[k, n]` to `[m, n]`; `a` is shared by groups of `b` in dimensions 2 and 3.
    MulMat {
        /// Asks for 32-bit sums from backends that would otherwise use 16.
        precise: bool,
    } => {
        name: "MUL_MAT",
        traits: { yields: Yields::Floats, rounds: true },
        // The second word may hint that `a` is a Hadamard matrix.
        slots: |p| p.sums(precise).one_of(&[0, 1]).zero().columns(),
        sources: { a: MATRICES, b: VALUES },
        shape: {
            let (a, b) = (a.shape(), b.shape());
            need(a[0] == b[0], "rows need the same length")?;
            need(repeats(&a[2..], &b[2..]), "the first's batches must divide the second's")?;
            Ok([a[1], b[1], b[2], b[3]])
        },
        stock: |s| s.out() == F32 && multiplies(&a, &b),
        examples: [example(Op::MulMat { precise: false }, &[any(&[K, 8]), of(F32, &[K, 3])])
            .about("weights")],
    }

    /// `experts[k, m, e]`, `b[k, 1 or used, n]`, `ids[used, n]` to `[m, used, n]`.
    /// An id of -1 gives a row of zeros.
    MulMatId => {
        name: "MUL_MAT_ID",
        traits: { yields: Yields::Floats, rounds: true },
        slots: |p| p.sums(&mut false).zero().zero().columns(),
        sources: { experts: MATRICES, b: VALUES, ids: ids(&[(0, 2)], Skips::MinusOne) },
        shape: {
            let (a, b, ids) = (experts.shape(), b.shape(), ids.shape());
            need(a[0] == b[0], "rows need the same length")?;
            need(a[3] == 1 && b[3] == 1 && ids[2..] == [1, 1], "too many dimensions")?;
            need(ids[1] == b[2] && ids[0].is_multiple_of(b[1]), "ids must match the tokens")?;
            Ok([a[1], ids[0], b[2], 1])
        },
        stock: |s| s.out() == F32 && multiplies(&experts, &b) && dense(&ids),
        examples: [example(Op::MulMatId, &[any(&[K, 8, 4]), of(F32, &[K]), of(I32, &[2])])
            .about("experts")],
    }

    /// `a[m, k]`, `b[n, k]` to `[m, n]`: the sum of the outer products of their rows. `a` is shared
    /// as in [`Op::MulMat`].
    OutProd => {
        name: "OUT_PROD",
        traits: { yields: Yields::Floats, rounds: true },
        sources: { a: MATRICES, b: VALUES },
        shape: {
            let (a, b) = (a.shape(), b.shape());
            need(a[1] == b[1], "both need the same number of rows")?;
            need(repeats(&a[2..], &b[2..]), "the first's batches must divide the second's")?;
            Ok([a[0], b[0], b[2], b[3]])
        },
        stock: |s| {
            let typed =
                a.dtype() == F32 || a.dtype().is_quantized() || s.recent && a.dtype() == F16;
            typed && [b.dtype(), s.out()] == [F32; 2] && untransposed(&a)
        },
        examples: [example(Op::OutProd, &[ROWS, of(F32, &[8, 3])]).about("first")],
    }

    /// `a[n, n, ..]`, `b[k, n, ..]` to `x[k, n, ..]`, where row `i` of `b` is the sum over `t <= i`
    /// of `a[t, i]` times row `t` of `x`.
    SolveTri => {
        name: "SOLVE_TRI",
        traits: { yields: Yields::Like(1) },
        sources: { a: Role::Values(Spread::NearIdentity), b: VALUES },
        shape: {
            let [_, n, p, q] = b.shape();
            need(a.shape() == [n, n, p, q], "the first must be square, with the second's rows")?;
            Ok(b.shape())
        },
        stock: |s| s.plain(),
        examples: [example(Op::SolveTri, &[any(&[8, 8]), any(&[3, 8])])],
    }
});

pub(super) const MATRICES: Role = Role::Weights(Spread::UnitRows);

/// Whether ggml takes these weights and columns.
pub(super) fn multiplies(weights: &Layout, columns: &Layout) -> bool {
    let typed = columns.dtype() == F32 || [weights.dtype(), columns.dtype()] == [F16; 2];
    typed && weights.dtype().is_real() && untransposed(weights) && dense(columns)
}
