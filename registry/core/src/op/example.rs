//! A typical use of each op, for whatever must go through them all.

use std::sync::LazyLock;

use super::Op;
use super::rules::infer;
use crate::{DType, Layout, Result, Signature};

/// The length of a row: whole blocks of every type.
pub(super) const K: usize = 256;
pub(super) const ROWS: Operand = any(&[K, 3]);

/// A source of an example. Without a type, it takes the one that is asked about.
#[derive(Debug, Clone, Copy)]
pub(super) struct Operand(Option<DType>, &'static [usize]);

pub(super) const fn any(dims: &'static [usize]) -> Operand {
    Operand(None, dims)
}

pub(super) const fn of(dtype: DType, dims: &'static [usize]) -> Operand {
    Operand(Some(dtype), dims)
}

/// An op with sources that fit it.
#[derive(Debug, Clone)]
pub struct Example {
    /// The op.
    pub op: Op,
    /// Whose type [`Example::signature`] sets, where that is not all data.
    pub label: &'static str,
    srcs: Vec<Operand>,
    asked: Option<[usize; 4]>,
    /// The result's type as an operand's, where it is not inferred.
    result: Option<Option<DType>>,
}

pub(super) fn example(op: Op, srcs: &[Operand]) -> Example {
    Example { op, label: "", srcs: srcs.into(), asked: None, result: None }
}

impl Example {
    pub(super) fn about(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub(super) fn sized(self, asked: [usize; 4]) -> Self {
        Self { asked: Some(asked), ..self }
    }

    pub(super) fn giving(self, dtype: DType) -> Self {
        Self { result: Some(Some(dtype)), ..self }
    }

    pub(super) fn giving_any(self) -> Self {
        Self { result: Some(None), ..self }
    }

    /// The example on data of this type. F32 always fits.
    pub fn signature(&self, dtype: DType) -> Result<Signature> {
        let layout =
            |Operand(own, dims): &Operand| Layout::new(own.unwrap_or(dtype), dims).map(Some);
        let srcs = self.srcs.iter().map(layout).collect::<Result<Vec<_>>>()?;
        let mut dst = infer(&self.op, &srcs, self.asked)?;
        if let Some(own) = self.result {
            dst = Layout::new(own.unwrap_or(dtype), &dst.shape())?;
        }
        Signature::new(self.op, dst, &srcs)
    }
}

/// Examples of every op, with at least one for each name, in the table's order.
pub fn examples() -> &'static [Example] {
    static ALL: LazyLock<Vec<Example>> = LazyLock::new(Op::examples);
    &ALL
}
