//! Guesses the graphs that a language model will send next, from one that it has sent.
//!
//! They are only planned, to learn which kernels to build, so a wrong guess costs nothing but that.
//! Inputs take the new number of tokens, each op infers its result, and a view follows its value.

use std::collections::{HashMap, HashSet};

use ggbay_core::__private::{infer, traits, updates_first};
use ggbay_core::{Graph, Layout, Node, Op, Place, Tensor};

use crate::values::Values;

const ALIGNMENT: usize = 256;
/// The longest batch that hosts send by default.
const MAX_TOKENS: usize = 512;
/// Contexts on either side of the lengths at which attention changes its kernels.
const KEYS: [usize; 3] = [256, 768, 8192];

/// A graph that writes several tokens to a cache, or to a recurrent state.
pub struct Model {
    values: Values,
    graph: Graph,
    tokens: usize,
    /// Where attention finds its masks and its lists of cells, which grow with the context.
    lists: HashSet<Place>,
    /// The buffers of the graph's inputs and results, which hold no weights, caches or states.
    scratch: HashSet<usize>,
}

/// One guess, as far as it has been made.
struct Guess<'a> {
    model: &'a Model,
    tokens: usize,
    keys: usize,
    /// The new result of each node so far, unless it does not fit its new sources.
    results: Vec<Option<Tensor>>,
    inputs: HashMap<Tensor, Tensor>,
    /// Where memory is unused in every buffer.
    free: usize,
}

impl Model {
    /// A quick test for [`Model::of`].
    pub fn may_be(graph: &Graph) -> bool {
        tokens_of(graph).is_some()
    }

    pub fn of(graph: &Graph) -> Option<Self> {
        Some(Self::new(graph.clone(), tokens_of(graph)?))
    }

    /// The same model later in a sequence, if this graph starts one by clearing recurrent states.
    pub fn resumed(&self) -> Option<Self> {
        let nodes = self.graph.nodes();
        let kept: Vec<_> = nodes.iter().filter(|node| !clears_state(node)).cloned().collect();
        let graph = (kept.len() < nodes.len()).then(|| Graph::new(kept).ok())??;
        Some(Self::new(graph, self.tokens))
    }

    fn new(graph: Graph, tokens: usize) -> Self {
        let values = Values::new(graph.nodes(), &vec![false; graph.nodes().len()]);
        let attention = graph.nodes().iter().filter(|node| is_attention(node.op()));
        let lists = attention.flat_map(|node| [node.src(3), node.src(5)]).flatten();
        let lists = lists.map(|list| list.place).collect();
        let results = graph.nodes().iter().zip(&values.all);
        let passing = results.filter(|(node, value)| value.is_private && !clears_state(node));
        let scratch = passing.map(|(node, _)| node.dst().place.slot).collect();
        Self { values, graph, tokens, lists, scratch }
    }

    /// The tokens and keys of batches that between them need all kernels, the likeliest first.
    pub fn batches() -> impl Iterator<Item = [usize; 2]> {
        let tiles = (16..MAX_TOKENS).step_by(16).flat_map(|full| [full + 1, full + 16]);
        let all = (1..=16).chain(tiles);
        KEYS.into_iter().flat_map(move |keys| all.clone().map(move |tokens| [tokens, keys]))
    }

    /// The graph for another batch.
    pub fn at(&self, [tokens, keys]: [usize; 2]) -> Option<Graph> {
        let nodes = self.graph.nodes();
        let tensors = nodes.iter().flat_map(|node| node.srcs().chain([node.dst()]));
        let free = tensors.map(|tensor| tensor.range().end).max()?;
        let (results, inputs) = Default::default();
        let mut guess = Guess { model: self, tokens, keys, results, inputs, free };
        let resized = (0..nodes.len()).filter_map(|at| {
            let node = guess.node(at);
            guess.results.push(node.as_ref().map(Node::dst));
            node
        });
        Graph::new(resized.collect()).ok()
    }
}

