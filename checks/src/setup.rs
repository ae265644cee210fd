//! Builds a case's graph together with its seeded data.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::sync::Arc;

use fastrand::Rng;
use ggbay_core::{BufferType, DType, Layout, Result};
use ggbay_runtime::{ComputeGraph, DeviceTensor, GraphBuilder, Input, TensorSet, Value};

/// Random tensors repeat after this many elements: a prime number of the largest blocks, so that
/// no wrong stride lands on equal data.
const PERIOD: usize = 1021 * 256;

/// Repeated data is written in pieces of about this many bytes.
const PIECE: usize = 8 << 20;

/// What a tensor is to the graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A model's weight, which a device may repack.
    Weight,
    /// A tensor with memory of its own, which may be written to.
    Plain,
    /// In the graph's memory, so that its last reader may overwrite it.
    Input,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weight => "weight",
            Self::Plain => "plain",
            Self::Input => "input",
        }
    }
}

/// A [`GraphBuilder`] that also makes tensors and their data.
pub(crate) struct Setup {
    builder: GraphBuilder,
    state: RefCell<State>,
}

struct State {
    rng: Rng,
    weights: TensorSet,
    plain: TensorSet,
    /// Each tensor, with the bytes that repeat through it.
    contents: Vec<(DeviceTensor, Vec<u8>)>,
    inputs: Vec<(Value, Vec<u8>)>,
    compared: Vec<Value>,
    /// Inputs are made as plain tensors.
    resident: bool,
    /// The tensors to hand out again, last first, in place of new ones.
    again: Vec<Value>,
}

/// A graph that is ready to run.
pub(crate) struct Fixture {
    pub graph: ComputeGraph,
    pub compared: Vec<Value>,
    inputs: Vec<(Value, Vec<u8>)>,
}

impl Fixture {
    pub fn inputs(&self) -> Vec<Input<'_>> {
        self.inputs.iter().map(|(value, bytes)| value.with(bytes)).collect()
    }
}

impl Deref for Setup {
    type Target = GraphBuilder;

    fn deref(&self) -> &GraphBuilder {
        &self.builder
    }
}

impl Setup {
    /// The data follows from `seed`, and the tensors lie in `buffer_type`.
    pub fn new(seed: &str, buffer_type: Arc<dyn BufferType>) -> Self {
        let state = State {
            rng: seeded(seed),
            weights: TensorSet::weights(buffer_type.clone()),
            plain: TensorSet::state(buffer_type),
            contents: Vec::new(),
            inputs: Vec::new(),
            compared: Vec::new(),
            resident: false,
            again: Vec::new(),
        };
        Self { builder: GraphBuilder::new(), state: state.into() }
    }

    /// Keeps inputs on the device, so that a run transfers nothing.
    pub fn resident(mut self) -> Self {
        self.state.get_mut().resident = true;
        self
    }

    /// Makes the next requests for tensors return those made so far, in the same order.
    pub fn rewind(&self) {
        let state = &mut *self.state.borrow_mut();
        state.again = state.contents.iter().rev().map(|(tensor, _)| self.tensor(tensor)).collect();
    }

    /// The bytes of the tensors so far.
    pub fn size(&self) -> usize {
        let state = self.state.borrow();
        state.weights.size() + state.plain.size()
    }

    /// Random values of about unit size.
    pub fn random(&self, role: Role, dtype: DType, dims: &[usize]) -> Result<Value> {
        self.mapped(role, dtype, dims, |x| x)
    }

    /// Random F32 values in a tensor of their own.
    pub fn floats(&self, dims: &[usize]) -> Result<Value> {
        self.random(Role::Plain, DType::F32, dims)
    }

    /// A function of random values of about unit size.
    pub fn mapped(
        &self,
        role: Role,
        dtype: DType,
        dims: &[usize],
        map: impl Fn(f32) -> f32,
    ) -> Result<Value> {
        if let Some(value) = self.state.borrow_mut().again.pop() {
            return Ok(value);
        }
        let len = Layout::new(dtype, dims)?.len();
        let repeats = role != Role::Input || self.state.borrow().resident;
        let len = if repeats { len.min(PERIOD) } else { len };
        let mut values = random_values(&mut self.state.borrow_mut().rng, len);
        values.iter_mut().for_each(|value| *value = map(*value));
        self.exactly(role, dtype, dims, &values)
    }

    /// The given values, which repeat if the tensor is no input and has more. Integers are exact
    /// up to 2²⁴.
    pub fn exactly(
        &self,
        role: Role,
        dtype: DType,
        dims: &[usize],
        values: &[f32],
    ) -> Result<Value> {
        self.with_bytes(role, dtype, dims, encode(dtype, values)?)
    }

