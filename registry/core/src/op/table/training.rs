//! Losses, optimizers, and the gradients of ops that need no family's helpers.

use super::*;

family!(training {
    /// `gradient`, `x`: the gradient of [`Unary::Silu`] at `x`.
    SiluBack => {
        name: "SILU_BACK",
        sources: { gradient: VALUES, x: VALUES },
        shape: alike(&[gradient, x]),
        stock: |s| s.all_of(&[F32, F16]) && s.all(packed),
        examples: [example(Op::SiluBack, &[ROWS, ROWS])],
    }

    /// `gradient`, `x`: the gradient of [`Unary::Sigmoid`] at `x`.
    SigmoidBack => {
        name: "SIGMOID_BACK",
        sources: { gradient: VALUES, x: VALUES },
        shape: alike(&[gradient, x]),
        stock: |s| s.all_of(&[F32, F16]) && s.all(packed),
        examples: [example(Op::SigmoidBack, &[ROWS, ROWS])],
    }

    /// `gradient`, `x`: the gradient of [`Norm::Rms`] at `x`.
    RmsNormBack {
        /// That of the norm.
        eps: f32,
    } => {
        name: "RMS_NORM_BACK",
        slots: |p| p.float(eps, EPSILON),
        sources: { gradient: VALUES, x: VALUES },
        shape: alike(&[gradient, x]),
        stock: |s| s.all_of(&[F32]) && s.all(dense),
        examples: [example(Op::RmsNormBack { eps: 1e-5 }, &[ROWS, ROWS])],
    }

    /// `gradient`, `y`: the gradient of the [`Op::SoftMax`] that gave `y`.
    SoftMaxBack {
        /// That of the soft-max.
        scale: f32,
    } => {
        name: "SOFT_MAX_BACK",
        // ALiBi's bias follows, which the gradient does not depend on.
        slots: |p| p.float(scale, MODERATE).hint(),
        sources: { gradient: VALUES, y: SHARES },
        shape: alike(&[gradient, y]),
        stock: |s| s.plain(),
        examples: [example(Op::SoftMaxBack { scale: 0.5 }, &[ROWS, ROWS])],
    }

    /// `x`, cut into tiles of the result's shape, which are added: the gradient of [`Op::Repeat`].
    RepeatBack => {
        name: "REPEAT_BACK",
        sources: { x: VALUES },
        shape(asked): {
            need(repeats(&asked?, &x.shape()), "the result must repeat to the source's shape")?;
            asked
        },
        stock: |s| s.all_of(&[F32]) && dense(&x),
        examples: [example(Op::RepeatBack, &[ROWS]).sized([K / 2, 1, 1, 1])],
    }

    /// `gradient[k, n]`, `ids[n]` to `[k, rows]`: each row is the sum of those whose id names it.
    /// That is the gradient of [`Op::GetRows`].
    GetRowsBack => {
        name: "GET_ROWS_BACK",
        traits: { yields: Yields::Floats },
        sources: { gradient: VALUES, ids: ids(&[(RESULT, 1)], Skips::Nothing) },
        shape(asked): {
            let [k, n, p, q] = gradient.shape();
            need([p, q] == [1, 1] && ids.shape() == [n, 1, 1, 1], "each row needs one id")?;
            Ok([k, asked?[1], 1, 1])
        },
        stock: |s| [F32, F16].contains(&gradient.dtype()) && s.out() == F32 && s.all(packed),
        examples: [example(Op::GetRowsBack, &[ROWS, of(I32, &[3])]).sized([K, 5, 1, 1])],
    }

    /// `logits`, `labels` to `[1]`: the mean over the rows of `-labels · ln(soft_max(logits))`.
    CrossEntropy => {
        name: "CROSS_ENTROPY_LOSS",
        sources: { logits: VALUES, labels: SHARES },
        shape: alike(&[logits, labels]).map(|_| [1; 4]),
        stock: |s| s.plain(),
        examples: [example(Op::CrossEntropy, &[ROWS, ROWS])],
    }

    /// `gradient[1]`, `logits`, `labels`: `(soft_max(logits) - labels) * gradient / rows`. That is
    /// the gradient of [`Op::CrossEntropy`], where each row of labels sums to 1.
    CrossEntropyBack => {
        name: "CROSS_ENTROPY_LOSS_BACK",
        traits: { yields: Yields::Like(1) },
        sources: { gradient: POSITIVE, logits: VALUES, labels: SHARES },
        shape: {
            need(gradient.len() == 1, "the gradient must be one number")?;
            alike(&[logits, labels])
        },
        stock: |s| s.plain(),
        examples: [example(Op::CrossEntropyBack, &[any(&[1]), ROWS, ROWS])],
    }

    /// `w`, `gradient`, `settings[2]`, which are `alpha` and `decay`: `w` becomes
    /// `w * (1 - alpha * decay) - alpha * gradient`. The result must be `w` itself.
    Sgd => {
        name: "OPT_STEP_SGD",
        traits: { in_place: 1 },
        sources: {
            w: Role::Updated(USUAL), gradient: VALUES,
            settings: Role::Values(Spread::Exactly(&[0.25, 0.1])),
        },
        shape: need(settings.len() == 2, "there must be two settings").and(alike(&[w, gradient])),
        stock: |s| s.plain(),
        examples: [example(Op::Sgd, &[ROWS, ROWS, of(F32, &[2])])],
    }

    /// `w`, `gradient`, `m`, `v`, `settings[7]`, which are `alpha`, `beta1`, `beta2`, `eps`,
    /// `decay` and the corrections `c1` and `c2`. The result must be `w` itself, and **`m` and `v`
    /// are overwritten too**: see [`Node::writes`](crate::Node::writes).
    ///
    /// `m` keeps a share `beta1` and takes the rest from the gradient, and `v` likewise from its
    /// square. Then `w` becomes `w * (1 - alpha * decay) - alpha * m * c1 / (sqrt(v * c2) + eps)`.
    AdamW => {
        name: "OPT_STEP_ADAMW",
        traits: { in_place: 1 },
        sources: {
            w: Role::Updated(USUAL), gradient: VALUES, m: Role::Updated(USUAL),
            v: Role::Updated(Spread::Within(0.5, 2.0)),
            settings: Role::Values(Spread::Exactly(&[0.25, 0.8, 0.9, 1e-3, 0.1, 1.5, 2.0])),
        },
        shape: {
            need(settings.len() == 7, "there must be seven settings")?;
            alike(&[w, gradient, m, v])
        },
        stock: |s| s.plain(),
        examples: [example(Op::AdamW, &[ROWS, ROWS, ROWS, ROWS, of(F32, &[7])])],
    }
});

/// Probabilities.
pub(super) const SHARES: Role = within(0.0, 0.1);
