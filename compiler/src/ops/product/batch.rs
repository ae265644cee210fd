//! Products of the same columns, as fusing leaves them and as kernels see them.

use ggbay_core::{DType, Tensor};

use crate::kernel::{Prefixed, Ptr, Rows, Storage};
use crate::ops::elementwise::Gate;
use crate::ops::norm::RowNorm;
use crate::ops::rope::{Rope, Rotation};
use crate::ops::site::is_aligned;
use crate::plan::Cost;
use crate::target::{Fragments, MatrixUnit};

/// The groups of `source.cl` and `part.cl`.
pub(super) mod fields {
    use super::{DType, Ptr, RowNorm, Rows, Tensor};
    use crate::kernel::group;

    group! {
        pub(crate) struct Source {
            switches {
                x_aligned: bool,
            }
            arguments {
                x: Tensor,
                norm: Option<RowNorm>,
                gated: Option<Gated>,
            }
        }
    }

    group! {
        pub(crate) struct Gated {
            switches {
                x_glu: &'static str,
            }
            arguments {
                up: Ptr,
                shape: [f32; 2],
            }
        }
    }

    group! {
        pub(crate) struct Part {
            arguments {
                w: Rows,
                dst: Ptr,
                twin: Option<Twin>,
                bias: Option<Ptr<f32>>,
                residual: Option<Ptr<f32>>,
                head: Option<usize>,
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
                length: usize,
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
    /// Many columns, on a matrix unit. BF16 weights need their columns as BF16 too.
    Tensor { unit: MatrixUnit, bfloat: bool },
    /// Many columns, as halves by a matrix instruction, or else as bytes by dot products.
    Planar(Option<Fragments>),
    /// Many columns, in plain OpenCL C.
    Tiled,
}

/// The columns of a product, and the op that makes them if it is fused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Columns {
    pub(crate) x: Tensor,
    pub(crate) prologue: Prologue,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Prologue {
    None,
    Norm { weight: Tensor, eps: f32 },
    Gated { up: Tensor, gate: Gate },
}

impl Columns {
    /// The tensors that they are made from.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Tensor> {
        let other = match self.prologue {
            Prologue::None => None,
            Prologue::Norm { weight: other, .. } | Prologue::Gated { up: other, .. } => Some(other),
        };
        other.into_iter().chain([self.x])
    }

    pub(super) fn source(&self) -> fields::Source {
        let bytes = 4 * self.x.layout.dtype().block_bytes();
        let x_aligned = self.inputs().all(|input| is_aligned(&input, 32, bytes));
        let mut source = fields::Source { x_aligned, x: self.x, norm: None, gated: None };
        match self.prologue {
            Prologue::None => {}
            Prologue::Norm { weight, eps } => {
                source.norm = Some(RowNorm { weight: weight.into(), eps })
            }
            Prologue::Gated { up, gate } => {
                source.gated =
                    Some(fields::Gated { x_glu: gate.name, up: up.into(), shape: gate.shape });
            }
        }
        source
    }

    pub(super) fn cost(&self) -> Cost {
        Cost::moving(&[self.x.layout])
    }
}

/// One matrix, and what happens to its results, in the order of the fields.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Part {
    pub(crate) weights: Tensor,
    pub(crate) storage: Storage,
    /// The `up` matrix of a gated unit whose gate this is.
    pub(crate) twin: Option<(Tensor, Gate)>,
    pub(crate) bias: Option<Tensor>,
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
    pub(super) fn matrices(&self) -> usize {
        1 + usize::from(self.twin.is_some())
    }

    pub(super) fn fields(&self) -> Prefixed<fields::Part> {
        let cache = |ids: Tensor| {
            let ([length, rows, ..], [_, stride, ..]) =
                (self.dst.layout.shape(), self.dst.layout.strides());
            let (cache_type, ids_type) = (self.dst.layout.dtype(), ids.layout.dtype());
            fields::Cache { cache_type, ids_type, ids: ids.into(), length, rows, stride }
        };
        let twin = |(up, gate): (Tensor, Gate)| fields::Twin {
            glu: gate.name,
            data: up.into(),
            shape: gate.shape,
        };
        Prefixed(fields::Part {
            w: Rows::new(self.weights, self.storage),
            dst: self.dst.into(),
            twin: self.twin.map(twin),
            bias: self.bias.map(Ptr::from),
            residual: self.residual.map(Ptr::from),
            head: self.head,
            cache: self.ids.map(cache),
            scatter: None,
        })
    }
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
    /// Rotations that run afterwards, of results that wait for them in scratch memory.
    pub(crate) deferred: Vec<Rope>,
    /// The columns are still whole while results are written.
    pub(crate) columns_last: bool,
}

impl Batch {
    /// The scratch memory in which results wait.
    pub(crate) fn held_bytes(&self) -> usize {
        self.deferred.last().map_or(0, |rope| rope.x.range().end.next_multiple_of(1024))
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
