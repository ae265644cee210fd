//! The light ops, each as terms of glue.

use ggbay_core::op::Norm;
use ggbay_core::{DType, Node, Op, Tensor};

use super::flow::gcd;
use super::inline::{Builder, Path, RESULT};
use crate::access::MAX_COUNT;
use crate::ops::elementwise::{self, Formula};
use crate::ops::glue::terms::{self, Concat, Fold, Id, Reduce};
use crate::ops::glue::walk::{Walk, steps};
use crate::ops::rope::Rotation;

/// The most elements that one thread adds up.
const MAX_FOLD: usize = 16;

/// Whether an op only puts elements elsewhere.
pub(super) fn is_movement(op: &Op) -> bool {
    matches!(op, Op::Copy | Op::Concat { .. } | Op::GetRows | Op::Repeat)
}

/// Whether glue may be able to compute a node. If it cannot after all, the op's own kernel does.
pub(super) fn is_light(node: &Node) -> bool {
    let op = node.op();
    let is_known = match *op {
        Op::SoftMax { .. } => node.srcs().count() == 1,
        Op::Norm { .. } | Op::Rope(_) | Op::SetRows | Op::AddId => true,
        Op::SumRows | Op::Mean | Op::SsmConv => true,
        _ => is_movement(op) || Formula::of(op).is_some(),
    };
    let is_plain = |tensor: Tensor| {
        let (layout, dtype) = (tensor.layout, tensor.layout.dtype());
        (dtype.is_float() || matches!(dtype, DType::I32 | DType::I64))
            && !layout.is_empty()
            && layout.strides().iter().all(|stride| stride.is_multiple_of(dtype.block_bytes()))
    };
    let dst = node.dst().layout;
    is_known
        && node.srcs().chain([node.dst()]).all(is_plain)
        && dst.dtype().is_float()
        && node.src(0).is_none_or(|src| src.layout.dtype().is_float())
        && (*op == Op::SetRows || dst.len() <= MAX_COUNT)
}

/// The shape over which a node's work is counted.
pub(super) fn domain(node: &Node) -> [usize; 4] {
    node.src(0).filter(|_| *node.op() == Op::SetRows).unwrap_or(node.dst()).layout.shape()
}

