//! Scores the variants of one backend, and starts the best that will start.
#![allow(unsafe_code)]

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, PoisonError};

use ggbay_ffi::import::Library;

use super::{Candidate, installation};
use crate::catalog::{Catalog, Started};
use crate::{Entry, Outcome, Source};

struct Scored {
    source: Source,
    candidate: Candidate,
    library: Library,
}

pub(super) fn best(catalog: &mut Catalog, variants: Vec<Candidate>) {
    // Between the check for a second ggml and the load, no other registry may load one.
    static LOADING: Mutex<()> = Mutex::new(());
    let _alone = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut scored = Vec::new();
    for candidate in variants {
        match score(catalog, candidate) {
            Ok(variant) => scored.push(variant),
            Err(entry) => drop(catalog.note(entry)),
        }
    }
    scored.sort_by_key(|variant| {
        (!variant.candidate.name.is_variant, Reverse(variant.library.score()))
    });
    // Each maker's backend is one of its own, and a name of ggml's stands for only one.
    while let Some(first) = scored.first() {
        let maker = first.library.maker().to_owned();
        let rivals = first.candidate.name.is_ggmls();
        let (group, rest) =
            scored.into_iter().partition::<Vec<_>, _>(|other| other.library.maker() == maker);
        match rivals {
            true => start_one(catalog, group),
            false => group.into_iter().for_each(|variant| start_one(catalog, vec![variant])),
        }
        scored = rest;
    }
}

fn score(catalog: &Catalog, candidate: Candidate) -> Result<Scored, Entry> {
    let source = Source::Path(candidate.path.clone());
    let rejected = |why: String| Entry::new(source.clone(), Outcome::Rejected, why);
    catalog.permits(&source, &candidate.name.backend)?;
    installation::check(&candidate).map_err(rejected)?;
    // SAFETY: to name a plugin, or to put it where only trusted users can, is to trust it.
    let library =
        unsafe { Library::open(&candidate.path, &candidate.name.backend) }.map_err(rejected)?;
    if library.score() == 0 {
        // A release of ggml has a variant for every processor, so most score 0 on any one.
        let entry = rejected("it does not suit this machine: its score is 0".into());
        return Err(Entry { problem: !candidate.name.is_variant, ..entry });
    }
    Ok(Scored { source, candidate, library })
}

/// Starts the first of these that has devices, or else the first that only lacks them.
fn start_one(catalog: &mut Catalog, ranked: Vec<Scored>) {
    let mut ranked = ranked.into_iter();
    let mut idle: Vec<Started> = Vec::new();
    let mut winner = None;
    for variant in ranked.by_ref() {
        let best = format!("{} scores {}", variant.source, variant.library.score());
        match start(catalog, variant) {
            Ok(started) if started.unavailable.is_some() => idle.push(started),
            Ok(started) => {
                catalog.admit(started);
                winner = Some(best);
                break;
            }
            Err(entry) => drop(catalog.note(entry)),
        }
    }
    for (index, started) in idle.into_iter().enumerate() {
        match (index, &winner) {
            (0, None) => catalog.admit(started),
            _ => catalog.note(started.entry(Outcome::Rejected)),
        };
    }
    for Scored { source, candidate, library } in ranked {
        let best = winner.as_deref().unwrap_or_default();
        let why = match candidate.name.is_variant {
            true => format!("it scores {}, and {best}", library.score()),
            false => format!("it is the fallback for when no variant starts, and {best}"),
        };
        catalog.note(Entry::new(source, Outcome::Outscored, why));
    }
}

fn start(
    catalog: &Catalog,
    Scored { source, candidate, library }: Scored,
) -> Result<Started, Entry> {
    let name = &candidate.name.backend;
    // Known without starting a driver for the second time.
    let mut earlier = catalog.backends.iter().filter(|_| candidate.name.is_ggmls());
    if let Some(first) =
        earlier.find(|known| (&known.family, known.provider.maker()) == (name, library.maker()))
    {
        return Err(Entry::new(source, Outcome::Duplicate, first.as_precedent()));
    }
    catalog.permits(&source, name)?;
    let rejected = |why| Entry::new(source.clone(), Outcome::Rejected, why);
    let provider = library.start().map_err(rejected)?;
    let client = provider.as_rpc_client();
    let mut started = catalog.start(Arc::new(provider), source, name)?;
    started.backend.client = client;
    Ok(started)
}
