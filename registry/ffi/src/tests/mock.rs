//! A device that stores bytes, notes the graphs that it is given, and fails on demand.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ggbay_core::*;

use crate::system::lock;

#[derive(Default)]
pub struct Shared {
    pub graphs: Mutex<Vec<Graph>>,
    /// What the next call that can fail does.
    pub fault: Mutex<Option<Fault>>,
    pub live_buffers: AtomicUsize,
    pub threads: AtomicUsize,
    /// The bytes that it wants behind each tensor.
    pub padding: AtomicUsize,
    callers: AtomicUsize,
    /// The most transfers and graphs that were in progress at once.
    pub most_callers: AtomicUsize,
}

pub enum Fault {
    Fail(Error),
    Panic,
}

impl Shared {
    pub fn inject(&self, fault: Fault) {
        *lock(&self.fault) = Some(fault);
    }

    pub fn last_graph(&self) -> Graph {
        lock(&self.graphs).last().expect("a graph was computed").clone()
    }

    /// A step that touches a buffer, and gives other threads a chance to meet it there.
    fn visit(&self) -> Result<()> {
        let callers = self.callers.fetch_add(1, Ordering::SeqCst) + 1;
        self.most_callers.fetch_max(callers, Ordering::SeqCst);
        std::thread::yield_now();
        self.callers.fetch_sub(1, Ordering::SeqCst);
        self.step()
    }

    fn step(&self) -> Result<()> {
        let fault = lock(&self.fault).take();
        match fault {
            Some(Fault::Fail(error)) => Err(error),
            Some(Fault::Panic) => std::panic::resume_unwind(Box::new("on purpose")),
            None => Ok(()),
        }
    }
}

pub fn lost() -> Error {
    Error::Device { device: "Mock0".into(), call: "transfer".into(), reason: "lost".into() }
}

/// The provider, the device and the buffer type in one.
#[derive(Clone)]
pub struct Mock {
    pub shared: Arc<Shared>,
    pub info: DeviceInfo,
    /// It claims to give host memory, which then cannot be written.
    pub read_only: bool,
    /// It offers pinned memory.
    pub pins: bool,
}

impl Mock {
    pub fn new() -> Self {
        let mut info = DeviceInfo::new("Mock0", "a \"mock\"", DeviceKind::Cpu);
        (info.capabilities.asynchronous, info.capabilities.events) = (true, true);
        info.pci_address = Some("0000:c1:00.0".into());
        Self { shared: Arc::default(), info, read_only: false, pins: false }
    }
}

impl Provider for Mock {
    fn name(&self) -> &str {
        "Mock"
    }

    fn maker(&self) -> &str {
        "tests"
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        self.shared.step().map(|()| vec![Arc::new(self.clone()) as _])
    }
}

impl Device for Mock {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> Memory {
        Memory::new(3, 5)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(self.clone())
    }

    fn host_buffer_type(&self) -> Option<Arc<dyn BufferType>> {
        self.pins.then(|| Arc::new(Pinned) as _)
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        self.shared.step().is_ok() && *signature.op() != Op::Sum
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        buffer_type.name() == "MockMemory"
    }

    fn offload_op(&self, signature: &Signature) -> bool {
        let batch_of_experts = *signature.op() == Op::MulMatId && signature.dst().shape()[2] >= 32;
        matches!(signature.op(), Op::MulMat { .. }) || batch_of_experts
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        self.shared.step().map(|()| Box::new(Stream(self.shared.clone(), Held::default())) as _)
    }
}

impl BufferType for Mock {
    fn name(&self) -> &str {
        "MockMemory"
    }

    fn alignment(&self) -> usize {
        128
    }

    fn max_size(&self) -> usize {
        1 << 20
    }

    fn alloc_size(&self, layout: &Layout) -> usize {
        layout.extent() + self.shared.padding.load(Ordering::SeqCst)
    }

    fn is_host(&self) -> bool {
        self.read_only
    }

    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        if self.read_only {
            return Ok(Arc::new(HostBuffer::new(HostMemory::read_only(vec![0; size]))));
        }
        self.shared.step()?;
        self.shared.live_buffers.fetch_add(1, Ordering::SeqCst);
        Ok(Arc::new(Bytes(self.clone(), HostBuffer::new(HostMemory::zeroed(size)?))))
    }
}

struct Pinned;

impl BufferType for Pinned {
    fn name(&self) -> &str {
        "MockPinned"
    }

    fn alignment(&self) -> usize {
        HostMemory::ALIGNMENT
    }

    fn is_host(&self) -> bool {
        true
    }

    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        Ok(Arc::new(HostBuffer::with_type(HostMemory::zeroed(size)?, Arc::new(Self))))
    }
}

struct Bytes(Mock, HostBuffer);

impl Drop for Bytes {
    fn drop(&mut self) {
        self.0.shared.live_buffers.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Buffer for Bytes {
    fn size(&self) -> usize {
        self.1.size()
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(self.0.clone())
    }

    fn write(&self, tensor: &Region, at: usize, data: &[u8]) -> Result<()> {
        self.0.shared.visit().and_then(|()| self.1.write(tensor, at, data))
    }

    fn read(&self, tensor: &Region, at: usize, into: &mut [u8]) -> Result<()> {
        self.0.shared.visit().and_then(|()| self.1.read(tensor, at, into))
    }

    fn fill(&self, tensor: &Region, at: usize, len: usize, value: u8) -> Result<()> {
        self.1.fill(tensor, at, len, value)
    }

    fn clear(&self, value: u8) -> Result<()> {
        self.1.clear(value)
    }

    fn copy_from(&self, tensor: &Region, source: &dyn Buffer, from: &Region) -> Result<bool> {
        let mut bytes = vec![0; from.layout.extent()];
        source.read(from, 0, &mut bytes)?;
        self.write(tensor, 0, &bytes).map(|()| true)
    }
}

/// The memory of a stream's transfers, which it holds until they are waited for, as a driver would.
#[derive(Clone, Default)]
struct Held(Arc<Mutex<Vec<Box<dyn Send>>>>);

impl Event for Held {
    fn synchronize(&self) -> Result<()> {
        lock(&self.0).clear();
        Ok(())
    }
}

struct Stream(Arc<Shared>, Held);

impl Backend for Stream {
    fn compute(&mut self, graph: Bound<'_>) -> Result<()> {
        self.0.visit().map(|()| lock(&self.0.graphs).push(graph.graph().clone()))
    }

    fn synchronize(&mut self) -> Result<()> {
        self.1.synchronize().and(self.0.step())
    }

    fn write_async(
        &mut self,
        buffer: &dyn Buffer,
        tensor: &Region,
        at: usize,
        data: ReadGuard,
    ) -> Result<()> {
        buffer.write(tensor, at, &data).map(|()| lock(&self.1.0).push(Box::new(data)))
    }

    fn read_async(
        &mut self,
        buffer: &dyn Buffer,
        tensor: &Region,
        at: usize,
        mut into: WriteGuard,
    ) -> Result<()> {
        buffer.read(tensor, at, &mut into).map(|()| lock(&self.1.0).push(Box::new(into)))
    }

    fn record(&mut self) -> Result<Arc<dyn Event>> {
        self.0.step().map(|()| Arc::new(self.1.clone()) as _)
    }

    fn set_threads(&mut self, threads: std::num::NonZeroUsize) {
        self.0.threads.store(threads.get(), Ordering::SeqCst);
    }
}
