//! Ops whose result is inferred: any op, and the usual ones by name.

use ggbay_core::__private::{check_types, infer, traits, updates_first};
use ggbay_core::op::{Attention, Binary, Glu, Norm, Rope, Unary};
use ggbay_core::{DType, Error, Layout, Op, Result};

use super::{GraphBuilder, Value};

impl GraphBuilder {
    /// Adds any op, with a result that follows from its sources. An absent source is `None`.
    ///
    /// An optimizer's step writes into its first source, and returns that.
    ///
    /// ```
    /// # use ggbay_core::{DType, Op, op::Window};
    /// # let g = ggbay_runtime::GraphBuilder::new();
    /// let kernel = g.input("kernel", DType::F16, &[3, 3, 4, 16])?;
    /// let image = g.input("image", DType::F32, &[64, 64, 4])?;
    /// let halving = Op::Conv2d(Window::new([2, 2], [1, 1], [1, 1]));
    /// assert_eq!(g.op(halving, &[Some(kernel), Some(image)])?.shape(), [32, 32, 16, 1]);
    /// # Ok::<(), ggbay_core::Error>(())
    /// ```
    pub fn op(&self, op: Op, srcs: &[Option<Value>]) -> Result<Value> {
        self.inferred(op, None, srcs)
    }

    /// As [`GraphBuilder::op`], for an op whose sources leave sizes open, such as [`Op::Repeat`] or
    /// the `k` of [`Op::TopK`]. Those are taken from `dims`, and the others are inferred.
    pub fn op_sized(&self, op: Op, dims: &[usize], srcs: &[Option<Value>]) -> Result<Value> {
        self.inferred(op, Some(Layout::new(DType::I8, dims)?.shape()), srcs)
    }

    /// `a + b`, with `b` repeated to the shape of `a`.
    pub fn add(&self, a: Value, b: Value) -> Result<Value> {
        self.op(Op::Binary(Binary::Add), &[Some(a), Some(b)])
    }

    /// `a - b`, with `b` repeated to the shape of `a`.
    pub fn sub(&self, a: Value, b: Value) -> Result<Value> {
        self.op(Op::Binary(Binary::Sub), &[Some(a), Some(b)])
    }

    /// `a * b`, with `b` repeated to the shape of `a`.
    pub fn mul(&self, a: Value, b: Value) -> Result<Value> {
        self.op(Op::Binary(Binary::Mul), &[Some(a), Some(b)])
    }

    /// `a / b`, with `b` repeated to the shape of `a`.
    pub fn div(&self, a: Value, b: Value) -> Result<Value> {
        self.op(Op::Binary(Binary::Div), &[Some(a), Some(b)])
    }

    /// `x * scale`.
    pub fn scale(&self, x: Value, scale: f32) -> Result<Value> {
        self.op(Op::Scale { scale, bias: 0.0 }, &[Some(x)])
    }

    /// A function of each element.
    pub fn unary(&self, kind: Unary, x: Value) -> Result<Value> {
        self.op(Op::Unary(kind), &[Some(x)])
    }

    /// Each row, normalized.
    pub fn norm(&self, kind: Norm, x: Value, eps: f32) -> Result<Value> {
        self.op(Op::Norm { kind, eps }, &[Some(x)])
    }

    /// `activation(gate) * up`. Without `up`, each row of `gate` holds both, gate first.
    pub fn glu(&self, kind: Glu, gate: Value, up: Option<Value>) -> Result<Value> {
        self.op(Op::Glu { kind, swapped: false }, &[Some(gate), up])
    }

    /// The soft-max of each row of `x * scale + mask`.
    pub fn soft_max(&self, x: Value, mask: Option<Value>, scale: f32) -> Result<Value> {
        self.op(Op::SoftMax { scale, max_bias: 0.0 }, &[Some(x), mask])
    }

    /// The rotary embedding of `x[head, heads, tokens]`, with optional frequency factors.
    pub fn rope(
        &self,
        rope: Rope,
        x: Value,
        positions: Value,
        factors: Option<Value>,
    ) -> Result<Value> {
        self.op(Op::Rope(rope), &[Some(x), Some(positions), factors])
    }

    /// The dot product of each row of `a[k, m]` with each row of `b[k, n]`, as F32 `[m, n]`.
    pub fn mul_mat(&self, a: Value, b: Value) -> Result<Value> {
        self.op(Op::MulMat { precise: false }, &[Some(a), Some(b)])
    }

    /// Products of `b[k, 1 or used, n]` with the `experts[k, m, e]` that `ids[used, n]` choose,
    /// as F32 `[m, used, n]`.
    pub fn mul_mat_id(&self, experts: Value, b: Value, ids: Value) -> Result<Value> {
        self.op(Op::MulMatId, &[Some(experts), Some(b), Some(ids)])
    }

    /// Attention of `q[d, n, heads]` over `k[d, kv, kv heads]` and `v[dv, kv, kv heads]`, with an
    /// optional `mask[kv, n]`, as F32 `[dv, heads, n]`.
    pub fn flash_attention(
        &self,
        attention: Attention,
        [q, k, v]: [Value; 3],
        mask: Option<Value>,
    ) -> Result<Value> {
        self.op(Op::FlashAttention(attention), &[Some(q), Some(k), Some(v), mask])
    }

    /// The rows of `table` that the I32 `ids` name, as F32, or as I32 from an I32 table.
    pub fn get_rows(&self, table: Value, ids: Value) -> Result<Value> {
        self.op(Op::GetRows, &[Some(table), Some(ids)])
    }

    /// Writes `rows` over the rows of `target` that `ids` name, and returns the target.
    pub fn set_rows(&self, target: Value, rows: Value, ids: Value) -> Result<Value> {
        self.apply_into(Op::SetRows, target, &[Some(rows), Some(ids)])
    }

    /// A densely packed copy in the given type, which may be its own.
    pub fn cast(&self, x: Value, dtype: DType) -> Result<Value> {
        self.apply(Op::Copy, Layout::new(dtype, &x.shape())?, &[Some(x)])
    }

    /// Writes the elements of `x` into `target`, converting their type, and returns the target.
    pub fn copy_into(&self, target: Value, x: Value) -> Result<Value> {
        self.apply_into(Op::Copy, target, &[Some(x)])
    }

    fn inferred(&self, op: Op, asked: Option<[usize; 4]>, srcs: &[Option<Value>]) -> Result<Value> {
        if traits(&op).partial {
            let reason = "it writes into a value that exists, so use `apply_into`".into();
            return Err(Error::Shape { op: op.name(), reason });
        }
        let layouts: Vec<_> = srcs.iter().map(|src| src.map(|value| value.layout)).collect();
        let result = infer(&op, &layouts, asked)?;
        check_types(&op, &layouts)?;
        match srcs {
            [Some(first), ..] if updates_first(&op) => self.apply_into(op, *first, srcs),
            _ => self.apply(op, result, srcs),
        }
    }
}
