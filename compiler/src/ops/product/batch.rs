//! Products of the same columns, as fusing leaves them and as kernels see them.

use ggbay_core::{DType, Tensor};

use crate::kernel::{Divisor, Outline, Prefixed, Ptr, Rows, Storage};
use crate::ops::elementwise::Gate;
use crate::ops::glue::Glue;
use crate::ops::rope::Rotation;
use crate::ops::site::is_aligned;
use crate::plan::Cost;
use crate::target::{Fragments, MatrixUnit};

/// The groups of `source.cl` and `part.cl`.
pub(super) mod fields {
    use super::{DType, Divisor, Glue, Outline, Ptr, Rows};
    use crate::kernel::group;

    group! {
        pub(crate) struct Source {
            switches {
                x_aligned: bool,
            }
            arguments {
                x: Outline,
                glue: Option<Glue>,
                eps: Option<f32>,
            }
        }
    }

    group! {
        pub(crate) struct Part {
            switches {
                by_expert: bool,
            }
            arguments {
                w: Rows,
                dst: Ptr,
                twin: Option<Twin>,
                bias: Option<Ptr<f32>>,
                residual: Option<Ptr<f32>>,
                adds: Option<u32>,
                head: Option<Divisor>,
                cache: Option<Cache>,
                scatter: Option<Scatter>,
            }
        }
    }

    group! {
        pub(crate) struct Scatter {
            switches {
                result_type: DType,
                spreads: bool,
                paired: bool,
            }
            arguments {
                first: usize,
                filters: usize,
                size: [usize; 2],
                places: [usize; 2],
                phases: [usize; 2],
            }
        }
    }

    group! {
        pub(crate) struct Twin {
            switches {
                glu: &'static str,
            }
            arguments {
                data: Ptr,
                up_bias: Option<Ptr<f32>>,
                shape: [f32; 2],
            }
        }
    }

    group! {
        pub(crate) struct Cache {
            switches {
                cache_type: DType,
                ids_type: DType,
            }
            arguments {
                ids: Ptr,
                length: Divisor,
                rows: usize,
                stride: usize,
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// Few columns: bound by reading the weights. With `bytes`, they may be rounded to 8 bits.
    Vector { bytes: bool },
    /// Some more, on a matrix unit. BF16 weights need their columns as BF16 too.
    Narrow { unit: MatrixUnit, bfloat: bool },
    /// Many columns, likewise.
    Tensor { unit: MatrixUnit, bfloat: bool },
    /// Many columns, as halves by a matrix instruction, or else as bytes by dot products.
    Planar(Option<Fragments>),
    /// Many columns, in plain OpenCL C.
    Tiled,
}

impl Route {
    /// Whether it copies its columns first, so that glue can make them, and takes gated units in.
    pub(crate) fn stages(self) -> bool {
        self != Self::Tiled
    }

    /// Whether its kernel ends as `ending.cl` does.
    pub(crate) fn has_pairs(self) -> bool {
        matches!(self, Self::Vector { .. } | Self::Narrow { .. })
    }
}

/// The columns of a product, and the glue that makes them if they are not in memory.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Columns {
    pub(crate) x: Tensor,
    pub(crate) prologue: Option<Prologue>,
}

/// See `source.cl`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Prologue {
    pub(crate) glue: Glue,
    pub(crate) eps: Option<f32>,
    /// The elements that it loads for each one.
    pub(crate) loads: usize,
}

impl Columns {
    pub(super) fn source(&self) -> fields::Source {
        let Some(Prologue { glue, eps, .. }) = &self.prologue else {
            let x_aligned = is_aligned(&self.x, 32, 4 * self.x.layout.dtype().block_bytes());
            return fields::Source { x_aligned, x: Outline::Whole(self.x), glue: None, eps: None };
        };
        fields::Source { glue: Some(glue.clone()), eps: *eps, ..self.shape_only() }
    }

    /// For a kernel that finds the columns staged.
    pub(super) fn shape_only(&self) -> fields::Source {
        let x = Outline::Shape(self.x.layout.shape());
        fields::Source { x_aligned: true, x, glue: None, eps: None }
    }

    /// What staging one column loads.
    pub(super) fn read_bytes(&self) -> usize {
        4 * self.x.layout.shape()[0] * self.prologue.as_ref().map_or(1, |it| it.loads.max(1))
    }

    pub(super) fn cost(&self) -> Cost {
        Cost::moving(&[self.x.layout])
    }
}

/// The `up` matrix of a gated unit, beside that of its gate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Twin {
    pub(crate) weights: Tensor,
    pub(crate) bias: Option<Tensor>,
    pub(crate) gate: Gate,
}

