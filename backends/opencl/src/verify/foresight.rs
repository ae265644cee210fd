//! Builds and checks the kernels for a model's other batch sizes, while the host has no work.
//!
//! A server would otherwise stall at the first prompt of each new length. Nothing here changes a
//! result: the kernels are those that would be built anyway.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ggbay_compiler::{Matrix, Model, Plan, Variant, Way, compile};
use ggbay_core::Graph;

use super::{SelfCheck, Verdicts};
use crate::driver::{COMPILER_STACK_BYTES, at_exit, is_forked, lock, side_by_side};
use crate::memory::Shared;
use crate::run::Packed;

/// A host that has sent no graph for this long is not in the middle of a request.
const QUIET: Duration = Duration::from_millis(200);
/// The graphs that may wait. A model has a few kinds.
const MAX_WAITING: usize = 8;

/// Every worker, since none may be inside the driver when the process ends.
static WORKERS: Mutex<Vec<Weak<Worker>>> = Mutex::new(Vec::new());

struct State {
    waiting: VecDeque<(Graph, Packed)>,
    /// When the host's last graph was sent; none while one is being planned.
    idle_since: Option<Instant>,
    is_stopped: bool,
}

struct Worker {
    state: Mutex<State>,
    changed: Condvar,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// One backend's thread, which starts with its first model.
pub(crate) struct Foresight {
    worker: Arc<Worker>,
    /// The kernels of the graphs that it has been given.
    seen: HashSet<Variant>,
}

impl Foresight {
    pub(crate) fn new() -> Self {
        let state = State { waiting: VecDeque::new(), idle_since: None, is_stopped: false };
        let (changed, thread) = Default::default();
        let worker = Arc::new(Worker { state: Mutex::new(state), changed, thread });
        Self { worker, seen: HashSet::new() }
    }

    pub(crate) fn set_idle(&self, is_idle: bool) {
        lock(&self.worker.state).idle_since = is_idle.then(Instant::now);
    }

    /// Takes note of a new plan. Layers that are graphs of their own are looked at once.
    pub(crate) fn notice(
        &mut self,
        (shared, verdicts): (&Arc<Shared>, &Option<Arc<Verdicts>>),
        graph: &Graph,
        packed: &Packed,
        plan: &Plan,
    ) {
        let variants = || plan.launches().map(|launch| &launch.variant);
        if variants().all(|variant| self.seen.contains(variant)) || !Model::may_be(graph) {
            return;
        }
        self.seen.extend(variants().cloned());
        let mut state = lock(&self.worker.state);
        if state.waiting.len() < MAX_WAITING {
            state.waiting.push_back((graph.clone(), packed.clone()));
        }
        self.worker.changed.notify_all();
        drop(state);

        let mut thread = lock(&self.worker.thread);
        if thread.is_none() {
            let (worker, shared, verdicts) =
                (self.worker.clone(), shared.clone(), verdicts.clone());
            let run =
                move || worker.run(SelfCheck { shared: &shared, verdicts: verdicts.as_deref() });
            let builder = thread::Builder::new().name("ggbay-foresight".into());
            *thread = builder.stack_size(COMPILER_STACK_BYTES).spawn(run).ok();
            drop(thread);
            let mut workers = lock(&WORKERS);
            workers.retain(|worker| worker.strong_count() > 0);
            workers.push(Arc::downgrade(&self.worker));
            at_exit(stop_all);
        }
    }
}

impl Drop for Foresight {
    fn drop(&mut self) {
        self.worker.stop();
    }
}

extern "C" fn stop_all() {
    if !is_forked() {
        let workers = std::mem::take(&mut *lock(&WORKERS));
        workers.iter().filter_map(Weak::upgrade).for_each(|worker| worker.stop());
    }
}

impl Worker {
    /// Waits for the kernels that are being built, which no driver can abandon.
    fn stop(&self) {
        if is_forked() {
            return;
        }
        lock(&self.state).is_stopped = true;
        self.changed.notify_all();
        let _ = lock(&self.thread).take().map(JoinHandle::join);
    }

    /// Waits until the host is quiet and the state is `ready`; nothing once it is stopped.
    fn wait(&self, ready: impl Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        while !state.is_stopped {
            let is_quiet = state.idle_since.is_some_and(|since| since.elapsed() >= QUIET);
            state = match (ready(&state), is_quiet) {
                (true, true) => return Some(state),
                (true, false) => {
                    let waited = self.changed.wait_timeout(state, QUIET / 4);
                    waited.unwrap_or_else(PoisonError::into_inner).0
                }
                _ => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        None
    }

    fn run(&self, check: SelfCheck<'_>) {
        let next = || self.wait(|state| !state.waiting.is_empty())?.waiting.pop_front();
        let mut known = HashSet::new();
        for (graph, packed) in std::iter::from_fn(next) {
            let before = known.len();
            if self.foresee(check, &graph, &packed, &mut known).is_some() {
                let (name, count) = (&check.shared.session().name, known.len() - before);
                log::debug!("{name}: {count} more kernels are ready for other batch sizes");
            }
        }
    }

    /// `known` has the kernels that earlier calls have dealt with.
    fn foresee(
        &self,
        check: SelfCheck<'_>,
        graph: &Graph,
        packed: &Packed,
        known: &mut HashSet<Variant>,
    ) -> Option<()> {
        let (session, model) = (check.shared.session(), Model::of(graph)?);
        let is_packed = |slot, matrix: &Matrix| packed.contains(&(slot, *matrix));
        let pause = || self.wait(|_| true).map(drop);
        // Hosts warm up at a sequence's start, but most graphs come later in one.
        let resumed = model.resumed();
        let models = resumed.iter().chain([&model]);
        let batches = models.flat_map(|model| Model::batches().map(move |sizes| (model, sizes)));
        let guess =
            |(model, sizes)| pause().map(|()| Some(((model, sizes), Model::at(model, sizes)?)));
        let mut unchecked = Vec::new();
        let news = batches.map_while(guess).flatten().flat_map(|(batch, graph)| {
            let ways = vec![Way::Fused; graph.nodes().len()];
            let plan = compile(&graph, &session.target, &is_packed, &ways, &Plan::default());
            let variants = plan.launches().map(|launch| &launch.variant);
            let new: Vec<_> = variants.filter(|&it| known.insert(it.clone())).cloned().collect();
            unchecked.extend((!new.is_empty()).then_some(batch));
            new
        });
        side_by_side(news, session.programs.compilers(), |variant| {
            pause()?;
            session.programs.build_ahead(&variant);
            // The compiler may have been loaded only now, and its own clean-up must come later.
            at_exit(stop_all);
            Some(())
        });
        // Trials come last: they would keep threads waiting while the compiler has nothing to do.
        for (_, graph) in unchecked.into_iter().map_while(guess).flatten() {
            check.plan(&graph, &is_packed, &Plan::default());
        }
        (!lock(&self.state).is_stopped).then_some(())
    }
}
