//! Turns elements of one type into another, by way of `f32`.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};
use std::thread;

use ggbay_core::{DType, Error, Result};
use ggbay_reference::{dequantize, quantize};

/// Elements that one thread converts at a time. That is whole blocks of every type.
const CHUNK: usize = 1 << 16;
/// The chunks that pay for starting a thread.
const CHUNKS_PER_THREAD: usize = 8;

/// Allocates zeros, failing where the host cannot hold them.
pub(crate) fn zeros<T: bytemuck::Zeroable>(bytes: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(bytes / size_of::<T>())
        .map_err(|()| Error::OutOfMemory { device: "the host".into(), requested: bytes })
}

/// Fails for a type that can only be read.
pub fn check_writable(dtype: DType) -> Result<()> {
    quantize(dtype, &[], &mut [])
}

/// The bytes of the tensor `name`, which are whole blocks of both types, in another type.
pub fn convert<'a>(name: &str, bytes: &'a [u8], from: DType, to: DType) -> Result<Cow<'a, [u8]>> {
    if from == to {
        return Ok(bytes.into());
    }
    let mut converted = zeros(bytes_of(to, elements_in(from, bytes.len())))?;
    convert_into(name, (bytes, from), (&mut converted, to)).map(|()| converted.into())
}

/// As [`convert`], into exactly the room that the result takes.
pub(crate) fn convert_into(
    name: &str,
    (bytes, from): (&[u8], DType),
    (into, to): (&mut [u8], DType),
) -> Result<()> {
    let pairs = bytes.chunks(bytes_of(from, CHUNK)).zip(into.chunks_mut(bytes_of(to, CHUNK)));
    let (wanted, pairs) = (pairs.len() / CHUNKS_PER_THREAD, Mutex::new(pairs));
    let next = || pairs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        std::iter::from_fn(next).try_for_each(|(bytes, into)| {
            let mut values = vec![0.0; elements_in(from, bytes.len())];
            dequantize(from, bytes, &mut values)?;
            quantize(to, &values, into)?;
            if to.is_real() { Ok(()) } else { check_exact(name, &values, into, (from, to)) }
        })
    };
    if wanted < 2 {
        return work();
    }
    thread::scope(|scope| {
        let threads = wanted.min(thread::available_parallelism().map_or(1, usize::from));
        // If the system has no thread to give, this one does it all.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).map_while(spawn).collect();
        let join = |helper: thread::ScopedJoinHandle<'_, _>| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        work().and(helpers.into_iter().try_for_each(join))
    })
}

/// Integers are ids and positions, which must not change on the way.
fn check_exact(
    name: &str,
    values: &[f32],
    stored: &[u8],
    (from, to): (DType, DType),
) -> Result<()> {
    let mut kept = vec![0.0; values.len()];
    dequantize(to, stored, &mut kept)?;
    // From here on, an `f32` stands for several integers.
    let vague = |value: f32| !from.is_real() && value.abs() >= 16_777_216.0;
    match values.iter().zip(kept).find(|&(&value, kept)| value != kept || vague(value)) {
        Some((value, _)) => {
            Err(Error::Invalid(format!("{value} cannot be converted exactly to {to}, in {name:?}")))
        }
        None => Ok(()),
    }
}

pub(crate) fn elements_in(dtype: DType, bytes: usize) -> usize {
    (bytes / dtype.block_bytes()).saturating_mul(dtype.block_len())
}

pub(crate) fn bytes_of(dtype: DType, elements: usize) -> usize {
    (elements / dtype.block_len()).saturating_mul(dtype.block_bytes())
}
