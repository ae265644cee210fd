//! Matrix products, with what fuses before and after them.
//!
//! Products that read the same columns form a [`Batch`], which takes one of three routes.

mod fuse;
mod places;
mod tensor;
mod tiled;
mod vector;

use ggbay_core::op::{Glu, Rounding};
use ggbay_core::{DType, Node, Op, Signature, Tensor};
use ggbay_kernels as files;

pub(super) use fuse::{absorb_source, emit};

use super::ops::{Rotation, glu_name, glu_shape};
use super::{Lowering, MAX_COUNT, Target, is_aligned, is_countable, layouts, sources};
use crate::facts::Facts;
use crate::plan::{Cost, Launch};
use crate::variant::{Variant, type_files};
use places::Spread;

/// Work in one launch, for each compute unit. A slow GPU then stays well within the two seconds
/// that a display's watchdog allows.
const FLOPS_PER_UNIT: usize = 1 << 30;

pub(super) fn accepts(signature: &Signature, facts: &Facts) -> bool {
    let ([w, x], dst) = (layouts(signature), signature.dst());
    (w.dtype().is_float() || (type_files(w.dtype()).is_some() && w.has_dense_rows()))
        && !w.is_empty()
        && w.rows() <= MAX_COUNT
        && x.dtype().is_float()
        && is_countable(&x)
        && dst.dtype() == DType::F32
        && dst.is_contiguous()
        && is_countable(dst)
        && vector::staged_bytes(&x, false) <= facts.max_alloc
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Route {
    /// Few columns: bound by reading the weights. With `bytes`, they may be rounded to 8 bits.
    Vector { bytes: bool },
    /// Many columns, on tensor cores. BF16 weights need their columns as BF16 too.
    Tensor { bfloat: bool },
    /// Many columns, in plain OpenCL C.
    Tiled,
}

impl Route {
    fn of(lowering: &Lowering<'_>, node: &Node) -> Self {
        let ([w], spread) = (sources(node), Spread::of_node(node));
        let (dtype, length) = (w.layout.dtype(), w.layout.shape()[0]);
        let Target { facts, tuning, .. } = lowering.target;
        // F32 weights are not rounded to fit tensor cores.
        let (precision, bfloat) = (node.signature().precision(), dtype == DType::BF16);
        let has_tensor = facts.features.tensor_cores
            && precision.allows_columns(if bfloat { Rounding::BF16 } else { Rounding::F16 })
            && dtype != DType::F32
            && tensor::fits(length, &spread, facts);
        let few = if has_tensor { tuning.vector_columns_tensor } else { tuning.vector_columns };
        // The vector kernel reads an expert once for each column, and any other matrix for four.
        let few = if *node.op() == Op::MulMatId { few.div_ceil(4) } else { few };
        if spread.typical() <= few || spread.experts() > places::MAX_EXPERTS {
            Self::Vector { bytes: precision.allows_columns(Rounding::Q8) }
        } else if has_tensor {
            Self::Tensor { bfloat }
        } else {
            Self::Tiled
        }
    }
}

/// The columns of a product, and the op that makes them if it is fused.
#[derive(Debug, Clone, Copy)]
struct Columns {
    x: Tensor,
    prologue: Prologue,
}

#[derive(Debug, Clone, Copy)]
enum Prologue {
    None,
    Norm { weight: Tensor, eps: f32 },
    Gated { up: Tensor, kind: Glu },
}

impl Columns {
    fn other(&self) -> Option<Tensor> {
        match self.prologue {
            Prologue::None => None,
            Prologue::Norm { weight: other, .. } | Prologue::Gated { up: other, .. } => Some(other),
        }
    }

    /// Includes `source.cl`, set up for these columns.
    fn define(&self, variant: &mut Variant) {
        let dtype = self.x.layout.dtype();
        let aligned = self
            .other()
            .iter()
            .chain([&self.x])
            .all(|t| is_aligned(t, 32, 4 * dtype.block_bytes()));
        variant.define("X", dtype).define("X_ALIGNED", aligned);
        match self.prologue {
            Prologue::None => &mut *variant,
            Prologue::Norm { .. } => variant.define("NORMED", true),
            Prologue::Gated { kind, .. } => {
                variant.define("X_GLU", glu_name(kind).unwrap_or_default())
            }
        }
        .include(&[files::ACTIVATION, files::PRODUCT_SOURCE]);
    }

    /// Adds a `SOURCE_ARG`.
    fn pass(&self, launch: Launch) -> Launch {
        let launch = launch.tensor(self.x).optional(self.other());
        match self.prologue {
            Prologue::None => launch,
            Prologue::Norm { eps, .. } => launch.value([eps, 0.0]),
            Prologue::Gated { kind, .. } => launch.value(glu_shape(kind)),
        }
    }

    fn cost(&self) -> Cost {
        Cost::moving(&[self.x.layout])
    }
}

/// One matrix, and what happens to its results, in the order of the fields.
#[derive(Debug, Clone, Copy)]
struct Part {
    weights: Tensor,
    /// The `up` matrix of a gated unit whose gate this is.
    twin: Option<(Tensor, Glu)>,
    bias: Option<Tensor>,
    residual: Option<Tensor>,
    /// The head size, if heads are rotated.
    head: Option<usize>,
    /// Row indices, if `dst` is a cache.
    ids: Option<Tensor>,
    dst: Tensor,
}

impl Part {
    fn new(weights: Tensor, dst: Tensor) -> Self {
        Self { weights, twin: None, bias: None, residual: None, head: None, ids: None, dst }
    }

    fn rows(&self) -> usize {
        self.weights.layout.shape()[1]
    }

    /// The matrices read: two for a gated unit.
    fn matrices(&self) -> usize {
        1 + usize::from(self.twin.is_some())
    }

    /// Includes the routines that read this matrix as `prefix`.
    fn define(&self, lowering: &Lowering<'_>, prefix: &'static str, variant: &mut Variant) {
        variant.operand(prefix, self.weights.layout.dtype(), lowering.storage(&self.weights, 32));
        variant.define_for(prefix, "BIAS", self.bias.is_some()).define_for(
            prefix,
            "RESIDUAL",
            self.residual.is_some(),
        );
        variant.define_for(prefix, "TWIN", self.twin.is_some()).define_for(
            prefix,
            "CACHED",
            self.ids.is_some(),
        );
        if let Some((_, kind)) = self.twin {
            variant.define("GLU", glu_name(kind).unwrap_or_default());
        }
    }

    fn glu_shape(&self) -> [f32; 2] {
        self.twin.map_or([0.0; 2], |(_, kind)| glu_shape(kind))
    }

    /// Adds a `PART_ARG`.
    fn pass(&self, launch: Launch) -> Launch {
        let ([length, rows, ..], stride) = (self.dst.layout.shape(), self.dst.layout.strides()[1]);
        let launch = launch.tensor(self.weights).pointer(self.dst).counts([
            length,
            rows,
            stride,
            self.head.unwrap_or(0),
        ]);
        let pointers = [self.twin.map(|(twin, _)| twin), self.bias, self.residual, self.ids];
        pointers.into_iter().fold(launch, Launch::optional)
    }
}

/// Products of the same columns.
#[derive(Debug, Clone)]
struct Batch {
    route: Route,
    columns: Columns,
    parts: Vec<Part>,
    /// The choices of experts, for an indirect product.
    experts: Option<Tensor>,
    rotation: Option<Rotation>,
}

impl Batch {
    /// The columns of all results of one matrix.
    fn result_columns(&self) -> usize {
        self.experts.map_or(self.columns.x.layout.rows(), |ids| ids.layout.len())
    }

    fn cost(&self, parts: &[Part]) -> Cost {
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

/// Launches `tiles` work-groups in as many turns as the watchdog needs. `args` adds the arguments
/// after the first tile's number.
fn push_tiles(
    lowering: &mut Lowering<'_>,
    variant: &Variant,
    tiles: usize,
    cost: Cost,
    args: impl Fn(Launch) -> Launch,
) {
    let facts = &lowering.target.facts;
    let budget =
        facts.compute_units * FLOPS_PER_UNIT * if facts.features.tensor_cores { 16 } else { 1 };
    let turns = cost.flops.div_ceil(budget).clamp(1, tiles);
    let step = tiles.div_ceil(turns);
    let cost = Cost { bytes: cost.bytes / turns, flops: cost.flops / turns, ..cost };
    for first in (0..tiles).step_by(step) {
        lowering
            .push(args(Launch::new(variant.clone(), step.min(tiles - first), cost).count(first)));
    }
}