    /// As [`Setup::exactly`], from the stored bytes.
    pub fn with_bytes(
        &self,
        role: Role,
        dtype: DType,
        dims: &[usize],
        bytes: Vec<u8>,
    ) -> Result<Value> {
        let state = &mut *self.state.borrow_mut();
        if let Some(value) = state.again.pop() {
            return Ok(value);
        }
        let name = format!("{}{}", role.name(), state.contents.len() + state.inputs.len());
        let set = match role {
            Role::Weight => &mut state.weights,
            Role::Plain => &mut state.plain,
            Role::Input if state.resident => &mut state.plain,
            Role::Input => {
                let value = self.builder.input(&name, dtype, dims)?;
                state.inputs.push((value, bytes));
                return Ok(value);
            }
        };
        let tensor = set.add(&name, dtype, dims)?;
        let value = self.builder.tensor(&tensor);
        state.contents.push((tensor, bytes));
        Ok(value)
    }

    /// Random I32 ids within a range, which may repeat.
    pub fn ids(&self, dims: &[usize], range: Range<usize>) -> Result<Value> {
        let ids = (0..dims.iter().product()).map(|_| self.pick(range.clone()) as f32);
        self.exactly(Role::Input, DType::I32, dims, &ids.collect::<Vec<_>>())
    }

    /// Random ids below `limit`, with no id twice in a row of the tensor.
    pub fn distinct_ids(&self, dtype: DType, dims: &[usize], limit: usize) -> Result<Value> {
        let mut all: Vec<_> = (0..limit).map(|id| id as f32).collect();
        let mut ids = Vec::new();
        for _ in 0..dims[1..].iter().product() {
            self.state.borrow_mut().rng.shuffle(&mut all);
            ids.extend(&all[..dims[0]]);
        }
        self.exactly(Role::Input, dtype, dims, &ids)
    }

    /// A mask of `[keys, queries, ..]`, whose element at a key and a row comes from `element`.
    pub fn mask(
        &self,
        dtype: DType,
        dims: &[usize],
        element: impl Fn(usize, usize) -> f32,
    ) -> Result<Value> {
        let values = (0..dims.iter().product()).map(|i: usize| element(i % dims[0], i / dims[0]));
        self.exactly(Role::Input, dtype, dims, &values.collect::<Vec<_>>())
    }

    pub fn pick(&self, range: Range<usize>) -> usize {
        self.state.borrow_mut().rng.usize(range)
    }

    /// Compares this value too, which makes it an output.
    pub fn also_compare(&self, value: Value) {
        self.state.borrow_mut().compared.push(value);
    }

    /// Allocates and fills the tensors.
    pub fn finish(self) -> Result<Fixture> {
        self.finish_if(|_| Ok(()))
    }

    /// As [`Setup::finish`], unless the graph is refused first.
    pub fn finish_if(self, accept: impl FnOnce(&ComputeGraph) -> Result<()>) -> Result<Fixture> {
        let State { weights, plain, contents, inputs, compared, .. } = self.state.into_inner();
        compared.iter().try_for_each(|&value| self.builder.output(value).map(drop))?;
        let graph = self.builder.finish();
        accept(&graph)?;
        weights.allocate()?;
        plain.allocate()?;
        for (tensor, bytes) in contents.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let extent = tensor.layout().extent();
            let piece = bytes.repeat(extent.min(PIECE).div_ceil(bytes.len()).max(1));
            for at in (0..extent).step_by(piece.len()) {
                tensor.write_at(at, &piece[..piece.len().min(extent - at)])?;
            }
        }
        Ok(Fixture { graph, compared, inputs })
    }
}

/// A generator that depends only on the text.
pub(crate) fn seeded(text: &str) -> Rng {
    Rng::with_seed(text.bytes().fold(0, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte)))
}

/// Values within ±2. Each run of 16 has its own size and centre, so that a quantized block's
/// scales and minimums differ from their neighbours'.
pub(crate) fn random_values(rng: &mut Rng, len: usize) -> Vec<f32> {
    let mut values = vec![0.0; len];
    for run in values.chunks_mut(16) {
        let (size, centre) = (0.6 + 1.2 * rng.f32(), 0.4 * rng.f32() - 0.2);
        run.fill_with(|| centre + size * (2.0 * rng.f32() - 1.0));
    }
    values
}

/// A type that has no encoder gets random blocks, whose values are as large as these.
pub(crate) fn encode(dtype: DType, values: &[f32]) -> Result<Vec<u8>> {
    let mut bytes = vec![0; Layout::new(dtype, &[values.len()])?.extent()];
    if ggbay_reference::__private::can_encode(dtype) {
        ggbay_reference::quantize(dtype, values, &mut bytes)?;
    } else {
        let square = values.iter().map(|x| x * x).sum::<f32>() / values.len().max(1) as f32;
        ggbay_reference::__private::random(
            dtype,
            square.sqrt(),
            square.to_bits().into(),
            &mut bytes,
        )?;
    }
    Ok(bytes)
}

/// A mask's element: 0 where a key is visible.
pub(crate) fn visible(is_visible: bool) -> f32 {
    if is_visible { 0.0 } else { f32::NEG_INFINITY }
}
