//! Reads the environment's variables, as people and their tools write them.
//!
//! Unit files, `.env` files and Windows' `set` pass on what a shell would have taken off: quotes, a
//! carriage return, a `~`. An empty variable counts as unset.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(value, str::trim)
}

/// `on` or `off`, if the value is a way to say one of them.
fn as_switch(value: &str) -> Option<&'static str> {
    match &*value.to_ascii_lowercase() {
        "on" | "true" | "yes" => Some("on"),
        "off" | "false" | "no" => Some("off"),
        number => number.parse().ok().map(|number: u32| if number == 0 { "off" } else { "on" }),
    }
}

/// A variable's text.
pub fn text(name: &str) -> Option<String> {
    Some(unquoted(&env::var_os(name)?.to_string_lossy()).to_owned()).filter(|it| !it.is_empty())
}

/// The option that a variable names, or the first if it is unset.
pub fn choice<T: Copy>(name: &str, options: &[(&str, T)]) -> Result<T> {
    text(name).map_or(Ok(options[0].1), |value| choose(name, &value, options))
}

fn choose<T: Copy>(name: &str, value: &str, options: &[(&str, T)]) -> Result<T> {
    let word = as_switch(value).unwrap_or(value);
    let chosen = options.iter().find(|(option, _)| option.eq_ignore_ascii_case(word));
    chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let options: Vec<_> = options.iter().map(|&(option, _)| option).collect();
        Error::Invalid(format!("{name} is {value:?}; it must be one of: {}", options.join(", ")))
    })
}

/// Whether a switch that is off unless it is set is on.
pub fn switch(name: &str) -> Result<bool> {
    choice(name, &[("off", false), ("on", true)])
}

/// The level that `GGBAY_LOG` asks for, as the `log` crate names it.
pub fn log_level() -> Result<Option<&'static str>> {
    let levels = ["off", "error", "warn", "info", "debug", "trace"].map(|level| (level, level));
    text("GGBAY_LOG").map(|value| choose("GGBAY_LOG", &value, &levels)).transpose()
}

/// The file or folder that a variable names.
pub fn path(name: &str) -> Result<Option<PathBuf>> {
    let Some(value) = env::var_os(name) else { return Ok(None) };
    let path = meant_path(&value);
    // These would be made as folders of their literal names.
    let first = path.iter().next().unwrap_or_default().to_string_lossy();
    if first.starts_with(['~', '$', '%']) {
        return Err(Error::Invalid(format!(
            "{name} is {value:?}, where no shell has expanded {first:?}; write the path in full"
        )));
    }
    Ok(Some(path).filter(|path| !path.as_os_str().is_empty()))
}

/// A path with its quotes and the space around it gone, and a `~` expanded.
pub fn meant_path(value: &OsStr) -> PathBuf {
    let path = value.to_str().map_or(Path::new(value), |text| Path::new(unquoted(text)));
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// What is wrong with the variables that are no backend's, and so fail none.
pub fn problems() -> Vec<Error> {
    let switches = ["GGBAY_ALLOW_WORLD_WRITABLE", "GGML_SCHED_DEBUG", "GGML_SCHED_DEBUG_REALLOC"];
    switches.iter().filter_map(|name| switch(name).err()).chain(log_level().err()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_switch_counts() {
        let read = |value| choose("X", unquoted(value), &[("auto", 2), ("on", 1), ("off", 0)]);
        for off in ["off", "OFF", "False", "no", "0", " 0\r", "\"off\"", "'No'"] {
            assert_eq!(read(off), Ok(0), "{off:?}");
        }
        for on in ["on", "TRUE", "Yes", "1", "2", "1\r\n"] {
            assert_eq!(read(on), Ok(1), "{on:?}");
        }
        let refusal = read("of").unwrap_err().to_string();
        assert_eq!(refusal, "X is \"of\"; it must be one of: auto, on, off");
    }

    #[test]
    fn a_path_is_what_a_shell_would_have_made_of_it() {
        let home = env::home_dir().unwrap();
        for (typed, meant) in [
            ("~/my cache\r", home.join("my cache")),
            ("\"~/a\"", home.join("a")),
            ("~", home.clone()),
            (" /a/~/b ", "/a/~/b".into()),
            ("/it's", "/it's".into()),
        ] {
            assert_eq!(meant_path(typed.as_ref()), meant);
        }
    }
}
