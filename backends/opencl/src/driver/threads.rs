//! Threads that may enter the driver's compiler.

use std::sync::Mutex;
use std::thread;

use super::lock;

/// Compilers recurse deeply, and expect the stack of a main thread.
pub(crate) const COMPILER_STACK_BYTES: usize = 16 << 20;

/// The results of `work` on each item, in no order. It runs here, and on up to `threads` in all.
pub(crate) fn side_by_side<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.size_hint().1.unwrap_or(threads));
    let items = Mutex::new(items.fuse());
    let share = || std::iter::from_fn(|| lock(&items).next()).map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let builder = || thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
        let spawn = |_| builder().spawn_scoped(scope, share).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = share();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
