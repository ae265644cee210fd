//! `ggbay host`, on copies of stock hosts.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use ggbay_testkit::{Family, Model, Output, Package, binary, command, dist, run, write_whisper};
use serde_json::Value;
use tempfile::TempDir;

use crate::whisper::{transcribe, whisper};
use crate::{FEW_TYPES, computed};

const PLUGIN: &str = "libggml-opencl-ggbay.so";

/// The packaged program, for a user who has no host in a usual place.
pub fn ggbay(args: &[&str]) -> Command {
    let mut ggbay = command(dist().join("bin/ggbay"));
    ggbay.args(args).env("HOME", "/nonexistent").env("PATH", "/usr/bin:/bin");
    ggbay.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    ggbay
}

pub fn host(verb: &str, path: &Path) -> Output {
    run(ggbay(&["host", verb]).arg(path))
}

fn hosts(command: &mut Command) -> Vec<Value> {
    let listed: Value = run(command.arg("--json")).success().stdout.parse().unwrap();
    listed["hosts"].as_array().unwrap().clone()
}

pub fn verdict(path: &Path) -> Value {
    let [verdict] = hosts(ggbay(&["host", "list"]).arg(path)).try_into().unwrap();
    verdict
}

#[track_caller]
fn says(verdict: &Value, compatible: bool, reason: &str, remedy: &str) {
    let has = |key: &str, words| verdict[key].as_str().is_some_and(|text| text.contains(words));
    let fits = verdict["compatible"] == compatible && has("reason", reason);
    assert!(fits && has("remedy", remedy), "{verdict:#}");
}

#[track_caller]
fn refused(output: Output, words: &str) -> Output {
    assert!(output.status.code() == Some(1) && output.stderr.contains(words), "{output}");
    output
}

/// Everything below a folder, and what tells each file from a changed one.
pub fn snapshot(top: &Path) -> BTreeMap<PathBuf, Option<(u64, u64, i64)>> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(top).unwrap().map(Result::unwrap) {
        let file = entry.metadata().unwrap();
        all.insert(
            entry.path(),
            (!file.is_dir()).then(|| (file.ino(), file.len(), file.mtime_nsec())),
        );
        if file.is_dir() {
            all.extend(snapshot(&entry.path()));
        }
    }
    all
}

/// A folder of ours, and in it a copy of a package's programs, under a name that a shell would split.
fn copy(package: Package) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(ggbay_testkit::cache_dir()).unwrap();
    let prefix = folder.path().join("it's a host");
    fs::create_dir(&prefix).unwrap();
    run(Command::new("cp").arg("-al").arg(package.prefix().join("bin")).arg(&prefix)).success();
    std::os::unix::fs::symlink(package.prefix().join("lib"), prefix.join("lib")).unwrap();
    (folder, prefix)
}