impl Builder<'_> {
    /// The term for a light node's value.
    pub(super) fn term(&mut self, at: usize, path: Path) -> Option<Id> {
        let node = self.flow.node(at);
        let (shape, len) = (domain(node), domain(node).iter().product::<usize>());
        match *node.op() {
            Op::Copy | Op::SetRows => self.whole(at, 0, path),
            Op::Repeat => self.repeated(at, 0, node.src(0)?, path),
            Op::Concat { dim } => self.concat(at, dim as usize, path),
            Op::GetRows => {
                let ([length, _, planes, cubes], table) =
                    (node.src(0)?.layout.shape(), node.src(0)?);
                let ([step, _, plane, cube], ids) =
                    (steps(&table.layout), steps(&node.src(1)?.layout));
                let place = [(length, step), (shape[1], 0), (planes, plane), (cubes, cube)];
                let index = [(length, 0), (shape[1], ids[0]), (planes, ids[1]), (cubes, ids[2])];
                let parts = if table.layout.is_contiguous() { planes * cubes } else { 1 };
                self.look_up(at, [0, 1], [Walk::new(place)?, Walk::new(index)?], parts, path)
            }
            Op::AddId => {
                let (step, ids) = (steps(&node.src(1)?.layout)[0], steps(&node.src(2)?.layout));
                let place = Walk::new([(shape[0], step), (len / shape[0], 0)])?;
                let index = [(shape[0], 0), (shape[1], ids[0]), (shape[2], ids[1]), (shape[3], 0)];
                let x = self.whole(at, 0, path)?;
                let bias = self.look_up(at, [1, 2], [place, Walk::new(index)?], 1, path)?;
                Some(self.formula("a + b", [x, bias], None))
            }
            Op::Norm { kind, eps } => {
                let path = self.in_rows(len / shape[0], shape[0], path)?;
                let (mut x, k) = (self.whole(at, 0, path)?, Some([shape[0] as f32, eps, 0.0, 0.0]));
                if kind == Norm::Layer {
                    let sum = self.reduce(x, false, shape[0], path);
                    x = self.formula("a - b / k.x", [x, sum], k);
                }
                let squared = self.formula("a * a", [x, 0], None);
                let sum = self.reduce(squared, false, shape[0], path);
                let formula = match kind {
                    Norm::Rms | Norm::Layer => "a * (1.0f / sqrt(b / k.x + k.y))",
                    Norm::L2 => "a * (1.0f / fmax(sqrt(b), k.y))",
                    _ => return None,
                };
                Some(self.formula(formula, [x, sum], k))
            }
            Op::SoftMax { scale, .. } => {
                let path = self.in_rows(len / shape[0], shape[0], path)?;
                let x = self.whole(at, 0, path)?;
                let score = self.formula("a * k.x", [x, 0], Some([scale, 0.0, 0.0, 0.0]));
                let top = self.reduce(score, true, shape[0], path);
                let weight = self.formula("fast_exp(a - b)", [score, top], None);
                let total = self.reduce(weight, false, shape[0], path);
                Some(self.formula("b == 0.0f ? 0.0f : a * (1.0f / b)", [weight, total], None))
            }
            Op::SumRows | Op::Mean => {
                let count = node.src(0)?.layout.shape()[0];
                let inner = Self::folded(count, len, path)?;
                let of = self.whole(at, 0, inner)?;
                let sum = self.glue.add(Fold { of, count, wide: path.wide });
                let k = Some([count as f32, 0.0, 0.0, 0.0]);
                Some(if *node.op() == Op::Mean {
                    self.formula("a / k.x", [sum, 0], k)
                } else {
                    sum
                })
            }
            Op::SsmConv => {
                let (x, taps) = (node.src(0)?, node.src(1)?);
                let (count, [step, channel, seq, _]) = (taps.layout.shape()[0], steps(&x.layout));
                let inner = Self::folded(count, len, path)?;
                let window =
                    [(count, step), (shape[0], channel), (shape[1], step), (shape[2], seq)];
                let filter = Walk::repeating(&taps.layout, [count, shape[0], shape[1], shape[2]])?;
                let x = self.read((at, 0), x, Walk::new(window)?, inner)?;
                let taps = self.read((at, 1), taps, filter, inner)?;
                let of = self.formula("a * b", [x, taps], None);
                Some(self.glue.add(Fold { of, count, wide: path.wide }))
            }
            Op::Rope(_) => self.rope(at, path),
            _ => {
                let Formula { text, constants } = Formula::of(node.op())?;
                let mut operands = [0; 2];
                for (index, tensor) in elementwise::operands(node).into_iter().enumerate() {
                    // Both halves of a gated unit may be one source.
                    let source = if node.src(index).is_some() { index } else { 0 };
                    if let Some(tensor) = tensor {
                        operands[index] = self.repeated(at, source, tensor, path)?;
                    }
                }
                Some(self.formula(text, operands, constants))
            }
        }
    }

    pub(super) fn formula(
        &mut self,
        formula: &'static str,
        [first, second]: [Id; 2],
        k: Option<[f32; 4]>,
    ) -> Id {
        self.glue.add(terms::Formula { formula, first, second, k })
    }

    /// A source in its own order.
    pub(super) fn whole(&mut self, at: usize, index: usize, path: Path) -> Option<Id> {
        let src = self.flow.node(at).src(index)?;
        self.read((at, index), src, Walk::repeating(&src.layout, src.layout.shape())?, path)
    }

    /// A source, or a part of one, that repeats to the node's shape.
    pub(super) fn repeated(
        &mut self,
        at: usize,
        index: usize,
        src: Tensor,
        path: Path,
    ) -> Option<Id> {
        let walk = Walk::repeating(&src.layout, domain(self.flow.node(at)))?;
        self.read((at, index), src, walk, path)
    }

    fn reduce(&mut self, of: Id, is_max: bool, length: usize, path: Path) -> Id {
        self.glue.add(Reduce { of, is_max, unit: if path.wide { 4 } else { 1 }, length })
    }

    /// The path to `count` elements for each of `len`.
    fn folded(count: usize, len: usize, path: Path) -> Option<Path> {
        let inner = Path { wide: false, is_same: false, parts: gcd(path.parts, len), ..path };
        (count <= MAX_FOLD && count * len <= MAX_COUNT).then_some(inner)
    }

    fn concat(&mut self, at: usize, dim: usize, path: Path) -> Option<Id> {
        let (node, dst) = (self.flow.node(at), self.flow.node(at).dst().layout);
        let [span, split] =
            [dst, node.src(0)?.layout].map(|it| it.shape()[..=dim].iter().product::<usize>());
        if path.wide && !(span.is_multiple_of(4) && split.is_multiple_of(4)) {
            return None;
        }
        let inner = Path { is_same: false, parts: gcd(path.parts, dst.len() / span), ..path };
        let (first, second) = (self.whole(at, 0, inner)?, self.whole(at, 1, inner)?);
        let map = self.map((at, RESULT + 2), &Walk::new([(span, 0), (dst.len() / span, 1)])?);
        Some(self.glue.add(Concat { first, second, map, span, split }))
    }

    fn rope(&mut self, at: usize, path: Path) -> Option<Id> {
        let node = self.flow.node(at);
        let (rotation, [length, heads, tokens, batches]) = (Rotation::of(node)?, domain(node));
        let bounds = [length, rotation.offset as usize, rotation.partner_step()];
        if !path.wide || !bounds.iter().all(|bound| bound.is_multiple_of(4)) {
            return None;
        }
        let rows = heads * tokens * batches;
        let of =
            self.whole(at, 0, Path { is_same: false, parts: gcd(path.parts, rows), ..path })?;
        let element = self.map((at, RESULT + 2), &Walk::new([(length, 1), (rows, 0)])?);
        let token = self
            .map((at, RESULT + 3), &Walk::new([(length * heads, 0), (tokens, 1), (batches, 0)])?);
        Some(self.glue.add(terms::Rope { of, element, token, rotation }))
    }
}
