//! Builds each kernel variant on first need, or takes it from the disk cache.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once};
use std::thread;
use std::time::Duration;

use cl3::error_codes::CL_INVALID_BINARY;
use ggbay_compiler::{Facts, Variant};

use super::cache::MAX_PROGRAM_BYTES;
use super::cl::{Called, ClError, ClResult, Context, Program};
use super::{Cache, Loaded, lock};

/// Compilers recurse deeply, and expect the stack of a main thread.
pub(crate) const COMPILER_STACK_BYTES: usize = 16 << 20;
const MAX_COMPILERS: usize = 16;
/// A longer wait for the compiler looks like a hang, unless it is explained.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Programs {
    context: Arc<Context>,
    cache: Arc<Cache>,
    /// How many programs may be built at once.
    compilers: usize,
    built: Mutex<HashMap<Variant, Arc<Program>>>,
    explained: Once,
    trimmed: Once,
}

impl Programs {
    pub(crate) fn new(context: Arc<Context>, cache: Arc<Cache>, facts: &Facts) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let compilers = if facts.parallel_builds { cores.min(MAX_COMPILERS) } else { 1 };
        let (built, explained, trimmed) = (Mutex::default(), Once::new(), Once::new());
        Self { context, cache, compilers, built, explained, trimmed }
    }

    /// A kernel object of its own, with no arguments set.
    pub(crate) fn load(&self, variant: &Variant) -> ClResult<Loaded> {
        Loaded::new(&*self.program(variant)?, variant)
    }

    /// Builds the variants that are missing, several at a time where the driver can.
    pub(crate) fn prepare<'a>(&self, variants: impl Iterator<Item = &'a Variant>) -> ClResult<()> {
        let built = lock(&self.built);
        let missing: HashSet<_> = variants.filter(|variant| !built.contains_key(variant)).collect();
        drop(built);
        let missing: Vec<_> = missing.into_iter().collect();
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel();
            if !missing.is_empty() && !self.explained.is_completed() {
                let _ = thread::Builder::new().spawn_scoped(scope, move || self.explain(&done));
            }
            self.build_all(&missing, &|| true)
        })
    }

    /// Builds variants that nobody waits for, asking before each. An error shows when one is needed.
    pub(crate) fn prepare_while(&self, variants: &[Variant], goes_on: impl Fn() -> bool + Sync) {
        let _ = self.build_all(&variants.iter().collect::<Vec<_>>(), &goes_on);
    }

    pub(crate) fn compilers(&self) -> usize {
        self.compilers
    }

    fn build_all(
        &self,
        variants: &[&Variant],
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> ClResult<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            let taken = std::iter::from_fn(|| variants.get(next.fetch_add(1, Ordering::Relaxed)));
            let wanted = taken.take_while(|_| goes_on());
            wanted.map(|variant| self.program(variant).map(drop)).fold(Ok(()), Result::and)
        };
        thread::scope(|scope| {
            let builder = || thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
            let spawn = |_| builder().spawn_scoped(scope, work).ok();
            let others: Vec<_> =
                (1..self.compilers.min(variants.len())).filter_map(spawn).collect();
            let own = work();
            others.into_iter().filter_map(|other| other.join().ok()).fold(own, Result::and)
        })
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
        if let Some(program) = lock(&self.built).get(variant) {
            return Ok(program.clone());
        }
        let program = Arc::new(self.build(variant)?);
        Ok(lock(&self.built).entry(variant.clone()).or_insert(program).clone())
    }

    fn build(&self, variant: &Variant) -> ClResult<Program> {
        let (source, options) = (variant.source(), variant.options());
        let entry = Cache::entry("program", &format!("{options:?}\n{source}"));
        if let Some(binary) = self.cache.load(&entry) {
            match Program::from_binary(&self.context, &binary, options) {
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
        let program = Program::from_source(context, source, variant.options())?;
        let Some(retarget) = variant.retarget().filter(|retarget| source.contains(retarget.mark))
        else {
            return Ok(program);
        };
        let second = program.binary().as_deref().and_then(retarget.rewrite);
        let second = second.ok_or(CL_INVALID_BINARY).called("clGetProgramInfo");
        let second = second.map_err(|error| error.about("the binary is for another target"))?;
        Program::from_binary(context, second.as_bytes(), variant.options())
    };
    build().map_err(|error: ClError| {
        let detail = format!("{variant}: {}", error.detail);
        error.about(detail)
    })
}
