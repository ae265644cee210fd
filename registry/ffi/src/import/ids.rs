//! Keeps ids that name nothing away from ggml's backends, which follow them out of bounds or abort.

use std::ops::Range;

use ggbay_core::__private::{Role, Skips, sources};
use ggbay_core::{DType, Error, Graph, Node, Op, Result, Tensor};

use super::dataflow::Writers;

/// A source that picks among the rows, experts or states of another operand.
pub(super) struct Ids {
    op: &'static str,
    pub tensor: Tensor,
    /// From below 0 if the op gives such ids a meaning.
    valid: Range<i64>,
}

impl Ids {
    fn of(node: &Node) -> Option<Self> {
        let (src, ids) =
            sources(node.op()).enumerate().find_map(|(at, source)| match source.role {
                Role::Ids(ids) => Some((at, ids)),
                _ => None,
            })?;
        let least = match ids.skips {
            Skips::Nothing => 0,
            Skips::MinusOne => -1,
            Skips::Negative => i64::MIN,
            Skips::Outside => return None,
        };
        let count = ids.limit(node.signature());
        Some(Self { op: node.op().name(), tensor: node.src(src)?, valid: least..count as i64 })
    }

    /// Judges the bytes of the tensor's extent.
    pub fn check(&self, bytes: &[u8], absent_experts: bool) -> Result<()> {
        let layout = &self.tensor.layout;
        let (op, count) = (self.op, self.valid.end);
        for mut index in 0..layout.len() {
            let mut at = 0;
            for (size, stride) in layout.shape().into_iter().zip(layout.strides()) {
                (at, index) = (at + index % size * stride, index / size);
            }
            let id = match layout.dtype() {
                DType::I64 => i64::from_ne_bytes(std::array::from_fn(|i| bytes[at + i])),
                _ => i32::from_ne_bytes(std::array::from_fn(|i| bytes[at + i])).into(),
            };
            if !self.valid.contains(&id) {
                return Err(Error::Invalid(format!("{op}: id {id} names none of {count}")));
            }
            if (id, self.valid.start, absent_experts) == (-1, -1, false) {
                return Err(Error::Unsupported(format!("{op} with id -1, which needs ggml 1.0")));
            }
        }
        Ok(())
    }

    /// Whether they are all places in rows that are short enough, as a router's choices are.
    fn are_sorted_by(&self, writer: &Node) -> bool {
        let (all, ids) = (writer.dst().range(), self.tensor.range());
        matches!(writer.op(), Op::ArgSort { .. } | Op::TopK | Op::ArgMax)
            && writer.src(0).is_some_and(|rows| rows.layout.shape()[0] as i64 <= self.valid.end)
            && (self.tensor.layout.dtype(), writer.dst().layout.dtype()) == (DType::I32, DType::I32)
            && all.start <= ids.start
            && ids.end <= all.end
    }
}

/// How many of the nodes can run at once, and the ids to check before they do. The rest begin with
/// one whose ids are computed by those.
pub(super) fn first_piece(nodes: &[Node]) -> (usize, Vec<Ids>) {
    let (mut writers, mut checks) = (Writers::default(), Vec::<Ids>::new());
    for (index, node) in nodes.iter().enumerate() {
        if let Some(ids) = Ids::of(node) {
            // Every layer writes its cache at the same places.
            let same = |old: &Ids| (old.tensor, &old.valid) == (ids.tensor, &ids.valid);
            match writers.over(&ids.tensor)[..] {
                [] if checks.iter().rev().take(8).any(same) => {}
                [] => checks.push(ids),
                [(.., writer)] if ids.are_sorted_by(&nodes[writer]) => {}
                _ => return (index, checks),
            }
        }
        node.writes().for_each(|written| writers.write(&written, index));
    }
    (nodes.len(), checks)
}

/// The graph in pieces, each of whose ids are known before it starts.
pub(super) fn pieces(graph: &Graph) -> Result<Vec<Graph>> {
    let (mut rest, mut pieces) = (graph.nodes(), Vec::new());
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(first_piece(rest).0);
        let whole = piece.len() == graph.nodes().len();
        pieces.push(if whole { graph.clone() } else { Graph::new(piece.to_vec())? });
    }
    Ok(pieces)
}

/// Fails if a node may overwrite its own ids after they were checked.
pub(super) fn check_apart(node: &Node) -> Result<()> {
    match Ids::of(node).filter(|ids| ids.tensor.overlaps(&node.dst())) {
        Some(Ids { op, .. }) => Err(Error::Invalid(format!("{op}: the result overlaps the ids"))),
        None => Ok(()),
    }
}
