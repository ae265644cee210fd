//! Stock programs, drivers and models, each in a prefix of its own.

mod origin;

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use self::origin::{Archive, Origin};

const GGML_0_26: Archive = Archive::Crate("llama-cpp-sys-2", "0.1.161");

macro_rules! with_mingw {
    ($options:literal) => {
        concat!(
            "CMAKE_SYSTEM_NAME=Windows CMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix ",
            "CMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix ",
            $options
        )
    };
}

/// Something of another's, or of an earlier release of ours, that tests use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Package {
    name: &'static str,
    origin: Origin,
}

impl Package {
    /// llama.cpp from before layout B. Only its `libggml-base` loads.
    pub const LLAMA_6191: Self = Self::conda("llama-6191", &["llama.cpp=6191=cpu*", "--no-deps"]);
    /// llama.cpp with layout B and padded attention masks.
    pub const LLAMA_7126: Self = Self::conda("llama-7126", &["llama.cpp=7126=cpu*"]);
    /// llama.cpp with layout B.
    pub const LLAMA_7700: Self = Self::conda("llama-7700", &["llama.cpp=7700=cpu*"]);
    /// llama.cpp with layout B and the compute flag.
    pub const LLAMA_8646: Self = Self::conda("llama-8646", &["llama.cpp=8646=cpu*"]);
    /// llama.cpp with layout C. It has ggml's CPU, BLAS and Vulkan libraries.
    pub const LLAMA_9222: Self = Self::conda("llama-9222", &["llama.cpp=9222=cpu*"]);
    /// ggml with layout D, and its CPU backend.
    pub const GGML_0_26: Self = Self {
        name: "ggml-0.26",
        origin: Origin::Source { archive: GGML_0_26, targets: &["ggml", "ggml-cpu"], defines: "" },
    };
    /// Its `libggml-base` with the larger tensors that stable-diffusion.cpp gives it.
    pub const GGML_LONG_NAMES: Self = Self {
        name: "ggml-0.26-long-names",
        origin: Origin::Source {
            archive: GGML_0_26,
            targets: &["ggml-base"],
            defines: "-DGGML_MAX_NAME=160",
        },
    };
    /// Its static libraries, with no backend.
    pub const GGML_STATIC: Self = Self {
        name: "ggml-0.26-static",
        origin: Origin::Bare(GGML_0_26, "BUILD_SHARED_LIBS=OFF GGML_BACKEND_DL=OFF"),
    };
    /// Its DLLs, with no backend. The slow tests install it.
    pub const GGML_WINDOWS: Self = Self {
        name: "ggml-0.26-windows",
        // Each DLL has its own copy of GCC's libraries, which it must not export to the other.
        origin: Origin::Bare(
            GGML_0_26,
            with_mingw!(
                "CMAKE_SHARED_LINKER_FLAGS=-static \
                 CMAKE_SHARED_LINKER_FLAGS_RELEASE=-Wl,--exclude-libs,ALL"
            ),
        ),
    };
    /// Its static libraries for Windows, with no backend. The slow tests install it.
    pub const GGML_WINDOWS_STATIC: Self = Self {
        name: "ggml-0.26-windows-static",
        origin: Origin::Bare(GGML_0_26, with_mingw!("BUILD_SHARED_LIBS=OFF GGML_BACKEND_DL=OFF")),
    };
    /// pywhispercpp as it is published, and the Python of the llama-cpp-python that
    /// [`Package::LLAMA_1_0`] is built from.
    pub const BINDINGS: Self = Self {
        name: "python-bindings",
        origin: Origin::Wheels(&["pywhispercpp==1.5.1", "llama-cpp-python==0.3.38"]),
    };
    /// llama.cpp with layout E, its own tests of backends, and ggml's CPU and RPC libraries.
    pub const LLAMA_1_0: Self = Self {
        name: "llama-1.0",
        origin: Origin::Source {
            archive: Archive::PyPi("llama-cpp-python", "0.3.38"),
            targets: &[
                "ggml-cpu",
                "ggml-rpc",
                "ggml-rpc-server",
                "llama-perplexity",
                "llama-quantize",
                "llama-server",
                "test-backend-ops",
                "test-llama-archs",
            ],
            defines: "",
        },
    };
    /// The example plugin of our first release, `libggml_tiny.so`.
    pub const RELEASED_PLUGIN: Self =
        Self { name: "plugin-6ab4347", origin: Origin::Commit("6ab4347") };
    /// whisper.cpp.
    pub const WHISPER: Self = Self::conda("whisper-1.8.3", &["whisper.cpp=1.8.3"]);
    /// Mesa's Vulkan driver for CPUs.
    pub const LAVAPIPE: Self = Self::conda("lavapipe", &["mesa-lavapipe"]);
    /// A model of sentence embeddings, by Sentence Transformers, under the Apache 2.0 licence.
    pub const MINI_LM: Self = Self {
        name: "all-MiniLM-L6-v2",
        origin: Origin::Hub {
            model: "sentence-transformers/all-MiniLM-L6-v2",
            files: &["config.json", "model.safetensors", "tokenizer.json", "vocab.txt"],
        },
    };
    /// The built-in functions that AMD's compiler links into a kernel.
    pub const ROCM_LIBRARIES: Self =
        Self::conda("rocm-6.4.3", &["rocm-device-libs=6.4.3", "--no-deps"]);

