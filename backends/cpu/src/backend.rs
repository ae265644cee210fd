use std::num::NonZeroUsize;
use std::sync::Arc;

use ggbay_core::{Backend, Bound, HostMemory, Node, Op, ReadGuard, Result, Tensor};

use crate::kernels::Kernels;
use crate::ops::{self, Context, Operands};
use crate::scratch::Pool;
use crate::view::View;

pub(crate) struct CpuBackend(Context);

impl CpuBackend {
    pub(crate) fn new(kernels: Arc<dyn Kernels>) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self(Context::new(kernels, Pool::new("ggbay-cpu", threads)))
    }

    /// Runs a node on the tuned kernels, or says that they do not serve it.
    fn run_tuned(&mut self, graph: Bound<'_>, node: &Node) -> Result<bool> {
        let (dst, signature) = (node.dst(), node.signature());
        let (Some(run), Some(memory)) = (ops::choose(signature), aligned_memory(graph, &dst))
        else {
            return Ok(false);
        };
        let mut guards: [Option<ReadGuard>; ops::MAX_SOURCES] = Default::default();
        let mut in_place = [false; 2];
        for (index, guard) in guards.iter_mut().enumerate() {
            let Some(src) = node.src(index) else { continue };
            match aligned_memory(graph, &src) {
                Some(memory) if !src.overlaps(&dst) => *guard = Some(memory.read(src.range())?),
                Some(_) if is_in_place(node.op(), index, &src, &dst) => in_place[index] = true,
                _ => return Ok(false),
            }
        }
        let srcs = std::array::from_fn(|index| {
            let bytes = guards[index].as_deref().unwrap_or_default();
            signature.src(index).map(|&layout| View { layout, bytes })
        });
        let dst = &mut memory.write(dst.range())?;
        run(&mut self.0, Operands { signature, dst, srcs, in_place })?;
        Ok(true)
    }
}

/// The memory that a tensor lies in, unless it is not the host's or puts the tensor off its
/// alignment, as a mapped file may.
fn aligned_memory<'a>(graph: Bound<'a>, tensor: &Tensor) -> Option<&'a HostMemory> {
    let memory = graph.buffers()[tensor.place.slot].host_memory()?;
    memory.as_ptr().addr().is_multiple_of(tensor.layout.dtype().alignment()).then_some(memory)
}

fn is_in_place(op: &Op, index: usize, src: &Tensor, dst: &Tensor) -> bool {
    let allowed = op.allows_in_place() && (index == 0 || matches!(op, Op::Binary(_)));
    allowed && src.layout == dst.layout && src.place.offset == dst.place.offset
}

impl Backend for CpuBackend {
    fn compute(&mut self, graph: Bound<'_>) -> Result<()> {
        for node in graph.graph().nodes() {
            if !self.run_tuned(graph, node)? {
                ggbay_reference::__private::run_node(graph, node)?;
            }
        }
        Ok(())
    }

    fn set_threads(&mut self, threads: NonZeroUsize) {
        if threads.get() != self.0.pool.threads() {
            self.0.pool = Pool::new("ggbay-cpu", threads.get());
        }
    }
}
