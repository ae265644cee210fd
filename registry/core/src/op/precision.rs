//! How coarsely a backend may round inside a product.

/// A form that numbers are rounded to. Each is finer than those after it, as ggml ranks them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rounding {
    /// None beyond 32-bit floats.
    F32,
    /// 16 bits, with the range of F32.
    BF16,
    /// 16 bits, with a range of 65,504.
    F16,
    /// Blocks of 8-bit numbers that share a scale.
    Q8,
    /// Blocks of 4-bit numbers that share a scale.
    Q4,
}

/// Limits on rounding in a product. A backend that cannot keep to them declines the op.
///
/// The default sets none, which leaves the choice to the backend.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Precision {
    /// The form that sums may be kept in, besides F32.
    pub sums: Option<Rounding>,
    /// The coarsest form that the second source may be rounded to.
    pub columns: Option<Rounding>,
}

impl Precision {
    /// These limits on the sums and on the second source.
    pub const fn new(sums: Option<Rounding>, columns: Option<Rounding>) -> Self {
        Self { sums, columns }
    }

    /// Whether sums may be kept in this form. F16 and BF16 do not stand in for each other.
    pub fn allows_sums(&self, form: Rounding) -> bool {
        form == Rounding::F32 || self.sums.is_none_or(|limit| limit == form)
    }

    /// Whether the second source may be rounded to this form.
    pub fn allows_columns(&self, form: Rounding) -> bool {
        self.columns.is_none_or(|limit| form <= limit)
    }
}