/// Scores a text with no option about devices.
fn perplexity(prefix: &Path, folder: &Path) -> Command {
    fs::write(folder.join("text"), "The harbour wakes before the town does. ".repeat(8)).unwrap();
    let mut tool = command(prefix.join("bin/llama-perplexity"));
    tool.arg("-m").arg(Model::new(Family::Llama, &FEW_TYPES).write(folder)).current_dir(folder);
    tool.args(["-f", "text", "-c", "64", "-b", "64", "--chunks", "1", "-t", "1", "--no-warmup"]);
    tool.env("GGBAY_PROFILE", "1");
    tool
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn llama_1_0_needs_no_variable_and_no_flag_once_installed() {
    let (folder, prefix) = copy(Package::LLAMA_1_0);
    let before = snapshot(&prefix);
    // The remedy is a command that a shell runs as it stands.
    let remedy = verdict(&prefix)["remedy"].as_str().unwrap().to_owned();
    let mut shell = command("/bin/sh");
    shell.args(["-c", &remedy]).env("PATH", format!("{}/bin:/usr/bin:/bin", dist().display()));
    assert!(run(&mut shell).success().stdout.contains("has OpenCL0"));
    assert_eq!(verdict(&prefix.join("bin/llama-server"))["ready"], true);
    computed(&run(&mut perplexity(&prefix, folder.path())).success());

    // A variable that is left over must not bring the device in twice.
    let mut list = command(prefix.join("bin/llama-perplexity"));
    list.arg("--list-devices").env("GGML_BACKEND_PATH", dist().join("lib").join(PLUGIN));
    let listed = run(&mut list).success();
    assert_eq!(listed.stdout.matches("OpenCL0").count(), 1, "{listed}");

    let installed = snapshot(&prefix);
    host("install", &prefix.join("bin")).success();
    assert_eq!(snapshot(&prefix), installed);
    host("remove", &prefix.join("bin/llama-quantize")).success();
    assert_eq!(snapshot(&prefix), before);
    refused(host("remove", &prefix), "not installed");
}

#[test]
#[ignore = "needs PoCL and stock whisper.cpp: run `cargo xtask test`"]
fn whisper_needs_no_variable_and_no_flag_once_installed() {
    let (folder, prefix) = copy(Package::WHISPER);
    let (before, link) = (snapshot(&prefix), folder.path().join("whisper-cli"));
    write_whisper(folder.path());
    // ggml reads the folder of the program itself, and not that of a link to it.
    std::os::unix::fs::symlink(prefix.join("bin/whisper-cli"), &link).unwrap();
    host("install", &link).success();
    let mut tool = whisper(&prefix, folder.path(), "--flash-attn");
    computed(&transcribe(tool.env("GGBAY_PROFILE", "1")).0);
    host("remove", &prefix).success();
    assert_eq!(snapshot(&prefix), before);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_host_that_reads_no_folder_gets_settings_that_work() {
    let (folder, prefix) = copy(Package::LLAMA_9222);
    let before = snapshot(&prefix);
    let settings = refused(host("install", &prefix), "only when a device is named").stdout;
    assert_eq!(snapshot(&prefix), before);
    let tool = perplexity(&prefix, folder.path());
    let mut shell = command("sh");
    shell.args(["-c", &format!("{settings} exec \"$@\""), "sh"]).current_dir(&folder);
    shell.arg(tool.get_program()).args(tool.get_args()).env("GGBAY_PROFILE", "1");
    computed(&run(&mut shell).success());
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn ollama_gets_a_folder_of_its_own() {
    let (_folder, prefix) = copy(Package::LLAMA_1_0);
    fs::remove_file(prefix.join("lib")).unwrap();
    ["lib", "programs"].iter().for_each(|it| fs::create_dir(prefix.join(it)).unwrap());
    fs::rename(prefix.join("bin"), prefix.join("lib/ollama")).unwrap();
    fs::rename(prefix.join("programs"), prefix.join("bin")).unwrap();
    fs::write(prefix.join("bin/ollama"), "").unwrap();
    let (before, file) = (snapshot(&prefix), prefix.join("lib/ollama/opencl").join(PLUGIN));
    for named in ["", "bin", "bin/ollama", "lib/ollama"].map(|it| prefix.join(it)) {
        assert!(host("install", &named).success().stdout.contains("Restart Ollama"));
        assert_eq!(snapshot(&prefix).len(), before.len() + 2);
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o755);
        assert_eq!(verdict(&named)["ready"], true);
        host("remove", &named).success();
        assert_eq!(snapshot(&prefix), before);
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn each_release_gets_its_verdict() {
    let of = |package: Package, version: &str| {
        let verdict = verdict(&package.prefix());
        assert!(verdict["ggml"] == version && verdict["name"] == "llama.cpp", "{verdict:#}");
        verdict
    };
    says(&of(Package::LLAMA_6191, "0.0.131"), false, "too old", "update the host");
    says(&of(Package::LLAMA_9222, "0.12.0"), true, "device is named", "LLAMA_ARG_DEVICE=OpenCL0");
    says(&of(Package::LLAMA_1_0, "1.0.0"), true, "with OpenCL0", "ggbay host install");
    refused(host("install", &Package::LLAMA_6191.prefix()), "too old");

    let path = format!("{}/bin:/usr/bin:/bin", Package::WHISPER.prefix().display());
    let found = hosts(ggbay(&["doctor"]).env("PATH", &path));
    let whisper = found.iter().find(|host| host["name"] == "whisper.cpp").unwrap();
    says(whisper, true, "not installed", "ggbay host install");
    let report = run(ggbay(&["doctor"]).env("PATH", &path)).success().stdout;
    assert!(report.contains("whisper.cpp") && !report.contains("No problem"), "{report}");
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_library_that_crashes_or_hangs_is_survived() {
    let folder = tempfile::tempdir().unwrap();
    let mut list = ggbay(&["host", "list", "--timeout", "2"]);
    let faults =
        [("crashed", "__builtin_trap()"), ("hung", "for (;;) pause()"), ("ended", "_exit(0)")];
    for (name, fault) in faults {
        let host = folder.path().join(name);
        fs::create_dir(&host).unwrap();
        fs::write(host.join("llama-cli"), "").unwrap();
        let source =
            format!("#include <unistd.h>\n__attribute__((constructor)) void f() {{ {fault}; }}");
        fs::write(host.join("fault.c"), source).unwrap();
        let options = ["-shared", "-fPIC", "fault.c", "-o", "libggml-base.so"];
        run(Command::new("cc").args(options).current_dir(&host)).success();
        list.arg(host);
    }
    let found = hosts(list.arg(Package::LLAMA_6191.prefix()));
    assert_eq!(found.len(), 4);
    for (verdict, (name, _)) in found.iter().zip(faults) {
        says(verdict, false, &format!("it {name}"), "install the host again");
        assert!(verdict["ggml"].is_null());
    }
    refused(host("install", &folder.path().join("crashed")), "it crashed");
    refused(host("list", &folder.path().join("absent")), "absent");

    fs::set_permissions(folder.path().join("crashed"), PermissionsExt::from_mode(0o777)).unwrap();
    says(&verdict(&folder.path().join("crashed")), false, "any user can write", "chmod");
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn nothing_changes_unless_it_works() {
    let (folder, prefix) = copy(Package::LLAMA_1_0);
    let (before, file) = (snapshot(&prefix), prefix.join("bin").join(PLUGIN));
    let mut without_driver = ggbay(&["host", "install"]);
    refused(run(without_driver.arg(&prefix).env("OCL_ICD_VENDORS", folder.path())), "no device");

    // As from `cargo install`.
    let alone = folder.path().join("ggbay");
    run(Command::new("cp").arg(binary("ggbay", "ggbay")).arg(&alone)).success();
    let mut alone = command(alone);
    alone.args(["host", "install"]).arg(&prefix).env("HOME", "/nonexistent");
    refused(run(&mut alone), "cargo xtask dist");
    assert_eq!(snapshot(&prefix), before);

    // A wrapper passes the variable on, but its folder is not the program's.
    let wrapper = folder.path().join("wrapper");
    fs::create_dir(&wrapper).unwrap();
    let script = format!("#!/bin/sh\nexec \"{}/bin/llama-perplexity\" \"$@\"\n", prefix.display());
    fs::write(folder.path().join("script"), script).unwrap();
    run(Command::new("install").args(["script", "wrapper/llama-cli"]).current_dir(&folder))
        .success();
    std::os::unix::fs::symlink(prefix.join("bin/libggml-base.so"), wrapper.join("libggml-base.so"))
        .unwrap();
    let wrapped = snapshot(&wrapper);
    assert!(refused(host("install", &wrapper), "did not get a device").stdout.contains(PLUGIN));
    assert_eq!(snapshot(&wrapper), wrapped);

    fs::write(&file, "someone else's").unwrap();
    for verb in ["install", "remove"] {
        refused(host(verb, &prefix), "not a file of ggbay's");
    }
    assert_eq!(fs::read(&file).unwrap(), b"someone else's");

    // Another release of ours is replaced.
    let current = fs::read(dist().join("lib").join(PLUGIN)).unwrap();
    fs::write(&file, [&current[..], b"older"].concat()).unwrap();
    run(alone.arg("--plugin").arg(dist().join("lib"))).success();
    assert!(fs::read(&file).unwrap() == current);
}
