use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use ggbay_core::__private::{sources, updated, updates_first};
use ggbay_core::op::Precision;
use ggbay_core::{DType, Error, Layout, Op, Place, Result, Signature};

use super::advice::Refused;
use super::label::Label;
use super::{
    ComputeGraph, Names, Operation, Origin, Storage, Structure, Tensors, Value, View, Wiring,
};
use crate::DeviceTensor;

/// Builds a [`ComputeGraph`], checking each op as it is added.
///
/// Ops mean what ggml's do, and run in the order they are added, so a read sees the writes that
/// were added before it. A node can only name earlier values, so a graph has no cycles.
///
/// ```
/// # use ggbay_core::DType;
/// let g = ggbay_runtime::GraphBuilder::new();
/// let weights = g.input("weights", DType::F32, &[8, 3])?;
/// let x = g.input("x", DType::F32, &[5])?;
/// let error = g.mul_mat(weights, x).unwrap_err().to_string();
/// assert!(error.contains("MUL_MAT(f32[8, 3], f32[5])"));
/// assert!(error.ends_with(r#"a is "weights" and b is "x"; expected b to be [8]"#));
/// # Ok::<(), ggbay_core::Error>(())
/// ```
pub struct GraphBuilder {
    id: u64,
    parts: RefCell<Parts>,
}

#[derive(Default)]
struct Parts {
    structure: Structure,
    tensors: Tensors,
    names: Names,
    inputs: usize,
    /// The storage of each tensor that the graph already uses.
    known: HashMap<(Place, Layout), usize>,
}

impl Parts {
    fn push(&mut self, layout: Layout, origin: Origin) -> usize {
        self.structure.storages.push(Storage { layout, origin, output: false });
        self.structure.storages.len() - 1
    }

    /// A storage as its user knows it.
    fn describe(&self, storage: usize) -> String {
        match (self.names.0.get(&storage), self.structure.storages[storage].origin) {
            (None, Origin::Node(node)) => {
                format!("node {node} ({})", self.structure.nodes[node].signature.op().name())
            }
            _ => format!("{:?}", self.names.of(storage)),
        }
    }
}

