//! What spares the host time must leave results alone.

use std::sync::Arc;

use ggbay_core::op::Binary;
use ggbay_core::{Buffer, DType, Device, Graph, HostMemory, Layout, Node, Op, Place, Provider};
use ggbay_core::{Region, Tensor};
use ggbay_opencl::OpenClProvider;

use crate::{again, passes};

/// The device with these knobs, once the test has been started again with them.
fn device_with(knobs: &str, test: &str) -> Option<Arc<dyn Device>> {
    if std::env::var_os("GGBAY_OPENCL_KNOBS").is_none() {
        passes(again(test).env("GGBAY_OPENCL_KNOBS", knobs));
        return None;
    }
    Some(OpenClProvider::new().devices().unwrap().remove(0))
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_graph_that_is_run_again_uses_the_buffers_of_that_run() {
    let test = "launches::a_graph_that_is_run_again_uses_the_buffers_of_that_run";
    let Some(device) = device_with("null_repeats=1", test) else { return };
    let row = Layout::new(DType::F32, &[4]).unwrap();
    let [a, b] = [0, 1].map(|slot| Tensor::new(row, Place::new(slot, 0)));
    let add = Node::new(Op::Binary(Binary::Add), a, &[Some(a), Some(b)]).unwrap();
    let (graph, whole) = (Graph::new(vec![add]).unwrap(), Region::new(row, 0));
    let holding = |value: f32| {
        let buffer = device.buffer_type().alloc(16).unwrap();
        buffer.write(&whole, 0, bytemuck::bytes_of(&[value; 4])).unwrap();
        buffer
    };
    let (buffers, mut backend) = ([1.0, 10.0, 100.0].map(holding), device.open().unwrap());
    for slots in [[0, 1], [0, 1], [0, 2], [1, 2], [2, 0], [0, 1]] {
        backend.compute(graph.bind(&slots.map(|at| buffers[at].clone())).unwrap()).unwrap();
    }
    backend.synchronize().unwrap();
    let values = buffers.map(|buffer: Arc<dyn Buffer>| {
        let mut values = [0.0f32; 4];
        buffer.read(&whole, 0, bytemuck::bytes_of_mut(&mut values)).unwrap();
        values
    });
    assert_eq!(values, [231.0, 110.0, 221.0].map(|value| [value; 4]));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn writes_through_pinned_memory_arrive_whole_and_in_order() {
    let test = "launches::writes_through_pinned_memory_arrive_whole_and_in_order";
    let Some(device) = device_with("upload_threads=2", test) else { return };
    // More than all the pinned memory holds.
    const SIZE: usize = 41 << 20;
    let (buffer, mut backend) = (device.buffer_type().alloc(SIZE).unwrap(), device.open().unwrap());
    let whole = Region::new(Layout::new(DType::I8, &[SIZE]).unwrap(), 0);
    let (mut expected, mut rng) = (vec![0; SIZE], fastrand::Rng::with_seed(0));
    let lens = [SIZE, 100, 20_001, (9 << 20) + 3, 600_000, 4 << 20, 7];
    for (turn, len) in lens.into_iter().chain(lens.into_iter().skip(1)).enumerate() {
        // They overlap, so a wrong order would show.
        let (at, mut data) = (rng.usize(..=(SIZE - len).min(50)), vec![0; len]);
        rng.fill(&mut data);
        expected[at..at + len].copy_from_slice(&data);
        if turn < lens.len() {
            buffer.write(&whole, at, &data).unwrap();
            data.fill(0);
        } else {
            let data = HostMemory::read_only(data).read(0..len).unwrap();
            backend.write_async(&*buffer, &whole, at, data).unwrap();
        }
        if turn + 1 == lens.len() || turn + 2 == 2 * lens.len() {
            backend.synchronize().unwrap();
            let mut got = vec![0; SIZE];
            buffer.read(&whole, 0, &mut got).unwrap();
            assert!(got == expected, "after write {turn}");
        }
    }
}
