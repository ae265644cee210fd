//! What to do about a problem in the report.

use super::probe::Finding;

const OPENCL_DRIVER: &str = "install your GPU's OpenCL driver (NVIDIA's driver, intel-opencl-icd, \
    rocm-opencl-icd or mesa-opencl-icd), or pocl-opencl-icd to compute on the CPU";

/// Words of a reason in lower case, and the remedy. The first row whose words are all there wins.
const REMEDIES: &[(&[&str], &str)] = &[
    (&["rpc library"], "use the RPC library of the server's own llama.cpp, 1.0 or later"),
    (&["host:port"], "write the server's address in that form"),
    (&["its host was not found"], "correct the server's name"),
    (&["ipv4"], "use the server's IPv4 address"),
    (&["it cannot be reached"], "start ggml-rpc-server there, or correct the address"),
    (&["one client at a time"], "stop the server's other client"),
    (&["not ggml's rpc server"], "correct the port, or update the server"),
    (
        &["any user can write"],
        "take that right away with `chmod o-w`, or set GGBAY_ALLOW_WORLD_WRITABLE=1 if you trust every user of this machine",
    ),
    (&["failed to start", "ggbay_", " is \""], "correct or unset that variable"),
    (&["it is a link to"], "remove the link, or point it at the plugin"),
    (&["it does not exist"], "correct the path, or take it out of GGML_BACKEND_PATH"),
    (&["symbolic links"], "remove the links that point at each other"),
    (&["raised privileges"], "put the plugin in ../lib beside the program"),
    (
        &["another ggml installation"],
        "keep only one installation's libraries in the searched folders",
    ),
    (&["before september 2025"], "use a newer build of this ggml backend"),
    (&["update ggbay"], "update ggbay, or use an older build of this ggml backend"),
    (
        &["interface", "this program has version"],
        "use a plugin and a program from the same generation: update the older one",
    ),
    (&["it is for another processor"], "use a build of the plugin for this processor"),
    (&["a library for another system"], "use a build of the plugin for this operating system"),
    (&["no entry point"], "if this is your plugin, add `export_plugin!` to it; if not, remove it"),
    (&["its score is 0"], "use a variant that was built for this machine"),
    (
        &["it crashed the process"],
        "update the plugin and its driver, or remove the plugin: it would crash any program that loads it",
    ),
    (
        &["it hung"],
        "check the device and its driver, or remove the plugin; a slow driver may need a longer --timeout",
    ),
    (
        &["opencl has no device", "ggml_opencl_"],
        "correct or unset GGML_OPENCL_PLATFORM and GGML_OPENCL_DEVICE",
    ),
    (
        &["opencl has no device", "opencl 1.1"],
        "install a driver with OpenCL 1.2 or later; for Mesa, that is Rusticl (set RUSTICL_ENABLE) and not Clover",
    ),
    (&["opencl has no device", "opencl 1.0"], "install a driver with OpenCL 1.2 or later"),
    (
        &["opencl has no device", "loader library"],
        "install an OpenCL loader (ocl-icd-libopencl1) and a driver (your GPU's, or pocl-opencl-icd to compute on the CPU)",
    ),
    (&["opencl has no device"], OPENCL_DRIVER),
    (&["blas has no device", "ggbay_blas is"], "correct or unset GGBAY_BLAS"),
    (
        &["blas has no device"],
        "install OpenBLAS (libopenblas0) or BLIS (libblis4); without one, long prompts on the CPU are only slower",
    ),
    (&["has no device"], "install the driver for this backend's hardware, or remove the plugin"),
    (
        &["failed to start"],
        "install the driver for this backend's hardware; GGBAY_LOG=debug shows what the backend said",
    ),
    (
        &["cannot open shared object file"],
        "install the library that the reason names, or add its folder to LD_LIBRARY_PATH",
    ),
    (
        &["undefined symbol"],
        "the plugin was built against other libraries: use those, or rebuild it",
    ),
    (
        &["version", "not found"],
        "the plugin needs newer system libraries: rebuild it on this machine",
    ),
    (
        &["permission denied"],
        "give this user the right to read it, and to enter the folders above it",
    ),
    (&["more than"], "name fewer paths, or keep the plugins in a folder of their own"),
];

/// `None` unless the finding is a problem.
pub fn of(finding: &Finding) -> Option<String> {
    let reason = finding.reason.to_lowercase();
    let known = REMEDIES.iter().find(|(words, _)| words.iter().all(|word| reason.contains(word)));
    let otherwise = match finding.outcome.as_str() {
        "unreadable" => "correct the path, or its permissions",
        _ => "copy or download the file again, or remove it",
    };
    finding.problem.then(|| known.map_or(otherwise, |(_, remedy)| remedy).into())
}
