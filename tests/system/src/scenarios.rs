//! What the app can be asked to do.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ggbay_core::{DType, Device, Graph, Layout, Node, Op, Place, Provider, Region, Result, Tensor};
use ggbay_opencl::OpenClProvider;
use ggbay_registry::Registry;
use ggbay_runtime::{DeviceTensor, GraphBuilder, Scheduler};

use crate::model::{Model, cpu};

/// Enough tokens for a matrix-matrix kernel.
const PROMPT: usize = 40;

fn mark(label: &str) {
    if let Some(path) = std::env::var_os("GGBAY_TEST_CL_TRACE") {
        let mut trace = std::fs::File::options().append(true).open(path).expect("a trace");
        trace.write_all(format!("# {label}\n").as_bytes()).expect("the mark is written");
    }
}

fn first_device() -> Result<Arc<dyn Device>> {
    Ok(OpenClProvider::new().devices()?.remove(0))
}

/// The model on a device, and a scheduler that can fall back on the CPU.
fn load(device: &Arc<dyn Device>, dtype: DType) -> Result<(Model, Scheduler)> {
    Ok((Model::load([device; 2], dtype)?, Scheduler::new(&[device.clone(), cpu()?])?))
}

pub(crate) fn list() -> Result<()> {
    for device in OpenClProvider::new().devices()? {
        let (info, memory) = (device.info(), device.memory());
        println!("{}\t{}\t{}\t{}", info.name, info.kind, info.description, memory.total);
    }
    Ok(())
}

/// A whole load, run and unload.
pub(crate) fn once() -> Result<()> {
    let (model, mut scheduler) = load(&first_device()?, DType::Q4_0)?;
    let before = model.weights()?;
    model.check(&mut scheduler, PROMPT)?;
    model.check(&mut scheduler, 1)?;
    mark("repeat");
    model.check(&mut scheduler, 1)?;
    mark("done");
    assert!(model.weights()? == before, "the weights changed");
    Ok(())
}

/// Products of floats, as CLBlast serves.
pub(crate) fn dense() -> Result<()> {
    let (model, mut scheduler) = load(&first_device()?, DType::F32)?;
    model.check(&mut scheduler, 256)
}

pub(crate) fn two_devices() -> Result<()> {
    let devices = OpenClProvider::new().devices()?;
    let model = Model::load([&devices[0], &devices[1]], DType::Q4_0)?;
    let mut scheduler = Scheduler::new(&devices)?;
    [1, PROMPT].into_iter().try_for_each(|batch| model.check(&mut scheduler, batch))
}

/// Asks for a buffer, and goes on to use the device whatever the answer.
pub(crate) fn allocate(bytes: usize) -> Result<()> {
    let device = first_device()?;
    println!("{:?}", device.buffer_type().alloc(bytes).map(|buffer| buffer.size()));
    let (model, mut scheduler) = load(&device, DType::Q4_0)?;
    model.check(&mut scheduler, 1)
}

/// Loads, runs and drops a model again and again, on a backend of its own and on one that keeps
/// its plans.
pub(crate) fn cycles() -> Result<()> {
    let device = first_device()?;
    let mut lasting = Scheduler::new(std::slice::from_ref(&device))?;
    for _ in 0..100 {
        let (model, mut own) = load(&device, DType::Q4_0)?;
        model.check(&mut own, 1)?;
        model.check(&mut lasting, 1)?;
        drop(own);
        mark("loaded");
        drop(model);
        mark("dropped");
    }
    Ok(())
}

/// Threads share fresh weights, so they also race to repack them.
pub(crate) fn threads() -> Result<()> {
    let device = first_device()?;
    let results = |model: &Model| {
        let mut scheduler = Scheduler::new(std::slice::from_ref(&device))?;
        let batches = [1, PROMPT, 1, 1].into_iter().cycle().take(24);
        batches.map(|batch| model.run_all(&mut scheduler, batch)).collect::<Result<Vec<_>>>()
    };
    let shared = Model::load([&device; 2], DType::Q4_0)?;
    let together = std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(|| results(&shared)));
        threads.map(|thread| thread.join().expect("no thread panics"))
    });
    let (model, mut scheduler) = load(&device, DType::Q4_0)?;
    model.check(&mut scheduler, PROMPT)?;
    let alone = results(&model)?;
    for got in together {
        assert!(got? == alone, "a thread's results differ from those of one thread alone");
    }
    Ok(())
}

/// Runs 10,000 graphs, none like any of the 2,000 before it, and prints the resident memory in
/// KiB after each 2,000.
pub(crate) fn shapes() -> Result<()> {
    let (model, mut scheduler) = load(&first_device()?, DType::Q4_0)?;
    for index in 0..10_000 {
        model.run(&mut scheduler, 1 + index % 8, 1 + index % 251)?;
        if index % 2000 == 1999 {
            mark("round");
            print_resident_memory();
        }
    }
    model.check(&mut scheduler, 1)
}

/// Runs 300 graphs of one structure in turn, three times.
pub(crate) fn turns() -> Result<()> {
    let (model, mut scheduler) = load(&first_device()?, DType::Q4_0)?;
    for index in (0..300).cycle().take(900) {
        model.run(&mut scheduler, 1 + index % 2, 1 + index / 2)?;
    }
    model.check(&mut scheduler, 1)
}

/// Runs one graph of 8,000 additions.
pub(crate) fn chain() -> Result<()> {
    let g = GraphBuilder::new();
    let x = g.input("x", DType::F32, &[4])?;
    let sum = g.output((0..8000).try_fold(x, |sum, _| g.add(sum, x))?)?;
    let mut scheduler = Scheduler::new(&[first_device()?])?;
    let got: Vec<f32> = scheduler.run(&g.finish(), &[x.with(&[1f32, 2., 3., 4.])])?.read(sum)?;
    assert_eq!(got, [8001., 16002., 24003., 32004.]);
    Ok(())
}

