mod compare {
    use crate::*;
    fn new(reference: &Arc<dyn ggbay::Device>, subject: &Arc<dyn ggbay::Device>) -> ggbay::Compare { ggbay::Compare::new(reference, subject) }
    fn with_tolerance(this: ggbay::Compare, tolerance: f64) -> ggbay::Compare { ggbay::Compare::with_tolerance(this, tolerance) }
    fn with_runs(this: ggbay::Compare, runs: usize) -> ggbay::Compare { ggbay::Compare::with_runs(this, runs) }
    fn every_node<'s>(this: &'s ggbay::Compare, graph: &ggbay::ComputeGraph, inputs: &[ggbay::Input<'_>]) -> ggbay::Result<ggbay::Comparison> { ggbay::Compare::every_node(this, graph, inputs) }
    fn values<'s>(this: &'s ggbay::Compare, graph: &ggbay::ComputeGraph, inputs: &[ggbay::Input<'_>], chosen: &[ggbay::Value]) -> ggbay::Result<ggbay::Comparison> { ggbay::Compare::values(this, graph, inputs, chosen) }
    fn traits() where ggbay::Compare: Send + Sync + Unpin + Clone + Debug {}
}

mod comparison {
    use crate::*;
    fn fields(x: ggbay::Comparison) -> (usize, f64, Option<ggbay::Difference>,) { (x.compared, x.max_error, x.difference,) }
    fn traits() where ggbay::Comparison: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Default + PartialEq {}
}

mod difference {
    use crate::*;
    fn fields(x: ggbay::Difference) -> (Option<usize>, String, usize, f64, f64, [usize; 4], f64, f64,) { (x.node, x.description, x.run, x.error, x.tolerance, x.element, x.expected, x.actual,) }
    fn traits() where ggbay::Difference: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq + Display {}
}

mod normalised_error {
    use crate::*;
    fn normalised_error(expected: &[f32], actual: &[f32]) -> f64 { ggbay::normalised_error(expected, actual) }
}

mod tolerance {
    use crate::*;
    fn tolerance(signature: &ggbay::Signature) -> f64 { ggbay::tolerance(signature) }
}

mod element {
    use crate::*;
    fn implemented() where u8: ggbay::Element, f32: ggbay::Element, half::f16: ggbay::Element, half::bf16: ggbay::Element, i8: ggbay::Element, i16: ggbay::Element, i32: ggbay::Element, i64: ggbay::Element {}
}

mod compute_graph {
    use crate::*;
    const MAX_NODES: usize = ggbay::ComputeGraph::MAX_NODES;
    fn node_count<'s>(this: &'s ggbay::ComputeGraph) -> usize { ggbay::ComputeGraph::node_count(this) }
    fn signatures<'s>(this: &'s ggbay::ComputeGraph) -> impl Iterator<Item = &'s ggbay::Signature> { ggbay::ComputeGraph::signatures(this) }
    fn traits() where ggbay::ComputeGraph: Send + Sync + Unpin + Clone + Debug {}
}

