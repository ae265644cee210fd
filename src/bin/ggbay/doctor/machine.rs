//! Problems of the machine and its settings that no single backend reports.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ggbay::__private::settings;

use super::probe::Finding;

pub struct Advice {
    pub problem: String,
    pub remedy: String,
}

pub fn advice(findings: &[Finding]) -> Vec<Advice> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let vendors = set("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let gpus = files_in(Path::new("/dev/dri")).filter(|node| name_has(node, "renderD"));
    let found = [
        closed_gpu(gpus.chain(["/dev/kfd".into()]), |node| {
            OpenOptions::new().read(true).write(true).open(node).map(drop)
        }),
        idle_rusticl(&vendors).filter(|_| set("RUSTICL_ENABLE").is_none()),
        set("GGML_BACKEND_PATH").and_then(|list| not_for_ggml(list, findings)),
    ];
    let bad = settings::problems().into_iter().map(|problem| Advice {
        problem: format!("{problem}."),
        remedy: "correct or unset it".into(),
    });
    found.into_iter().flatten().chain(bad).collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name_has(path: &Path, part: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().to_lowercase().contains(&part.to_lowercase()))
}

/// Drivers skip a GPU that they cannot open, and say nothing.
fn closed_gpu(
    mut nodes: impl Iterator<Item = PathBuf>,
    open: impl Fn(&Path) -> std::io::Result<()>,
) -> Option<Advice> {
    let node = nodes
        .find(|node| open(node).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied))?;
    Some(Advice {
        problem: format!("This user may not open {}, so drivers do not see that GPU.", node.display()),
        remedy: "join the group that owns it, usually with `sudo usermod -aG render $USER`, and log in again".into(),
    })
}

fn idle_rusticl(vendors: &Path) -> Option<Advice> {
    let mut drivers = files_in(vendors).chain([vendors.into()]);
    drivers.find(|driver| driver.is_file() && name_has(driver, "rusticl")).map(|_| Advice {
        problem:
            "Mesa's Rusticl is installed and RUSTICL_ENABLE is unset, so it may show no device."
                .into(),
        remedy:
            "set RUSTICL_ENABLE to your GPU's driver: radeonsi, iris, nouveau, panfrost or llvmpipe"
                .into(),
    })
}

/// ggbay takes a list of files and folders, and ggml only one file.
fn not_for_ggml(list: OsString, findings: &[Finding]) -> Option<Advice> {
    let path = Path::new(&list);
    let what = match std::env::split_paths(&list).count() {
        _ if path.is_file() => return None,
        _ if path.is_dir() => "a folder",
        2.. => "a list",
        _ if settings::meant_path(&list).exists() => "a path with a ~, quotes or space around it",
        _ => return None,
    };
    let places = || std::env::split_paths(&list).map(|place| settings::meant_path(place.as_ref()));
    let places = || places().filter_map(|place| std::path::absolute(place).ok());
    let listed = |file: &str| places().any(|place| Path::new(file).starts_with(place));
    let loaded = findings.iter().filter(|it| it.outcome == "loaded" && listed(&it.path));
    let example = loaded.min_by_key(|finding| finding.rank);
    let example = example.map_or(String::new(), |finding| format!(", such as {}", finding.path));
    Some(Advice {
        problem: format!(
            "GGML_BACKEND_PATH is {what}. ggbay accepts that, but llama.cpp and other stock ggml programs load nothing from it."
        ),
        remedy: format!("for those programs, set it to one plugin file{example}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gpu_that_is_denied_calls_for_the_render_group() {
        let nodes = || ["/dev/kfd", "/dev/dri/renderD128"].into_iter().map(PathBuf::from);
        let denied = |node: &Path| match name_has(node, "render") {
            true => Err(ErrorKind::PermissionDenied.into()),
            false => Err(ErrorKind::NotFound.into()),
        };
        let advice = closed_gpu(nodes(), denied).unwrap();
        assert!(advice.problem.contains("renderD128") && advice.remedy.contains("render"));
        assert!(closed_gpu(nodes(), |_| Ok(())).is_none());
    }
}
