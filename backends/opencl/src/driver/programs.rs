//! Builds each kernel variant on first need, or takes it from the disk cache.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once};
use std::thread;
use std::time::Duration;

use cl3::error_codes::CL_INVALID_BINARY;
use ggbay_compiler::{Facts, Variant};

use super::cache::MAX_PROGRAM_BYTES;
use super::cl::{Called, ClError, ClResult, Context, Program};
use super::{Cache, Loaded, lock, side_by_side};

/// NVIDIA's driver does the first two thirds of every build under one lock. More threads gain
/// nothing there, and would take the lock in any order. As many trials run at once, each with some of
/// the device's memory.
const MAX_COMPILERS: usize = 4;
/// A longer wait for the compiler looks like a hang, unless it is explained.
const PATIENCE: Duration = Duration::from_secs(1);

type Slot = Mutex<Option<Arc<Program>>>;

pub(crate) struct Programs {
    context: Arc<Context>,
    cache: Arc<Cache>,
    /// How many programs may be built at once.
    compilers: usize,
    /// A slot is locked while its program is built, so that no other thread builds it too.
    slots: Mutex<HashMap<Variant, Arc<Slot>>>,
    explained: Once,
    trimmed: Once,
}

impl Programs {
    pub(crate) fn new(context: Arc<Context>, cache: Arc<Cache>, facts: &Facts) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let compilers = if facts.parallel_builds { cores.min(MAX_COMPILERS) } else { 1 };
        let (slots, explained, trimmed) = (Mutex::default(), Once::new(), Once::new());
        Self { context, cache, compilers, slots, explained, trimmed }
    }

    /// A kernel object of its own, with no arguments set.
    pub(crate) fn load(&self, variant: &Variant) -> ClResult<Loaded> {
        Loaded::new(&*self.program(variant)?, variant)
    }

    /// Builds a variant for later. No kernel object is made, since a driver may hold that call back
    /// until other threads' builds have ended.
    pub(crate) fn build_ahead(&self, variant: &Variant) {
        // An error shows when the kernel is needed.
        let _ = self.program(variant);
    }

    /// Builds the variants that are missing, several at a time where the driver can.
    pub(crate) fn prepare<'a>(&self, variants: impl Iterator<Item = &'a Variant>) -> ClResult<()> {
        let slots = lock(&self.slots);
        let is_ready = |slot: &Arc<Slot>| slot.try_lock().is_ok_and(|program| program.is_some());
        let missing: HashSet<_> =
            variants.filter(|variant| !slots.get(variant).is_some_and(is_ready)).collect();
        drop(slots);
        // The last build's end overlaps no other, so it should be a short one.
        let mut missing = Vec::from_iter(missing);
        missing.sort_by_key(|variant| Reverse(variant.bulk()));
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel();
            if !missing.is_empty() && !self.explained.is_completed() {
                let _ = thread::Builder::new().spawn_scoped(scope, move || self.explain(&done));
            }
            let built = side_by_side(missing.into_iter(), self.compilers, |it| self.program(it));
            built.into_iter().try_for_each(|program| program.map(drop))
        })
    }

    pub(crate) fn compilers(&self) -> usize {
        self.compilers
    }

    /// Says once why nothing happens, unless the other end of `done` is soon dropped.
    fn explain(&self, done: &Receiver<()>) {
        if done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            self.explained.call_once(|| {
                log::warn!("building OpenCL kernels, which later starts take from the cache")
            });
        }
    }

    fn program(&self, variant: &Variant) -> ClResult<Arc<Program>> {
        let slot = lock(&self.slots).entry(variant.clone()).or_default().clone();
        let mut slot = lock(&slot);
        let program = slot.take().map_or_else(|| self.build(variant).map(Arc::new), Ok)?;
        Ok(slot.insert(program).clone())
    }

    fn build(&self, variant: &Variant) -> ClResult<Program> {
        let (source, options) = (variant.source(), variant.options());
        let entry = Cache::entry("program", &format!("{options:?}\n{source}"));
        if let Some(binary) = self.cache.load(&entry) {
            match Program::from_binary(&self.context, &binary, &options) {
                Ok(program) => {
                    self.cache.touch(&entry);
                    return Ok(program);
                }
                Err(error) => log::debug!("the cached {variant} will be rebuilt: {error}"),
            }
        }
        log::debug!("compiling {variant}");
        log::trace!("{source}");
        let program = compile(&self.context, variant, &source)?;
        if let Some(binary) = program.binary() {
            self.trimmed.call_once(|| self.cache.trim("program", MAX_PROGRAM_BYTES));
            self.cache.store(&entry, &binary);
        }
        Ok(program)
    }
}

/// Builds a variant's source, with its vendor's second pass if it asks for one.
pub(super) fn compile(context: &Context, variant: &Variant, source: &str) -> ClResult<Program> {
    let build = || {
        let program = Program::from_source(context, source, &variant.options())?;
        let Some(retarget) = variant.retarget().filter(|retarget| source.contains(retarget.mark))
        else {
            return Ok(program);
        };
        let second = program.binary().as_deref().and_then(retarget.rewrite);
        let second = second.ok_or(CL_INVALID_BINARY).called("clGetProgramInfo");
        let second = second.map_err(|error| error.about("the binary is for another target"))?;
        Program::from_binary(context, second.as_bytes(), &variant.options())
    };
    build().map_err(|error: ClError| {
        let detail = format!("{variant}: {}", error.detail);
        error.about(detail)
    })
}
