//! Allocation, reuse and release.

use ggbay_core::DType::{F32, Q8_0};
use ggbay_core::{Device, Error, Op, Result};
use ggbay_runtime::{ComputeGraph, GraphBuilder, Scheduler, TensorSet, Value, fits};

use crate::fake::{Fake, GPU, Spec};

/// A graph of one input of `len` floats, with its input and its output.
pub fn chain(
    len: usize,
    build: impl Fn(&GraphBuilder, Value) -> Result<Value>,
) -> Result<(ComputeGraph, Value, Value)> {
    let g = GraphBuilder::new();
    let x = g.input("x", F32, &[len])?;
    let y = g.output(build(&g, x)?)?;
    Ok((g.finish(), x, y))
}

/// Runs a chain on ones.
pub fn run(
    scheduler: &mut Scheduler,
    (graph, x, y): &(ComputeGraph, Value, Value),
) -> Result<Vec<f32>> {
    scheduler.run(graph, &[x.with(&vec![1.0f32; x.layout().len()])])?.read(*y)
}

fn planned(graph: &ComputeGraph) -> Result<usize> {
    let mut scheduler = Scheduler::new(&[Fake::new("gpu", GPU).device()])?;
    Ok(scheduler.schedule(graph)?.memory()[0].planned)
}

#[test]
fn a_dropped_model_returns_its_memory_although_its_plans_are_kept() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    for cycle in 0..100 {
        let weight = gpu.weight("w", &[16, 16], &[cycle as f32]);
        let product = chain(16, |g, x| g.mul_mat(g.tensor(&weight), x))?;
        drop(weight);
        assert_eq!(run(&mut scheduler, &product)?, [16.0 * cycle as f32; 16]);
        drop(product);
        assert_eq!(gpu.log().live, 128);
    }
    drop(scheduler);
    assert_eq!(gpu.log().live, 0);
    Ok(())
}

#[test]
fn weights_past_the_cap_are_spread_over_buffers() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { cap: 1024, padding: 8, ..GPU });
    let mut set = TensorSet::weights(gpu.buffer_type());
    let tensors = [150, 150, 20, 100].map(|len| set.add("w", F32, &[len]).unwrap());
    let size = set.size();
    assert_eq!(gpu.log().live, 0);
    set.allocate()?;
    assert_eq!(gpu.log().allocations, [640 + 128, 640, 448]);
    assert_eq!(gpu.log().live, size);
    assert_eq!(gpu.log().initialized.len(), 4);
    for (index, tensor) in tensors.iter().enumerate() {
        tensor.fill(index as u8)?;
    }
    for (index, tensor) in tensors.iter().enumerate() {
        assert!(tensor.read::<u8>()?.iter().all(|&byte| byte == index as u8));
    }
    Ok(())
}

#[test]
fn a_result_gets_the_scratch_that_its_backend_keeps_behind_it() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { scratch: 1 << 16, ..GPU });
    let graph = chain(4, |g, x| g.mul_mat(x, x))?;
    run(&mut Scheduler::new(&[gpu.device()])?, &graph)?;
    assert!(gpu.log().allocations.iter().sum::<usize>() > 1 << 16);
    Ok(())
}

#[test]
fn a_tensor_past_the_cap_is_refused_with_both_sizes() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { cap: 1024, ..GPU });
    let error = TensorSet::weights(gpu.buffer_type()).add("w", Q8_0, &[32, 40]).unwrap_err();
    assert_eq!(error.to_string(), "1360 bytes exceed the largest allocation, 1024 bytes");
    let error = run(&mut Scheduler::new(&[gpu.device()])?, &chain(300, |_, x| Ok(x))?);
    assert_eq!(error, Err(Error::TooLarge { requested: 1200, max: 1024 }));
    Ok(())
}

#[test]
fn things_of_size_zero_work() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    TensorSet::weights(gpu.buffer_type()).allocate()?;
    let empty = gpu.weight("empty", &[0], &[]);
    assert_eq!(empty.read::<f32>()?, [0.0; 0]);

    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    scheduler.run(&GraphBuilder::new().finish(), &[])?;
    assert_eq!(run(&mut scheduler, &chain(0, |g, x| g.scale(x, 2.0))?)?, [0.0; 0]);
    assert_eq!(gpu.log().allocations, [0, 0]);
    let tail = chain(4, |g, x| g.scale(x.slice(0, 4..4)?, 2.0))?;
    assert_eq!(run(&mut scheduler, &tail)?, [0.0; 0]);
    Ok(())
}

#[test]
fn a_larger_or_different_graph_never_gets_a_stale_plan() -> Result<()> {
    let mut scheduler = Scheduler::new(&[Fake::new("gpu", GPU).device()])?;
    scheduler.reserve(&chain(4, |g, x| g.scale(x, 2.0))?.0)?;
    assert_eq!(run(&mut scheduler, &chain(400, |g, x| g.scale(x, 2.0))?)?, [2.0; 400]);
    assert_eq!(run(&mut scheduler, &chain(400, |g, x| g.scale(x, 3.0))?)?, [3.0; 400]);
    assert_eq!(run(&mut scheduler, &chain(400, |g, x| g.mul_mat(x, x))?)?, [400.0]);
    let wired = |twice: bool| {
        chain(4, move |g, x| {
            let y = g.scale(x, 3.0)?;
            g.add(y, if twice { y } else { x })
        })
    };
    assert_eq!(run(&mut scheduler, &wired(false)?)?, [4.0; 4]);
    assert_eq!(run(&mut scheduler, &wired(true)?)?, [6.0; 4]);
    Ok(())
}