impl GraphBuilder {
    /// An empty graph.
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), parts: RefCell::default() }
    }

    /// A value whose data is given at each run.
    pub fn input(&self, name: &str, dtype: DType, dims: &[usize]) -> Result<Value> {
        let layout = Layout::new(dtype, dims)?;
        let mut parts = self.parts.borrow_mut();
        check_room(parts.inputs, "inputs")?;
        parts.inputs += 1;
        let storage = parts.push(layout, Origin::Input);
        parts.names.0.insert(storage, name.into());
        Ok(self.whole(storage, layout, name))
    }

    /// The value of a weight, a cache or another tensor that outlives the graph.
    pub fn tensor(&self, tensor: &DeviceTensor) -> Value {
        let mut parts = self.parts.borrow_mut();
        let (place, layout) = (parts.tensors.place(tensor), *tensor.layout());
        let storage = parts.known.get(&(place, layout)).copied().unwrap_or_else(|| {
            let storage = parts.push(layout, Origin::Tensor(place));
            parts.known.insert((place, layout), storage);
            parts.names.0.insert(storage, tensor.name.clone());
            parts.tensors.all.push((storage, tensor.clone()));
            storage
        });
        self.whole(storage, layout, &tensor.name)
    }

    /// Keeps a value, so that it can be read after a run.
    pub fn output(&self, value: Value) -> Result<Value> {
        let storage = value.view_in(self.id)?.storage;
        self.parts.borrow_mut().structure.storages[storage].output = true;
        Ok(value)
    }

    /// Names a value, or the source of a view, in errors, schedules and comparisons.
    pub fn name(&self, value: Value, name: &str) -> Result<Value> {
        let storage = value.view_in(self.id)?.storage;
        self.parts.borrow_mut().names.0.insert(storage, name.into());
        Ok(Value { label: Label::new(name), ..value })
    }

    /// Limits the rounding in the product that made a value, and returns the value. Devices that
    /// cannot keep to the limits decline it.
    pub fn limit_rounding(&self, product: Value, precision: Precision) -> Result<Value> {
        let storage = product.view_in(self.id)?.storage;
        let mut parts = self.parts.borrow_mut();
        let writer = parts.structure.nodes.iter_mut().rfind(|n| n.wiring.dst.storage == storage);
        match writer.map(|node| &mut node.signature) {
            Some(made) if matches!(made.op(), Op::MulMat { .. } | Op::MulMatId) => {
                *made = made.clone().with_precision(precision);
                Ok(product)
            }
            _ => Err(Error::Invalid(format!("{} is not the result of a product", product.layout))),
        }
    }

    /// Adds any op, with a new result of the given layout. An absent source is `None`.
    pub fn apply(&self, op: Op, result: Layout, srcs: &[Option<Value>]) -> Result<Value> {
        let signature = self.signature(op, result, srcs)?;
        let mut parts = self.parts.borrow_mut();
        let dst = self.whole(parts.structure.storages.len(), result, "");
        let node = parts.structure.nodes.len();
        self.push_node(&mut parts, signature, dst, srcs)?;
        parts.push(result, Origin::Node(node));
        Ok(dst)
    }

    /// Adds any op, with its result written into an existing value, which it returns.
    ///
    /// The target must not be a weight. It may be the op's own source where the op can run in
    /// place; any other overlap with a source gives unspecified values.
    pub fn apply_into(&self, op: Op, target: Value, srcs: &[Option<Value>]) -> Result<Value> {
        let signature = self.signature(op, target.layout, srcs)?;
        let mut parts = self.parts.borrow_mut();
        let others = updated(&op).filter_map(|index| *srcs.get(index)?);
        for written in [target].into_iter().chain(others) {
            let storage = written.view_in(self.id)?.storage;
            if parts.structure.tensor(storage).is_some_and(|place| place.weight) {
                let reason =
                    format!("the weight {:?} cannot be written to", parts.names.of(storage));
                return Err(Error::Shape { op: op.name(), reason });
            }
        }
        self.push_node(&mut parts, signature, target, srcs)?;
        Ok(target)
    }

    /// The finished graph.
    pub fn finish(self) -> ComputeGraph {
        let Parts { structure, tensors, names, .. } = self.parts.into_inner();
        ComputeGraph {
            builder: self.id,
            structure: structure.into(),
            tensors: tensors.into(),
            names: names.into(),
        }
    }

    fn whole(&self, storage: usize, layout: Layout, name: &str) -> Value {
        let view = View { storage, offset: 0 };
        Value { builder: self.id, view, layout, label: Label::new(name) }
    }

    /// Adds to an error about shapes who the sources are, and what shape was expected.
    pub(super) fn explain(
        &self,
        error: Error,
        srcs: &[Option<Value>],
        call: &Refused<'_>,
    ) -> Error {
        let Error::Shape { op, mut reason } = error else { return error };
        let parts = self.parts.borrow();
        let storage = |at: usize| Some(srcs.get(at).copied()??.view_in(self.id).ok()?.storage);
        let named = sources(&call.op).enumerate().filter_map(|(at, source)| {
            Some(format!("{} is {}", source.name, parts.describe(storage(at)?)))
        });
        let named: Vec<_> = named.collect();
        if !named.is_empty() {
            reason += &format!(", where {}", named.join(" and "));
        }
        let fixed = |at| storage(at).is_some_and(|it| parts.structure.tensor(it).is_some());
        reason.extend(call.expectation(fixed).map(|expected| format!("; {expected}")));
        Error::Shape { op, reason }
    }

    fn signature(&self, op: Op, dst: Layout, srcs: &[Option<Value>]) -> Result<Signature> {
        let layouts: Vec<_> = srcs.iter().map(|src| src.map(|value| value.layout)).collect();
        let call = Refused { op, srcs: &layouts, dst: Some(dst), asked: None };
        Signature::new(op, dst, &layouts).map_err(|error| self.explain(error, srcs, &call))
    }

    fn push_node(
        &self,
        parts: &mut Parts,
        signature: Signature,
        dst: Value,
        srcs: &[Option<Value>],
    ) -> Result<()> {
        check_room(parts.structure.nodes.len(), "nodes")?;
        let op = *signature.op();
        if updates_first(&op) && srcs[0] != Some(dst) {
            let reason = format!("the result must be the first source, in {signature}");
            return Err(Error::Shape { op: op.name(), reason });
        }
        let used = srcs[..signature.srcs().len()].iter();
        let views = used.map(|src| src.map(|value| value.view_in(self.id)).transpose());
        let wiring = Wiring { dst: dst.view, srcs: views.collect::<Result<_>>()? };
        parts.structure.nodes.push(Operation { signature, wiring });
        Ok(())
    }
}

fn check_room(count: usize, what: &str) -> Result<()> {
    let max = ComputeGraph::MAX_NODES;
    if count >= max {
        return Err(Error::Invalid(format!("a graph can have at most {max} {what}")));
    }
    Ok(())
}

impl Default for GraphBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphBuilder({} nodes)", self.parts.borrow().structure.nodes.len())
    }
}
