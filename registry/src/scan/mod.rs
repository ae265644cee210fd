//! Looks for plugin files.

pub(crate) mod header;
mod installation;
mod load;
pub(crate) mod names;
pub(crate) mod places;
pub(crate) mod trust;

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use ggbay_core::__private::{is_privileged, settings};

use self::names::PluginName;
use self::places::Place;
use crate::catalog::Catalog;
use crate::{Entry, Outcome, Source, order};

/// The most plugins taken from one folder. ggml's largest release has about twenty.
const MAX_PLUGINS: usize = 1024;
/// A folder with more libraries of other names than this is a system's, and they are not opened.
const MAX_OTHER_LIBRARIES: usize = 64;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    pub allow_world_writable: bool,
}

impl Policy {
    pub fn from_environment() -> Self {
        let allowed = settings::switch("GGBAY_ALLOW_WORLD_WRITABLE").unwrap_or(false);
        Self { allow_world_writable: allowed && !is_privileged() }
    }
}

/// A file that may be a plugin.
struct Candidate {
    path: PathBuf,
    name: PluginName,
    header: header::Header,
}

pub(crate) struct Scan {
    policy: Policy,
    /// What has been reached, by its real path, and the path that reached it first.
    seen: HashMap<PathBuf, PathBuf>,
}

fn entry(path: &Path, outcome: Outcome, reason: impl Into<String>) -> Entry {
    Entry::new(Source::Path(path.into()), outcome, reason)
}

fn inaccessible(path: &Path, error: &io::Error) -> Entry {
    match (error.kind(), fs::read_link(path)) {
        (io::ErrorKind::NotFound, Ok(target)) => {
            let why = format!("it is a link to {}, which does not exist", target.display());
            entry(path, Outcome::Missing, why)
        }
        (io::ErrorKind::NotFound, _) => entry(path, Outcome::Missing, "it does not exist"),
        _ => entry(path, Outcome::Unreadable, error.to_string()),
    }
}

impl Scan {
    pub fn new(policy: Policy) -> Self {
        Self { policy, seen: HashMap::new() }
    }

    /// Searches places of equal precedence, and loads the best of what they hold.
    pub fn run(&mut self, catalog: &mut Catalog, places: Vec<Place>) {
        let (mut named, mut found) = (Vec::new(), Vec::new());
        for place in places {
            let path = std::path::absolute(&place.path).unwrap_or_else(|_| place.path.clone());
            let searched = self.reach(&path).and_then(|metadata| match metadata.is_dir() {
                true => self.search(catalog, &path, &place, &mut found),
                false => examine(&path, &metadata).map(|candidate| named.push(candidate)),
            });
            if let Err(mut entry) = searched {
                entry.problem &= place.asked_for || entry.outcome != Outcome::Missing;
                catalog.note(entry);
            }
        }
        // A file that was named is wanted, whatever its rivals score.
        named.into_iter().for_each(|candidate| load::best(catalog, vec![candidate]));
        found.sort_by(|a, b| {
            let key = |candidate: &Candidate| order::rank(&candidate.name.backend);
            key(a).cmp(&key(b)).then_with(|| a.name.backend.cmp(&b.name.backend))
        });
        while let Some(first) = found.first() {
            let variants =
                found.iter().take_while(|other| other.name.backend == first.name.backend).count();
            load::best(catalog, found.drain(..variants).collect());
        }
    }

    /// Checks that a path exists, is new to us, and can be trusted.
    fn reach(&mut self, path: &Path) -> Result<Metadata, Entry> {
        let metadata = fs::metadata(path).map_err(|error| inaccessible(path, &error))?;
        let real = path.canonicalize().map_err(|error| inaccessible(path, &error))?;
        if let Some(first) = self.seen.get(&real) {
            let kind = if metadata.is_dir() { "folder" } else { "file" };
            return Err(entry(
                path,
                Outcome::Duplicate,
                format!("it is the same {kind} as {}", first.display()),
            ));
        }
        if !self.policy.allow_world_writable {
            trust::check(path, &real, &metadata)
                .map_err(|why| entry(path, Outcome::Rejected, why))?;
        }
        self.seen.insert(real, path.into());
        Ok(metadata)
    }

    fn search(
        &mut self,
        catalog: &mut Catalog,
        folder: &Path,
        place: &Place,
        found: &mut Vec<Candidate>,
    ) -> Result<(), Entry> {
        let (mut plugins, mut others, mut passed_over) = (Vec::new(), Vec::new(), 0);
        for file in fs::read_dir(folder).map_err(|error| inaccessible(folder, &error))? {
            let file = file.map_err(|error| inaccessible(folder, &error))?.file_name();
            match names::classify(&file) {
                names::Kind::Unrelated => {}
                names::Kind::Known => plugins.push(file),
                names::Kind::Unknown if place.any_name => plugins.push(file),
                names::Kind::Unknown => passed_over += 1,
                names::Kind::Library if others.len() > MAX_OTHER_LIBRARIES || !place.any_name => {}
                names::Kind::Library => others.push(file),
            }
            if plugins.len() > MAX_PLUGINS {
                return Err(entry(
                    folder,
                    Outcome::Rejected,
                    format!("it holds more than {MAX_PLUGINS} plugins"),
                ));
            }
        }
        let mut notes = String::new();
        if others.len() > MAX_OTHER_LIBRARIES {
            notes += &format!(
                "; it has over {MAX_OTHER_LIBRARIES} other libraries, so only ggml's file names count"
            );
        } else {
            plugins.extend(others.into_iter().filter(|file| has_entry_point(&folder.join(file))));
        }
        if passed_over > 0 {
            notes += &format!(
                "; {passed_over} with a name that is not one of ggml's would load from GGML_BACKEND_PATH"
            );
        }
        plugins.sort();
        let (role, count) = (place.role, plugins.len());
        let plural = if count == 1 { "" } else { "s" };
        catalog.note(entry(
            folder,
            Outcome::Scanned,
            format!("{role}: {count} plugin file{plural}{notes}"),
        ));
        for path in plugins.iter().map(|file| folder.join(file)) {
            match self.reach(&path).and_then(|metadata| examine(&path, &metadata)) {
                Ok(candidate) => found.push(candidate),
                Err(entry) => drop(catalog.note(entry)),
            }
        }
        Ok(())
    }
}

/// Checks that the system's loader will survive the file.
fn examine(path: &Path, metadata: &Metadata) -> Result<Candidate, Entry> {
    if !metadata.is_file() {
        return Err(entry(path, Outcome::Rejected, "it is not a regular file"));
    }
    let mut file = File::open(path).map_err(|error| inaccessible(path, &error))?;
    let header = header::inspect(&mut file).map_err(|why| entry(path, Outcome::Rejected, why))?;
    let name = PluginName::of(path.file_name().unwrap_or_default());
    Ok(Candidate { path: path.into(), name, header })
}

/// Tells a plugin from another library without running either.
fn has_entry_point(path: &Path) -> bool {
    let candidate = fs::metadata(path).ok().and_then(|metadata| examine(path, &metadata).ok());
    candidate.is_some_and(|candidate| candidate.header.names_an_entry_point)
}
