//! A device that computes with the reference, as late as it may, and records what it is asked.
//!
//! Its work runs only when something waits for it, so a missing wait gives wrong results.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use ggbay_core::{
    Backend, Bound, Buffer, BufferType, DType, Device, DeviceInfo, DeviceKind, Error, Event, Graph,
    HostBuffer, HostMemory, Layout, Memory, Region, Result, Signature,
};
use ggbay_runtime::{DeviceTensor, TensorSet};

#[derive(Clone, Copy)]
pub struct Spec {
    /// Its memory is the host's, and it computes on any host memory.
    pub host: bool,
    pub alignment: usize,
    /// Extra bytes after each tensor.
    pub padding: usize,
    /// Extra bytes after an op's result.
    pub scratch: usize,
    pub cap: usize,
    /// 0 for no limit, and none reported.
    pub total: usize,
    pub supports: fn(&Signature) -> bool,
    pub offloads: fn(&Signature) -> bool,
    /// Changes a result.
    pub tamper: fn(&Signature, &mut [u8]),
}

pub const GPU: Spec = Spec {
    host: false,
    alignment: 64,
    padding: 0,
    scratch: 0,
    cap: usize::MAX,
    total: 0,
    supports: |_| true,
    offloads: |_| false,
    tamper: |_, _| {},
};

pub const CPU: Spec = Spec { host: true, ..GPU };

#[derive(Default)]
pub struct Log {
    /// The bytes allocated now.
    pub live: usize,
    /// The size of every allocation so far.
    pub allocations: Vec<usize>,
    pub initialized: Vec<Region>,
    pub graphs: Vec<Graph>,
    /// The graphs that have been started and have not run.
    pub unfinished: usize,
    /// Makes graphs fail as if their buffers had turned out not to exist.
    pub failing: bool,
}

#[derive(Clone)]
pub struct Fake {
    info: DeviceInfo,
    spec: Spec,
    log: Arc<Mutex<Log>>,
}

impl Fake {
    pub fn new(name: &str, spec: Spec) -> Self {
        Self { info: DeviceInfo::new(name, "fake", DeviceKind::Gpu), spec, log: Arc::default() }
    }

    pub fn device(&self) -> Arc<dyn Device> {
        Arc::new(self.clone())
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    pub fn weight(&self, name: &str, dims: &[usize], values: &[f32]) -> DeviceTensor {
        filled(TensorSet::weights(self.buffer_type()), name, dims, values)
    }

    pub fn state(&self, name: &str, dims: &[usize], values: &[f32]) -> DeviceTensor {
        filled(TensorSet::state(self.buffer_type()), name, dims, values)
    }

    fn full(&self, requested: usize) -> Error {
        Error::OutOfMemory { device: self.info.name.clone(), requested }
    }

    fn execute(&self, graph: &Graph, buffers: &[Arc<dyn Buffer>]) -> Result<()> {
        self.log().unfinished -= 1;
        if self.log().failing {
            return Err(self.full(0));
        }
        for node in graph.nodes() {
            let region = |t: ggbay_core::Tensor| Region::new(t.layout, t.place.offset);
            let read = |tensor: ggbay_core::Tensor| {
                let mut bytes = vec![0; tensor.layout.extent()];
                buffers[tensor.place.slot].read(&region(tensor), 0, &mut bytes).map(|()| bytes)
            };
            let srcs = (0..node.signature().srcs().len()).map(|i| node.src(i).map(read));
            let srcs = srcs.map(|src| src.unwrap_or(Ok(vec![]))).collect::<Result<Vec<_>>>()?;
            let mut writes = node.writes().map(read).collect::<Result<Vec<_>>>()?;
            let srcs: Vec<_> = srcs.iter().map(Vec::as_slice).collect();
            let slices = writes.iter_mut().map(Vec::as_mut_slice);
            ggbay_reference::__private::run_writing(node.signature(), slices, &srcs)?;
            (self.spec.tamper)(node.signature(), &mut writes[0]);
            for (tensor, bytes) in node.writes().zip(writes) {
                buffers[tensor.place.slot].write(&region(tensor), 0, &bytes)?;
            }
        }
        Ok(())
    }
}

/// An F32 tensor, in which the values repeat.
fn filled(mut set: TensorSet, name: &str, dims: &[usize], values: &[f32]) -> DeviceTensor {
    let tensor = set.add(name, DType::F32, dims).unwrap();
    set.allocate().unwrap();
    let values = values.iter().copied().cycle().take(tensor.layout().len());
    tensor.write(&values.collect::<Vec<_>>()).unwrap();
    tensor
}

pub fn devices(fakes: &[&Fake]) -> Vec<Arc<dyn Device>> {
    fakes.iter().map(|fake| fake.device()).collect()
}

impl Device for Fake {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> Memory {
        Memory::new(self.spec.total.saturating_sub(self.log().live), self.spec.total)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(self.clone())
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        (self.spec.supports)(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        let other = (buffer_type as &dyn Any).downcast_ref::<Self>();
        let own = other.is_some_and(|other| Arc::ptr_eq(&other.log, &self.log));
        own || (self.spec.host && buffer_type.is_host())
    }

