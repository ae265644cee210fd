//! Graphs as an app states them: ops on values, with no memory assigned.

mod advice;
mod builder;
mod label;
mod methods;
mod ops;
mod value;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ggbay_core::__private::updated;
use ggbay_core::{Error, Layout, Place, Result, Signature};

pub use builder::GraphBuilder;
pub use value::{Input, Value};

use crate::DeviceTensor;
use crate::tensor::Backing;

/// A finished graph, from [`GraphBuilder::finish`]. Its nodes run in the order they were added.
///
/// It keeps the tensors that it uses alive. Clones are cheap.
#[derive(Clone)]
pub struct ComputeGraph {
    builder: u64,
    pub(crate) structure: Arc<Structure>,
    pub(crate) tensors: Arc<Tensors>,
    pub(crate) names: Arc<Names>,
}

/// All that planning reads of a graph. It holds no buffer, so a cached plan keeps none alive.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Structure {
    pub storages: Vec<Storage>,
    pub nodes: Vec<Operation>,
}

/// Memory that values are views of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Storage {
    pub layout: Layout,
    pub origin: Origin,
    pub output: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Input,
    /// A [`DeviceTensor`]; the slot indexes [`Tensors::backings`].
    Tensor(Place),
    /// The result of this node.
    Node(usize),
}

/// A position in a storage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub storage: usize,
    pub offset: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Operation {
    pub signature: Signature,
    pub wiring: Wiring,
}

impl Operation {
    /// The sources that it overwrites besides its result, each with its position.
    pub fn updated(&self) -> impl Iterator<Item = (usize, View, Layout)> + '_ {
        let source = |at: usize| Some((at, self.wiring.srcs[at]?, *self.signature.src(at)?));
        updated(self.signature.op()).filter_map(source)
    }

    /// All that it writes, the result first.
    pub fn writes(&self) -> impl Iterator<Item = (View, Layout)> + '_ {
        let others = self.updated().map(|(_, view, layout)| (view, layout));
        [(self.wiring.dst, *self.signature.dst())].into_iter().chain(others)
    }
}

/// Where a node's operands lie, in the order of its signature.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Wiring {
    pub dst: View,
    pub srcs: Box<[Option<View>]>,
}

impl Wiring {
    pub fn srcs(&self) -> impl Iterator<Item = View> + '_ {
        self.srcs.iter().flatten().copied()
    }
}

impl Structure {
    /// Whether a node makes a new value, rather than writing into one that exists.
    pub fn creates(&self, node: usize) -> bool {
        self.storages[self.nodes[node].wiring.dst.storage].origin == Origin::Node(node)
    }

    /// Where a storage lies, if it is a [`DeviceTensor`].
    pub fn tensor(&self, storage: usize) -> Option<Place> {
        match self.storages[storage].origin {
            Origin::Tensor(place) => Some(place),
            _ => None,
        }
    }
}

/// The tensors of a graph, with their buffers numbered.
#[derive(Default)]
pub(crate) struct Tensors {
    /// Each tensor with its storage.
    pub all: Vec<(usize, DeviceTensor)>,
    pub backings: Vec<Arc<Backing>>,
    slots: HashMap<usize, usize>,
}

impl Tensors {
    /// Numbers the tensor's buffer if it is new.
    fn place(&mut self, tensor: &DeviceTensor) -> Place {
        let slot = *self.slots.entry(tensor.backing.identity()).or_insert_with(|| {
            self.backings.push(tensor.backing.clone());
            self.backings.len() - 1
        });
        let place = if tensor.weight { Place::weight } else { Place::new };
        place(slot, tensor.region.offset)
    }
}

/// The names of storages, for people to read.
#[derive(Debug, Default)]
pub(crate) struct Names(HashMap<usize, Arc<str>>);

impl Names {
    pub fn of(&self, storage: usize) -> String {
        self.0.get(&storage).map_or_else(|| format!("%{storage}"), |name| name.to_string())
    }
}

impl ComputeGraph {
    /// The most nodes in one graph, and separately the most inputs.
    pub const MAX_NODES: usize = 1 << 20;

    /// The number of nodes. Views, reshapes and permutes are not nodes.
    pub fn node_count(&self) -> usize {
        self.structure.nodes.len()
    }

    /// Each node's op and layouts, in order.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.structure.nodes.iter().map(|node| &node.signature)
    }

    pub(crate) fn view_of(&self, value: &Value) -> Result<View> {
        value.view_in(self.builder)
    }

    /// The same graph on other tensors, given in the order of [`Tensors::all`], and with more
    /// storages as outputs.
    pub(crate) fn rebuilt(
        &self,
        replacements: Vec<DeviceTensor>,
        outputs: impl IntoIterator<Item = usize>,
    ) -> Self {
        let mut structure = (*self.structure).clone();
        let mut tensors = Tensors::default();
        for (&(storage, _), tensor) in self.tensors.all.iter().zip(replacements) {
            structure.storages[storage].origin = Origin::Tensor(tensors.place(&tensor));
            tensors.all.push((storage, tensor));
        }
        for storage in outputs {
            structure.storages[storage].output = true;
        }
        Self { structure: structure.into(), tensors: tensors.into(), ..self.clone() }
    }

    /// Pairs each input's storage with its bytes, and checks that every input is given once.
    pub(crate) fn match_inputs<'a>(
        &self,
        inputs: &[Input<'a>],
    ) -> Result<Vec<(usize, Cow<'a, [u8]>)>> {
        let storages = &self.structure.storages;
        let invalid =
            |storage, problem| Error::Invalid(format!("{:?} {problem}", self.names.of(storage)));
        let mut given = vec![false; storages.len()];
        let mut matched = Vec::new();
        for Input { value, data } in inputs {
            let View { storage, offset } = self.view_of(value)?;
            let Storage { layout, origin, .. } = &storages[storage];
            if *origin != Origin::Input || offset != 0 || value.layout() != layout {
                return Err(invalid(storage, "is not a whole input of the graph"));
            }
            if std::mem::replace(&mut given[storage], true) {
                return Err(invalid(storage, "is given twice"));
            }
            matched.push((storage, data.filling(&self.names.of(storage), layout)?));
        }
        match (0..storages.len()).find(|&s| storages[s].origin == Origin::Input && !given[s]) {
            Some(missing) => Err(invalid(missing, "is an input, but was not given")),
            None => Ok(matched),
        }
    }
}

impl fmt::Debug for ComputeGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ComputeGraph({} nodes)", self.node_count())
    }
}
