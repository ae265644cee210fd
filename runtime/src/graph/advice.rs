//! Finds the shape that an operand should have had, by asking the op's own rules about others.

use ggbay_core::__private::{infer, sources};
use ggbay_core::{Layout, Op, Signature};

type Shape = [usize; 4];

/// A use of an op that was refused.
pub(super) struct Refused<'a> {
    pub op: Op,
    pub srcs: &'a [Option<Layout>],
    /// The result, if it was given.
    pub dst: Option<Layout>,
    /// The sizes that were asked for, if it was to be inferred.
    pub asked: Option<Shape>,
}

impl Refused<'_> {
    /// Names one operand, and a shape for it with which all would fit. It gives nothing if the
    /// shapes are not at fault, or if no one operand is. `fixed` tells the sources that a mistake
    /// is less likely to be in, such as weights.
    pub fn expectation(&self, fixed: impl Fn(usize) -> bool) -> Option<String> {
        if let Ok(result) = infer(&self.op, self.srcs, self.dst.map(|x| x.shape()).or(self.asked)) {
            let wrong = self.dst.is_some_and(|dst| dst.shape() != result.shape());
            return wrong.then(|| format!("expected the result to be {}", sizes(result.shape())));
        }
        let present = self.srcs.iter().zip(sources(&self.op)).enumerate();
        let mut suspects: Vec<_> =
            present.filter_map(|(at, (src, source))| Some((at, (*src)?, source.name))).collect();
        suspects.sort_by_key(|&(at, ..)| (fixed(at), usize::MAX - at));
        suspects.into_iter().find_map(|(at, src, name)| {
            let shape = self.alternatives(at, src.shape()).find(|&shape| self.fits(at, shape))?;
            Some(format!("expected {name} to be {}", sizes(shape)))
        })
    }

    /// Shapes near `own`, the likeliest first: with one size taken from another operand, then
    /// transposed, then with two.
    fn alternatives(&self, at: usize, own: Shape) -> impl Iterator<Item = Shape> {
        let others = self.srcs.iter().enumerate().filter(|&(other, _)| other != at);
        let others = others.filter_map(|(_, src)| *src).chain(self.dst).map(|x| x.shape());
        let others: Vec<_> = others.collect();
        let aligned = others.iter().flat_map(|shape| shape.iter().copied().enumerate());
        let crossed = others.iter().flatten().flat_map(|&size| (0..4).map(move |dim| (dim, size)));
        let mut changes: Vec<_> = Vec::new();
        for change @ (dim, size) in aligned.chain(crossed) {
            changes.extend((own[dim] != size && !changes.contains(&change)).then_some(change));
        }
        // A size of 1 repeats to any other, so it fits where it was not meant.
        changes.sort_by_key(|&(_, size)| size == 1);
        let with = |mut shape: Shape, (dim, size): (usize, usize)| {
            shape[dim] = size;
            shape
        };
        let once = changes.clone().into_iter().map(move |change| with(own, change));
        let twice = once
            .clone()
            .flat_map(move |shape| changes.clone().into_iter().map(move |next| with(shape, next)));
        once.chain([[own[1], own[0], own[2], own[3]]]).chain(twice)
    }

    fn fits(&self, at: usize, shape: Shape) -> bool {
        let mut srcs = self.srcs.to_vec();
        srcs[at] = srcs[at].and_then(|src| Layout::new(src.dtype(), &shape).ok());
        srcs[at].is_some()
            && match self.dst {
                Some(dst) => Signature::new(self.op, dst, &srcs).is_ok(),
                None => infer(&self.op, &srcs, self.asked).is_ok(),
            }
    }
}

/// A shape as a layout prints it.
fn sizes(shape: Shape) -> String {
    format!("{:?}", &shape[..=shape.iter().rposition(|&size| size != 1).unwrap_or(0)])
}