    fn offload_op(&self, signature: &Signature) -> bool {
        (self.spec.offloads)(signature)
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Stream { fake: self.clone(), queue: Arc::default(), started: 0 }))
    }
}

impl BufferType for Fake {
    fn name(&self) -> &str {
        if self.spec.host { "host" } else { &self.info.name }
    }

    fn alignment(&self) -> usize {
        self.spec.alignment
    }

    fn max_size(&self) -> usize {
        self.spec.cap
    }

    fn alloc_size(&self, layout: &Layout) -> usize {
        layout.extent() + self.spec.padding
    }

    fn result_size(&self, signature: &Signature) -> usize {
        self.alloc_size(signature.dst()) + self.spec.scratch
    }

    fn is_host(&self) -> bool {
        self.spec.host
    }

    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        assert!(size <= self.spec.cap, "{size} bytes are past the cap");
        if self.spec.total > 0 && size > self.memory().free {
            return Err(self.full(size));
        }
        let bytes = HostBuffer::new(HostMemory::zeroed(size)?);
        bytes.clear(0xff)?;
        self.log().live += size;
        self.log().allocations.push(size);
        Ok(Arc::new(FakeBuffer { fake: self.clone(), bytes }))
    }
}

struct FakeBuffer {
    fake: Fake,
    bytes: HostBuffer,
}

impl Drop for FakeBuffer {
    fn drop(&mut self) {
        self.fake.log().live -= self.size();
    }
}

impl Buffer for FakeBuffer {
    fn size(&self) -> usize {
        self.bytes.size()
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        self.fake.buffer_type()
    }

    fn host_memory(&self) -> Option<&HostMemory> {
        self.bytes.host_memory().filter(|_| self.fake.spec.host)
    }

    fn init_tensor(&self, tensor: &Region) -> Result<()> {
        assert!(tensor.offset.is_multiple_of(self.fake.spec.alignment));
        assert!(tensor.offset + self.fake.alloc_size(&tensor.layout) <= self.size());
        self.fake.log().initialized.push(*tensor);
        Ok(())
    }

    fn write(&self, tensor: &Region, at: usize, data: &[u8]) -> Result<()> {
        self.bytes.write(tensor, at, data)
    }

    fn read(&self, tensor: &Region, at: usize, into: &mut [u8]) -> Result<()> {
        self.bytes.read(tensor, at, into)
    }

    fn fill(&self, tensor: &Region, at: usize, len: usize, value: u8) -> Result<()> {
        self.bytes.fill(tensor, at, len, value)
    }

    fn clear(&self, value: u8) -> Result<()> {
        self.bytes.clear(value)
    }
}

/// Graphs that wait to run, each with its number.
type Queue = Arc<Mutex<VecDeque<(usize, Graph, Vec<Arc<dyn Buffer>>)>>>;

/// A stream, and as an event the graphs that had been started on it.
#[derive(Clone)]
struct Stream {
    fake: Fake,
    queue: Queue,
    started: usize,
}

impl Event for Stream {
    fn synchronize(&self) -> Result<()> {
        let mut queue = self.queue.lock().unwrap();
        let due = queue.iter().take_while(|(number, ..)| *number <= self.started).count();
        let due = queue.drain(..due).map(|(_, graph, buffers)| self.fake.execute(&graph, &buffers));
        due.collect::<Vec<_>>().into_iter().collect()
    }
}

impl Backend for Stream {
    fn compute(&mut self, bound: Bound<'_>) -> Result<()> {
        let (graph, buffers) = (bound.graph(), bound.buffers());
        assert!(
            buffers.iter().all(|buffer| self.fake.supports_buffer_type(&*buffer.buffer_type()))
        );
        assert!(graph.nodes().iter().all(|node| self.fake.supports_op(node.signature())));
        self.started += 1;
        self.queue.lock().unwrap().push_back((self.started, graph.clone(), buffers.to_vec()));
        self.fake.log().graphs.push(graph.clone());
        self.fake.log().unfinished += 1;
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        Event::synchronize(self)
    }

    fn record(&mut self) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(self.clone()))
    }
}