mod graph_builder {
    use crate::*;
    fn new() -> ggbay::GraphBuilder { ggbay::GraphBuilder::new() }
    fn input<'s>(this: &'s ggbay::GraphBuilder, name: &str, dtype: ggbay::DType, dims: &[usize]) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::input(this, name, dtype, dims) }
    fn tensor<'s>(this: &'s ggbay::GraphBuilder, tensor: &ggbay::DeviceTensor) -> ggbay::Value { ggbay::GraphBuilder::tensor(this, tensor) }
    fn output<'s>(this: &'s ggbay::GraphBuilder, value: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::output(this, value) }
    fn name<'s>(this: &'s ggbay::GraphBuilder, value: ggbay::Value, name: &str) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::name(this, value, name) }
    fn apply<'s>(this: &'s ggbay::GraphBuilder, op: op::Op, result: ggbay::Layout, srcs: &[Option<ggbay::Value>]) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::apply(this, op, result, srcs) }
    fn apply_into<'s>(this: &'s ggbay::GraphBuilder, op: op::Op, target: ggbay::Value, srcs: &[Option<ggbay::Value>]) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::apply_into(this, op, target, srcs) }
    fn finish(this: ggbay::GraphBuilder) -> ggbay::ComputeGraph { ggbay::GraphBuilder::finish(this) }
    fn add<'s>(this: &'s ggbay::GraphBuilder, a: ggbay::Value, b: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::add(this, a, b) }
    fn sub<'s>(this: &'s ggbay::GraphBuilder, a: ggbay::Value, b: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::sub(this, a, b) }
    fn mul<'s>(this: &'s ggbay::GraphBuilder, a: ggbay::Value, b: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::mul(this, a, b) }
    fn div<'s>(this: &'s ggbay::GraphBuilder, a: ggbay::Value, b: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::div(this, a, b) }
    fn scale<'s>(this: &'s ggbay::GraphBuilder, x: ggbay::Value, scale: f32) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::scale(this, x, scale) }
    fn unary<'s>(this: &'s ggbay::GraphBuilder, kind: op::Unary, x: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::unary(this, kind, x) }
    fn norm<'s>(this: &'s ggbay::GraphBuilder, kind: op::Norm, x: ggbay::Value, eps: f32) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::norm(this, kind, x, eps) }
    fn glu<'s>(this: &'s ggbay::GraphBuilder, kind: op::Glu, gate: ggbay::Value, up: Option<ggbay::Value>) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::glu(this, kind, gate, up) }
    fn soft_max<'s>(this: &'s ggbay::GraphBuilder, x: ggbay::Value, mask: Option<ggbay::Value>, scale: f32) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::soft_max(this, x, mask, scale) }
    fn rope<'s>(this: &'s ggbay::GraphBuilder, rope: op::Rope, x: ggbay::Value, positions: ggbay::Value, factors: Option<ggbay::Value>) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::rope(this, rope, x, positions, factors) }
    fn mul_mat<'s>(this: &'s ggbay::GraphBuilder, a: ggbay::Value, b: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::mul_mat(this, a, b) }
    fn mul_mat_id<'s>(this: &'s ggbay::GraphBuilder, experts: ggbay::Value, b: ggbay::Value, ids: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::mul_mat_id(this, experts, b, ids) }
    fn flash_attention<'s>(this: &'s ggbay::GraphBuilder, attention: op::Attention, a2: [ggbay::Value; 3], mask: Option<ggbay::Value>) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::flash_attention(this, attention, a2, mask) }
    fn get_rows<'s>(this: &'s ggbay::GraphBuilder, table: ggbay::Value, ids: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::get_rows(this, table, ids) }
    fn set_rows<'s>(this: &'s ggbay::GraphBuilder, target: ggbay::Value, rows: ggbay::Value, ids: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::set_rows(this, target, rows, ids) }
    fn cast<'s>(this: &'s ggbay::GraphBuilder, x: ggbay::Value, dtype: ggbay::DType) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::cast(this, x, dtype) }
    fn copy_into<'s>(this: &'s ggbay::GraphBuilder, target: ggbay::Value, x: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::GraphBuilder::copy_into(this, target, x) }
    fn traits() where ggbay::GraphBuilder: Send + Unpin + Default + Debug {}
}

mod input {
    use crate::*;
    fn traits() where ggbay::Input<'static>: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy {}
}

mod value {
    use crate::*;
    fn layout<'s>(this: &'s ggbay::Value) -> &'s ggbay::Layout { ggbay::Value::layout(this) }
    fn dtype<'s>(this: &'s ggbay::Value) -> ggbay::DType { ggbay::Value::dtype(this) }
    fn shape<'s>(this: &'s ggbay::Value) -> [usize; 4] { ggbay::Value::shape(this) }
    fn with<T: ggbay::Element>(this: ggbay::Value, data: &[T]) -> ggbay::Input<'_> { ggbay::Value::with(this, data) }
    fn reshape(this: ggbay::Value, dims: &[usize]) -> ggbay::Result<ggbay::Value> { ggbay::Value::reshape(this, dims) }
    fn permute(this: ggbay::Value, axes: [usize; 4]) -> ggbay::Result<ggbay::Value> { ggbay::Value::permute(this, axes) }
    fn transpose(this: ggbay::Value) -> ggbay::Result<ggbay::Value> { ggbay::Value::transpose(this) }
    fn slice(this: ggbay::Value, dim: usize, range: Range<usize>) -> ggbay::Result<ggbay::Value> { ggbay::Value::slice(this, dim, range) }
    fn split_rows(this: ggbay::Value, len: usize) -> ggbay::Result<ggbay::Value> { ggbay::Value::split_rows(this, len) }
    fn view(this: ggbay::Value, shape: [usize; 4], strides: [usize; 4], offset: usize) -> ggbay::Result<ggbay::Value> { ggbay::Value::view(this, shape, strides, offset) }
    fn traits() where ggbay::Value: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash {}
}

mod memory_use {
    use crate::*;
    fn fields(x: ggbay::MemoryUse) -> (usize, usize, usize,) { (x.reserved, x.planned, x.peak_live,) }
    fn traits() where ggbay::MemoryUse: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + Default + PartialEq + Eq {}
}

mod schedule {
    use crate::*;
    fn to_dot<'s>(this: &'s ggbay::Schedule) -> String { ggbay::Schedule::to_dot(this) }
    fn memory<'s>(this: &'s ggbay::Schedule) -> &'s [ggbay::MemoryUse] { ggbay::Schedule::memory(this) }
    fn split_count<'s>(this: &'s ggbay::Schedule) -> usize { ggbay::Schedule::split_count(this) }
    fn devices<'s>(this: &'s ggbay::Schedule) -> impl Iterator<Item = usize> { ggbay::Schedule::devices(this) }
    fn traits() where ggbay::Schedule: Send + Sync + Unpin + Display + Debug {}
}

mod outputs {
    use crate::*;
    fn read<'s, 'a, T: ggbay::Element>(this: &'s mut ggbay::Outputs<'a>, value: ggbay::Value) -> ggbay::Result<Vec<T>> { ggbay::Outputs::read(this, value) }
    fn traits() where ggbay::Outputs<'static>: Send + Unpin + Debug {}
}