#[test]
fn an_unchanged_graph_reaches_the_backend_with_the_same_id() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    let build = |len| chain(len, |g, x| g.scale(x, 2.0));
    let first = build(8)?;
    for graph in [&first, &first, &build(8)?] {
        run(&mut scheduler, graph)?;
    }
    assert_eq!(gpu.log().initialized.len(), 2);
    run(&mut scheduler, &build(800)?)?;
    run(&mut scheduler, &first)?;
    let ids: Vec<_> = gpu.log().graphs.iter().map(|graph| graph.id()).collect();
    assert!([1, 2, 4].iter().all(|&run| ids[run] == ids[0]) && ids[3] != ids[0]);
    Ok(())
}

#[test]
fn a_larger_graph_reallocates_only_the_chunks_that_grew() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { cap: 1024, ..GPU });
    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    let build = |len| chain(256, move |g, x| g.cast(x.slice(0, 0..len)?, F32));
    for len in [64, 128, 16] {
        let graph = build(len)?;
        let said = scheduler.schedule(&graph.0)?.memory()[0];
        assert_eq!(run(&mut scheduler, &graph)?, vec![1.0; len]);
        assert_eq!((said.reserved, said.planned), (gpu.log().live, 1024 + 4 * len));
    }
    assert_eq!(gpu.log().allocations, [1024, 256, 512]);
    Ok(())
}

#[test]
fn a_device_that_reports_no_memory_is_unknown_not_full() {
    assert_eq!(fits(&Fake::new("silent", GPU), 1 << 40), None);
    let small = Fake::new("small", Spec { total: 4096, ..GPU });
    assert_eq!((fits(&small, 4096), fits(&small, 4097)), (Some(true), Some(false)));
}

#[test]
fn running_out_of_memory_takes_none_and_can_be_retried() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { cap: 1024, total: 1536, ..GPU });
    let mut set = TensorSet::weights(gpu.buffer_type());
    let tensors = [256, 256].map(|len| set.add("w", F32, &[len]).unwrap());
    assert!(matches!(set.allocate(), Err(Error::OutOfMemory { requested: 1024, .. })));
    assert_eq!(gpu.log().live, 0);
    assert!(tensors[0].fill(0).unwrap_err().to_string().contains("no memory yet"));

    let (ballast, double) = (gpu.state("b", &[256], &[0.0]), chain(256, |g, x| g.add(x, x))?);
    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    assert!(matches!(run(&mut scheduler, &double), Err(Error::OutOfMemory { .. })));
    drop(ballast);
    assert_eq!(run(&mut scheduler, &double)?, [2.0; 256]);
    Ok(())
}

#[test]
fn a_buffer_that_fails_at_first_use_gives_out_of_memory() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    let (mut scheduler, double) = (Scheduler::new(&[gpu.device()])?, chain(4, |g, x| g.add(x, x))?);
    gpu.log().failing = true;
    assert!(matches!(run(&mut scheduler, &double), Err(Error::OutOfMemory { .. })));
    gpu.log().failing = false;
    assert_eq!(run(&mut scheduler, &double)?, [2.0; 4]);
    Ok(())
}

#[test]
fn a_graph_can_be_measured_before_its_weights_exist() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    let mut set = TensorSet::weights(gpu.buffer_type());
    let weight = set.add("w", F32, &[16, 32])?;
    let product = chain(16, |g, x| g.mul_mat(g.tensor(&weight), x))?;
    let mut scheduler = Scheduler::new(&[gpu.device()])?;
    let needed = set.size() + scheduler.schedule(&product.0)?.memory()[0].reserved;
    assert!(run(&mut scheduler, &product).unwrap_err().to_string().contains("no memory yet"));
    assert!(gpu.log().allocations.is_empty());
    set.allocate()?;
    weight.write(&[0.5f32; 512])?;
    assert_eq!(run(&mut scheduler, &product)?, [8.0; 32]);
    assert_eq!(gpu.log().live, needed);
    Ok(())
}

#[test]
fn ops_run_in_place_unless_their_source_is_still_needed() -> Result<()> {
    let fill =
        |g: &GraphBuilder, x: Value| g.apply(Op::Fill { value: 1.0 }, *x.layout(), &[Some(x)]);
    assert_eq!(planned(&chain(64, |g, x| g.scale(fill(g, g.add(x, x)?)?, 2.0))?.0)?, 256);
    assert_eq!(planned(&chain(64, |g, x| g.scale(g.output(x)?, 2.0))?.0)?, 512);
    // A view keeps its source alive.
    assert_eq!(planned(&chain(64, |g, x| g.add(g.scale(x, 2.0)?, x.slice(0, 8..16)?))?.0)?, 512);
    Ok(())
}

#[test]
fn a_smaller_result_in_place_returns_the_spare_space() -> Result<()> {
    let shrunk = chain(64, |g, x| {
        let head = g.scale(x.slice(0, 0..16)?, 2.0)?;
        g.apply(Op::Repeat, ggbay_core::Layout::new(F32, &[48])?, &[Some(head)])
    })?;
    assert_eq!(planned(&shrunk.0)?, 256);
    Ok(())
}

#[test]
fn tensors_are_left_alone_and_weights_are_marked() -> Result<()> {
    let gpu = Fake::new("gpu", GPU);
    let (weight, state) = (gpu.weight("w", &[4], &[3.0]), gpu.state("s", &[4], &[5.0]));
    let graph = chain(4, |g, _| g.add(g.tensor(&state), g.tensor(&weight)))?;
    assert_eq!(run(&mut Scheduler::new(&[gpu.device()])?, &graph)?, [8.0; 4]);
    assert_eq!((weight.read::<f32>()?, state.read::<f32>()?), (vec![3.0; 4], vec![5.0; 4]));
    let marks: Vec<_> = gpu.log().graphs[0].nodes()[0].srcs().map(|s| s.place.weight).collect();
    assert_eq!(marks, [false, true]);
    Ok(())
}
