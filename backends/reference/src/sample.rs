//! Made-up data that makes sense as an op's source, by its role.

use fastrand::Rng;
use ggbay_core::__private::{Role, Spread, sources};
use ggbay_core::{Error, Layout, Result, Signature};

use crate::types::random;
use crate::view::Output;

/// Random values repeat after this many: a prime, so that no wrong stride lands on equal data.
const PERIOD: usize = 8191;

/// Fills one source of an op, and leaves the gaps between its elements alone. `bytes` starts at its
/// first element. The same seed and source give the same data.
pub fn sample(signature: &Signature, source: usize, seed: u64, bytes: &mut [u8]) -> Result<()> {
    let role = sources(signature.op()).nth(source).map(|source| source.role);
    let (Some(layout), Some(role)) = (signature.src(source), role) else {
        return Err(Error::Invalid(format!("{signature} has no source {source}")));
    };
    let mut out = Output::new(layout, bytes)?;
    let (dtype, rng) = (layout.dtype(), &mut Rng::with_seed(seed.rotate_left(8) ^ source as u64));
    if layout.is_empty() {
        return Ok(());
    }
    let spread = match role {
        Role::Values(spread) | Role::Weights(spread) | Role::Updated(spread) => spread,
        _ if dtype.is_real() => Spread::Within(-3.0, 3.0),
        _ => Spread::Within(-120.0, 120.0),
    };
    if dtype.is_quantized() {
        let mut blocks = vec![0; layout.row_bytes() * layout.rows()];
        random(dtype, centre_and_deviation(spread, layout).1, rng.u64(..), &mut blocks)?;
        out.set_all_raw(&blocks);
        return Ok(());
    }
    let (all, row) = (0..layout.len(), layout.shape()[0]);
    out.set_all(&match (role, spread) {
        (Role::Ids(ids), _) => distinct(rng, layout, ids.limit(signature)),
        (Role::Positions, _) => all.map(|_| f32::from(rng.u8(1..64))).collect(),
        (Role::Mask, _) => {
            let hidden = |i: usize| i % row > row / 2 + i / row % row;
            all.map(|i| if hidden(i) { f32::NEG_INFINITY } else { -rng.f32() }).collect()
        }
        (_, Spread::NearIdentity) => {
            all.map(|i| f32::from(i % row == i / row % row) + rng.f32() / row as f32).collect()
        }
        (_, Spread::Exactly(values)) => all.map(|i| values[i % values.len()]).collect(),
        _ => around(rng, layout.len(), centre_and_deviation(spread, layout)),
    });
    Ok(())
}

fn centre_and_deviation(spread: Spread, layout: &Layout) -> (f32, f32) {
    match spread {
        Spread::Within(low, high) => ((low + high) / 2.0, (high - low) / 6.0),
        _ => (0.0, (layout.shape()[0] as f32).sqrt().recip()),
    }
}

/// Values within three deviations of the centre. Runs differ, so that blocks that are made of them
/// have scales of their own.
fn around(rng: &mut Rng, len: usize, (centre, deviation): (f32, f32)) -> Vec<f32> {
    let mut period = vec![0.0; len.min(PERIOD)];
    for run in period.chunks_mut(16) {
        let (width, shift) = (2.0 + 3.0 * rng.f32(), 0.4 * rng.f32() - 0.2);
        run.fill_with(|| centre + deviation * (shift + width * (rng.f32() - 0.5)));
    }
    period.into_iter().cycle().take(len).collect()
}

/// Indices below `limit`. None comes twice in a row of the tensor before all have come once.
fn distinct(rng: &mut Rng, layout: &Layout, limit: usize) -> Vec<f32> {
    let mut all: Vec<_> = (0..limit.clamp(1, 1 << 24)).map(|id| id as f32).collect();
    let mut ids = Vec::new();
    for _ in 0..layout.rows() {
        rng.shuffle(&mut all);
        ids.extend(all.iter().cycle().take(layout.shape()[0]));
    }
    ids
}