mod scheduler {
    use crate::*;
    const MAX_DEVICES: usize = ggbay::Scheduler::MAX_DEVICES;
    const MAX_DEPTH: usize = ggbay::Scheduler::MAX_DEPTH;
    fn new(devices: &[Arc<dyn ggbay::Device>]) -> ggbay::Result<ggbay::Scheduler> { ggbay::Scheduler::new(devices) }
    fn pipelined(devices: &[Arc<dyn ggbay::Device>], depth: usize) -> ggbay::Result<ggbay::Scheduler> { ggbay::Scheduler::pipelined(devices, depth) }
    fn set_threads<'s>(this: &'s mut ggbay::Scheduler, threads: NonZeroUsize) { ggbay::Scheduler::set_threads(this, threads) }
    fn schedule<'s>(this: &'s mut ggbay::Scheduler, graph: &ggbay::ComputeGraph) -> ggbay::Result<ggbay::Schedule> { ggbay::Scheduler::schedule(this, graph) }
    fn reserve<'s>(this: &'s mut ggbay::Scheduler, graph: &ggbay::ComputeGraph) -> ggbay::Result<()> { ggbay::Scheduler::reserve(this, graph) }
    fn run<'a>(this: &'a mut ggbay::Scheduler, graph: &'a ggbay::ComputeGraph, inputs: &[ggbay::Input<'_>]) -> ggbay::Result<ggbay::Outputs<'a>> { ggbay::Scheduler::run(this, graph, inputs) }
    fn synchronize<'s>(this: &'s mut ggbay::Scheduler) -> ggbay::Result<()> { ggbay::Scheduler::synchronize(this) }
    fn start_trace<'s>(this: &'s mut ggbay::Scheduler) { ggbay::Scheduler::start_trace(this) }
    fn finish_trace<'s>(this: &'s mut ggbay::Scheduler) -> String { ggbay::Scheduler::finish_trace(this) }
    fn traits() where ggbay::Scheduler: Send + Unpin + Debug {}
}

mod device_tensor {
    use crate::*;
    fn weight_in(name: &str, buffer: Arc<dyn ggbay::Buffer>, region: ggbay::Region) -> ggbay::Result<ggbay::DeviceTensor> { ggbay::DeviceTensor::weight_in(name, buffer, region) }
    fn state_in(name: &str, buffer: Arc<dyn ggbay::Buffer>, region: ggbay::Region) -> ggbay::Result<ggbay::DeviceTensor> { ggbay::DeviceTensor::state_in(name, buffer, region) }
    fn name<'s>(this: &'s ggbay::DeviceTensor) -> &'s str { ggbay::DeviceTensor::name(this) }
    fn layout<'s>(this: &'s ggbay::DeviceTensor) -> &'s ggbay::Layout { ggbay::DeviceTensor::layout(this) }
    fn write<'s, T: ggbay::Element>(this: &'s ggbay::DeviceTensor, data: &[T]) -> ggbay::Result<()> { ggbay::DeviceTensor::write(this, data) }
    fn write_at<'s>(this: &'s ggbay::DeviceTensor, at: usize, bytes: &[u8]) -> ggbay::Result<()> { ggbay::DeviceTensor::write_at(this, at, bytes) }
    fn read<'s, T: ggbay::Element>(this: &'s ggbay::DeviceTensor) -> ggbay::Result<Vec<T>> { ggbay::DeviceTensor::read(this) }
    fn read_at<'s>(this: &'s ggbay::DeviceTensor, at: usize, into: &mut [u8]) -> ggbay::Result<()> { ggbay::DeviceTensor::read_at(this, at, into) }
    fn fill<'s>(this: &'s ggbay::DeviceTensor, value: u8) -> ggbay::Result<()> { ggbay::DeviceTensor::fill(this, value) }
    fn traits() where ggbay::DeviceTensor: Send + Sync + Unpin + Clone + Debug {}
}

mod tensor_set {
    use crate::*;
    fn weights(buffer_type: Arc<dyn ggbay::BufferType>) -> ggbay::TensorSet { ggbay::TensorSet::weights(buffer_type) }
    fn state(buffer_type: Arc<dyn ggbay::BufferType>) -> ggbay::TensorSet { ggbay::TensorSet::state(buffer_type) }
    fn add<'s>(this: &'s mut ggbay::TensorSet, name: &str, dtype: ggbay::DType, dims: &[usize]) -> ggbay::Result<ggbay::DeviceTensor> { ggbay::TensorSet::add(this, name, dtype, dims) }
    fn size<'s>(this: &'s ggbay::TensorSet) -> usize { ggbay::TensorSet::size(this) }
    fn allocate(this: ggbay::TensorSet) -> ggbay::Result<()> { ggbay::TensorSet::allocate(this) }
    fn traits() where ggbay::TensorSet: Send + Sync + Unpin + Debug {}
}

mod fits {
    use crate::*;
    fn fits(device: &dyn ggbay::Device, bytes: usize) -> Option<bool> { ggbay::fits(device, bytes) }
}
