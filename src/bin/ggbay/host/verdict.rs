//! Whether the plugin works in a host, and what to do.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ggbay::__private::check_file;
use serde_json::{Value, json};

use super::files::{self, HOOK, HOW_TO_GET_IT};
use super::find::{Host, Program, Way};
use super::library::Ggml;
use super::trial::{self, PLUGIN_VARIABLE, Sighting};
use crate::Context;
use crate::output::{self, printable};

pub const NO_HOST: &str =
    "it holds no ggml program, ggml library or Python binding that ggbay knows";
const REBUILD: &str = "use a build with shared libraries (-DBUILD_SHARED_LIBS=ON \
    -DGGML_BACKEND_DL=ON), or link ggbay's static library into it";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The host loads the plugin as things are.
    Ready,
    /// It would, after `host install`.
    Installable,
    /// Its ggml suits the plugin, but something else is needed first.
    Hindered,
    Incompatible,
}

pub struct Verdict {
    path: PathBuf,
    name: Option<&'static str>,
    version: Option<String>,
    pub standing: Standing,
    pub reason: String,
    pub remedy: Option<String>,
    /// The variables that make the host load the plugin where it lies.
    pub settings: Vec<(String, String)>,
}

impl Verdict {
    fn new(path: &Path, name: Option<&'static str>) -> Self {
        let (version, reason, remedy, settings) = Default::default();
        let (path, standing) = (path.into(), Standing::Incompatible);
        Self { path, name, version, standing, reason, remedy, settings }
    }

    pub fn no_host(path: &Path) -> Self {
        let remedy = "name a program, its folder, or a Python environment that has a binding";
        Self::new(path, None).is(Standing::Incompatible, NO_HOST, remedy)
    }

    fn is(self, standing: Standing, reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { standing, reason: reason.into(), remedy: Some(remedy.into()), ..self }
    }

    fn ready(self, reason: String) -> Self {
        Self { standing: Standing::Ready, reason, remedy: None, ..self }
    }

    pub fn is_problem(&self) -> bool {
        self.standing != Standing::Ready
    }

    pub fn to_json(&self) -> Value {
        json!({
            "path": self.path.display().to_string(),
            "name": self.name,
            "ggml": self.version,
            "compatible": self.standing != Standing::Incompatible,
            "ready": self.standing == Standing::Ready,
            "reason": self.reason,
            "remedy": self.remedy,
        })
    }

    pub fn print(&self) -> io::Result<()> {
        let standing = match self.standing {
            Standing::Ready => "ready",
            Standing::Installable | Standing::Hindered => "compatible",
            Standing::Incompatible => "unusable",
        };
        let version = self.version.as_ref().map(|version| format!("ggml {version}"));
        let about: Vec<_> = self.name.map(String::from).into_iter().chain(version).collect();
        let about =
            if about.is_empty() { String::new() } else { format!(" ({})", about.join(", ")) };
        output::finding(
            standing,
            &format!("{}{about}", self.path.display()),
            &self.reason,
            self.remedy.as_deref(),
        )
    }
}

/// A word as this system's shell takes it.
fn quoted(word: &str) -> String {
    match cfg!(windows) {
        true => format!("'{}'", word.replace('\'', "''")),
        false => shlex::try_quote(word).map_or_else(|_| printable(word), String::from),
    }
}

/// The command that sets a variable, in a POSIX shell or in PowerShell.
pub fn assignment(name: &str, value: &str) -> String {
    format!("{}{name}={}", if cfg!(windows) { "$env:" } else { "export " }, quoted(value))
}

pub struct Judge {
    pub plugin: Option<PathBuf>,
    pub patience: Duration,
    trusting: bool,
}

impl Judge {
    pub fn new(context: &Context, patience: Duration) -> Self {
        Self { plugin: files::plugin(context), patience, trusting: context.allow_world_writable }
    }

