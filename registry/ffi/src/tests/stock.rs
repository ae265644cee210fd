//! What a backend that is linked to a real ggml gets from the import adapter.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ggbay_core::DType::{F16, F32, I32, I64};
use ggbay_core::op::Attention;
use ggbay_core::*;
use ggbay_testkit::Package;

use super::program::{LAYOUTS, Program};
use crate::abi::{RawBufferType, RawTensor};

/// Each operand has a buffer of its own, the result the first.
struct Operands {
    device: Arc<dyn Device>,
    tensors: Vec<Tensor>,
    buffers: Vec<Arc<dyn Buffer>>,
}

impl Operands {
    fn new(p: &Program, operands: &[(DType, &[usize])]) -> Self {
        let device = p.imported().devices().unwrap().remove(0);
        let placed = |(slot, &(dtype, dims))| {
            Tensor::new(Layout::new(dtype, dims).unwrap(), Place::new(slot, 0))
        };
        let tensors: Vec<_> = operands.iter().enumerate().map(placed).collect();
        let buffer = |tensor: &Tensor| device.buffer_type().alloc(tensor.layout.extent()).unwrap();
        Self { buffers: tensors.iter().map(buffer).collect(), device, tensors }
    }

    fn node(&self, op: Op, dst: usize, srcs: impl IntoIterator<Item = usize>) -> Node {
        let srcs: Vec<_> = srcs.into_iter().map(|src| Some(self.tensors[src])).collect();
        Node::new(op, self.tensors[dst], &srcs).unwrap()
    }

    fn set_last_id(&self, slot: usize, id: i64) {
        let layout = self.tensors[slot].layout;
        let bytes = &id.to_le_bytes()[..layout.dtype().block_bytes()];
        self.buffers[slot]
            .write(&Region::new(layout, 0), layout.extent() - bytes.len(), bytes)
            .unwrap();
    }

