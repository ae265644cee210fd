//! What a case is, and how cases are listed and run.

use std::fmt;
use std::sync::Arc;

use ggbay_core::{Device, Error, HostBufferType, Result};
use ggbay_runtime::{Compare, Value};

use crate::setup::Setup;
use crate::{Outcome, Report, reference_device};

/// A selection of cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suite {
    /// A few cases of each family, for devices that are slow to compile their kernels.
    Quick,
    /// Every case on valid input.
    Full,
    /// Row and expert ids that are out of range, which must leave other memory alone.
    BadInput,
}

type Body = dyn Fn(&Case, &Arc<dyn Device>) -> Result<Outcome> + Send + Sync;

/// One check of a device.
pub struct Case {
    name: String,
    /// The smallest suite that it is in.
    suite: Suite,
    tolerance: Option<f64>,
    runs: usize,
    may_refuse: bool,
    body: Box<Body>,
}

impl Case {
    /// Its family and parameters, as in `mul_mat/q4_0/weight/k512-m37-n1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs it on a device.
    pub fn run(&self, device: &Arc<dyn Device>) -> Outcome {
        (self.body)(self, device).unwrap_or_else(|error| match error {
            Error::Unsupported(why) if self.may_refuse => Outcome::Declined(why),
            error => Outcome::Failed(error.to_string()),
        })
    }

    /// Lets a device decline it for its values, which `supports_op` cannot see.
    pub(crate) fn may_refuse(&mut self) -> &mut Self {
        self.may_refuse = true;
        self
    }

    /// Puts it in the quick suite too.
    pub(crate) fn quick_if(&mut self, quick: bool) -> &mut Self {
        self.suite = if quick { Suite::Quick } else { Suite::Full };
        self
    }

    /// Runs its graph a second time, on the plans and repacked weights of the first.
    pub(crate) fn twice(&mut self) -> &mut Self {
        self.runs = 2;
        self
    }

    /// Replaces the tolerance that follows from its ops.
    pub(crate) fn within(&mut self, tolerance: f64) -> &mut Self {
        self.tolerance = Some(tolerance);
        self
    }

    pub(crate) fn on_bad_input(&mut self) {
        self.suite = Suite::BadInput;
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Case({})", self.name)
    }
}

/// The cases so far. Each family adds its own.
#[derive(Default)]
pub(crate) struct Cases(Vec<Case>);

impl Cases {
    /// Adds a graph. The value that `build` returns is compared, with any that it passed to
    /// [`Setup::also_compare`].
    pub fn graph(
        &mut self,
        name: impl Into<String>,
        build: impl Fn(&Setup) -> Result<Value> + Send + Sync + 'static,
    ) -> &mut Case {
        self.procedure(name, move |case, device| {
            let setup = Setup::new(case.name(), Arc::new(HostBufferType));
            setup.also_compare(build(&setup)?);
            let fixture = setup.finish()?;
            // An accelerator is checked on its share of a graph.
            let shares = device.info().kind == ggbay_core::DeviceKind::Accelerator
                && fixture.graph.signatures().any(|signature| device.supports_op(signature));
            if let Some(declined) = declines(&**device, &fixture.graph).filter(|_| !shares) {
                return Ok(declined);
            }
            let mut compare = Compare::new(&reference_device(), device).with_runs(case.runs);
            if let Some(tolerance) = case.tolerance {
                compare = compare.with_tolerance(tolerance);
            }
            let inputs = fixture.inputs();
            let comparison = compare.values(&fixture.graph, &inputs, &fixture.compared)?;
            let Some(difference) = comparison.difference else {
                return Ok(Outcome::Passed(comparison.max_error));
            };
            if fixture.graph.node_count() == 1 {
                return Ok(Outcome::Failed(difference.to_string()));
            }
            let cause = match compare.every_node(&fixture.graph, &inputs).map(|c| c.difference) {
                Ok(Some(first)) => format!("one node at a time, the first to differ is {first}"),
                Ok(None) => "each node agrees when it runs alone".into(),
                Err(error) => format!("one node at a time, {error}"),
            };
            Ok(Outcome::Failed(format!("{difference}; {cause}")))
        })
    }

    /// Adds a case that drives the device itself. An error fails it.
    pub fn procedure(
        &mut self,
        name: impl Into<String>,
        body: impl Fn(&Case, &Arc<dyn Device>) -> Result<Outcome> + Send + Sync + 'static,
    ) -> &mut Case {
        let (index, body) = (self.0.len(), Box::new(body));
        self.0.push(Case {
            name: name.into(),
            suite: Suite::Full,
            tolerance: None,
            runs: 1,
            may_refuse: false,
            body,
        });
        &mut self.0[index]
    }
}

/// The outcome for a graph with an op that the device does not support. Refusing an op after
/// claiming to support it is a failure.
pub(crate) fn declines(
    device: &dyn Device,
    graph: &ggbay_runtime::ComputeGraph,
) -> Option<Outcome> {
    let unsupported = graph.signatures().find(|signature| !device.supports_op(signature))?;
    Some(Outcome::Declined(unsupported.to_string()))
}

/// Fails a procedure unless something holds.
pub(crate) fn ensure(holds: bool, failure: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(failure())) }
}

/// Whether a name has every word of any comma-separated part of `filter`, ignoring case.
/// An empty filter matches all names.
pub fn matches_filter(name: &str, filter: &str) -> bool {
    let (name, filter) = (name.to_lowercase(), filter.to_lowercase());
    let mut parts = filter.split(',').filter(|part| !part.trim().is_empty()).peekable();
    parts.peek().is_none() || parts.any(|part| part.split_whitespace().all(|w| name.contains(w)))
}

/// The cases of a suite whose names match a filter: see [`matches_filter`].
pub fn cases(suite: Suite, filter: &str) -> Vec<Case> {
    let mut all = Cases::default();
    crate::cases::add_all(&mut all);
    let in_suite =
        |case: &Case| case.suite == suite || (case.suite, suite) == (Suite::Quick, Suite::Full);
    all.0.into_iter().filter(|case| in_suite(case) && matches_filter(&case.name, filter)).collect()
}

/// Runs the [`cases`] of a suite on a device.
pub fn run(device: &Arc<dyn Device>, suite: Suite, filter: &str) -> Report {
    cases(suite, filter).iter().map(|case| (case.name.clone(), case.run(device))).collect()
}
