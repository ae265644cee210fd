//! The usual ops by name. Each works out its result's layout and checks its operands' types.

use ggbay_core::op::{Attention, Binary, Glu, Norm, Rope, Unary};
use ggbay_core::{DType, Error, Layout, Op, Result};

use super::{GraphBuilder, Value};

impl GraphBuilder {
    /// `a + b`, with `b` repeated to the shape of `a`.
    pub fn add(&self, a: Value, b: Value) -> Result<Value> {
        self.on_floats(Op::Binary(Binary::Add), a, &[Some(b)])
    }

    /// `a - b`, with `b` repeated to the shape of `a`.
    pub fn sub(&self, a: Value, b: Value) -> Result<Value> {
        self.on_floats(Op::Binary(Binary::Sub), a, &[Some(b)])
    }

    /// `a * b`, with `b` repeated to the shape of `a`.
    pub fn mul(&self, a: Value, b: Value) -> Result<Value> {
        self.on_floats(Op::Binary(Binary::Mul), a, &[Some(b)])
    }

    /// `a / b`, with `b` repeated to the shape of `a`.
    pub fn div(&self, a: Value, b: Value) -> Result<Value> {
        self.on_floats(Op::Binary(Binary::Div), a, &[Some(b)])
    }

    /// `x * scale`.
    pub fn scale(&self, x: Value, scale: f32) -> Result<Value> {
        self.on_floats(Op::Scale { scale, bias: 0.0 }, x, &[])
    }

    /// A function of each element.
    pub fn unary(&self, kind: Unary, x: Value) -> Result<Value> {
        self.on_floats(Op::Unary(kind), x, &[])
    }

    /// Each row, normalized.
    pub fn norm(&self, kind: Norm, x: Value, eps: f32) -> Result<Value> {
        self.on_floats(Op::Norm { kind, eps }, x, &[])
    }

    /// `activation(gate) * up`. Without `up`, each row of `gate` holds both, gate first.
    pub fn glu(&self, kind: Glu, gate: Value, up: Option<Value>) -> Result<Value> {
        let (op, srcs) = (Op::Glu { kind, swapped: false }, [Some(gate), up]);
        check_types(&op, &srcs, |_, dtype| dtype.is_float())?;
        let mut shape = gate.shape();
        shape[0] /= if up.is_some() { 1 } else { 2 };
        self.apply(op, Layout::new(gate.dtype(), &shape)?, &srcs)
    }

    /// The soft-max of each row of `x * scale + mask`.
    pub fn soft_max(&self, x: Value, mask: Option<Value>, scale: f32) -> Result<Value> {
        self.on_floats(Op::SoftMax { scale, max_bias: 0.0 }, x, &[mask])
    }

    /// The rotary embedding of `x[head, heads, tokens]`, with optional frequency factors.
    pub fn rope(
        &self,
        rope: Rope,
        x: Value,
        positions: Value,
        factors: Option<Value>,
    ) -> Result<Value> {
        let (op, srcs) = (Op::Rope(rope), [Some(x), Some(positions), factors]);
        check_types(&op, &srcs, |index, dtype| index > 0 || dtype.is_float())?;
        self.apply(op, Layout::new(x.dtype(), &x.shape())?, &srcs)
    }

    /// The dot product of each row of `a[k, m]` with each row of `b[k, n]`, as F32 `[m, n]`.
    pub fn mul_mat(&self, a: Value, b: Value) -> Result<Value> {
        let [_, n, p, q] = b.shape();
        self.product(Op::MulMat { precise: false }, [a.shape()[1], n, p, q], &[Some(a), Some(b)])
    }

    /// Products of `b[k, 1 or used, n]` with the `experts[k, m, e]` that `ids[used, n]` choose,
    /// as F32 `[m, used, n]`.
    pub fn mul_mat_id(&self, experts: Value, b: Value, ids: Value) -> Result<Value> {
        let (op, srcs) = (Op::MulMatId, [Some(experts), Some(b), Some(ids)]);
        self.product(op, [experts.shape()[1], ids.shape()[0], b.shape()[2], 1], &srcs)
    }

    /// Attention of `q[d, n, heads]` over `k[d, kv, kv heads]` and `v[dv, kv, kv heads]`, with an
    /// optional `mask[kv, n]`, as F32 `[dv, heads, n]`.
    pub fn flash_attention(
        &self,
        attention: Attention,
        [q, k, v]: [Value; 3],
        mask: Option<Value>,
    ) -> Result<Value> {
        let (op, srcs) = (Op::FlashAttention(attention), [Some(q), Some(k), Some(v), mask]);
        check_types(&op, &srcs, |index, dtype| {
            dtype.is_float() || (dtype.is_real() && matches!(index, 1 | 2))
        })?;
        let [_, n, heads, batch] = q.shape();
        self.apply(op, Layout::new(DType::F32, &[v.shape()[0], heads, n, batch])?, &srcs)
    }

    /// The rows of `table` that the I32 `ids` name, as F32, or as I32 from an I32 table.
    pub fn get_rows(&self, table: Value, ids: Value) -> Result<Value> {
        let dtype = if table.dtype() == DType::I32 { DType::I32 } else { DType::F32 };
        let [n, p, q, _] = ids.shape();
        let result = Layout::new(dtype, &[table.shape()[0], n, p, q])?;
        self.apply(Op::GetRows, result, &[Some(table), Some(ids)])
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

    /// An op on floats whose result is shaped like its first source.
    fn on_floats(&self, op: Op, x: Value, others: &[Option<Value>]) -> Result<Value> {
        let srcs = [&[Some(x)], others].concat();
        check_types(&op, &srcs, |_, dtype| dtype.is_float())?;
        self.apply(op, Layout::new(x.dtype(), &x.shape())?, &srcs)
    }

    fn product(&self, op: Op, shape: [usize; 4], srcs: &[Option<Value>]) -> Result<Value> {
        check_types(&op, srcs, |index, dtype| match index {
            0 => dtype.is_real(),
            1 => dtype.is_float(),
            _ => true,
        })?;
        self.apply(op, Layout::new(DType::F32, &shape)?, srcs)
    }
}

fn check_types(op: &Op, srcs: &[Option<Value>], allowed: fn(usize, DType) -> bool) -> Result<()> {
    let present = srcs.iter().enumerate().filter_map(|(index, src)| Some((index, (*src)?)));
    let Some((index, wrong)) = present.clone().find(|(index, src)| !allowed(*index, src.dtype()))
    else {
        return Ok(());
    };
    let (op, dtype) = (op.name(), wrong.dtype());
    let layouts = present.map(|(_, src)| src.layout().to_string()).collect::<Vec<_>>().join(", ");
    Err(Error::Shape {
        op,
        reason: format!("source {index} cannot be {dtype}, in {op}({layouts})"),
    })
}