/// One matrix, and what happens to its results, in the order of the fields.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Part {
    pub(crate) weights: Tensor,
    pub(crate) storage: Storage,
    pub(crate) twin: Option<Twin>,
    pub(crate) bias: Option<Tensor>,
    /// Each expert has biases of its own.
    pub(crate) by_expert: bool,
    pub(crate) residual: Option<Tensor>,
    /// The head size, if heads are rotated.
    pub(crate) head: Option<usize>,
    /// Row indices, if `dst` is a cache.
    pub(crate) ids: Option<Tensor>,
    pub(crate) dst: Tensor,
}

impl Part {
    pub(super) fn new(Rows { tensor: weights, storage }: Rows, dst: Tensor) -> Self {
        Self {
            weights,
            storage,
            twin: None,
            bias: None,
            by_expert: false,
            residual: None,
            head: None,
            ids: None,
            dst,
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.weights.layout.shape()[1]
    }

    /// The matrices read: two for a gated unit.
    pub(crate) fn matrices(&self) -> usize {
        1 + usize::from(self.twin.is_some())
    }

    pub(super) fn fields(&self) -> Prefixed<fields::Part> {
        let cache = |ids: Tensor| {
            let ([length, rows, ..], [_, stride, ..]) =
                (self.dst.layout.shape(), self.dst.layout.strides());
            let (cache_type, ids_type) = (self.dst.layout.dtype(), ids.layout.dtype());
            fields::Cache {
                cache_type,
                ids_type,
                ids: ids.into(),
                length: Divisor(length),
                rows,
                stride,
            }
        };
        let twin = |Twin { weights, bias, gate }| fields::Twin {
            glu: gate.name,
            data: weights.into(),
            up_bias: bias.map(Ptr::from),
            shape: gate.shape,
        };
        Prefixed(fields::Part {
            by_expert: self.by_expert,
            w: Rows::new(self.weights, self.storage),
            dst: self.dst.into(),
            twin: self.twin.map(twin),
            bias: self.bias.map(Ptr::from),
            residual: self.residual.map(Ptr::from),
            adds: None,
            head: self.head.map(|size| Divisor(size / 2)),
            cache: self.ids.map(cache),
            scatter: None,
        })
    }

    /// The same for a program that serves with a residual and without, so that fewer are built.
    pub(super) fn open_fields(&self) -> Prefixed<fields::Part> {
        if self.twin.is_some() || self.head.is_some() || self.ids.is_some() {
            return self.fields();
        }
        let residual = Some(self.residual.unwrap_or(self.dst).into());
        let adds = Some(self.residual.is_some().into());
        Prefixed(fields::Part { residual, adds, ..self.fields().0 })
    }
}

/// Where the work-groups of each of a kernel's four parts end, given how many each has.
pub(super) fn ends(counts: &[usize]) -> [usize; 4] {
    std::array::from_fn(|last| counts.iter().take(last + 1).sum())
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Batch {
    pub(crate) route: Route,
    pub(crate) columns: Columns,
    /// One at least.
    pub(crate) parts: Vec<Part>,
    /// The choices of experts, for an indirect product.
    pub(crate) experts: Option<Tensor>,
    pub(crate) rotation: Option<Rotation>,
    /// An earlier step has left the routes of [`Batch::sorted_choices`] in scratch memory.
    pub(crate) has_routes: bool,
    /// The columns are still whole while results are written.
    pub(crate) columns_last: bool,
}

impl Batch {
    /// The choices and the number of experts, if it sorts them where other batches can find them.
    pub(crate) fn sorted_choices(&self) -> Option<(Tensor, usize)> {
        let ids = self.experts.filter(|_| matches!(self.route, Route::Narrow { .. }))?;
        Some((ids, self.parts[0].weights.layout.shape()[2]))
    }

    /// Whether it has one matrix, and no experts.
    pub(super) fn is_single(&self) -> bool {
        self.parts.len() == 1 && self.experts.is_none()
    }

    /// The columns of all results of one matrix.
    pub(crate) fn result_columns(&self) -> usize {
        self.experts.map_or(self.columns.x.layout.rows(), |ids| ids.layout.len())
    }

    pub(super) fn cost(&self, parts: &[Part]) -> Cost {
        let rows: usize = parts.iter().map(|part| part.rows() * part.matrices()).sum();
        let (length, columns) = (self.columns.x.layout.shape()[0], self.result_columns());
        let bytes = parts.iter().map(|part| {
            let layout = part.weights.layout;
            layout.row_bytes()
                * part.matrices()
                * layout.rows().min(part.rows().saturating_mul(columns))
        });
        Cost {
            sizes: [rows, length, columns],
            bytes: bytes.sum(),
            flops: (2 * rows * length).saturating_mul(columns),
        }
    }
}
