//! Made-up inputs for a sample, and whether its results agree with the reference.

use ggbay_core::__private::traits;
use ggbay_core::{DType, Layout, Node, Op, Result, Signature, Tensor};
use ggbay_reference::__private::{run_writing, sample};

/// What results start as: a finite number in every type, and none that an op would give.
const BLANK: u8 = 0x3c;

/// A buffer's first contents, for nodes that all lie in it.
pub(super) fn inputs(nodes: &[Node], bytes: usize) -> Result<Vec<u8>> {
    let mut memory = vec![BLANK; bytes];
    for node in nodes.iter().filter(|node| traits(node.op()).partial) {
        memory[node.dst().range()].fill(0);
    }
    for (at, node) in nodes.iter().enumerate() {
        for index in 0..node.signature().srcs().len() {
            let is_input = |src: &Tensor| !nodes[..at].iter().any(|n| n.dst().overlaps(src));
            let Some(src) = node.src(index).filter(is_input) else { continue };
            sample(node.signature(), index, at as u64, &mut memory[src.range()])?;
        }
    }
    Ok(memory)
}

/// The values of a tensor in `memory`, in order.
fn read(tensor: &Tensor, memory: &[u8]) -> Result<Vec<f32>> {
    let mut values = vec![0.0; tensor.layout.len()];
    let copy = Signature::new(
        Op::Copy,
        Layout::new(DType::F32, &tensor.layout.shape())?,
        &[Some(tensor.layout)],
    )?;
    ggbay_reference::run(&copy, bytemuck::cast_slice_mut(&mut values), &[&memory[tensor.range()]])?;
    Ok(values)
}

/// Whether `after` holds the results that the reference gets from `before`. A value whose readers
/// are counted need not be stored, and neither does one that is overwritten.
pub(super) fn agrees(nodes: &[Node], mut before: Vec<u8>, after: &[u8]) -> Result<bool> {
    let is_lossy = nodes.iter().any(|node| traits(node.op()).rounds);
    for (at, node) in nodes.iter().enumerate() {
        let mut results: Vec<_> = node.writes().map(|to| before[to.range()].to_vec()).collect();
        let source = |index| node.src(index).map_or(&[][..], |src| &before[src.range()]);
        let srcs: Vec<_> = (0..node.signature().srcs().len()).map(source).collect();
        run_writing(node.signature(), results.iter_mut().map(Vec::as_mut_slice), &srcs)?;
        for (dst, result) in node.writes().zip(results) {
            before[dst.range()].copy_from_slice(&result);
            // Far above rounding, since a false alarm would slow the device for good.
            let tolerance = match dst.layout.dtype() {
                dtype if !dtype.is_real() => 0.0,
                dtype if !dtype.is_float() => 4e-3,
                _ if is_lossy => 1e-3,
                _ => 1e-4,
            };
            let is_lost = nodes[at + 1..].iter().flat_map(Node::writes).any(|it| it.overlaps(&dst));
            let is_stored = node.readers().is_none() && !is_lost;
            if is_stored && !is_close(&read(&dst, &before)?, &read(&dst, after)?, tolerance) {
                return Ok(false);
            }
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
