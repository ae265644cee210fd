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

fn row() -> Region {
    Region::new(Layout::new(DType::F32, &[4]).unwrap(), 0)
}

/// Adds the row in its second slot to that in its first.
fn addition() -> Graph {
    let [a, b] = [0, 1].map(|slot| Tensor::new(row().layout, Place::new(slot, 0)));
    Graph::new(vec![Node::new(Op::Binary(Binary::Add), a, &[Some(a), Some(b)]).unwrap()]).unwrap()
}

fn set(buffer: &dyn Buffer, value: f32) {
    buffer.write(&row(), 0, bytemuck::bytes_of(&[value; 4])).unwrap();
}

fn holding(device: &dyn Device, value: f32) -> Arc<dyn Buffer> {
    let buffer = device.buffer_type().alloc(16).unwrap();
    set(&*buffer, value);
    buffer
}

fn value_of(buffer: &Arc<dyn Buffer>) -> f32 {
    let mut values = [0.0f32; 4];
    buffer.read(&row(), 0, bytemuck::bytes_of_mut(&mut values)).unwrap();
    assert_eq!(values, [values[0]; 4]);
    values[0]
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_graph_that_is_run_again_uses_the_buffers_of_that_run() {
    let test = "launches::a_graph_that_is_run_again_uses_the_buffers_of_that_run";
    let Some(device) = device_with("null_repeats=1", test) else { return };
    let buffers = [1.0, 10.0, 100.0].map(|value| holding(&*device, value));
    let (graph, mut backend) = (addition(), device.open().unwrap());
    for slots in [[0, 1], [0, 1], [0, 2], [1, 2], [2, 0], [0, 1]] {
        backend.compute(graph.bind(&slots.map(|at| buffers[at].clone())).unwrap()).unwrap();
    }
    backend.synchronize().unwrap();
    assert_eq!(buffers.each_ref().map(value_of), [231.0, 110.0, 221.0]);
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn what_is_read_ahead_is_never_stale() {
    let test = "launches::what_is_read_ahead_is_never_stale";
    let Some(device) = device_with("read_ahead=1", test) else { return };
    let mut values = [1.0, 2.0, 3.0];
    let buffers = values.map(|value| holding(&*device, value));
    let (graphs, mut rng) = ([addition(), addition()], fastrand::Rng::with_seed(0));
    let mut backends = [(); 2].map(|()| device.open().unwrap());
    for _ in 0..1000 {
        let to = rng.usize(..3);
        let from = (to + 1) % 3;
        match rng.u32(..10) {
            0..3 => {
                let (backend, bound) =
                    (&mut backends[to % 2], [to, from].map(|at| buffers[at].clone()));
                backend.compute(graphs[rng.usize(..2)].bind(&bound).unwrap()).unwrap();
                backend.synchronize().unwrap();
                values[to] += values[from];
            }
            3 => {
                values[to] = rng.u8(..).into();
                set(&*buffers[to], values[to]);
            }
            4 => {
                assert!(buffers[to].copy_from(&row(), &*buffers[from], &row()).unwrap());
                values[to] = values[from];
            }
            _ => assert_eq!(value_of(&buffers[to]).to_bits(), values[to].to_bits()),
        }
    }
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn results_are_read_ahead_wherever_they_lie() {
    let test = "launches::results_are_read_ahead_wherever_they_lie";
    let Some(device) = device_with("read_ahead=1", test) else { return };
    const SIZE: usize = 300_000;
    let buffers = [(); 2].map(|()| device.buffer_type().alloc(SIZE).unwrap());
    let whole = Region::new(Layout::new(DType::I8, &[SIZE]).unwrap(), 0);
    let (graph, mut backend) = (addition(), device.open().unwrap());
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..100 {
        // Far apart, side by side, overlapping, and at a buffer's end.
        let mut place = || {
            let len = rng.choice([1, 32, 1001, 8192, 65_536]).unwrap();
            let starts = [0, 32, 8192, SIZE - len, rng.usize(..SIZE / 2)];
            (rng.usize(..4) / 3, rng.choice(starts).unwrap(), len)
        };
        let reads: Vec<_> = (0..5).map(|_| place()).collect();
        let reads = &reads[rng.usize(..4)..];
        for _ in 0..2 {
            let mut expected = [(); 2].map(|()| vec![0; SIZE]);
            for (buffer, bytes) in buffers.iter().zip(&mut expected) {
                // The graph adds the zeros at the start.
                rng.fill(&mut bytes[16..]);
                buffer.write(&whole, 0, bytes).unwrap();
            }
            backend.compute(graph.bind(&buffers).unwrap()).unwrap();
            backend.synchronize().unwrap();
            for &(slot, at, len) in reads {
                let mut got = vec![0; len];
                buffers[slot].read(&whole, at, &mut got).unwrap();
                assert!(got == expected[slot][at..at + len], "{at} among {reads:?}");
            }
        }
    }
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

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn every_wait_gives_back_the_memory_of_the_transfers_before_it() {
    let test = "launches::every_wait_gives_back_the_memory_of_the_transfers_before_it";
    let Some(device) = device_with("read_ahead=1", test) else { return };
    let buffers = [0.0, 1.0].map(|value| holding(&*device, value));
    let (graph, mut backend) = (addition(), device.open().unwrap());
    let (mut values, mut rng) = ([0.0f32, 1.0], fastrand::Rng::with_seed(0));
    let mut lent = Vec::new();
    for _ in 0..1000 {
        let memory = HostMemory::zeroed(16).unwrap();
        match rng.u32(..5) {
            0 => {
                values[1] = rng.u8(..).into();
                memory.write(0..16).unwrap().copy_from_slice(bytemuck::bytes_of(&[values[1]; 4]));
                backend.write_async(&*buffers[1], &row(), 0, memory.read(0..16).unwrap()).unwrap();
                lent.push((memory, values[1]));
            }
            1 => {
                backend.read_async(&*buffers[0], &row(), 0, memory.write(0..16).unwrap()).unwrap();
                lent.push((memory, values[0]));
            }
            2 | 3 => {
                backend.compute(graph.bind(&buffers).unwrap()).unwrap();
                values[0] += values[1];
            }
            _ => {
                let waited = match rng.bool() {
                    true => backend.synchronize(),
                    false => backend.record().unwrap().synchronize(),
                };
                waited.unwrap();
                for (memory, value) in lent.drain(..) {
                    assert_eq!(&memory.write(0..16).unwrap()[..], bytemuck::bytes_of(&[value; 4]));
                }
                assert_eq!(value_of(&buffers[0]), values[0]);
            }
        }
    }
}
