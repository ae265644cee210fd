//! What a backend gets from a ggml program.

use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use ggbay_core::{HostMemory, Node};
use ggbay_testkit::Package;

use super::mock::{Fault, Mock, lost};
use super::program::{LAYOUTS, Program, Tensor, edit, ggml};
use crate::abi::*;

fn readers(program: &Program) -> Vec<Option<u32>> {
    program.shared.last_graph().nodes().iter().map(Node::readers).collect()
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn readers_are_counted_through_views_over_the_whole_graph() {
    for mut p in LAYOUTS.map(Program::new) {
        let ctx = p.ctx();
        let product = ggml!(p, mul_mat(ctx, p.floats(4, 8), p.floats(4, 2)) -> Tensor);
        let reshaped = ggml!(p, reshape_2d(ctx, product, 4i64, 4i64) -> Tensor);
        let turned = ggml!(p, transpose(ctx, reshaped) -> Tensor);
        let sum = ggml!(p, add(ctx, reshaped, turned) -> Tensor);
        let cast = ggml!(p, cast(ctx, sum, 1u32) -> Tensor);
        let shown = ggml!(p, silu(ctx, cast) -> Tensor);
        let output = ggml!(p, reshape_1d(ctx, shown, 16i64) -> Tensor);
        ggml!(p, set_output(output));
        let in_place = ggml!(p, scale_inplace(ctx, output, 2f32) -> Tensor);
        p.push(ggml!(p, neg(ctx, in_place) -> Tensor));
        p.allocate();
        assert_eq!(p.compute(), SUCCESS);
        assert_eq!(readers(&p), [Some(2), Some(1), Some(1), None, None, None]);

        // The same first nodes, of a graph that has since gained a reader of the product.
        // SAFETY: the graph is live, and has at least that many nodes.
        let mut split = NumberedGraph { graph: unsafe { p.context.graph.read() }, uid: 0 };
        split.graph.node_count = 4;
        assert_eq!(p.compute_graph(&mut split.graph), SUCCESS);
        assert_eq!(readers(&p), [Some(2), Some(1)]);
        p.push(ggml!(p, neg(ctx, product) -> Tensor));
        assert_eq!(p.compute_graph(&mut split.graph), SUCCESS);
        assert_eq!(readers(&p), [Some(3), Some(1)]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_graph_is_the_same_until_anything_in_it_changes() {
    for mut p in LAYOUTS.map(Program::new) {
        let (x, y) = p.scale();
        let id = || {
            assert_eq!(p.compute(), SUCCESS);
            p.shared.last_graph().id()
        };
        let first = id();
        assert_eq!(id(), first);
        edit(y, |y| y.params[0] = 0);
        let rescaled = id();
        edit(x, |x| x.data = x.data.wrapping_add(4));
        let moved = id();
        ggml!(p, backend_buffer_set_usage(p.buffers[0], USAGE_WEIGHTS));
        let mut ids = vec![first, rescaled, moved, id()];
        ids.dedup();
        assert_eq!(ids.len(), 4);
        let source = p.shared.last_graph().nodes()[0].src(0).unwrap().place;
        assert_eq!((source.slot, source.offset, source.weight), (0, 4, true));
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn an_unmarked_buffer_holds_weights_until_a_graph_changes_it() {
    for mut p in LAYOUTS.map(Program::new) {
        let [weights, cache, input] = [(); 3].map(|()| (p.floats(8, 2), p.allocate()).0);
        ggml!(p, set_input(input));
        let ctx = p.ctx();
        let viewed = ggml!(p, reshape_2d(ctx, weights, 8i64, 2i64) -> Tensor);
        let sum = ggml!(p, add(ctx, viewed, cache) -> Tensor);
        p.push(ggml!(p, add(ctx, sum, input) -> Tensor));
        p.allocate();
        let marks = |p: &Program| {
            assert_eq!(p.compute(), SUCCESS);
            let graph = p.shared.last_graph();
            let srcs = graph.nodes()[..2].iter().flat_map(Node::srcs);
            srcs.map(|src| src.place.weight).collect::<Vec<_>>()
        };
        assert_eq!(marks(&p), [true, true, false, false]);

        // SAFETY: the graph is live.
        let reading = unsafe { (*p.context.graph).node_count };
        p.push(ggml!(p, scale_inplace(ctx, cache, 2f32) -> Tensor));
        ggml!(p, backend_view_init(ggml!(p, graph_node(p.context.graph, -1i32) -> Tensor)));
        assert_eq!(marks(&p), [true, false, false, false]);
        // SAFETY: the graph is live, and has more nodes.
        unsafe { (*p.context.graph).node_count = reading };
        assert_eq!(marks(&p), [true, false, false, false]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_graph_number_does_not_outlast_a_buffer() {
    let mut p = Program::new(Package::LLAMA_9222);
    let (x, y) = p.scale();
    // SAFETY: this release's graphs have a number.
    unsafe { (*p.context.graph.cast::<NumberedGraph>()).uid = 7 };
    assert_eq!(p.compute(), SUCCESS);
    let first = p.shared.last_graph().id();
    assert_eq!((p.compute(), p.shared.last_graph().id()), (SUCCESS, first));

    let buffer = p.buffers.remove(0);
    ggml!(p, backend_buffer_free(buffer));
    assert_eq!(p.shared.live_buffers.load(Ordering::SeqCst), 0);
    for tensor in [x, y] {
        edit(tensor, |fields| (fields.buffer, fields.data) = Default::default());
    }
    p.allocate();
    assert_eq!(p.compute(), SUCCESS);
    assert_ne!(p.shared.last_graph().id(), first);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn only_a_host_that_flags_nodes_has_them_skipped() {
    for (mut p, computed) in LAYOUTS.map(Program::new).into_iter().zip([1, 0, 0, 0]) {
        let (_, y) = p.scale();
        edit(y, |y| y.flags &= !FLAG_COMPUTE);
        assert_eq!(p.compute(), SUCCESS);
        assert_eq!(p.shared.graphs.lock().unwrap().len(), computed);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_failed_write_fails_graphs_until_it_is_made_good() {
    for mut p in LAYOUTS.map(Program::new) {
        let (x, _) = p.scale();
        let data = [1u8; 64];
        for (fault, asynchronous) in [(Fault::Fail(lost()), false), (Fault::Panic, true)] {
            if asynchronous {
                ggml!(p, backend_tensor_set_async(p.backend, x, data.as_ptr(), 0usize, 64usize));
                p.shared.inject(fault);
                ggml!(p, backend_synchronize(p.backend));
            } else {
                p.shared.inject(fault);
                ggml!(p, backend_tensor_set(x, data.as_ptr(), 0usize, 64usize));
            }
            assert_eq!([p.compute(), p.compute(), p.compute()], [FAILED; 3]);
            ggml!(p, backend_tensor_set(x, data.as_ptr(), 0usize, 64usize));
            assert_eq!(p.compute(), SUCCESS);
        }
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_failed_read_gives_nans_and_fails_the_next_graph() {
    for mut p in LAYOUTS.map(Program::new) {
        let (_, y) = p.scale();
        let (mut now, mut later) = ([1f32; 16], [1f32; 16]);
        p.shared.inject(Fault::Fail(lost()));
        ggml!(p, backend_tensor_get(y, now.as_mut_ptr(), 0usize, 64usize));
        assert_eq!([p.compute(), p.compute()], [FAILED, SUCCESS]);

        p.shared.inject(Fault::Fail(lost()));
        ggml!(p, backend_tensor_get_async(p.backend, y, later.as_mut_ptr(), 0usize, 64usize));
        assert_eq!([p.compute(), p.compute()], [FAILED, SUCCESS]);
        assert!(now.iter().chain(&later).all(|value| value.is_nan()));
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn the_host_may_free_what_it_read_into_without_waiting() {
    for mut p in LAYOUTS.map(Program::new) {
        let (_, y) = p.scale();
        let memory = HostMemory::zeroed(64).unwrap();
        ggml!(p, backend_tensor_get_async(p.backend, y, memory.as_ptr(), 0usize, 64usize));
        assert!(memory.write(0..64).is_ok(), "the backend still holds it");
    }
}

/// A tensor of `len` bytes that count up, in pinned memory, and a graph on its twin on the device.
fn pinned_input(package: Package, len: usize) -> (Program, [Tensor; 2], HostMemory) {
    let mut p = Program::with(package, Mock { pins: true, ..Mock::new() });
    let pinned = ggml!(p, backend_dev_host_buffer_type(p.device) -> *mut RawBufferType);
    // It does not start its buffer.
    let [_, from] = [5, len as i64 / 4].map(|floats| p.floats(floats, 1));
    p.buffers.push(ggml!(p, backend_alloc_ctx_tensors_from_buft(p.ctx(), pinned) -> _));
    let to = p.floats(len as i64 / 4, 1);
    p.push(ggml!(p, neg(p.ctx(), to) -> Tensor));
    p.allocate();
    let start = NonNull::new(edit(from, |from| from.data)).unwrap();
    // SAFETY: the tensor has so many bytes, and the program outlives the tests' guards.
    let memory = unsafe { HostMemory::from_raw(start, len, ()) };
    memory.write(0..len).unwrap().iter_mut().zip(0..).for_each(|(to, at)| *to = (at % 251) as u8);
    (p, [from, to], memory)
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_large_input_is_fetched_from_pinned_memory_by_the_time_that_its_graph_has_started() {
    for (package, len) in LAYOUTS.into_iter().flat_map(|it| [(it, 64), (it, 1 << 16)]) {
        let (p, [from, to], memory) = pinned_input(package, len);
        ggml!(p, backend_tensor_copy_async(p.backend, p.backend, from, to));
        assert_eq!(memory.write(0..len).is_err(), len > 64, "only a large copy goes on");
        assert_eq!(p.compute(), SUCCESS);
        assert!(memory.write(0..len).is_ok(), "the backend still holds it");
        let mut got = vec![0u8; len];
        ggml!(p, backend_tensor_get(to, got.as_mut_ptr(), 0usize, len));
        assert!(got[..] == memory.read(0..len).unwrap()[..]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_fetch_from_pinned_memory_waits_for_its_source_and_its_failure_fails_a_graph() {
    let (p, [from, to], _) = pinned_input(Package::LLAMA_9222, 1 << 16);
    let other = ggml!(p, backend_dev_init(p.device, 0usize) -> *mut RawBackend);
    // The first step is the wait for the other backend, whose own graph meets that failure.
    p.shared.inject(Fault::Fail(lost()));
    ggml!(p, backend_tensor_copy_async(other, p.backend, from, to));
    assert_eq!(p.compute(), SUCCESS);
    assert_eq!(ggml!(p, backend_graph_compute_async(other, p.context.graph) -> i32), FAILED);
    ggml!(p, backend_synchronize(p.backend));

    edit(to, |to| to.data = to.data.wrapping_add(1 << 20));
    ggml!(p, backend_tensor_copy_async(other, p.backend, from, to));
    edit(to, |to| to.data = to.data.wrapping_sub(1 << 20));
    assert_eq!([p.compute(), p.compute()], [FAILED, SUCCESS]);
    ggml!(p, backend_free(other));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_driver_on_the_cpu_is_shown_as_a_gpu_and_stores_any_type() {
    for mut p in LAYOUTS.map(Program::new) {
        assert_eq!(ggml!(p, backend_dev_type(p.device) -> u32), KIND_GPU);
        const Q8_K: u32 = 15;
        let unknown = ggml!(p, new_tensor_1d(p.ctx(), Q8_K, 256i64) -> Tensor);
        let product = ggml!(p, mul_mat(p.ctx(), unknown, p.floats(256, 1)) -> Tensor);
        assert!(p.supports(unknown) && !p.supports(product));
        p.allocate();
        let (written, mut read) = ([7u8; 292], [0u8; 292]);
        ggml!(p, backend_tensor_set(unknown, written.as_ptr(), 0usize, 292usize));
        ggml!(p, backend_tensor_get(unknown, read.as_mut_ptr(), 0usize, 292usize));
        assert_eq!(read, written);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_graph_that_is_built_anew_under_its_old_number_runs_anew() {
    for mut p in LAYOUTS.map(Program::new).into_iter().skip(1) {
        let (x, _) = p.scale();
        // As the scheduler does.
        // SAFETY: these releases' graphs have a number.
        unsafe { (*p.context.graph.cast::<NumberedGraph>()).uid = 7 };
        assert_eq!(p.compute(), SUCCESS);
        ggml!(p, graph_clear(p.context.graph));
        let negated = ggml!(p, neg(p.ctx(), x) -> Tensor);
        p.push(negated);
        p.allocate();
        assert_eq!(p.compute(), SUCCESS);
        assert_eq!(p.shared.last_graph().nodes()[0].op().name(), "NEG");
        edit(x, |x| x.data = x.data.wrapping_add(4));
        assert_eq!(p.compute(), SUCCESS);
        assert_eq!(p.shared.last_graph().nodes()[0].src(0).unwrap().place.offset, 4);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_batch_of_transfers_may_span_buffers() {
    let mut p = Program::new(Package::LLAMA_1_0);
    let tensors = [p.scale().0, p.scale().1];
    let (written, mut read) = ([1u8, 2, 3, 4, 5], [0u8; 5]);
    let [at, len, from] = [[8usize, 1], [2, 3], [0, 2]];
    let (list, at, len, from) = (tensors.as_ptr(), at.as_ptr(), len.as_ptr(), from.as_ptr());
    ggml!(p, backend_tensor_set_n(list, written.as_ptr(), at, len, from, 2usize));
    ggml!(p, backend_tensor_get_n(list, read.as_mut_ptr(), at, len, from, 2usize));
    assert_eq!(read, written);
    ggml!(p, backend_tensor_get(tensors[1], read.as_mut_ptr(), 0usize, 5usize));
    assert_eq!(read, [0, 3, 4, 5, 0]);
}
