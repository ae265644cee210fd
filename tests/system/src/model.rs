//! A norm, two products and a residual, checked against the CPU backend.

use std::sync::Arc;

use ggbay_core::op::Norm;
use ggbay_core::{DType, Device, Provider, Result};
use ggbay_cpu::CpuProvider;
use ggbay_runtime::{DeviceTensor, GraphBuilder, Scheduler, TensorSet};

const WIDTH: usize = 256;
/// The largest squared error, relative to the result, that 8-bit activations explain.
const TOLERANCE: f32 = 1e-3;

pub(crate) struct Model {
    matrices: [DeviceTensor; 2],
}

impl Model {
    /// Puts one matrix of this type on each of the two devices, which may be the same.
    pub(crate) fn load(devices: [&Arc<dyn Device>; 2], dtype: DType) -> Result<Self> {
        let matrix = |seed: usize| {
            let mut weights = TensorSet::weights(devices[seed].buffer_type());
            let matrix = weights.add("matrix", dtype, &[WIDTH, WIDTH])?;
            weights.allocate()?;
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            let values: Vec<_> = (0..WIDTH * WIDTH).map(|_| 0.2 * (rng.f32() - 0.5)).collect();
            let mut bytes = vec![0; matrix.layout().extent()];
            ggbay_reference::quantize(dtype, &values, &mut bytes)?;
            matrix.write(&bytes)?;
            Result::Ok(matrix)
        };
        Ok(Self { matrices: [matrix(0)?, matrix(1)?] })
    }

    /// The first `kept` values of the result for each of a batch of fixed inputs.
    pub(crate) fn run(
        &self,
        scheduler: &mut Scheduler,
        batch: usize,
        kept: usize,
    ) -> Result<Vec<f32>> {
        let g = GraphBuilder::new();
        let x = g.input("x", DType::F32, &[WIDTH, batch])?;
        let mut y = g.norm(Norm::Rms, x, 1e-5)?;
        for matrix in &self.matrices {
            y = g.mul_mat(g.tensor(matrix), y)?;
        }
        let y = g.output(g.add(y.slice(0, 0..kept)?, x.slice(0, 0..kept)?)?)?;
        let data: Vec<_> = (0..WIDTH * batch).map(|at| (at as f32 * 0.37).sin()).collect();
        scheduler.run(&g.finish(), &[x.with(&data)])?.read(y)
    }

    /// Writes a batch's products with the first matrix to a new cache, as a language model does.
    pub(crate) fn fill_cache(
        &self,
        scheduler: &mut Scheduler,
        device: &Arc<dyn Device>,
        batch: usize,
    ) -> Result<()> {
        let mut state = TensorSet::state(device.buffer_type());
        let cache = state.add("cache", DType::F16, &[WIDTH, 512])?;
        state.allocate()?;
        let g = GraphBuilder::new();
        let (x, ids) =
            (g.input("x", DType::F32, &[WIDTH, batch])?, g.input("ids", DType::I64, &[batch])?);
        g.set_rows(g.tensor(&cache), g.mul_mat(g.tensor(&self.matrices[0]), x)?, ids)?;
        let (data, rows) = (vec![1f32; WIDTH * batch], Vec::from_iter(0..batch as i64));
        scheduler.run(&g.finish(), &[x.with(&data), ids.with(&rows)]).map(drop)
    }

    /// The whole result for a batch.
    pub(crate) fn run_all(&self, scheduler: &mut Scheduler, batch: usize) -> Result<Vec<f32>> {
        self.run(scheduler, batch, WIDTH)
    }

    /// Runs a batch, and panics unless the CPU backend gets the same.
    pub(crate) fn check(&self, scheduler: &mut Scheduler, batch: usize) -> Result<()> {
        let got = self.run_all(scheduler, batch)?;
        let (cpu, dtype) = (cpu()?, self.matrices[0].layout().dtype());
        let expected =
            Self::load([&cpu; 2], dtype)?.run_all(&mut Scheduler::new(&[cpu])?, batch)?;
        let error: f32 = got.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        let error = error / expected.iter().map(|value| value * value).sum::<f32>();
        assert!(error < TOLERANCE, "wrong result for a batch of {batch}: error {error}");
        Ok(())
    }

    /// The bytes of the first matrix, as the device gives them back.
    pub(crate) fn weights(&self) -> Result<Vec<u8>> {
        self.matrices[0].read()
    }
}

pub(crate) fn cpu() -> Result<Arc<dyn Device>> {
    Ok(CpuProvider::new().devices()?.remove(0))
}