/// Sends a backend two nodes that its device declines, as a client of ggml's RPC server may.
pub(crate) fn declined() -> Result<()> {
    let device = first_device()?;
    let (buffer, mut backend) = (device.buffer_type().alloc(4096)?, device.open()?);
    let values: Vec<_> = (0..256).map(|at| (at as f32 * 0.37).sin()).collect();
    let [from, to] = [DType::F32, DType::Q4_K].map(|dtype| Layout::new(dtype, &[256]));
    let (from, to) = (from?, to?);
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    buffer.write(&Region::new(from, 0), 0, &bytes)?;
    let (mut got, mut expected) = (vec![0; to.extent()], vec![0; to.extent()]);
    ggbay_reference::quantize(DType::Q4_K, &values, &mut expected)?;
    for offset in [1024, 2048] {
        let [dst, src] =
            [(to, offset), (from, 0)].map(|(layout, at)| Tensor::new(layout, Place::new(0, at)));
        let node = Node::new(Op::Copy, dst, &[Some(src)])?;
        assert!(!device.supports_op(node.signature()));
        backend.compute(Graph::new(vec![node])?.bind(std::slice::from_ref(&buffer))?)?;
        backend.synchronize()?;
        buffer.read(&Region::new(to, offset), 0, &mut got)?;
        assert_eq!(got, expected);
    }
    Ok(())
}

/// Replaces one expert of a bank between graphs, as llama.cpp's cache of experts does, and copies
/// another out. The experts end within slabs of repacked rows.
pub(crate) fn experts() -> Result<()> {
    const SHAPE: [usize; 3] = [256, 40, 64];
    let device = first_device()?;
    let (whole, one) = (Layout::new(DType::Q4_0, &SHAPE)?, Layout::new(DType::Q4_0, &SHAPE[..2])?);
    let expert = |index: usize| Region::new(one, index * one.extent());
    let (mut rng, mut bytes) = (fastrand::Rng::with_seed(0), vec![0; whole.extent()]);
    let values: Vec<_> = (0..whole.len()).map(|_| rng.f32() - 0.5).collect();
    ggbay_reference::quantize(DType::Q4_0, &values, &mut bytes)?;

    let (buffer, other) =
        (device.buffer_type().alloc(bytes.len())?, device.buffer_type().alloc(bytes.len())?);
    let bank = DeviceTensor::weight_in("bank", buffer.clone(), Region::new(whole, 0))?;
    bank.write(&bytes)?;
    let g = GraphBuilder::new();
    let (x, ids) = (g.input("x", DType::F32, &[256])?, g.input("ids", DType::I32, &[3])?);
    let y = g.output(g.mul_mat_id(g.tensor(&bank), x, ids)?)?;
    let (graph, mut scheduler) = (g.finish(), Scheduler::new(std::slice::from_ref(&device))?);
    let mut run = |chosen: [i32; 3]| {
        scheduler.run(&graph, &[x.with(&values[..256]), ids.with(&chosen)])?.read::<f32>(y)
    };
    let expected = run([6, 20, 8])?;
    mark("rewrite");
    let (from, to) = (expert(20).offset, expert(7).offset);
    bytes.copy_within(from..from + one.extent(), to);
    buffer.write(&Region::new(whole, 0), to, &bytes[to..][..one.extent()])?;
    assert!(other.copy_from(&expert(0), &*buffer, &expert(9))?);
    assert_eq!(run([6, 7, 8])?, expected);
    mark("done");
    let mut copied = vec![0; one.extent()];
    other.read(&expert(0), 0, &mut copied)?;
    assert!(copied == bytes[expert(9).offset..][..one.extent()] && bank.read::<u8>()? == bytes);
    println!("{}", one.extent());
    Ok(())
}

/// Writes two tokens to a cache, idles until the file `signal` exists, and then writes other batches.
pub(crate) fn foreseen(signal: &Path) -> Result<()> {
    let device = first_device()?;
    let (model, mut scheduler) = load(&device, DType::Q4_0)?;
    model.fill_cache(&mut scheduler, &device, 2)?;
    while !signal.exists() {
        std::thread::sleep(Duration::from_millis(10));
    }
    eprintln!("serving");
    [1, 3, 7, PROMPT, 300]
        .into_iter()
        .try_for_each(|n| model.fill_cache(&mut scheduler, &device, n))
}

fn print_resident_memory() {
    let status = std::fs::read_to_string("/proc/self/status").expect("a Linux system");
    let resident = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1);
    println!("{}", resident.expect("a resident size"));
}

/// Exits with objects alive, and with another thread still computing.
pub(crate) fn abandon() -> Result<()> {
    let device = first_device()?;
    let (model, mut scheduler) = load(&device, DType::Q4_0)?;
    model.check(&mut scheduler, 1)?;
    let (busy, mut busy_scheduler) = load(&device, DType::Q4_0)?;
    busy.check(&mut busy_scheduler, PROMPT)?;
    std::thread::spawn(move || while busy.run_all(&mut busy_scheduler, PROMPT).is_ok() {});
    model.check(&mut scheduler, 1)?;
    std::process::exit(0)
}

/// Loads the plugin file, computes on it and unloads it, again and again.
pub(crate) fn plugin_cycles(plugin: &Path) -> Result<()> {
    for _ in 0..100 {
        let registry = Registry::empty();
        let device = registry.load(plugin)?[0].device();
        let (model, mut scheduler) = load(&device, DType::Q4_0)?;
        model.check(&mut scheduler, 1)?;
        assert!(registry.unload(plugin));
        drop((model, scheduler, device));
        mark("unloaded");
    }
    Ok(())
}
