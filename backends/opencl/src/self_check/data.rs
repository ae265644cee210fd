//! Made-up inputs for a sample, and whether its results agree with the reference.

use fastrand::Rng;
use ggbay_core::op::{Binary, Unary};
use ggbay_core::{DType, Layout, Node, Op, Result, Signature, Tensor};

/// Random values repeat after this many: a prime, so that no wrong stride lands on equal data.
const PERIOD: usize = 8191;
/// What results start as: a finite number in every type, and none that an op would give.
const BLANK: u8 = 0x3c;

/// A buffer's first contents, for nodes that all lie in it.
pub(super) fn inputs(nodes: &[Node], bytes: usize) -> Result<Vec<u8>> {
    let (mut memory, mut rng) = (vec![BLANK; bytes], Rng::with_seed(0));
    for node in nodes.iter().filter(|node| *node.op() == Op::SetRows) {
        memory[node.dst().range()].fill(0);
    }
    for (at, node) in nodes.iter().enumerate() {
        for index in 0..node.signature().srcs().len() {
            let is_input = |src: &Tensor| !nodes[..at].iter().any(|n| n.dst().overlaps(src));
            let Some(src) = node.src(index).filter(is_input) else { continue };
            let values = values(node, index, &src.layout, &mut rng);
            let copy = Signature::new(Op::Copy, src.layout, &[Some(as_floats(&src.layout)?)])?;
            ggbay_reference::run(
                &copy,
                &mut memory[src.range()],
                &[bytemuck::cast_slice(&values)],
            )?;
        }
    }
    Ok(memory)
}

fn as_floats(layout: &Layout) -> Result<Layout> {
    Layout::new(DType::F32, &layout.shape())
}

/// Values that make sense as one source of a node.
fn values(node: &Node, index: usize, layout: &Layout, rng: &mut Rng) -> Vec<f32> {
    let (len, length) = (layout.len(), layout.shape()[0].max(1));
    let size = |index, dim: usize| node.signature().src(index).map_or(1, |src| src.shape()[dim]);
    let (centre, spread) = match (node.op(), index) {
        (Op::GetRows, 1) => return ids(rng, layout, size(0, 1)),
        (Op::SetRows, 1) => return ids(rng, layout, node.dst().layout.shape()[1]),
        (Op::MulMatId, 2) => return ids(rng, layout, size(0, 2)),
        (Op::AddId, 2) => return ids(rng, layout, size(1, 1)),
        (Op::SsmScan { .. }, 6) => return ids(rng, layout, size(0, 3)),
        (Op::IndexedAttention(_), 5) => return ids(rng, layout, size(1, 1)),
        (Op::Rope(_), 1) => return (0..len).map(|_| f32::from(rng.u8(1..64))).collect(),
        (Op::SoftMax { .. }, 1) | (Op::FlashAttention(_) | Op::IndexedAttention(_), 3) => {
            let hidden = |i: usize| i % length > length / 2 + i / length % length;
            return (0..len)
                .map(|i| if hidden(i) { f32::NEG_INFINITY } else { -rng.f32() })
                .collect();
        }
        (Op::SolveTri, 0) => {
            let on_diagonal = |i: usize| f32::from(i % length == i / length % length);
            return (0..len).map(|i| on_diagonal(i) + rng.f32() / length as f32).collect();
        }
        // Sums, and the states that are built from them, stay near 1.
        (Op::MulMat { .. } | Op::MulMatId, 0) | (Op::GatedDeltaNet { .. }, 0 | 1) => {
            (0.0, (length as f32).sqrt().recip())
        }
        (Op::Unary(Unary::Sqrt | Unary::Log), _) | (Op::Binary(Binary::Div), 1) => (1.5, 0.3),
        (Op::Rope(_), 2) => (1.5, 0.3),
        (Op::SsmScan { .. } | Op::GatedDeltaNet { .. }, 3) => (-0.5, 0.15),
        (Op::GatedDeltaNet { .. }, 4) => (0.5, 0.15),
        _ if layout.dtype().is_float() || layout.dtype().is_quantized() => (0.0, 1.0),
        _ => (0.0, 40.0),
    };
    // Within three spreads of the centre. Runs differ, so that blocks have scales of their own.
    let mut period = vec![0.0; len.min(PERIOD)];
    for run in period.chunks_mut(16) {
        let (width, shift) = (2.0 + 3.0 * rng.f32(), 0.4 * rng.f32() - 0.2);
        run.fill_with(|| centre + spread * (shift + width * (rng.f32() - 0.5)));
    }
    let mut values = period.repeat(len.div_ceil(PERIOD));
    values.truncate(len);
    values
}