    /// The verdict, with what is installed and set already taken into account.
    pub fn as_it_stands(&self, host: &Host) -> Verdict {
        let verdict = self.afresh(host);
        if verdict.standing == Standing::Incompatible {
            return verdict;
        }
        let installed = host.plugin().is_file();
        let works = verdict.standing == Standing::Installable;
        match &host.way {
            Way::Program(program) => {
                let names = [PLUGIN_VARIABLE].into_iter().chain(program.device_variable);
                let set: Vec<_> =
                    names.filter_map(|it| Some((it, std::env::var_os(it)?))).collect();
                let set: Vec<_> = set.iter().map(|(name, value)| (*name, &**value)).collect();
                match self.start(program, &set) {
                    Sighting::Devices(names) => {
                        verdict.ready(format!("it loads the plugin, with {}", names.join(", ")))
                    }
                    _ => verdict,
                }
            }
            Way::Python { site, .. }
                if works && installed && site.join(HOOK).with_extension("pth").is_file() =>
            {
                verdict.ready("the plugin loads when the binding is imported".into())
            }
            Way::Python { site, .. } if works && site.join("ggbay/_loader.py").is_file() => {
                verdict.ready("the wheel is installed, so `ggbay.load()` adds the devices".into())
            }
            Way::Ollama { .. } if works && installed => {
                verdict.ready("the plugin is where Ollama looks, and its ggml takes it".into())
            }
            _ => verdict,
        }
    }

    /// The verdict on this installation's plugin, whatever the host has already.
    pub fn afresh(&self, host: &Host) -> Verdict {
        let mut verdict = Verdict::new(&host.path, Some(host.name));
        let library = match self.library(host) {
            Ok(library) => library,
            Err((reason, remedy)) => return verdict.is(Standing::Incompatible, reason, remedy),
        };
        let plugin = self.plugin.as_deref();
        let mut devices = Vec::new();
        if let Some(library) = &library {
            let probed = match trial::probe(library, plugin, self.patience) {
                Ok(probed) => probed,
                Err(why) => {
                    let reason = format!("{} could not be probed: {why}", library.display());
                    let remedy = if why.contains(" lacks ggml_") {
                        REBUILD
                    } else {
                        "install the host again, with the libraries that it needs; a slow one may need a longer --timeout"
                    };
                    return verdict.is(Standing::Incompatible, reason, remedy);
                }
            };
            verdict.version = probed.version;
            match (probed.misfit.map_or(probed.plugin, Sighting::Declined), plugin) {
                (Sighting::Devices(names), _) => devices = names,
                (Sighting::Unseen(_), None) => {}
                (seen, _) => return outcome(verdict, host, seen),
            }
        }
        let Some(plugin) = plugin else {
            return match library {
                Some(_) => {
                    verdict.is(Standing::Hindered, "its ggml suits the plugin", HOW_TO_GET_IT)
                }
                None => outcome(verdict, host, Sighting::Declined(BUILT_IN.into())),
            };
        };
        verdict.settings = vec![(PLUGIN_VARIABLE.into(), plugin.display().to_string())];
        match &host.way {
            Way::Program(program) => self.by_trial(verdict, host, program, plugin, &devices),
            Way::Library(_) => {
                let reason =
                    "this ggml suits the plugin, but no program that ggbay knows is with it";
                hindered(verdict, reason.into(), "name the program itself, or")
            }
            _ => installable(verdict, &devices),
        }
    }

    /// The library to probe, or none if ggml is part of the program. Else a reason and a remedy.
    fn library(&self, host: &Host) -> Result<Option<PathBuf>, (String, &'static str)> {
        let trust = |file: &Path| match check_file(file) {
            Err(why) if !self.trusting => Err((
                format!("{} was not run: {why}", file.display()),
                "take that right away with `chmod o-w`, or pass --allow-world-writable",
            )),
            _ => Ok(()),
        };
        self.plugin.iter().try_for_each(|plugin| trust(plugin))?;
        if let Way::Program(program) = &host.way {
            trust(&program.file)?;
        }
        match host.ggml() {
            Ggml::Library(file) => trust(&file).map(|()| Some(file)),
            Ggml::Inside => Ok(None),
            Ggml::Absent => Err(("no ggml was found in it or beside it".into(), REBUILD)),
        }
    }

