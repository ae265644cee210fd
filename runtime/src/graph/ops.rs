//! Ops whose result is inferred: any op, and those that convert or write into a value.

use ggbay_core::__private::{check_types, infer, traits, updates_first};
use ggbay_core::{DType, Error, Layout, Op, Result};

use super::advice::Refused;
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
        let call = Refused { op, srcs: &layouts, dst: None, asked };
        let explain = |error| self.explain(error, srcs, &call);
        let result = infer(&op, &layouts, asked).map_err(explain)?;
        check_types(&op, &layouts).map_err(explain)?;
        match srcs {
            [Some(first), ..] if updates_first(&op) => self.apply_into(op, *first, srcs),
            _ => self.apply(op, result, srcs),
        }
    }
}
