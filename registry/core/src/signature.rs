use std::fmt;

use crate::op::{Precision, Rounding, rules};
use crate::{Error, Layout, Op, Result};

/// An op with the layouts of its result and sources, checked to fit together.
///
/// It says nothing of where the data lies, so a device can be asked about it before allocation.
#[derive(Debug, Clone, PartialEq)]
pub struct Signature {
    op: Op,
    dst: Layout,
    srcs: Box<[Option<Layout>]>,
    precision: Precision,
}

impl Signature {
    /// Checks the operands against the op. An optional source that is left out is `None`.
    pub fn new(op: Op, dst: Layout, srcs: &[Option<Layout>]) -> Result<Self> {
        let used = srcs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let signature =
            Self { op, dst, srcs: srcs[..used].into(), precision: Precision::default() };
        match rules::check(&op, &dst, &signature.srcs) {
            Ok(()) => Ok(signature.with_precision(Precision::default())),
            Err(rule) => {
                Err(Error::Shape { op: op.name(), reason: format!("{rule}, in {signature}") })
            }
        }
    }

    /// Limits the rounding of a product. Other ops ignore it.
    ///
    /// Sums of F32 or BF16 make an [`Op::MulMat`] precise, for backends that read only that.
    #[must_use]
    pub fn with_precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        if let Op::MulMat { precise } = &mut self.op {
            *precise |= !precision.allows_sums(Rounding::F16);
            if *precise {
                self.precision.sums = Some(Rounding::F32);
            }
        }
        self
    }

    /// The limits on rounding. A precise [`Op::MulMat`] has F32 sums.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The op.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The result's layout.
    pub fn dst(&self) -> &Layout {
        &self.dst
    }

    /// The sources' layouts, up to the last that is present.
    pub fn srcs(&self) -> &[Option<Layout>] {
        &self.srcs
    }

    /// One source's layout, if present.
    pub fn src(&self, index: usize) -> Option<&Layout> {
        self.srcs.get(index)?.as_ref()
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", rules::call(&self.op, &self.srcs), self.dst)
    }
}