    /// ggml reads its variable exactly when it reads the program's folder, so this changes no file.
    fn by_trial(
        &self,
        mut verdict: Verdict,
        host: &Host,
        program: &Program,
        plugin: &Path,
        devices: &[String],
    ) -> Verdict {
        let named = (PLUGIN_VARIABLE, plugin.as_os_str());
        let ending = match self.start(program, &[named]) {
            Sighting::Unseen(ending) => ending,
            seen => return outcome(verdict, host, seen),
        };
        if let Some(variable) = program.device_variable {
            // Any name makes it look, and the plugin then gives the right ones.
            match self.start(program, &[named, (variable, "OpenCL0".as_ref())]) {
                Sighting::Devices(names) => {
                    verdict.settings.push((variable.into(), names.join(",")));
                    let reason = "the plugin works in it, but this build has its backends linked \
                        in, and looks for plugins only when a device is named";
                    return hindered(verdict, reason.into(), "");
                }
                Sighting::Unseen(_) => {}
                seen => return outcome(verdict, host, seen),
            }
        }
        if devices.is_empty() {
            return outcome(verdict, host, Sighting::Declined(BUILT_IN.into()));
        }
        let tried = format!("`{} {}`", files::name_of(&program.file), program.args.join(" "));
        let reason = format!("its ggml suits the plugin, but {tried} looked for none: {ending}");
        hindered(verdict, reason, "if it looks for plugins later,")
    }

    pub fn start(&self, program: &Program, settings: &[(&str, &OsStr)]) -> Sighting {
        trial::start(&program.file, program.args, settings, self.patience)
    }
}

const BUILT_IN: &str = "its ggml is linked statically, where a plugin cannot reach it";

fn installable(verdict: Verdict, devices: &[String]) -> Verdict {
    let reason =
        format!("the plugin works in it, with {}, and is not installed", devices.join(", "));
    let remedy = format!("ggbay host install {}", quoted(&verdict.path.display().to_string()));
    verdict.is(Standing::Installable, reason, remedy)
}

/// A host that needs its settings.
fn hindered(verdict: Verdict, reason: String, advice: &str) -> Verdict {
    let settings: Vec<_> =
        verdict.settings.iter().map(|(name, value)| assignment(name, value)).collect();
    let remedy = format!("{advice} {}", settings.join("; "));
    verdict.is(Standing::Hindered, reason, remedy.trim_start())
}

/// The verdict that follows from what the plugin said.
fn outcome(verdict: Verdict, host: &Host, seen: Sighting) -> Verdict {
    let verdict = Verdict { settings: Vec::new(), ..verdict };
    match seen {
        Sighting::Declined(why) => {
            let remedy = match &host.way {
                Way::Ollama { .. } => {
                    "use Ollama 0.30 or later, whose ggml is unpatched, and the latest ggbay"
                }
                _ if why.contains("too old") => "update the host to a newer release",
                _ if why.contains("update ggbay") => {
                    "update ggbay, or use an older release of the host"
                }
                _ => REBUILD,
            };
            verdict.is(Standing::Incompatible, why, remedy)
        }
        Sighting::Idle(why) => {
            let reason = format!("its ggml suits the plugin, which has no device: {why}");
            verdict.is(Standing::Hindered, reason, "mend that first; `ggbay doctor` says how")
        }
        Sighting::Unseen(why) => {
            let reason = format!("its ggml suits the plugin, which did not start: {why}");
            verdict.is(
                Standing::Hindered,
                reason,
                "see what `ggbay doctor` says of the plugin, and use that of this release",
            )
        }
        Sighting::Devices(names) => installable(verdict, &names),
    }
}