impl Guess<'_> {
    fn node(&mut self, at: usize) -> Option<Node> {
        let (old, value) = (&self.model.graph.nodes()[at], &self.model.values.all[at]);
        let (op, dst) = (old.op(), old.dst());
        let is_state =
            (*op == Op::Copy || clears_state(old)) && !self.model.scratch.contains(&dst.place.slot);
        let source = |(index, &from)| Some(self.source(old.src(index)?, from, is_state));
        let mut srcs: Vec<_> = value.producers.iter().enumerate().map(source).collect();
        if is_attention(op)
            && let [Some(q), k, v, mask, rest @ ..] = &mut srcs[..]
        {
            for cache in [k, v].into_iter().flatten() {
                cache.layout = with_size(&cache.layout, 1, self.keys)?;
            }
            let cells = rest.get_mut(1).and_then(Option::as_mut);
            for (list, count) in [(mask.as_mut(), q.layout.shape()[1]), (cells, 1)] {
                let Some(list) = list else { continue };
                list.layout = Layout::new(list.layout.dtype(), &[self.keys, count]).ok()?;
            }
        }

        let layouts: Vec<_> = srcs.iter().map(|src| src.map(|src| src.layout)).collect();
        let dst = if traits(op).partial || updates_first(op) || is_state {
            dst
        } else if layouts == old.signature().srcs() && !self.repeats_for_tokens(old) {
            if value.is_private { self.place(dst, dst.layout) } else { dst }
        } else {
            let first = layouts[0].filter(|_| old.src(0).is_some_and(|it| same_shape(&it, &dst)));
            let asked = first.map_or_else(|| self.scaled(dst.layout.shape()), |it| it.shape());
            let shape = infer(op, &layouts, Some(asked)).ok()?.shape();
            if shape == dst.layout.shape() && !value.is_private {
                dst
            } else {
                self.place(dst, Layout::new(dst.layout.dtype(), &shape).ok()?)
            }
        };
        let node = Node::new(*op, dst, &srcs).ok()?.with_precision(old.signature().precision());
        Some(if value.is_private { node.with_readers(value.reads.len() as u32) } else { node })
    }

    /// Whether a node gives each token a copy of a weight.
    fn repeats_for_tokens(&self, node: &Node) -> bool {
        let outermost = node.dst().layout.shape().into_iter().rfind(|&size| size > 1);
        *node.op() == Op::Repeat
            && node.src(0).is_some_and(|src| src.place.weight)
            && outermost == Some(self.model.tokens)
    }

    /// What goes into a state keeps its size, though that may happen to be the number of tokens.
    fn source(&mut self, old: Tensor, producer: Option<usize>, is_state: bool) -> Tensor {
        let whole = |at: usize| Some([self.model.graph.nodes()[at].dst(), self.results[at]?]);
        let view = producer.and_then(whole).and_then(|whole| self.view(old, whole, is_state));
        view.or_else(|| self.input(old)).unwrap_or(old)
    }

    fn input(&mut self, old: Tensor) -> Option<Tensor> {
        if let Some(&known) = self.inputs.get(&old) {
            return Some(known);
        }
        let (shape, is_input) = (old.layout.shape(), self.model.scratch.contains(&old.place.slot));
        // A list may have several numbers for each token.
        let counts_tokens = old.layout.rows() == 1 || shape.contains(&self.model.tokens);
        let is_list_of_floats = old.layout.rows() == 1 && old.layout.dtype().is_float();
        let layout = Layout::new(old.layout.dtype(), &self.scaled(shape)).ok()?;
        let new = (is_input && counts_tokens && !is_list_of_floats && !old.place.weight)
            .then(|| self.place(old, layout))?;
        self.inputs.insert(old, new);
        Some(new)
    }

    /// A shape whose outermost size counts tokens, if it can.
    fn scaled(&self, mut shape: [usize; 4]) -> [usize; 4] {
        let outermost = shape.iter_mut().rfind(|size| **size > 1);
        if let Some(size) = outermost.filter(|size| size.is_multiple_of(self.model.tokens)) {
            *size = *size / self.model.tokens * self.tokens;
        }
        shape
    }

    /// A view of a result that has grown along one dimension.
    fn view(&self, old: Tensor, [before, after]: [Tensor; 2], is_state: bool) -> Option<Tensor> {
        let mut start = old.place.offset - before.place.offset;
        let (mut shape, mut strides) = (old.layout.shape(), old.layout.strides());
        let sizes = [before, after].map(|whole| whole.layout.shape());
        if let Some(grown) = (0..4).find(|&dim| sizes[0][dim] != sizes[1][dim]) {
            // The bytes of all steps along that dimension, and those that one token adds.
            let [was, is] = sizes.map(|shape| after.layout.strides()[grown] * shape[grown]);
            let step = was.abs_diff(is).checked_div(self.tokens.abs_diff(self.model.tokens))?;
            for (size, stride) in shape.iter_mut().zip(&mut strides) {
                if stride.is_multiple_of(was) {
                    *stride = *stride / was * is;
                } else if *size * *stride == was {
                    *size = is / *stride;
                } else if (*size, *stride) == (self.model.tokens, step) && !is_state {
                    *size = self.tokens;
                }
            }
            // What starts after the first token keeps its distance from the last.
            let within = start % was;
            start = start / was * is
                + if within < step { within } else { (within + is).checked_sub(was)? };
        }
        let layout = if old.layout.is_contiguous() {
            Layout::new(old.layout.dtype(), &shape)
        } else {
            Layout::strided(old.layout.dtype(), shape, strides)
        };
        let place = Place::new(after.place.slot, after.place.offset + start);
        Some(Tensor::new(layout.ok()?, place))
    }

    fn place(&mut self, old: Tensor, layout: Layout) -> Tensor {
        let offset = self.free.next_multiple_of(ALIGNMENT);
        let grown = size_of::<f32>() * self.keys * self.tokens;
        let room = if self.model.lists.contains(&old.place) { grown } else { 0 };
        self.free = offset + layout.extent().max(room);
        Tensor::new(layout, Place::new(old.place.slot, offset))
    }
}

/// The tokens of a model's graph. One alone cannot be told from all the other sizes of 1.
fn tokens_of(graph: &Graph) -> Option<usize> {
    graph.nodes().iter().find(|node| *node.op() == Op::SetRows || clears_state(node))?;
    let is_layer = |node: &&Node| {
        matches!(node.op(), Op::MulMat { .. }) && node.src(0).is_some_and(|w| w.place.weight)
    };
    Some(graph.nodes().iter().find(is_layer)?.dst().layout.rows()).filter(|&tokens| tokens > 1)
}

fn clears_state(node: &Node) -> bool {
    let zeros = [Op::Fill { value: 0.0 }, Op::Scale { scale: 0.0, bias: 0.0 }];
    zeros.contains(node.op()) && node.src(0) == Some(node.dst())
}

fn is_attention(op: &Op) -> bool {
    matches!(op, Op::FlashAttention(_) | Op::IndexedAttention(_))
}

fn same_shape(a: &Tensor, b: &Tensor) -> bool {
    a.layout.shape() == b.layout.shape()
}

fn with_size(layout: &Layout, dim: usize, size: usize) -> Option<Layout> {
    let mut shape = layout.shape();
    shape[dim] = size;
    Layout::strided(layout.dtype(), shape, layout.strides()).ok()
}
