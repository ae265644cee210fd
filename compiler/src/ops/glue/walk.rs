//! The order in which one tensor's elements visit another's.

use ggbay_core::Layout;

use super::terms::Map;
use crate::access::MAX_COUNT;
use crate::kernel::Divisor;

/// How each four neighbours lie; see `program.cl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spacing {
    Same,
    Dense,
    Apart,
}

impl Spacing {
    pub(crate) fn name(self) -> &'static str {
        ["SAME", "DENSE", "APART"][self as usize]
    }
}

/// Sizes and strides in elements, the fastest first. No two neighbours could be one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Walk {
    start: usize,
    dims: Vec<(usize, usize)>,
}

/// A layout's strides in elements.
pub(crate) fn steps(layout: &Layout) -> [usize; 4] {
    layout.strides().map(|stride| stride / layout.dtype().block_bytes())
}

impl Walk {
    /// It needs offsets that a kernel can count, and four dimensions at most.
    pub(crate) fn new(dims: impl IntoIterator<Item = (usize, usize)>) -> Option<Self> {
        let mut joined: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in dims.into_iter().filter(|&(size, _)| size != 1) {
            match joined.last_mut() {
                Some(last) if last.0.checked_mul(last.1) == Some(stride) => {
                    last.0 = last.0.checked_mul(size)?;
                }
                _ => joined.push((size, stride)),
            }
        }
        if joined.is_empty() {
            joined.push((1, 1));
        }
        let count = joined.iter().try_fold(1usize, |count, dim| count.checked_mul(dim.0))?;
        let fits = joined.len() <= 4
            && (1..=MAX_COUNT).contains(&count)
            && joined.iter().all(|dim| dim.1 <= MAX_COUNT);
        Some(Self { start: 0, dims: joined }).filter(|walk| fits && walk.reach(4) <= MAX_COUNT)
    }

    /// Over a tensor that repeats to `shape`.
    pub(crate) fn repeating(layout: &Layout, shape: [usize; 4]) -> Option<Self> {
        let (own, steps) = (layout.shape(), steps(layout));
        Self::new(
            (0..4).flat_map(|dim| [(own[dim], steps[dim]), (shape[dim] / own[dim].max(1), 0)]),
        )
    }

    #[must_use]
    pub(crate) fn from(self, start: usize) -> Self {
        Self { start, ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.0).product()
    }

    /// One past the last offset that the first `rank` dimensions reach.
    fn reach(&self, rank: usize) -> usize {
        let spans = self.dims.iter().take(rank).map(|&(size, stride)| (size - 1) * stride);
        spans.fold(self.start + 1, usize::saturating_add)
    }

    /// Whether it goes straight through `len` elements.
    pub(crate) fn is_whole(&self, len: usize) -> bool {
        (self.start, &self.dims[..]) == (0, &[(len, 1)])
    }

    pub(crate) fn spacing(&self) -> Spacing {
        let ((size, stride), outer) = (self.dims[0], &self.dims[1..]);
        let is_aligned = outer.iter().all(|dim| dim.1 % 4 == 0) && self.start.is_multiple_of(4);
        match (size % 4, stride) {
            (0, 0) => Spacing::Same,
            (0, 1) if is_aligned => Spacing::Dense,
            _ => Spacing::Apart,
        }
    }

    /// Into how many equal parts both it and a tensor of `len` elements can be cut, so that each of
    /// its own stays within the same one of the tensor's.
    pub(crate) fn parts(&self, len: usize) -> usize {
        let (size, stride) = self.dims[self.dims.len() - 1];
        if size * stride == len && self.reach(self.dims.len() - 1) <= stride { size } else { 1 }
    }

    /// It has two dimensions at least, so that one token and many are the same program.
    pub(crate) fn map(&self) -> Map {
        let mut below = 1;
        let outer = self.dims.iter().skip(1).map(|dim| dim.1);
        let outer = outer.chain((self.dims.len() == 1).then_some(0));
        let mut dims = self.dims.iter().zip(outer).map(|(&(size, stride), next)| {
            below *= size;
            let [multiplier, shift] = Divisor(below).factors();
            [multiplier, shift, (next as u32).wrapping_sub((size * stride) as u32)]
        });
        let (start, step) = (self.start, self.dims[0].1);
        Map { start, step, second: dims.next(), third: dims.next(), fourth: dims.next() }
    }
}

#[cfg(test)]
mod tests {
    use super::{Map, Walk};

    /// As `map.cl` finds it.
    fn index(map: &Map, n: u32) -> u32 {
        let shares =
            [map.second, map.third, map.fourth].into_iter().flatten().map(|[by, shift, step]| {
                let high = ((u64::from(n) * u64::from(by)) >> 32) as u32;
                ((high + n) >> shift).wrapping_mul(step)
            });
        shares.fold(n.wrapping_mul(map.step as u32) + map.start as u32, u32::wrapping_add)
    }

    #[test]
    fn a_map_gives_each_element_its_offset() {
        for dims in [
            [(7, 1), (1, 0), (1, 0), (1, 0)],
            [(3, 5), (11, 0), (4, 17), (5, 1)],
            [(4096, 1), (3, 0), (174_762, 4100), (1, 0)],
            [(0x7fff_ffff, 0), (1, 0), (1, 0), (1, 0)],
        ] {
            let walk = Walk::new(dims).unwrap();
            for n in (0..1000).flat_map(|n| [n % walk.len(), walk.len() - 1 - n % walk.len()]) {
                let (offset, _) = dims.iter().fold((0, n), |(offset, rest), &(size, stride)| {
                    (offset + rest % size * stride, rest / size)
                });
                assert_eq!(index(&walk.map(), n as u32) as usize, offset, "{n} of {dims:?}");
            }
        }
    }
}
