//! Matrix products, with what may be fused before and after them.
//!
//! Products that read the same columns form a [`Batch`], which takes one of several routes.

mod batch;
mod clblast;
mod convolve;
mod narrow;
mod places;
mod planar;
mod tensor;
mod tiled;
mod vector;

pub(super) use batch::fields::Scatter;
pub(crate) use batch::{Batch, Columns, Part, Prologue, Route, Twin};
pub(super) use convolve::Convolution;
use ggbay_core::op::{Precision, Rounding};
use ggbay_core::{DType, Op, Tensor};
use places::Spread;

use super::Choice;
use super::site::{Site, are_f32, is_floats, is_readable, need};
use crate::access::MAX_COUNT;
use crate::emit::Emitter;
use crate::target::{MatrixUnit, Target};

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::MulMat { .. } | Op::MulMatId, [dst, w, x]) = (site.op(), site.operands()?) else {
        return None;
    };
    need(is_readable(&w.layout) && !w.layout.is_empty() && w.layout.rows() <= MAX_COUNT)?;
    need(is_floats(&x) && are_f32(&[dst]) && dst.layout.is_contiguous())?;
    need(vector::staged_bytes(&x.layout, false) <= site.target.facts.max_alloc)?;
    let (experts, precision) = (site.node.src(2), site.node.signature().precision());
    let batch = Batch {
        route: route(site.target, w, &Spread::new(w, x, experts), precision),
        columns: Columns { x, prologue: None },
        parts: vec![Part::new(site.rows(w, 32), dst)],
        experts,
        rotation: None,
        has_routes: false,
        columns_last: true,
    };
    clblast::select(site, &batch).or(Some(Choice::Products(batch.into())))
}

/// The matrix unit, if it may take weights of this type. F32 ones are not rounded to fit it.
fn unit_for(target: &Target, dtype: DType, precision: Precision) -> Option<MatrixUnit> {
    let columns = if dtype == DType::BF16 { Rounding::BF16 } else { Rounding::F16 };
    let may = dtype != DType::F32 && precision.allows_columns(columns);
    target.capabilities.matrix_unit.filter(|_| may)
}

fn route(target: &Target, w: Tensor, spread: &Spread, precision: Precision) -> Route {
    let Target { facts, tuning, .. } = target;
    let (dtype, length) = (w.layout.dtype(), w.layout.shape()[0]);
    let bfloat = dtype == DType::BF16;
    let unit = unit_for(target, dtype, precision).filter(|_| tensor::fits(length, spread, facts));
    let few = if unit.is_some() { tuning.vector_columns_tensor } else { tuning.vector_columns };
    let is_few = match (spread.has_experts(), unit) {
        // The vector kernel reads an expert once for each choice of it.
        (true, Some(_)) => 8 * spread.columns <= tuning.vector_choices * spread.experts(),
        (true, None) => spread.typical() <= few.div_ceil(4),
        // It reads any other matrix once for four columns. A small one would leave tiles idle.
        (false, _) => {
            let results = w.layout.shape()[1].saturating_mul(spread.columns * spread.batches);
            spread.columns <= few || (dtype == DType::F32 && results <= 128 * facts.compute_units)
        }
    };
    if is_few || spread.experts() > places::MAX_EXPERTS {
        Route::Vector { bytes: precision.allows_columns(Rounding::Q8) }
    } else if let Some(unit) = unit.filter(|_| narrow::suits(target, &w.layout, spread)) {
        Route::Narrow { unit, bfloat }
    } else {
        let tensor = unit.map(|unit| Route::Tensor { unit, bfloat });
        tensor
            .or_else(|| planar::route(target, &w.layout, spread, precision))
            .unwrap_or(Route::Tiled)
    }
}

impl Batch {
    pub(super) fn emit(&self, out: &mut Emitter<'_>) {
        match self.route {
            Route::Vector { bytes } => vector::emit(out, self, bytes),
            Route::Narrow { unit, bfloat } => narrow::emit(out, self, unit, bfloat),
            Route::Tensor { unit, bfloat } => tensor::emit(out, self, unit, bfloat),
            Route::Planar(fragments) => planar::emit(out, self, fragments),
            Route::Tiled => tiled::emit(out, self),
        }
    }
}
