//! The hosts that are known by name.

/// A family of programs that share one ggml.
pub struct Family {
    pub name: &'static str,
    /// What the names of its programs begin with.
    pub prefix: &'static str,
    /// Its programs, each with arguments that make it load its backends and then end. The first
    /// that exists speaks for the rest.
    pub programs: &'static [(&'static str, &'static [&'static str])],
    /// The variable that names a device, without which some builds load no plugin.
    pub device_variable: Option<&'static str>,
}

pub const HELP: &[&str] = &["--help"];
const NO_MODEL: &[&str] = &["--model", "none.gguf"];
const NO_PICTURE: &[&str] = &["--model", "none.gguf", "--prompt", "none"];

pub const FAMILIES: &[Family] = &[
    Family {
        name: "llama.cpp",
        prefix: "llama-",
        programs: &[
            ("llama-completion", NO_MODEL),
            ("llama-perplexity", NO_MODEL),
            ("llama-cli", NO_MODEL),
            // The usual port may be taken.
            ("llama-server", &["--model", "none.gguf", "--port", "0"]),
            // It loads plugins even where the others do not.
            ("llama-bench", NO_MODEL),
        ],
        device_variable: Some("LLAMA_ARG_DEVICE"),
    },
    Family {
        name: "whisper.cpp",
        prefix: "whisper-",
        programs: &[("whisper-cli", HELP), ("whisper-server", HELP), ("whisper-stream", HELP)],
        device_variable: None,
    },
    Family {
        name: "stable-diffusion.cpp",
        prefix: "sd-",
        // Its former name, `sd`, is also that of a text tool.
        programs: &[("sd-cli", NO_PICTURE), ("sd-server", NO_MODEL)],
        device_variable: None,
    },
];

/// A Python package that carries a ggml.
pub struct Binding {
    pub name: &'static str,
    /// Its folder in `site-packages`.
    pub package: &'static str,
    /// The top-level module whose import loads its ggml.
    pub module: &'static str,
}

pub const BINDINGS: &[Binding] = &[
    Binding { name: "llama-cpp-python", package: "llama_cpp", module: "llama_cpp" },
    Binding { name: "pywhispercpp", package: "pywhispercpp", module: "_pywhispercpp" },
    Binding {
        name: "stable-diffusion-cpp-python",
        package: "stable_diffusion_cpp",
        module: "stable_diffusion_cpp",
    },
    Binding { name: "ggml-python", package: "ggml", module: "ggml" },
];

/// Folders to look in besides those on `PATH`. A last `*` stands for each folder there.
pub const USUAL_PLACES: &[&str] = &[
    "~/.local/bin",
    "~/bin",
    "~/llama.cpp",
    "~/whisper.cpp",
    "~/stable-diffusion.cpp",
    "~/src/llama.cpp",
    "~/src/whisper.cpp",
    "~/src/stable-diffusion.cpp",
    "/usr/local/bin",
    "/opt/llama.cpp",
    "/opt/whisper.cpp",
    "/opt/stable-diffusion.cpp",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/Applications/Ollama.app/Contents/Resources",
    "~/AppData/Local/Programs/Ollama",
    "~/.venv",
    "~/.virtualenvs/*",
    "~/.pyenv/versions/*",
    "~/.local/share/pipx/venvs/*",
    "~/.local/share/uv/tools/*",
    "~/.conda/envs/*",
    "~/anaconda3/envs/*",
    "~/miniconda3/envs/*",
    "~/miniforge3/envs/*",
    "~/micromamba/envs/*",
];
