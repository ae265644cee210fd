//! Tensors and graphs that no sound host sends. None reaches the backend, or memory out of bounds.

use std::ptr::null_mut;

use super::mock::Fault;
use super::program::{LAYOUTS, Program, Tensor, edit, ggml};
use crate::abi::*;

type Damage = fn(&mut Fields);

/// What makes a tensor senseless wherever it lies.
const SENSELESS: [Damage; 6] = [
    |t| t.shape[1] = -2,
    |t| t.shape = [i64::MAX; 4],
    |t| t.shape[0] = 9,
    |t| t.strides[1] = usize::MAX - 3,
    |t| t.strides[0] = 3,
    |t| t.dtype = u32::MAX,
];

const MISPLACED: [Damage; 6] = [
    |t| t.strides[1] = 1 << 40,
    |t| t.data = null_mut(),
    |t| t.data = t.data.wrapping_add(1),
    |t| t.data = t.data.wrapping_add(1 << 20),
    |t| t.data = t.data.with_addr(usize::MAX - 3),
    |t| t.buffer = null_mut(),
];

const BAD_OPS: [Damage; 4] = [
    |t| t.op = u32::MAX,
    |t| t.params[9] = 1,
    |t| t.srcs[0] = null_mut(),
    |t| t.srcs[7] = t.srcs[0],
];

fn damaged(tensor: Tensor, damage: Damage, check: impl FnOnce()) {
    let sound = edit(tensor, |fields| *fields);
    edit(tensor, damage);
    check();
    edit(tensor, |fields| *fields = sound);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_damaged_tensor_is_declined_and_fails_its_graph() {
    for mut p in LAYOUTS.map(Program::new) {
        let (x, y) = p.scale();
        assert_eq!(p.compute(), SUCCESS);
        let on_both =
            |all: [Damage; 6]| all.into_iter().flat_map(|damage| [(x, damage), (y, damage)]);
        for (tensor, damage) in on_both(SENSELESS).chain(BAD_OPS.map(|damage| (y, damage))) {
            damaged(tensor, damage, || assert_eq!((p.supports(y), p.compute()), (false, FAILED)));
        }
        for (tensor, damage) in on_both(MISPLACED) {
            damaged(tensor, damage, || assert_eq!(p.compute(), FAILED));
        }
        assert_eq!(p.shared.graphs.lock().unwrap().len(), 1);
        assert!(!p.supports(null_mut()));
        p.shared.inject(Fault::Panic);
        assert!(!p.supports(y));
        p.shared.inject(Fault::Panic);
        assert_eq!([p.compute(), p.compute()], [FAILED, SUCCESS]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_damaged_graph_fails() {
    for mut p in LAYOUTS.map(Program::new) {
        p.scale();
        assert_eq!(p.compute_graph(null_mut()), FAILED);
        let mut no_node = [null_mut()];
        // SAFETY: the graph is live.
        let sound = || NumberedGraph { graph: unsafe { p.context.graph.read() }, uid: 0 };
        let nodes = sound().graph.nodes;
        for (count, nodes) in
            [(-1, nodes), (i32::MAX, nodes), (1, null_mut()), (1, no_node.as_mut_ptr())]
        {
            let mut bad = sound();
            (bad.graph.node_count, bad.graph.nodes) = (count, nodes);
            assert_eq!(p.compute_graph(&mut bad.graph), FAILED);
        }
        let mut empty = sound();
        (empty.graph.node_count, empty.graph.nodes) = (0, null_mut());
        assert_eq!(p.compute_graph(&mut empty.graph), SUCCESS);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_cycle_of_views_ends() {
    for mut p in LAYOUTS.map(Program::new) {
        let (_, y) = p.scale();
        let first = ggml!(p, transpose(p.ctx(), y) -> Tensor);
        let second = ggml!(p, transpose(p.ctx(), first) -> Tensor);
        p.push(ggml!(p, neg(p.ctx(), second) -> Tensor));
        p.allocate();
        edit(first, |first| (first.srcs[0], first.view_src) = (second, second));
        edit(second, |second| second.view_src = first);
        assert_eq!(p.compute(), SUCCESS);
        assert_eq!(p.shared.last_graph().nodes().len(), 2);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_transfer_out_of_bounds_moves_nothing() {
    for mut p in LAYOUTS.map(Program::new) {
        let (x, _) = p.scale();
        let buffer = p.buffers[0];
        // ggml's wrappers would abort first, so the slots are called directly.
        // SAFETY: the buffer is live.
        let (write, read, fill) = unsafe {
            let abi = &p.ggml.abi;
            let fill = abi.get(buffer, RawBuffer::memset_tensor);
            (abi.get(buffer, RawBuffer::set_tensor), abi.get(buffer, RawBuffer::get_tensor), fill)
        };
        let mut bytes = [1u8; 64];
        let data = bytes.as_mut_ptr();
        // SAFETY: each call is refused before it would use more than the 64 bytes.
        let all = |tensor: Tensor, at: usize, len: usize| unsafe {
            write.unwrap()(buffer, tensor, data, at, len);
            fill.unwrap()(buffer, tensor, 1, at, len);
            read.unwrap()(buffer, tensor, data, at, len);
            assert_eq!(p.compute(), FAILED);
        };
        for (at, len) in [(1, 64), (0, usize::MAX), (usize::MAX, 2), (1 << 40, 1)] {
            all(x, at, len);
        }
        all(null_mut(), 0, 64);
        for damage in [SENSELESS[0], SENSELESS[1], MISPLACED[0], MISPLACED[1], MISPLACED[4]] {
            damaged(x, damage, || all(x, 0, 64));
        }
        assert_eq!(bytes, [1; 64]);
        ggml!(p, backend_tensor_get(x, bytes.as_mut_ptr(), 0usize, 64usize));
        assert_eq!(bytes, [0; 64]);
    }
}
