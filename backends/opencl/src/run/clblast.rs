//! Products through CLBlast, which is given up at its first failure.

use std::sync::atomic::Ordering;

use ggbay_compiler::{Cost, Gemm, GemmRoute, Pointer};

use super::prepared::Launcher;
use crate::driver::{ClBlast, ClResult, Rows};

/// Tries a route, given the objects of its launches, and tells whether it computed the product.
pub(super) fn attempt(
    launcher: &mut Launcher<'_>,
    route: &GemmRoute,
    objects: &[usize],
) -> ClResult<bool> {
    let (session, (before, after)) = (launcher.session, objects.split_at(route.before.len()));
    if session.clblast_failed.load(Ordering::Relaxed) {
        return Ok(false);
    }
    launcher.start(&route.before, before)?;
    let called = ClBlast::get()
        .map_err(str::to_owned)
        .and_then(|library| call(launcher, library, route).map_err(|error| error.to_string()));
    if let Err(reason) = called {
        session.clblast_failed.store(true, Ordering::Relaxed);
        log::warn!("{}: ggbay's own kernels take the place of CLBlast: {reason}", session.name);
        return Ok(false);
    }
    launcher.start(&route.after, after).map(|()| true)
}

fn call(launcher: &mut Launcher<'_>, library: &ClBlast, route: &GemmRoute) -> ClResult<()> {
    let (queue, size) = (&launcher.session.queue, if route.halves { 2 } else { 4 });
    for &Gemm { sizes: sizes @ [m, n, k], operands } in &route.calls {
        let [a, b, c] = operands.map(|(Pointer { memory, offset, end }, pitch)| {
            let mem = launcher.bindings.resolve(memory, end)?;
            ClResult::Ok(Rows { mem, offset: offset / size, pitch: pitch / size })
        });
        // The library's own event covers only the last of its kernels.
        let start = launcher.profile.is_some().then(|| queue.mark()).transpose()?;
        library.multiply(queue, route.halves, sizes, [a?, b?, c?])?;
        if let Some((profile, start)) = launcher.profile.as_deref_mut().zip(start) {
            let cost = Cost { sizes: [m, k, n], bytes: m * k * size, flops: 2 * m * n * k };
            profile.record(route.name().into(), cost, queue.mark()?.since(start));
        }
    }
    Ok(())
}
