//! Recovers which node reads which. Our graphs name memory, and ggml's name tensors.

use std::collections::BTreeMap;

use ggbay_core::__private::traits;
use ggbay_core::{Node, Tensor};

/// The edges of a graph.
#[derive(Debug, PartialEq)]
pub(super) struct Dataflow {
    /// For each node and source: the node whose result holds all of it, if one does.
    pub producers: Vec<Vec<Option<usize>>>,
    /// For each node: whether anything but those edges may read its result.
    pub escapes: Vec<bool>,
}

/// The last node to write each byte: (slot, start) to (end, node).
#[derive(Default)]
pub(super) struct Writers(BTreeMap<(usize, usize), (usize, usize)>);

impl Writers {
    /// The spans that share a byte with the tensor, as (start, end, node).
    pub fn over(&self, tensor: &Tensor) -> Vec<(usize, usize, usize)> {
        let (slot, range) = (tensor.place.slot, tensor.range());
        let before_end = self.0.range((slot, 0)..(slot, range.end)).rev();
        let spans = before_end.map(|(&(_, start), &(end, node))| (start, end, node));
        spans.take_while(|&(_, end, _)| !range.is_empty() && end > range.start).collect()
    }

    pub fn write(&mut self, tensor: &Tensor, node: usize) {
        let (slot, range) = (tensor.place.slot, tensor.range());
        for (start, end, older) in self.over(tensor) {
            self.0.remove(&(slot, start));
            if start < range.start {
                self.0.insert((slot, start), (range.start, older));
            }
            if end > range.end {
                self.0.insert((slot, range.end), (end, older));
            }
        }
        self.0.insert((slot, range.start), (range.end, node));
    }
}

pub(super) fn trace(nodes: &[Node]) -> Dataflow {
    let mut writers = Writers::default();
    let (mut edges, mut escapes) = (vec![0; nodes.len()], vec![false; nodes.len()]);
    let mut producers = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.iter().enumerate() {
        let mut producer = |src: Tensor| match writers.over(&src)[..] {
            [(start, end, only)] if start <= src.range().start && src.range().end <= end => {
                edges[only] += 1;
                Some(only)
            }
            ref several => {
                several.iter().for_each(|&(.., node)| escapes[node] = true);
                None
            }
        };
        let srcs =
            (0..node.signature().srcs().len()).map(|src| node.src(src).and_then(&mut producer));
        producers.push(srcs.collect());
        let dst = node.dst();
        // What a partial write leaves alone still shows through.
        if traits(node.op()).partial || !dst.layout.is_contiguous() {
            writers.over(&dst).into_iter().for_each(|(.., older)| escapes[older] = true);
            escapes[index] = true;
        }
        // An updated source stays the tensor that it was, so whoever made it must store it.
        for updated in node.writes().skip(1) {
            writers.over(&updated).into_iter().for_each(|(.., older)| escapes[older] = true);
        }
        writers.write(&dst, index);
    }
    for ((escapes, node), edges) in escapes.iter_mut().zip(nodes).zip(edges) {
        *escapes |= node.readers() != Some(edges) || edges == 0;
    }
    Dataflow { producers, escapes }
}

#[cfg(test)]
mod tests {
    use ggbay_core::{DType, Layout, Op, Place};

    use super::*;

    /// Copies `len` floats, between offsets counted in floats.
    fn copy(from: usize, to: usize, len: usize, readers: u32) -> Node {
        let at = |offset| {
            Tensor::new(Layout::new(DType::F32, &[len]).unwrap(), Place::new(0, 4 * offset))
        };
        Node::new(Op::Copy, at(to), &[Some(at(from))]).unwrap().with_readers(readers)
    }

    #[test]
    fn reused_memory_belongs_to_its_last_writer() {
        let flow =
            trace(&[copy(0, 8, 8, 1), copy(8, 16, 8, 1), copy(16, 8, 8, 1), copy(10, 0, 4, 1)]);
        assert_eq!(flow.producers, [[None], [Some(0)], [Some(1)], [Some(2)]]);
        assert_eq!(flow.escapes, [false, false, false, true]);
    }

    #[test]
    fn a_read_across_two_results_keeps_both() {
        let flow = trace(&[copy(0, 8, 8, 1), copy(0, 10, 2, 1), copy(8, 16, 8, 1)]);
        assert_eq!((&flow.producers[2][..], &flow.escapes[..2]), (&[None][..], &[true, true][..]));
    }

    #[test]
    fn a_reader_in_another_graph_keeps_a_result() {
        assert!(trace(&[copy(0, 8, 8, 2), copy(8, 16, 8, 1)]).escapes[0]);
    }
}
