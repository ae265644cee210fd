//! Which device runs what, and what is copied between them.

use ggbay_core::DType::F32;
use ggbay_core::op::Unary;
use ggbay_core::{Error, Op, Result, Signature};
use ggbay_runtime::{GraphBuilder, Scheduler};

use crate::fake::{CPU, Fake, GPU, Spec, devices};
use crate::memory::{chain, run};

fn is_batch(signature: &Signature) -> bool {
    matches!(signature.op(), Op::MulMat { .. }) && signature.dst().shape()[1] >= 32
}

#[test]
fn work_stays_beside_its_weights() -> Result<()> {
    let fakes = [Fake::new("gpu0", GPU), Fake::new("gpu1", GPU), Fake::new("cpu", CPU)];
    let layers = chain(4, |g, x| {
        [2, 0, 0, 1, 1].iter().try_fold(x, |x, &home| {
            g.scale(g.mul_mat(g.tensor(&fakes[home].weight("w", &[4, 4], &[0.5])), x)?, 1.0)
        })
    })?;
    let mut scheduler = Scheduler::new(&devices(&fakes.each_ref()))?;
    let schedule = scheduler.schedule(&layers.0)?;
    assert_eq!(schedule.devices().collect::<Vec<_>>(), [2, 0, 0, 0, 0, 0, 1, 1, 1, 1]);
    assert_eq!(schedule.split_count(), 3);
    assert_eq!(run(&mut scheduler, &layers)?, [32.0; 4]);
    Ok(())
}

#[test]
fn an_op_that_the_device_lacks_falls_back_or_is_named() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { supports: |s| !matches!(s.op(), Op::Unary(_)), ..GPU });
    let graph = chain(4, |g, x| g.add(g.unary(Unary::Relu, g.scale(x, 2.0)?)?, x))?;
    let mut scheduler = Scheduler::new(&devices(&[&gpu, &Fake::new("cpu", CPU)]))?;
    assert_eq!(scheduler.schedule(&graph.0)?.devices().collect::<Vec<_>>(), [0, 1, 0]);
    assert_eq!(run(&mut scheduler, &graph)?, [3.0; 4]);

    let error = run(&mut Scheduler::new(&[gpu.device()])?, &graph).unwrap_err();
    assert_eq!(error, Error::Unsupported("RELU(f32[4]) -> f32[4] on gpu".into()));
    Ok(())
}

#[test]
fn a_write_that_the_device_lacks_is_copied_back() -> Result<()> {
    let gpu = Fake::new("gpu", Spec { supports: |s| *s.op() != Op::Copy, ..GPU });
    let cache = gpu.state("cache", &[6], &[7.0]);
    let graph = chain(2, |g, x| {
        g.copy_into(g.tensor(&cache).slice(0, 3..5)?, x)?;
        g.scale(g.tensor(&cache), 2.0)
    })?;
    let mut scheduler = Scheduler::new(&devices(&[&gpu, &Fake::new("cpu", CPU)]))?;
    assert_eq!(run(&mut scheduler, &graph)?, [14.0, 14.0, 14.0, 2.0, 2.0, 14.0]);
    assert_eq!(cache.read::<f32>()?, [7.0, 7.0, 7.0, 1.0, 1.0, 7.0]);
    Ok(())
}

#[test]
fn an_optimizer_step_updates_its_moments_wherever_they_lie() -> Result<()> {
    let lacking = Spec { supports: |s| *s.op() != Op::AdamW, ..GPU };
    for (spec, moments_on_gpu) in [(GPU, true), (GPU, false), (lacking, true)] {
        let (gpu, cpu) = (Fake::new("gpu", spec), Fake::new("cpu", CPU));
        let home = if moments_on_gpu { &gpu } else { &cpu };
        let w = gpu.state("w", &[2], &[10.0]);
        let (m, v) = (home.state("m", &[2], &[7.0]), home.state("v", &[2], &[31.0]));
        let settings = gpu.weight("settings", &[7], &[1.0, 0.5, 0.5, 0.0, 0.0, 1.0, 1.0]);
        let graph = chain(2, |g, gradient| {
            let [w, m, v, settings] = [&w, &m, &v, &settings].map(|tensor| g.tensor(tensor));
            // A copy of `m` from before the step must not serve after it.
            let before = g.add(w, m)?;
            let step = [w, gradient, m, v, settings].map(Some);
            assert!(g.apply(Op::AdamW, *w.layout(), &step).is_err());
            g.sub(before, g.add(g.op(Op::AdamW, &step)?, m)?)
        })?;
        assert_eq!(run(&mut Scheduler::new(&devices(&[&gpu, &cpu]))?, &graph)?, [4.0; 2]);
        assert_eq!([w.read::<f32>()?, m.read()?, v.read()?], [[9.0; 2], [4.0; 2], [16.0; 2]]);
    }
    Ok(())
}

