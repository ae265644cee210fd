mod binary {
    use crate::*;
    fn variants(x: op::Binary) {
        use op::Binary::*;
        let _ = [Add, Sub, Mul, Div];
    }
    fn traits() where op::Binary: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod glu {
    use crate::*;
    fn variants(x: op::Glu) {
        use op::Glu::*;
        let _ = |alpha: f32, limit: f32| SwigluOai { alpha, limit };
        let _ = [Reglu, Geglu, Swiglu, GegluErf, GegluQuick];
    }
    fn traits() where op::Glu: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq {}
}

mod norm {
    use crate::*;
    fn variants(x: op::Norm) {
        use op::Norm::*;
        let _ = [Rms, Layer, L2];
    }
    fn traits() where op::Norm: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod pool {
    use crate::*;
    fn variants(x: op::Pool) {
        use op::Pool::*;
        let _ = [Max, Average];
    }
    fn traits() where op::Pool: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod triangle {
    use crate::*;
    fn variants(x: op::Triangle) {
        use op::Triangle::*;
        let _ = [UpperDiag, Upper, LowerDiag, Lower];
        let (UpperDiag { .. } | Upper { .. } | LowerDiag { .. } | Lower { .. }) = x;
    }
    fn traits() where op::Triangle: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod unary {
    use crate::*;
    fn variants(x: op::Unary) {
        use op::Unary::*;
        let _ = [Silu, Gelu, Relu, Abs, Sgn, Neg, Step, Tanh];
        let _ = [Elu, Sigmoid, GeluQuick, GeluErf, HardSwish, HardSigmoid, Exp, Expm1];
        let _ = [Softplus, Floor, Ceil, Round, Trunc, Sqr, Sqrt, Log];
        let _ = [Sin, Cos];
    }
    const ALL: &[op::Unary] = op::Unary::ALL;
    fn traits() where op::Unary: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod attention {
    use crate::*;
    fn fields(x: op::Attention) -> (f32, f32, f32,) { (x.scale, x.max_bias, x.softcap,) }
    const fn new(scale: f32) -> op::Attention { op::Attention::new(scale) }
    fn traits() where op::Attention: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq {}
}

mod patch {
    use crate::*;
    fn fields(x: op::Patch) -> ([usize; 3], usize,) { (x.strides, x.offset,) }
    const fn new(strides: [usize; 3], offset: usize) -> op::Patch { op::Patch::new(strides, offset) }
    fn traits() where op::Patch: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod rope {
    use crate::*;
    fn fields(x: op::Rope) -> (op::RopeMode, u32, u32, f32, f32, u32, f32, f32, f32, f32, [u32; 4],) { (x.mode, x.dims, x.offset, x.freq_base, x.freq_scale, x.original_context, x.ext_factor, x.attn_factor, x.beta_fast, x.beta_slow, x.sections,) }
    const fn new(mode: op::RopeMode, dims: u32, freq_base: f32) -> op::Rope { op::Rope::new(mode, dims, freq_base) }
    fn traits() where op::Rope: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq {}
}

mod rope_mode {
    use crate::*;
    fn variants(x: op::RopeMode) {
        use op::RopeMode::*;
        let _ = [Normal, Neox, Multi, Interleaved, Vision];
    }
    fn traits() where op::RopeMode: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod window {
    use crate::*;
    fn fields(x: op::Window) -> ([u32; 2], [u32; 2], [u32; 2],) { (x.stride, x.padding, x.dilation,) }
    const fn new(stride: [u32; 2], padding: [u32; 2], dilation: [u32; 2]) -> op::Window { op::Window::new(stride, padding, dilation) }
    fn positions<'s>(this: &'s op::Window, dim: usize, len: usize, taps: usize) -> Option<usize> { op::Window::positions(this, dim, len, taps) }
    fn traits() where op::Window: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod alibi_slope {
    use crate::*;
    fn alibi_slope(max_bias: f32, head: usize, heads: usize) -> f32 { op::alibi_slope(max_bias, head, heads) }
}

mod op {
    use crate::*;
    fn variants(x: op::Op) {
        use op::Op::*;
        let _ = |a0: op::Binary| Binary(a0);
        let _ = |a0: op::Unary| Unary(a0);
        let _ = |scale: f32, bias: f32| Scale { scale, bias };
        let _ = |kind: op::Glu, swapped: bool| Glu { kind, swapped };
        let _ = |kind: op::Norm, eps: f32| Norm { kind, eps };
        let _ = |precise: bool| MulMat { precise };
        let _ = |a0: op::Rope| Rope(a0);
        let _ = |scale: f32, max_bias: f32| SoftMax { scale, max_bias };
        let _ = |a0: op::Attention| FlashAttention(a0);
        let _ = |min: f32, max: f32| Clamp { min, max };
        let _ = |slope: f32| LeakyRelu { slope };
        let _ = |alpha_n: f32, alpha_p: f32, beta: f32, eps: f32| Xielu { alpha_n, alpha_p, beta, eps };
        let _ = |value: f32| Fill { value };
        let _ = |start: f32, stop: f32, step: f32| Arange { start, stop, step };
        let _ = |dim: u32| Concat { dim };
        let _ = |before: [u32; 4], after: [u32; 4], circular: bool| Pad { before, after, circular };
        let _ = |before: u32, after: u32| PadReflect { before, after };
        let _ = |shift: [i32; 4]| Roll { shift };
        let _ = |a0: op::Patch| Set(a0);
        let _ = |a0: op::Patch| Acc(a0);
        let _ = |descending: bool| ArgSort { descending };
        let _ = |groups: u32, eps: f32| GroupNorm { groups, eps };
        let _ = |window: op::Window, two_d: bool| Im2Col { window, two_d };
        let _ = |kind: op::Pool, size: [u32; 2], window: op::Window| Pool2d { kind, size, window };
        let _ = |a0: op::Triangle| Tri(a0);
        let _ = |past: u32| DiagMaskInf { past };
        let _ = |snapshots: u32| SsmScan { snapshots };
        let _ = |snapshots: u32| GatedDeltaNet { snapshots };
        let _ = [Copy, MulMatId, GetRows, SetRows, AddId, Repeat, Sum, SumRows];
        let _ = [Mean, CumSum, ArgMax, TopK, Diag, SolveTri, SsmConv];
    }
    const fn name<'s>(this: &'s op::Op) -> &'static str { op::Op::name(this) }
    const fn allows_in_place<'s>(this: &'s op::Op) -> bool { op::Op::allows_in_place(this) }
    fn traits() where op::Op: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq {}
}

mod backend {
    use crate::*;
    fn compute<'s>(this: &'s mut (dyn ggbay::Backend + 'static), graph: ggbay::Bound<'_>) -> ggbay::Result<()> { ggbay::Backend::compute(this, graph) }
    fn synchronize<'s>(this: &'s mut (dyn ggbay::Backend + 'static)) -> ggbay::Result<()> { ggbay::Backend::synchronize(this) }
    fn write_async<'s>(this: &'s mut (dyn ggbay::Backend + 'static), buffer: &dyn ggbay::Buffer, tensor: &ggbay::Region, at: usize, data: ggbay::ReadGuard) -> ggbay::Result<()> { ggbay::Backend::write_async(this, buffer, tensor, at, data) }
    fn read_async<'s>(this: &'s mut (dyn ggbay::Backend + 'static), buffer: &dyn ggbay::Buffer, tensor: &ggbay::Region, at: usize, into: ggbay::WriteGuard) -> ggbay::Result<()> { ggbay::Backend::read_async(this, buffer, tensor, at, into) }
    fn record<'s>(this: &'s mut (dyn ggbay::Backend + 'static)) -> ggbay::Result<Arc<dyn ggbay::Event>> { ggbay::Backend::record(this) }
    fn wait<'s>(this: &'s mut (dyn ggbay::Backend + 'static), event: &dyn ggbay::Event) -> ggbay::Result<()> { ggbay::Backend::wait(this, event) }
    fn set_threads<'s>(this: &'s mut (dyn ggbay::Backend + 'static), _threads: NonZeroUsize) { ggbay::Backend::set_threads(this, _threads) }
    struct Minimal;
    impl ggbay::Backend for Minimal {
        fn compute(&mut self, _: ggbay::Bound<'_>) -> ggbay::Result<()> { unreachable!() }
    }
}

mod event {
    use crate::*;
    fn synchronize<'s>(this: &'s (dyn ggbay::Event + 'static)) -> ggbay::Result<()> { ggbay::Event::synchronize(this) }
    struct Minimal;
    impl ggbay::Event for Minimal {
        fn synchronize(&self) -> ggbay::Result<()> { unreachable!() }
    }
}

mod buffer {
    use crate::*;
    fn size<'s>(this: &'s (dyn ggbay::Buffer + 'static)) -> usize { ggbay::Buffer::size(this) }
    fn buffer_type<'s>(this: &'s (dyn ggbay::Buffer + 'static)) -> Arc<dyn ggbay::BufferType> { ggbay::Buffer::buffer_type(this) }
    fn host_memory<'s>(this: &'s (dyn ggbay::Buffer + 'static)) -> Option<&'s ggbay::HostMemory> { ggbay::Buffer::host_memory(this) }
    fn init_tensor<'s>(this: &'s (dyn ggbay::Buffer + 'static), _tensor: &ggbay::Region) -> ggbay::Result<()> { ggbay::Buffer::init_tensor(this, _tensor) }
    fn write<'s>(this: &'s (dyn ggbay::Buffer + 'static), tensor: &ggbay::Region, at: usize, data: &[u8]) -> ggbay::Result<()> { ggbay::Buffer::write(this, tensor, at, data) }
    fn read<'s>(this: &'s (dyn ggbay::Buffer + 'static), tensor: &ggbay::Region, at: usize, into: &mut [u8]) -> ggbay::Result<()> { ggbay::Buffer::read(this, tensor, at, into) }
    fn fill<'s>(this: &'s (dyn ggbay::Buffer + 'static), tensor: &ggbay::Region, at: usize, len: usize, value: u8) -> ggbay::Result<()> { ggbay::Buffer::fill(this, tensor, at, len, value) }
    fn clear<'s>(this: &'s (dyn ggbay::Buffer + 'static), value: u8) -> ggbay::Result<()> { ggbay::Buffer::clear(this, value) }
    fn copy_from<'s>(this: &'s (dyn ggbay::Buffer + 'static), _tensor: &ggbay::Region, _source: &dyn ggbay::Buffer, _from: &ggbay::Region) -> ggbay::Result<bool> { ggbay::Buffer::copy_from(this, _tensor, _source, _from) }
    struct Minimal;
    impl ggbay::Buffer for Minimal {
        fn size(&self) -> usize { unreachable!() }
        fn buffer_type(&self) -> Arc<dyn ggbay::BufferType> { unreachable!() }
        fn write(&self, _: &ggbay::Region, _: usize, _: &[u8]) -> ggbay::Result<()> { unreachable!() }
        fn read(&self, _: &ggbay::Region, _: usize, _: &mut [u8]) -> ggbay::Result<()> { unreachable!() }
        fn fill(&self, _: &ggbay::Region, _: usize, _: usize, _: u8) -> ggbay::Result<()> { unreachable!() }
        fn clear(&self, _: u8) -> ggbay::Result<()> { unreachable!() }
    }
}

mod buffer_type {
    use crate::*;
    fn name<'s>(this: &'s (dyn ggbay::BufferType + 'static)) -> &'s str { ggbay::BufferType::name(this) }
    fn alignment<'s>(this: &'s (dyn ggbay::BufferType + 'static)) -> usize { ggbay::BufferType::alignment(this) }
    fn max_size<'s>(this: &'s (dyn ggbay::BufferType + 'static)) -> usize { ggbay::BufferType::max_size(this) }
    fn alloc_size<'s>(this: &'s (dyn ggbay::BufferType + 'static), layout: &ggbay::Layout) -> usize { ggbay::BufferType::alloc_size(this, layout) }
    fn is_host<'s>(this: &'s (dyn ggbay::BufferType + 'static)) -> bool { ggbay::BufferType::is_host(this) }
    fn alloc<'s>(this: &'s (dyn ggbay::BufferType + 'static), size: usize) -> ggbay::Result<Arc<dyn ggbay::Buffer>> { ggbay::BufferType::alloc(this, size) }
    struct Minimal;
    impl ggbay::BufferType for Minimal {
        fn name(&self) -> &str { unreachable!() }
        fn alignment(&self) -> usize { unreachable!() }
        fn alloc(&self, _: usize) -> ggbay::Result<Arc<dyn ggbay::Buffer>> { unreachable!() }
    }
}

mod region {
    use crate::*;
    fn fields(x: ggbay::Region) -> (ggbay::Layout, usize,) { (x.layout, x.offset,) }
    const fn new(layout: ggbay::Layout, offset: usize) -> ggbay::Region { ggbay::Region::new(layout, offset) }
    fn locate<'s>(this: &'s ggbay::Region, at: usize, len: usize, size: usize) -> ggbay::Result<Range<usize>> { ggbay::Region::locate(this, at, len, size) }
    fn traits() where ggbay::Region: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq {}
}

mod capabilities {
    use crate::*;
    fn fields(x: ggbay::Capabilities) -> (bool, bool,) { (x.asynchronous, x.events,) }
    fn traits() where ggbay::Capabilities: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + Default + PartialEq + Eq {}
}

mod device {
    use crate::*;
    fn info<'s>(this: &'s (dyn ggbay::Device + 'static)) -> &'s ggbay::DeviceInfo { ggbay::Device::info(this) }
    fn memory<'s>(this: &'s (dyn ggbay::Device + 'static)) -> ggbay::Memory { ggbay::Device::memory(this) }
    fn buffer_type<'s>(this: &'s (dyn ggbay::Device + 'static)) -> Arc<dyn ggbay::BufferType> { ggbay::Device::buffer_type(this) }
    fn host_buffer_type<'s>(this: &'s (dyn ggbay::Device + 'static)) -> Option<Arc<dyn ggbay::BufferType>> { ggbay::Device::host_buffer_type(this) }
    fn supports_op<'s>(this: &'s (dyn ggbay::Device + 'static), signature: &ggbay::Signature) -> bool { ggbay::Device::supports_op(this, signature) }
    fn supports_buffer_type<'s>(this: &'s (dyn ggbay::Device + 'static), buffer_type: &dyn ggbay::BufferType) -> bool { ggbay::Device::supports_buffer_type(this, buffer_type) }
    fn offload_op<'s>(this: &'s (dyn ggbay::Device + 'static), _signature: &ggbay::Signature) -> bool { ggbay::Device::offload_op(this, _signature) }
    fn open<'s>(this: &'s (dyn ggbay::Device + 'static)) -> ggbay::Result<Box<dyn ggbay::Backend>> { ggbay::Device::open(this) }
    struct Minimal;
    impl ggbay::Device for Minimal {
        fn info(&self) -> &ggbay::DeviceInfo { unreachable!() }
        fn buffer_type(&self) -> Arc<dyn ggbay::BufferType> { unreachable!() }
        fn supports_op(&self, _: &ggbay::Signature) -> bool { unreachable!() }
        fn supports_buffer_type(&self, _: &dyn ggbay::BufferType) -> bool { unreachable!() }
        fn open(&self) -> ggbay::Result<Box<dyn ggbay::Backend>> { unreachable!() }
    }
}

mod device_info {
    use crate::*;
    fn fields(x: ggbay::DeviceInfo) -> (String, String, ggbay::DeviceKind, Option<String>, ggbay::Capabilities,) { (x.name, x.description, x.kind, x.pci_address, x.capabilities,) }
    fn new(name: impl Into<String>, description: impl Into<String>, kind: ggbay::DeviceKind) -> ggbay::DeviceInfo { ggbay::DeviceInfo::new(name, description, kind) }
    fn traits() where ggbay::DeviceInfo: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Eq {}
}

mod device_kind {
    use crate::*;
    fn variants(x: ggbay::DeviceKind) {
        use ggbay::DeviceKind::*;
        let _ = [Gpu, IntegratedGpu, Cpu, Accelerator];
    }
    fn traits() where ggbay::DeviceKind: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash + Display {}
}

mod memory {
    use crate::*;
    fn fields(x: ggbay::Memory) -> (usize, usize,) { (x.free, x.total,) }
    const fn new(free: usize, total: usize) -> ggbay::Memory { ggbay::Memory::new(free, total) }
    fn traits() where ggbay::Memory: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + Default + PartialEq + Eq {}
}

mod provider {
    use crate::*;
    fn name<'s>(this: &'s (dyn ggbay::Provider + 'static)) -> &'s str { ggbay::Provider::name(this) }
    fn maker<'s>(this: &'s (dyn ggbay::Provider + 'static)) -> &'s str { ggbay::Provider::maker(this) }
    fn score<'s>(this: &'s (dyn ggbay::Provider + 'static)) -> u32 { ggbay::Provider::score(this) }
    fn devices<'s>(this: &'s (dyn ggbay::Provider + 'static)) -> ggbay::Result<Vec<Arc<dyn ggbay::Device>>> { ggbay::Provider::devices(this) }
    struct Minimal;
    impl ggbay::Provider for Minimal {
        fn name(&self) -> &str { unreachable!() }
        fn maker(&self) -> &str { unreachable!() }
        fn devices(&self) -> ggbay::Result<Vec<Arc<dyn ggbay::Device>>> { unreachable!() }
    }
}

mod dtype {
    use crate::*;
    fn variants(x: ggbay::DType) {
        use ggbay::DType::*;
        let _ = [F32, F16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K];
        let _ = [Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS, I8, I16];
        let _ = [I32, I64, BF16, MXFP4];
    }
    const ALL: &[ggbay::DType] = ggbay::DType::ALL;
    const fn from_id(id: u32) -> Option<ggbay::DType> { ggbay::DType::from_id(id) }
    const fn name(this: ggbay::DType) -> &'static str { ggbay::DType::name(this) }
    const fn block_len(this: ggbay::DType) -> usize { ggbay::DType::block_len(this) }
    const fn block_bytes(this: ggbay::DType) -> usize { ggbay::DType::block_bytes(this) }
    const fn alignment(this: ggbay::DType) -> usize { ggbay::DType::alignment(this) }
    const fn id(this: ggbay::DType) -> u32 { ggbay::DType::id(this) }
    const fn is_quantized(this: ggbay::DType) -> bool { ggbay::DType::is_quantized(this) }
    const fn is_float(this: ggbay::DType) -> bool { ggbay::DType::is_float(this) }
    fn traits() where ggbay::DType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash + PartialOrd + Ord + Display {}
}

mod error {
    use crate::*;
    fn variants(x: ggbay::Error) {
        use ggbay::Error::*;
        let _ = |a0: String| Layout(a0);
        let _ = |op: &'static str, reason: String| Shape { op, reason };
        let _ = |offset: usize, len: usize, size: usize| OutOfBounds { offset, len, size };
        let _ = |requested: usize, max: usize| TooLarge { requested, max };
        let _ = |device: String, requested: usize| OutOfMemory { device, requested };
        let _ = |a0: String| Unsupported(a0);
        let _ = |a0: String| Unavailable(a0);
        let _ = |a0: String| Invalid(a0);
        let _ = |device: String, call: String, reason: String| Device { device, call, reason };
        let _ = [InUse];
    }
    fn traits() where ggbay::Error: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Eq + std::error::Error + Display {}
}

mod result {
    use crate::*;
    fn alias(x: ggbay::Result<u8>, y: ggbay::Result<u8, i8>) -> (std::result::Result<u8, ggbay::Error>, std::result::Result<u8, i8>) { (x, y) }
}

mod bound {
    use crate::*;
    fn graph<'s, 'a>(this: &'s ggbay::Bound<'a>) -> &'a ggbay::Graph { ggbay::Bound::graph(this) }
    fn buffers<'s, 'a>(this: &'s ggbay::Bound<'a>) -> &'a [Arc<dyn ggbay::Buffer>] { ggbay::Bound::buffers(this) }
    fn host_operands<'s, 'a>(this: &'s ggbay::Bound<'a>, node: &ggbay::Node) -> ggbay::Result<ggbay::HostOperands> { ggbay::Bound::host_operands(this, node) }
    fn traits() where ggbay::Bound<'static>: Send + Sync + Unpin + Clone + Copy {}
}

mod graph {
    use crate::*;
    const MAX_SLOTS: usize = ggbay::Graph::MAX_SLOTS;
    fn new(nodes: Vec<ggbay::Node>) -> ggbay::Result<ggbay::Graph> { ggbay::Graph::new(nodes) }
    fn id<'s>(this: &'s ggbay::Graph) -> u64 { ggbay::Graph::id(this) }
    fn nodes<'s>(this: &'s ggbay::Graph) -> &'s [ggbay::Node] { ggbay::Graph::nodes(this) }
    fn bind<'a>(this: &'a ggbay::Graph, buffers: &'a [Arc<dyn ggbay::Buffer>]) -> ggbay::Result<ggbay::Bound<'a>> { ggbay::Graph::bind(this, buffers) }
    fn traits() where ggbay::Graph: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq {}
}

mod host_operands {
    use crate::*;
    fn split<'s>(this: &'s mut ggbay::HostOperands) -> (&'s mut [u8], Vec<&'s [u8]>) { ggbay::HostOperands::split(this) }
    fn traits() where ggbay::HostOperands: Send + Sync + Unpin + Debug {}
}

mod node {
    use crate::*;
    fn new(op: op::Op, dst: ggbay::Tensor, srcs: &[Option<ggbay::Tensor>]) -> ggbay::Result<ggbay::Node> { ggbay::Node::new(op, dst, srcs) }
    fn with_readers(this: ggbay::Node, count: u32) -> ggbay::Node { ggbay::Node::with_readers(this, count) }
    fn readers<'s>(this: &'s ggbay::Node) -> Option<u32> { ggbay::Node::readers(this) }
    fn signature<'s>(this: &'s ggbay::Node) -> &'s ggbay::Signature { ggbay::Node::signature(this) }
    fn op<'s>(this: &'s ggbay::Node) -> &'s op::Op { ggbay::Node::op(this) }
    fn dst<'s>(this: &'s ggbay::Node) -> ggbay::Tensor { ggbay::Node::dst(this) }
    fn src<'s>(this: &'s ggbay::Node, index: usize) -> Option<ggbay::Tensor> { ggbay::Node::src(this, index) }
    fn srcs<'s>(this: &'s ggbay::Node) -> impl Iterator<Item = ggbay::Tensor> + 's { ggbay::Node::srcs(this) }
    fn traits() where ggbay::Node: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq {}
}

mod place {
    use crate::*;
    fn fields(x: ggbay::Place) -> (usize, usize, bool,) { (x.slot, x.offset, x.weight,) }
    const fn new(slot: usize, offset: usize) -> ggbay::Place { ggbay::Place::new(slot, offset) }
    const fn weight(slot: usize, offset: usize) -> ggbay::Place { ggbay::Place::weight(slot, offset) }
    fn traits() where ggbay::Place: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + Default + PartialEq + Eq + Hash {}
}

mod tensor {
    use crate::*;
    fn fields(x: ggbay::Tensor) -> (ggbay::Layout, ggbay::Place,) { (x.layout, x.place,) }
    const fn new(layout: ggbay::Layout, place: ggbay::Place) -> ggbay::Tensor { ggbay::Tensor::new(layout, place) }
    const fn range<'s>(this: &'s ggbay::Tensor) -> Range<usize> { ggbay::Tensor::range(this) }
    fn overlaps<'s>(this: &'s ggbay::Tensor, other: &ggbay::Tensor) -> bool { ggbay::Tensor::overlaps(this, other) }
    fn traits() where ggbay::Tensor: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod host_memory {
    use crate::*;
    const ALIGNMENT: usize = ggbay::HostMemory::ALIGNMENT;
    fn zeroed(len: usize) -> ggbay::Result<ggbay::HostMemory> { ggbay::HostMemory::zeroed(len) }
    fn read_only(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> ggbay::HostMemory { ggbay::HostMemory::read_only(bytes) }
    unsafe fn from_raw(start: NonNull<u8>, len: usize, owner: impl Any + Send + Sync) -> ggbay::HostMemory { unsafe { ggbay::HostMemory::from_raw(start, len, owner) } }
    fn len<'s>(this: &'s ggbay::HostMemory) -> usize { ggbay::HostMemory::len(this) }
    fn is_empty<'s>(this: &'s ggbay::HostMemory) -> bool { ggbay::HostMemory::is_empty(this) }
    fn is_writable<'s>(this: &'s ggbay::HostMemory) -> bool { ggbay::HostMemory::is_writable(this) }
    fn as_ptr<'s>(this: &'s ggbay::HostMemory) -> *mut u8 { ggbay::HostMemory::as_ptr(this) }
    fn read<'s>(this: &'s ggbay::HostMemory, range: Range<usize>) -> ggbay::Result<ggbay::ReadGuard> { ggbay::HostMemory::read(this, range) }
    fn write<'s>(this: &'s ggbay::HostMemory, range: Range<usize>) -> ggbay::Result<ggbay::WriteGuard> { ggbay::HostMemory::write(this, range) }
    fn traits() where ggbay::HostMemory: Send + Sync + Unpin + Debug + Clone {}
}

mod read_guard {
    use crate::*;
    fn traits() where ggbay::ReadGuard: Send + Sync + Unpin + Debug + Deref {}
}

mod write_guard {
    use crate::*;
    fn traits() where ggbay::WriteGuard: Send + Sync + Unpin + Debug + Deref + DerefMut {}
}

mod host_buffer {
    use crate::*;
    fn new(memory: ggbay::HostMemory) -> ggbay::HostBuffer { ggbay::HostBuffer::new(memory) }
    fn with_type(memory: ggbay::HostMemory, buffer_type: Arc<dyn ggbay::BufferType>) -> ggbay::HostBuffer { ggbay::HostBuffer::with_type(memory, buffer_type) }
    fn traits() where ggbay::HostBuffer: Send + Sync + Unpin + ggbay::Buffer {}
}

mod host_buffer_type {
    use crate::*;
    const UNIT: ggbay::HostBufferType = ggbay::HostBufferType;
    fn traits() where ggbay::HostBufferType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + Default + ggbay::BufferType {}
}

mod layout {
    use crate::*;
    fn new(dtype: ggbay::DType, dims: &[usize]) -> ggbay::Result<ggbay::Layout> { ggbay::Layout::new(dtype, dims) }
    fn strided(dtype: ggbay::DType, shape: [usize; 4], strides: [usize; 4]) -> ggbay::Result<ggbay::Layout> { ggbay::Layout::strided(dtype, shape, strides) }
    const fn dtype<'s>(this: &'s ggbay::Layout) -> ggbay::DType { ggbay::Layout::dtype(this) }
    const fn shape<'s>(this: &'s ggbay::Layout) -> [usize; 4] { ggbay::Layout::shape(this) }
    const fn strides<'s>(this: &'s ggbay::Layout) -> [usize; 4] { ggbay::Layout::strides(this) }
    const fn extent<'s>(this: &'s ggbay::Layout) -> usize { ggbay::Layout::extent(this) }
    const fn len<'s>(this: &'s ggbay::Layout) -> usize { ggbay::Layout::len(this) }
    const fn is_empty<'s>(this: &'s ggbay::Layout) -> bool { ggbay::Layout::is_empty(this) }
    const fn rows<'s>(this: &'s ggbay::Layout) -> usize { ggbay::Layout::rows(this) }
    const fn row_bytes<'s>(this: &'s ggbay::Layout) -> usize { ggbay::Layout::row_bytes(this) }
    const fn has_dense_rows<'s>(this: &'s ggbay::Layout) -> bool { ggbay::Layout::has_dense_rows(this) }
    fn is_contiguous<'s>(this: &'s ggbay::Layout) -> bool { ggbay::Layout::is_contiguous(this) }
    fn traits() where ggbay::Layout: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash + Display {}
}

mod op_again { use ggbay::Op; }

mod signature {
    use crate::*;
    fn new(op: op::Op, dst: ggbay::Layout, srcs: &[Option<ggbay::Layout>]) -> ggbay::Result<ggbay::Signature> { ggbay::Signature::new(op, dst, srcs) }
    fn op<'s>(this: &'s ggbay::Signature) -> &'s op::Op { ggbay::Signature::op(this) }
    fn dst<'s>(this: &'s ggbay::Signature) -> &'s ggbay::Layout { ggbay::Signature::dst(this) }
    fn srcs<'s>(this: &'s ggbay::Signature) -> &'s [Option<ggbay::Layout>] { ggbay::Signature::srcs(this) }
    fn src<'s>(this: &'s ggbay::Signature, index: usize) -> Option<&'s ggbay::Layout> { ggbay::Signature::src(this, index) }
    fn traits() where ggbay::Signature: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Display {}
}
