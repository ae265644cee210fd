//! What the checks cannot ask of every backend, since ggml's CPU backend gives NaN.

use ggbay_core::{DType, Op, Provider, Result};
use ggbay_opencl::OpenClProvider;
use ggbay_runtime::{GraphBuilder, Scheduler};

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_hidden_key_has_no_score_whatever_it_holds() -> Result<()> {
    let g = GraphBuilder::new();
    let input = |name, dims: &[usize]| g.input(name, DType::F32, dims);
    let (q, keys) = (input("q", &[1, 2])?, input("keys", &[1, 1, 4])?);
    let (weights, mask) = (input("weights", &[2])?, input("mask", &[4])?);
    let scores = g.output(g.op(Op::LightningIndexer, &[q, keys, weights, mask].map(Some))?)?;
    let hidden = f32::NEG_INFINITY;
    let (cells, biases) = ([2.0, f32::INFINITY, f32::NAN, -1.0], [0.0, hidden, hidden, 0.5]);
    let inputs = [
        q.with(&[1.0f32, -3.0]),
        keys.with(&cells),
        weights.with(&[4.0f32, 2.0]),
        mask.with(&biases),
    ];

    let (graph, devices) = (g.finish(), OpenClProvider::new().devices()?);
    let got = Scheduler::new(&devices[..1])?.run(&graph, &inputs)?.read::<f32>(scores)?;
    assert_eq!(got, [8.0, hidden, hidden, 6.5]);
    Ok(())
}