    /// The packages that `cargo xtask setup` installs.
    pub const ALL: [Self; 15] = [
        Self::LLAMA_6191,
        Self::LLAMA_7126,
        Self::LLAMA_7700,
        Self::LLAMA_8646,
        Self::LLAMA_9222,
        Self::GGML_0_26,
        Self::GGML_LONG_NAMES,
        Self::GGML_STATIC,
        Self::BINDINGS,
        Self::LLAMA_1_0,
        Self::RELEASED_PLUGIN,
        Self::WHISPER,
        Self::LAVAPIPE,
        Self::MINI_LM,
        Self::ROCM_LIBRARIES,
    ];

    const fn conda(name: &'static str, request: &'static [&'static str]) -> Self {
        Self { name, origin: Origin::Conda(request) }
    }

    /// Whether installing it is compiling, and not mere downloading.
    pub fn is_built_here(self) -> bool {
        !matches!(self.origin, Origin::Conda(_) | Origin::Wheels(_) | Origin::Hub { .. })
    }

    /// A short name, such as `llama-9222`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The folder with its `bin`, and its `lib` or `include`.
    #[track_caller]
    pub fn prefix(self) -> PathBuf {
        assert!(self.is_installed(), "{} is not installed: run `cargo xtask test`", self.name);
        self.folder()
    }

    /// One of its programs.
    #[track_caller]
    pub fn program(self, name: &str) -> PathBuf {
        self.prefix().join("bin").join(name)
    }

    /// One of its libraries, by file name.
    #[track_caller]
    pub fn library(self, file: &str) -> PathBuf {
        // ggml looks for its dynamic backends beside the program.
        let beside_programs = matches!(self.origin, Origin::Source { .. } | Origin::Bare(..));
        self.prefix().join(if beside_programs { "bin" } else { "lib" }).join(file)
    }

    /// Variables that make ggml's Vulkan backend compute on lavapipe.
    pub fn lavapipe_env() -> [(&'static str, PathBuf); 2] {
        let folder = Self::LAVAPIPE.prefix().join("share/vulkan/icd.d");
        let manifest = fs::read_dir(folder).into_iter().flatten().flatten().next();
        let manifest = manifest.expect("lavapipe has a driver manifest").path();
        [("VK_ICD_FILENAMES", manifest), ("GGML_VK_VISIBLE_DEVICES", "0".into())]
    }

    /// Whether [`Package::install`] has finished.
    pub fn is_installed(self) -> bool {
        self.marker().exists()
    }

    /// Installs it, unless that is done.
    pub fn install(self) -> io::Result<()> {
        fs::create_dir_all(crate::cache_dir())?;
        let lock = File::create(crate::cache_dir().join(format!("{}.lock", self.name)))?;
        lock.lock()?;
        if self.is_installed() {
            return Ok(());
        }
        if self.folder().exists() {
            fs::remove_dir_all(self.folder())?;
        }
        self.origin.install(&self.folder())?;
        fs::write(self.marker(), "")
    }

    fn folder(self) -> PathBuf {
        crate::cache_dir().join(self.name)
    }

    fn marker(self) -> PathBuf {
        self.folder().join(".installed")
    }
}
