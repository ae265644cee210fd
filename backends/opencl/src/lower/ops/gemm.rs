//! Dense products of many columns through CLBlast, with our own launches behind them.

use ggbay_core::op::Rounding;
use ggbay_core::{DType, Op, Tensor};
use ggbay_kernels as files;

use crate::library::{Call, Gemm};
use crate::lower::{Lowering, MAX_COUNT, is_aligned, is_countable, product, sources};
use crate::plan::{Cost, Launch, Pointer, Scratch};

/// Fewer columns leave most of the library's tiles empty.
const MIN_COLUMNS: usize = 16;
/// Each matrix of a batch is a call of its own.
const MAX_BATCHES: usize = 256;
const MAX_STAGED_BYTES: usize = 512 << 20;
/// Sums in half precision lose about 2e-8 of their square with each term.
const MAX_HALF_LENGTH: usize = 1 << 14;
/// What the library's widest loads need.
const ALIGNMENT: usize = 64;

/// Dense rows, with their strides along dimensions 1 to 3.
#[derive(Clone, Copy)]
struct Operand {
    start: Pointer,
    strides: [usize; 3],
}

impl Operand {
    /// The tensor as it lies, if the library can take it as `dtype`.
    fn direct(tensor: &Tensor, dtype: DType) -> Option<Self> {
        let ([_, strides @ ..], size) = (tensor.layout.strides(), dtype.block_bytes());
        let fits = tensor.layout.dtype() == dtype
            && is_aligned(tensor, 1, ALIGNMENT)
            && strides[0] >= tensor.layout.row_bytes()
            && tensor.range().end.max(strides[0]) / size <= MAX_COUNT;
        fits.then(|| Self { start: (*tensor).into(), strides })
    }

    /// Room for the tensor as `dtype`, after the `used` bytes of scratch memory.
    fn staged(tensor: &Tensor, dtype: DType, scratch: Pointer, used: &mut usize) -> Self {
        let [length, rows, planes, _] = tensor.layout.shape();
        let pitch = (length * dtype.block_bytes()).next_multiple_of(ALIGNMENT);
        let start = scratch.plus(*used);
        *used += pitch * tensor.layout.rows();
        Self { start, strides: [pitch, pitch * rows, pitch * rows * planes] }
    }

    fn at(&self, index: [usize; 3]) -> (Pointer, usize) {
        let offset = index.iter().zip(self.strides).map(|(i, stride)| i * stride).sum();
        (self.start.plus(offset), self.strides[0])
    }
}

/// Lowers the node at `at`, if it is a product for CLBlast.
pub(super) fn attempt(lowering: &mut Lowering<'_>, at: usize) -> bool {
    let (node, facts) = (lowering.flow.node(at), &lowering.target.facts);
    let (Op::MulMat { .. }, 1) = (*node.op(), lowering.target.tuning.clblast) else {
        return false;
    };
    let ([w, x], dst) = (sources(node), node.dst());
    let (weights, [length, columns, planes, cubes]) = (w.layout.dtype(), x.layout.shape());
    // Tensor cores take the 16-bit types many times faster.
    if !(weights == DType::F32 || (weights.is_float() && !facts.features.tensor_cores))
        || !is_countable(&w.layout)
        || columns < MIN_COLUMNS
        || planes * cubes > MAX_BATCHES
    {
        return false;
    }
    let precision = node.signature().precision();
    let halves = weights == DType::F16
        && facts.half_arithmetic
        && precision.allows_sums(Rounding::F16)
        && precision.allows_columns(Rounding::F16)
        && length <= MAX_HALF_LENGTH;
    let dtype = if halves { DType::F16 } else { DType::F32 };

    // In half precision, the columns are scaled on their way in, and the results on their way out.
    let factors = lowering.scratch(Scratch::Work, 0);
    let mut used = if halves { (4 * x.layout.rows()).next_multiple_of(ALIGNMENT) } else { 0 };
    let [a, b, c] = [(&w, false), (&x, halves), (&dst, halves)].map(|(tensor, scaled)| {
        let direct = Operand::direct(tensor, dtype).filter(|_| !scaled);
        direct.unwrap_or_else(|| Operand::staged(tensor, dtype, factors, &mut used))
    });
    if used > MAX_STAGED_BYTES.min(lowering.target.facts.max_alloc) {
        return false;
    }
    lowering.scratch(Scratch::Work, used);
    let scale = halves.then_some(factors);
    convert(lowering, "stage_gemm", w, a, dtype, None);
    convert(lowering, "stage_gemm", x, b, dtype, scale);
    let first = lowering.plan.launches.len();
    lowering.alone(node, product::emit);
    let replaces = lowering.plan.launches.len() - first;
    convert(lowering, "finish_gemm", dst, c, dtype, scale);
    let finishers = lowering.plan.launches.len() - first - replaces;

    // As many calls as our own product has launches, for the same watchdog.
    let [_, rows, w_planes, w_cubes] = w.layout.shape();
    let step = columns.div_ceil(replaces.div_ceil(planes * cubes)).next_multiple_of(MIN_COLUMNS);
    let mut gemms = Vec::new();
    for (i2, i3) in (0..planes * cubes).map(|batch| (batch % planes, batch / planes)) {
        let matrix = a.at([0, i2 / (planes / w_planes), i3 / (cubes / w_cubes)]);
        gemms.extend((0..columns).step_by(step).map(|column| Gemm {
            sizes: [rows, step.min(columns - column), length],
            operands: [matrix, b.at([column, i2, i3]), c.at([column, i2, i3])],
        }));
    }
    let call = Call { halves, gemms, replaces, finishers };
    lowering.plan.launches[first].call = Some(Box::new(call));
    true
}

/// Moves a tensor to or from its place in scratch memory, if it has one.
fn convert(
    lowering: &mut Lowering<'_>,
    kernel: &'static str,
    tensor: Tensor,
    staged: Operand,
    dtype: DType,
    factors: Option<Pointer>,
) {
    if staged.start == tensor.into() {
        return;
    }
    let mut variant = lowering.variant(kernel, 256);
    variant.define("OWN", tensor.layout.dtype()).define("STAGED", dtype);
    variant.define("SCALED", factors.is_some()).include(&[files::GEMM]);
    let launch = Launch::new(variant, tensor.layout.rows(), Cost::moving(&[tensor.layout; 2]));
    let launch = launch.tensor(tensor).pointer(staged.start).value(staged.strides[0] as u64);
    lowering.push(launch.pointer(factors.unwrap_or(Pointer::NULL)));
}