    fn run(&self, nodes: &[Node]) -> Result<()> {
        self.device.open()?.compute(Graph::new(nodes.to_vec())?.bind(&self.buffers)?)
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn an_id_that_names_nothing_never_reaches_the_backend() {
    let (rows, two, ids) = ((F32, &[8, 3][..]), (F32, &[8, 2][..]), (I32, &[2][..]));
    let (x, shared, cache) = ((F32, &[1, 1, 1, 2][..]), (F32, &[8, 1, 1, 2][..]), (F16, rows.1));
    let (one, query) = ((F32, &[1][..]), (F32, &[8][..]));
    let scan = vec![
        (F32, &[18][..]),
        (F32, &[8, 1, 1, 3]),
        x,
        (F32, &[1, 1, 2]),
        one,
        shared,
        shared,
        ids,
    ];
    // Each picks among three, and the flag says whether -1 has a meaning in ggml 1.0.
    let cases = [
        (Op::GetRows, vec![two, rows, ids], false),
        (Op::SetRows, vec![rows, two, (I64, &[2])], false),
        (Op::MulMatId, vec![two, (F32, &[8, 8, 3]), two, ids], true),
        (Op::AddId, vec![two, two, rows, ids], true),
        (Op::SsmScan { snapshots: 1 }, scan, false),
        (
            Op::IndexedAttention(Attention::new(1.0)),
            vec![query, query, cache, cache, (F16, &[2]), one, ids],
            true,
        ),
    ];
    for (package, new) in [(Package::LLAMA_9222, false), (Package::LLAMA_1_0, true)] {
        for (op, operands, absent) in &cases[..cases.len() - usize::from(!new)] {
            let p = Program::new(package);
            let all = Operands::new(&p, operands);
            let node = [all.node(*op, 0, 1..operands.len())];
            for (id, runs) in [(2, true), (3, false), (1 << 30, false), (-1, *absent && new)] {
                all.set_last_id(operands.len() - 1, id);
                let ran = all.run(&node);
                let reached = p.shared.graphs.lock().unwrap().drain(..).count() == 1;
                assert_eq!((ran.is_ok(), reached), (runs, runs), "{op:?}, {id}: {ran:?}");
                assert!(ran.err().is_none_or(|why| why.to_string().contains(&format!("id {id}"))));
            }
        }
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn computed_ids_are_checked_in_mid_graph_unless_a_sort_made_them() {
    let p = Program::new(Package::LLAMA_1_0);
    let all =
        Operands::new(&p, &[(F32, &[8, 3]), (F32, &[8, 3]), (I32, &[3]), (F32, &[3]), (F32, &[4])]);
    let lookup = all.node(Op::GetRows, 0, [1, 2]);
    // The mock computes nothing, so this stands for what the first node gives.
    all.set_last_id(2, 3);
    for (op, src, runs) in [(Op::TopK, 3, true), (Op::TopK, 4, false), (Op::Copy, 3, false)] {
        assert_eq!(all.run(&[all.node(op, 2, [src]), lookup.clone()]).is_ok(), runs);
        assert_eq!(p.shared.last_graph().nodes().len(), 1 + usize::from(runs));
    }
    let ids = Tensor::new(all.tensors[2].layout, Place::new(0, 0));
    let over_its_ids = Node::new(Op::GetRows, all.tensors[0], &[Some(all.tensors[1]), Some(ids)]);
    assert!(all.run(&[over_its_ids.unwrap()]).unwrap_err().to_string().contains("overlaps"));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn the_scratch_behind_a_result_is_asked_for_with_op_and_sources() {
    /// As ggml's CUDA backend does for attention, it wants room for a copy of a source.
    unsafe extern "C" fn with_scratch(_: *mut RawBufferType, tensor: *const RawTensor) -> usize {
        // SAFETY: the adapter passes a tensor whose sources are null or live.
        let source = unsafe { (*tensor).fields.srcs[1].as_ref() };
        source.map_or(0, |source| 1000 + source.fields.strides[3])
    }
    let p = Program::new(Package::LLAMA_1_0);
    let word = p.ggml.abi.word(RawBufferType::get_alloc_size).unwrap();
    // SAFETY: the type is this test's own, and the function has the slot's type.
    unsafe { p.memory().cast::<*const ()>().add(word).write(with_scratch as _) };
    let mut all = Operands::new(&p, &[(F32, &[2, 2]), (F32, &[8, 2]), (F32, &[8, 2])]);
    let (memory, node) =
        (all.device.buffer_type(), [all.node(Op::MulMat { precise: false }, 0, [1, 2])]);
    let signature = node[0].signature();
    assert_eq!((memory.alloc_size(signature.dst()), memory.result_size(signature)), (16, 1064));
    assert!(matches!(all.run(&node), Err(Error::OutOfBounds { len: 1064, .. })));
    all.buffers[0] = memory.alloc(1064).unwrap();
    assert_eq!(all.run(&node), Ok(()));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn calls_on_one_buffer_take_turns() {
    let p = Program::new(Package::LLAMA_1_0);
    let all = Operands::new(&p, &[(F32, &[8]), (F32, &[8])]);
    let (buffer, region) = (&all.buffers[0], Region::new(all.tensors[0].layout, 0));
    let node = [all.node(Op::Copy, 0, [1])];
    let calls: [&(dyn Fn() -> Result<()> + Sync); 3] = [
        &|| buffer.write(&region, 0, &[1; 32]),
        &|| buffer.read(&region, 0, &mut [0; 32]),
        &|| all.run(&node),
    ];
    std::thread::scope(|scope| {
        for call in calls {
            scope.spawn(move || (0..100).for_each(|_| call().unwrap()));
        }
    });
    assert_eq!(p.shared.most_callers.load(Ordering::SeqCst), 1);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn many_graphs_in_turn_are_each_translated_once() {
    for p in LAYOUTS.map(Program::new) {
        let all = Operands::new(&p, &[(F32, &[8]), (F32, &[8])]);
        let graph = |scale: usize, nodes| {
            let node = all.node(Op::Scale { scale: scale as f32, bias: 0.0 }, 0, [1]);
            Graph::new(vec![node; nodes]).unwrap()
        };
        let small: Vec<_> = (0..260).map(|scale| graph(scale, 1)).collect();
        let large = vec![graph(1, 4200), graph(2, 4200)];
        let mut stream = all.device.open().unwrap();
        for graphs in [small, large] {
            // The id stays only if both adapters kept the graph.
            let mut round = || {
                let run = |graph: &Graph| {
                    stream.compute(graph.bind(&all.buffers).unwrap()).unwrap();
                    p.shared.last_graph().id()
                };
                graphs.iter().map(run).collect::<Vec<_>>()
            };
            assert_eq!(round(), round());
        }
    }
}