#[test]
fn large_batches_offload_host_weights_one_at_a_time() -> Result<()> {
    let (gpu, cpu) = (Fake::new("gpu", Spec { offloads: is_batch, ..GPU }), Fake::new("cpu", CPU));
    let mut scheduler = Scheduler::new(&devices(&[&gpu, &cpu]))?;
    for (columns, device) in [(1, 1), (32, 0)] {
        let layers = chain(128 * columns, |g, x| {
            (0..6).try_fold(x.reshape(&[128, columns])?, |x, _| {
                g.mul_mat(g.tensor(&cpu.weight("w", &[128, 128], &[1.0 / 64.0])), x)
            })
        })?;
        let schedule = scheduler.schedule(&layers.0)?;
        assert!(schedule.devices().all(|assigned| assigned == device));
        assert!(schedule.memory()[0].planned < 2 * 128 * 128 * 4);
        assert_eq!(run(&mut scheduler, &layers)?, vec![64.0; 128 * columns]);
    }
    let log = gpu.log();
    let mut operands = log.graphs.iter().flat_map(|graph| graph.nodes()[0].srcs());
    assert!(operands.all(|copy| !copy.place.weight), "a copy must keep ggml's layout");
    Ok(())
}

#[test]
fn an_accelerator_shares_the_hosts_memory() -> Result<()> {
    let (blas, cpu) =
        (Fake::new("blas", Spec { supports: is_batch, ..CPU }), Fake::new("cpu", CPU));
    let weight = cpu.weight("w", &[2, 2], &[1.0]);
    let graph = chain(64, |g, x| {
        g.scale(g.mul_mat(g.tensor(&weight), g.scale(x.reshape(&[2, 32])?, 2.0)?)?, 2.0)
    })?;
    let mut scheduler = Scheduler::new(&devices(&[&Fake::new("gpu", GPU), &blas, &cpu]))?;
    let schedule = scheduler.schedule(&graph.0)?;
    assert_eq!(schedule.devices().collect::<Vec<_>>(), [2, 1, 2]);
    assert!(!schedule.to_string().contains("copy"), "{schedule}");
    assert_eq!(run(&mut scheduler, &graph)?, [8.0; 64]);
    Ok(())
}

#[test]
fn pipelined_runs_overlap_and_keep_their_own_copies() -> Result<()> {
    let (first, second) = (Fake::new("gpu0", GPU), Fake::new("gpu1", GPU));
    let (weight, total) = (first.weight("w", &[4], &[2.0]), second.state("total", &[4], &[0.0]));
    let g = GraphBuilder::new();
    let (x, sum) = (g.input("x", F32, &[4])?, g.tensor(&total));
    g.copy_into(sum, g.add(sum, g.mul(x, g.tensor(&weight))?)?)?;
    let graph = g.finish();

    let mut scheduler = Scheduler::pipelined(&devices(&[&first, &second]), 3)?;
    for batch in 1..=10 {
        scheduler.run(&graph, &[x.with(&[batch as f32; 4])])?;
        assert_eq!(second.log().unfinished, batch.min(3));
    }
    drop(scheduler);
    assert_eq!(total.read::<f32>()?, [110.0; 4]);
    let log = second.log();
    assert!(log.graphs.iter().all(|graph| graph.id() == log.graphs[0].id()));
    let add = &log.graphs[0].nodes()[0];
    assert!(add.srcs().all(|src| !src.overlaps(&add.dst())), "the copy was overwritten");
    Ok(())
}

#[test]
fn device_counts_and_depths_have_limits() {
    let gpu = Fake::new("gpu", GPU).device();
    let error = |count, depth| {
        Scheduler::pipelined(&vec![gpu.clone(); count], depth).unwrap_err().to_string()
    };
    assert_eq!(error(0, 1), "a scheduler takes 1 to 64 devices, not 0");
    assert_eq!(error(65, 1), "a scheduler takes 1 to 64 devices, not 65");
    assert_eq!(error(1, 0), "a pipeline is 1 to 16 deep, not 0");
    assert!(Scheduler::new(&vec![gpu; 64]).is_ok());
}
