//! Ops whose every result depends on a whole row, or more.

family!(reductions {
    /// `x`, each row normalized.
    Norm {
        /// Which norm.
        kind: Norm,
        /// Keeps the divisor from 0.
        eps: f32,
    } => {
        name: match kind {
            Norm::Rms => "RMS_NORM",
            Norm::Layer => "NORM",
            Norm::L2 => "L2_NORM",
        },
        traits: { in_place: 1 },
        slots: |p| p.float(eps, EPSILON),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| eps >= 0.0 && s.all_of(&[F32]) && dense(&x),
        examples: [Norm::Rms, Norm::Layer, Norm::L2]
            .map(|kind| example(Op::Norm { kind, eps: 1e-5 }, &[ROWS])),
    }

    /// `x[w, h, channels, n]`: as [`Norm::Layer`], over each run of `ceil(channels / groups)`
    /// channels.
    GroupNorm {
        /// How many runs there are at most.
        groups: u32,
        /// Keeps the divisor from 0.
        eps: f32,
    } => {
        name: "GROUP_NORM",
        slots: |p| p.int(groups).float(eps, EPSILON),
        sources: { x: VALUES },
        shape: need(groups > 0, "there must be a group").map(|()| x.shape()),
        stock: |s| s.plain(),
        examples: [example(Op::GroupNorm { groups: 2, eps: 1e-5 }, &[any(&[8, 8, 4])])],
    }

    /// `x` to `[1]`: the sum of all elements.
    Sum => {
        name: "SUM",
        sources: { x: VALUES },
        shape: Ok([1; 4]),
        stock: |s| s.plain(),
        examples: [example(Op::Sum, &[ROWS])],
    }

    /// `x[k, ..]` to `[1, ..]`: the sum of each row.
    SumRows => {
        name: "SUM_ROWS",
        sources: { x: VALUES },
        shape: Ok(rows_of(1, &x)),
        stock: |s| s.plain(),
        examples: [example(Op::SumRows, &[ROWS])],
    }

    /// `x[k, ..]` to `[1, ..]`: the mean of each row.
    Mean => {
        name: "MEAN",
        sources: { x: VALUES },
        shape: Ok(rows_of(1, &x)),
        stock: |s| s.plain(),
        examples: [example(Op::Mean, &[ROWS])],
    }

    /// `x`: the running sum along each row, each element included.
    CumSum => {
        name: "CUMSUM",
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.plain(),
        examples: [example(Op::CumSum, &[ROWS])],
    }

    /// `x[k, n]` to i32 `[n]`: where each row is largest; the last such place.
    ArgMax => {
        name: "ARGMAX",
        traits: { yields: Yields::Indices },
        sources: { x: VALUES },
        shape: {
            let [k, n, p, q] = x.shape();
            need(k > 0 && [p, q] == [1, 1], "the source must be a matrix with a column")?;
            Ok([n, 1, 1, 1])
        },
        stock: |s| x.dtype() == F32 && packed(&x),
        examples: [example(Op::ArgMax, &[ROWS])],
    }

    /// `x` to i32: the indices that sort each row. Equal elements come in any order.
    ArgSort {
        /// The largest comes first.
        descending: bool,
    } => {
        name: "ARGSORT",
        traits: { yields: Yields::Indices },
        slots: |p| p.flag(descending),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| x.dtype() == F32 && packed(&x),
        examples: [example(Op::ArgSort { descending: true }, &[ROWS])],
    }

    /// `x[n, ..]` to i32 `[k, ..]`: the indices of each row's `k` largest, in any order.
    TopK => {
        name: "TOP_K",
        traits: { yields: Yields::Indices },
        sources: { x: VALUES },
        shape(asked): {
            need(asked?[0] <= x.shape()[0], "a row has fewer elements than are asked for")?;
            Ok(rows_of(asked?[0], &x))
        },
        stock: |s| x.dtype() == F32 && packed(&x),
        examples: [example(Op::TopK, &[ROWS]).sized([2, 3, 1, 1])],
    }

    /// `a`, `b`, both i32, to i64 `[1]`: in how many places they are equal.
    CountEqual => {
        name: "COUNT_EQUAL",
        traits: { yields: Yields::Count },
        sources: { a: Role::Elements, b: Role::Elements },
        shape: {
            need([a.dtype(), b.dtype()] == [I32; 2], "the sources must be i32")?;
            alike(&[a, b]).map(|_| [1; 4])
        },
        // Its CPU backend finds the wrong rows in a third dimension.
        stock: |s| s.all(packed) && a.shape()[2..] == [1, 1],
        examples: [example(Op::CountEqual, &[of(I32, &[K, 3]); 2])],
    }
});

/// A way to normalize a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// `x / sqrt(mean(x²) + eps)`
    Rms,
    /// `(x - mean) / sqrt(variance + eps)`
    Layer,
    /// `x / max(sqrt(sum(x²)), eps)`
    L2,
}