/// Indices below `limit`. None comes twice in a row of the tensor before all have come once.
fn ids(rng: &mut Rng, layout: &Layout, limit: usize) -> Vec<f32> {
    let mut all: Vec<_> = (0..limit.clamp(1, 1 << 24)).map(|id| id as f32).collect();
    let mut ids = Vec::new();
    for _ in 0..layout.rows() {
        rng.shuffle(&mut all);
        ids.extend(all.iter().cycle().take(layout.shape()[0]));
    }
    ids
}

/// The values of a tensor in `memory`, in order.
fn read(tensor: &Tensor, memory: &[u8]) -> Result<Vec<f32>> {
    let mut values = vec![0.0; tensor.layout.len()];
    let copy = Signature::new(Op::Copy, as_floats(&tensor.layout)?, &[Some(tensor.layout)])?;
    ggbay_reference::run(&copy, bytemuck::cast_slice_mut(&mut values), &[&memory[tensor.range()]])?;
    Ok(values)
}

/// Whether `after` holds the results that the reference gets from `before`. Only the last value
/// of each chain counts, since a fused launch stores no other.
pub(super) fn agrees(nodes: &[Node], mut before: Vec<u8>, after: &[u8]) -> Result<bool> {
    let rounds_operands = |node: &Node| {
        matches!(
            node.op(),
            Op::MulMat { .. } | Op::MulMatId | Op::FlashAttention(_) | Op::IndexedAttention(_)
        )
    };
    let is_lossy = nodes.iter().any(rounds_operands);
    for (at, node) in nodes.iter().enumerate() {
        let dst = node.dst();
        let mut result = before[dst.range()].to_vec();
        let source = |index| node.src(index).map_or(&[][..], |src| &before[src.range()]);
        let srcs: Vec<_> = (0..node.signature().srcs().len()).map(source).collect();
        ggbay_reference::run(node.signature(), &mut result, &srcs)?;
        before[dst.range()].copy_from_slice(&result);
        if nodes[at + 1..].iter().flat_map(Node::srcs).any(|src| src.overlaps(&dst)) {
            continue;
        }
        // Far above rounding, since a false alarm would slow the device for good.
        let tolerance = match dst.layout.dtype() {
            dtype if dtype.is_quantized() => 4e-3,
            dtype if !dtype.is_float() => 0.0,
            _ if is_lossy => 1e-3,
            _ => 1e-4,
        };
        if !is_close(&read(&dst, &before)?, &read(&dst, after)?, tolerance) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the mean squared difference is within `tolerance` of the mean square, and no single
/// one more than a hundred times that.
fn is_close(expected: &[f32], actual: &[f32], tolerance: f64) -> bool {
    let square = |x: f32| f64::from(x) * f64::from(x);
    // Zeros are padding, or the rows of a cache that were not written.
    let (mut count, mut total) = (0.0, 0.0);
    for &x in expected.iter().filter(|x| x.is_normal()) {
        (count, total) = (count + 1.0, total + square(x));
    }
    // A few results may all lie near 0 by chance, with errors of the usual size.
    let mean = if count < 32.0 { (total / count).max(0.25) } else { total / count };
    let mut errors = 0.0;
    for (&e, &a) in expected.iter().zip(actual).filter(|&(e, a)| e != a && !e.is_nan()) {
        errors += square(e - a);
        if !errors.is_finite() || square(e - a) > 100.0 * tolerance * mean.max(square(e)) {
            return false;
        }
    }
    errors <= tolerance * mean * count.max(1.0)
}

#[cfg(test)]
mod tests {
    use super::is_close;

    #[test]
    fn rounding_passes_and_one_wrong_element_does_not() {
        let mut expected = vec![0.0; 100_000];
        expected[..64].fill(2.0);
        expected[64] = f32::NEG_INFINITY;
        let with = |at: usize, value| {
            let mut actual = expected.clone();
            actual[at] = value;
            is_close(&expected, &actual, 1e-4)
        };
        assert!(with(0, 2.01));
        for (at, value) in [(0, 2.5), (0, f32::NAN), (64, 0.0), (99_999, 1.0)] {
            assert!(!with(at, value), "{value} at {at}");
        }
        assert!(!is_close(&expected, &expected.iter().map(|x| x * 1.02).collect::<Vec<_>>(), 1e-4));
    }
}
