//! Threads that take up a job within a microsecond while jobs keep coming, and sleep otherwise.
//!
//! The caller works too, and waits only for threads that have begun. So where cores are shared, a
//! thread that gets no turn holds nothing up.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How often a waiting thread looks before it starts to offer its core to others.
const SPINS: u32 = 256;
/// How long an idle thread goes on looking. Longer than the gaps within a graph.
const PATIENCE: Duration = Duration::from_millis(1);

/// In [`Shared::state`]: threads may join the job. The bits below count those inside it.
const OPEN: u64 = 1 << 31;
/// In [`Shared::state`]: the bits from here up count jobs.
const JOB: u64 = 1 << 32;

type Job<'a, S> = &'a (dyn Fn(&mut S) + Sync);

#[derive(Default)]
struct Shared {
    state: AtomicU64,
    /// Points to a [`Job`] while the state is open or any thread is inside.
    job: AtomicPtr<()>,
    stopping: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Each thread has an `S` of its own, which tasks may use.
pub struct Pool<S> {
    name: &'static str,
    threads: usize,
    shared: Arc<Shared>,
    /// Started by the first job that is worth sharing.
    workers: Option<Vec<JoinHandle<()>>>,
    /// The process that has the workers. A forked child does all the work itself.
    process: u32,
    scratch: S,
}

impl<S: Default + 'static> Pool<S> {
    /// A pool of this many threads, the caller's included.
    pub fn new(name: &'static str, threads: usize) -> Self {
        let (shared, scratch) = Default::default();
        Self { name, threads, shared, workers: None, process: std::process::id(), scratch }
    }

    /// How many it has.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many of `count` items a task should take, if `least` are worth a thread's attention.
    /// Each thread gets several tasks, so that a slow one does less.
    pub fn share(&self, count: usize, least: usize) -> usize {
        let tasks = if self.threads == 1 { 1 } else { 4 * self.threads };
        count.div_ceil(tasks).max(least).max(1)
    }

    /// Runs `task` for each index below `count`, and returns when all are done.
    pub fn run(&mut self, count: usize, task: impl Fn(usize, &mut S) + Sync) {
        if count <= 1 || self.threads == 1 {
            return (0..count).for_each(|index| task(index, &mut self.scratch));
        }
        let next = AtomicUsize::new(0);
        self.offer(count - 1, &|scratch| {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            indices.take_while(|&index| index < count).for_each(|index| task(index, scratch));
        });
    }

    /// Runs `task` for each item, and returns when all are done.
    pub fn run_each<T: Send>(
        &mut self,
        items: impl Iterator<Item = T>,
        task: impl Fn(T, &mut S) + Sync,
    ) {
        let items: Vec<_> = items.map(|item| Mutex::new(Some(item))).collect();
        self.run(items.len(), |index, scratch| {
            let item = items[index].lock().unwrap_or_else(PoisonError::into_inner).take();
            task(item.expect("each index comes once"), scratch);
        });
    }

    /// Runs `job` here and on any thread that turns up in time, waking up to `helpers` of them.
    fn offer(&mut self, helpers: usize, job: Job<'_, S>) {
        let shared = &self.shared;
        let workers =
            self.workers.get_or_insert_with(|| spawn::<S>(self.name, shared, self.threads - 1));
        shared.job.store((&raw const job).cast_mut().cast(), Relaxed);
        shared.state.fetch_add(JOB | OPEN, Release);
        workers.iter().take(helpers).for_each(|worker| worker.thread().unpark());

        let own = panic::catch_unwind(AssertUnwindSafe(|| job(&mut self.scratch)));
        shared.state.fetch_sub(OPEN, Relaxed);
        let mut waiter = Waiter::default();
        while !shared.state.load(Acquire).is_multiple_of(OPEN) {
            waiter.pause();
        }
        let other = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(payload) = own.err().or(other) {
            panic::resume_unwind(payload);
        }
    }
}

impl<S> Drop for Pool<S> {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Relaxed);
        if self.process != std::process::id() {
            // The threads stayed with the parent, so they cannot be joined.
            return std::mem::forget(self.workers.take());
        }
        for worker in self.workers.take().into_iter().flatten() {
            worker.thread().unpark();
            // A worker catches its jobs' panics, so it has none to report.
            let _ = worker.join();
        }
    }
}

/// Starts as many of `count` threads as the system allows; the work is done all the same.
fn spawn<S: Default + 'static>(
    name: &str,
    shared: &Arc<Shared>,
    count: usize,
) -> Vec<JoinHandle<()>> {
    let start = |index| {
        let shared = shared.clone();
        thread::Builder::new()
            .name(format!("{name}-{index}"))
            .spawn(move || work::<S>(&shared))
            .ok()
    };
    (1..=count).map_while(start).collect()
}

fn work<S: Default>(shared: &Shared) {
    let (mut scratch, mut waiter, mut done) = (S::default(), Waiter::default(), 0);
    while !shared.stopping.load(Relaxed) {
        let state = shared.state.load(Relaxed);
        if state & OPEN == 0 || state / JOB == done {
            if waiter.pause() > PATIENCE {
                thread::park();
                waiter = Waiter::default();
            }
        } else if shared.state.compare_exchange_weak(state, state + 1, Acquire, Relaxed).is_ok() {
            // SAFETY: the job was open when this thread was counted in, so `offer` has stored the
            // pointer, and does not return until this thread has left.
            let job = unsafe { *shared.job.load(Relaxed).cast::<Job<'_, S>>() };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(&mut scratch))) {
                *shared.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
            shared.state.fetch_sub(1, Release);
            (waiter, done) = (Waiter::default(), state / JOB);
        }
    }
}

/// Waits by spinning at first, then by letting any other thread have the core.
#[derive(Default)]
struct Waiter {
    spins: u32,
    yielding_since: Option<Instant>,
}

impl Waiter {
    /// Waits a moment, and says for how long it has been yielding.
    fn pause(&mut self) -> Duration {
        if self.spins < SPINS {
            self.spins += 1;
            std::hint::spin_loop();
            return Duration::ZERO;
        }
        thread::yield_now();
        self.yielding_since.get_or_insert_with(Instant::now).elapsed()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_task_of_every_job_runs_once() {
        let (mut pool, mut counts) = (Pool::<()>::new("test", 5), [0u32; 7]);
        for _ in 0..2000 {
            pool.run_each(counts.iter_mut(), |count, ()| *count += 1);
        }
        assert_eq!(counts, [2000; 7]);
    }

    #[test]
    fn sleeping_threads_wake_for_a_job() {
        let (mut pool, all_here) = (Pool::<()>::new("test", 3), Barrier::new(3));
        for _ in 0..3 {
            let leaders = AtomicUsize::new(0);
            pool.run(3, |_, ()| _ = leaders.fetch_add(all_here.wait().is_leader().into(), Relaxed));
            assert_eq!(leaders.into_inner(), 1);
            thread::sleep(20 * PATIENCE);
        }
    }

    #[test]
    fn a_workers_panic_reaches_the_caller_and_the_pool_lives_on() {
        let (mut pool, both_here, caller) =
            (Pool::<()>::new("test", 2), Barrier::new(2), thread::current().id());
        let failing = |_, (): &mut ()| {
            both_here.wait();
            assert_eq!(thread::current().id(), caller);
        };
        assert!(panic::catch_unwind(AssertUnwindSafe(|| pool.run(2, failing))).is_err());
        pool.run(2, |_, ()| _ = both_here.wait());
    }
}
