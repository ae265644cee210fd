//! `cargo xtask dist` and `cargo xtask install`.

use std::fs;
use std::io::{Error, Result};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::bundle::{Bundle, read};
use crate::platform::Platform;
use crate::setup::on_path;
use crate::{
    VERSION, capture, cargo, documents, glibc, notices, run, target_dir, wheel, workspace_root,
};

const BACKENDS: [&str; 3] = ["cpu", "opencl", "blas"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/ggbay"),
    ("zsh", "share/zsh/site-functions/_ggbay"),
    ("fish", "share/fish/vendor_completions.d/ggbay.fish"),
];
pub(crate) const LICENCES: [&str; 2] = ["LICENSE-MIT", "LICENSE-APACHE"];
pub(crate) const NOTICES: &str = "THIRD-PARTY-NOTICES.txt";
const BUNDLED: &str = "clblast-bundled";

#[derive(clap::Args)]
pub(crate) struct Build {
    /// Build for this target instead of this machine
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Features of the program besides cpu, dynamic and cli
    #[arg(long, value_delimiter = ',')]
    features: Vec<String>,
    /// Link CLBlast into the OpenCL plugin, instead of loading the system's at run time
    #[arg(long)]
    clblast_bundled: bool,
    /// The folder for libraries, below the prefix
    #[arg(long, value_name = "FOLDER", default_value = "lib")]
    libdir: PathBuf,
    /// Link against this glibc, such as 2.28, which comes from conda-forge
    #[arg(long, value_name = "VERSION", value_parser = glibc::parse)]
    glibc: Option<u32>,
    /// Build nothing, and take the files that Cargo has put in this folder
    #[arg(long, value_name = "FOLDER")]
    prebuilt: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Dist {
    /// Write to this new or empty folder instead of target/dist
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    #[command(flatten)]
    build: Build,
}

#[derive(clap::Args)]
pub(crate) struct Install {
    /// The folder that gets bin, include, lib and share
    #[arg(long)]
    prefix: PathBuf,
    /// A staging folder to put the prefix under
    #[arg(long)]
    destdir: Option<PathBuf>,
    #[command(flatten)]
    build: Build,
}

impl Install {
    pub(crate) fn run(&self) -> Result<()> {
        let relative = self.prefix.components().filter(|part| matches!(part, Component::Normal(_)));
        let staged = self.destdir.as_ref().map(|stage| stage.join(relative.collect::<PathBuf>()));
        let prefix = staged.as_ref().unwrap_or(&self.prefix);
        let libdir = &self.build.libdir;
        let libdir = below(libdir.strip_prefix(&self.prefix).unwrap_or(libdir))?;
        self.build.build(libdir)?.bundle()?.install(prefix)?;
        println!("{}", prefix.display());
        Ok(())
    }
}

impl Dist {
    pub(crate) fn run(&self) -> Result<()> {
        let dist = self.out.clone().map_or_else(|| target_dir().map(|it| it.join("dist")), Ok)?;
        if self.out.is_some() && dist.read_dir().is_ok_and(|mut files| files.next().is_some()) {
            return Err(Error::other(format!("--out: {} is not empty", dist.display())));
        }
        let built = self.build.build(below(&self.build.libdir)?)?;
        let (bundle, platform) = (built.bundle()?, &built.platform);
        if self.out.is_none() && dist.exists() {
            fs::remove_dir_all(&dist)?;
        }
        bundle.install(&dist)?;
        let name = format!("ggbay-{VERSION}-{}-{}", platform.arch(), platform.os());
        let archive = match platform.os() {
            "windows" => dist.join(format!("{name}.zip")),
            _ => dist.join(format!("{name}.tar.gz")),
        };
        match platform.os() {
            "windows" => bundle.zip(&archive, &format!("{name}/"))?,
            _ => bundle.pack(&archive, &name)?,
        }
        println!("{}", dist.display());
        let mut sums = String::new();
        for file in [archive, wheel::write(&built, &dist)?] {
            sums.extend(Sha256::digest(read(&file)?).iter().map(|byte| format!("{byte:02x}")));
            sums += &format!("  {}\n", file.file_name().unwrap_or_default().display());
            println!("{}", file.display());
        }
        fs::write(dist.join("SHA256SUMS"), sums)
    }
}

/// A path below the prefix, with `/` between its parts.
fn below(libdir: &Path) -> Result<String> {
    let parts = libdir.components().filter(|part| *part != Component::CurDir);
    let parts = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    let parts = parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
    let outside =
        || Error::other(format!("--libdir: {} is not below the prefix", libdir.display()));
    parts.map(|parts| parts.join("/")).ok_or_else(outside)
}

impl Build {
    fn has_clblast(&self) -> bool {
        self.clblast_bundled || self.features.iter().any(|feature| feature == BUNDLED)
    }

    /// Cargo's options for what is packaged.
    fn selection(&self) -> Vec<String> {
        // Only the CPU backend is built in, so that the CLI uses the very plugins that hosts do.
        let asked = self.features.iter().flat_map(|features| features.split_whitespace());
        let own = ["cpu", "dynamic", "cli"].into_iter().chain(asked.filter(|it| *it != BUNDLED));
        let mut features: Vec<_> = own.map(|feature| format!("ggbay/{feature}")).collect();
        features.extend(self.has_clblast().then(|| format!("ggbay-plugin-opencl/{BUNDLED}")));
        let fixed = ["--locked", "--package=ggbay", "--no-default-features"];
        let mut options = Vec::from(fixed.map(String::from));
        options.extend(["plugin", "static"].map(|kind| format!("--package=ggbay-{kind}-*")));
        options.push(format!("--features={}", features.join(",")));
        options
    }

    /// Gives the folder with the results.
    fn compile(&self, platform: &Platform, libdir: &str) -> Result<PathBuf> {
        let (mut build, mut folder, triple) = (cargo("build"), target_dir()?, &platform.triple);
        build.arg("--release").args(self.selection());
        if libdir != "lib" {
            build.env("GGBAY_PLUGIN_DIR", libdir);
        }
        if let Some(minor) = self.glibc {
            let flags = glibc::rustflags(&glibc::sysroot(platform, minor, &folder)?);
            build.arg(format!("--config=target.{triple}.rustflags={}", serde_json::json!(flags)));
        }
        // Cargo knows MinGW's linker, but not Debian's others.
        let linker = format!("{}-linux-gnu-gcc", platform.arch());
        if !platform.is_native && platform.has_glibc() && on_path(&linker) {
            let variable = format!("CARGO_TARGET_{triple}_LINKER").to_uppercase().replace('-', "_");
            build.env(&variable, std::env::var_os(&variable).unwrap_or(linker.into()));
        }
        // With a target, build scripts are still linked for this machine's glibc.
        if self.target.is_some() || self.glibc.is_some() {
            build.args(["--target", triple]);
            folder.push(triple);
        }
        run(&mut build).map(|()| folder.join("release"))
    }

    fn build(&self, libdir: String) -> Result<Built> {
        let platform = Platform::new(self.target.as_deref())?;
        let folder = self.prebuilt.clone().map_or_else(|| self.compile(&platform, &libdir), Ok)?;
        let notices = notices::write(&self.selection(), &platform.triple)?;
        let built = Built { platform, folder, libdir, notices, has_clblast: self.has_clblast() };
        for file in BACKENDS.into_iter().map(|name| built.plugin(name)).chain([built.program()]) {
            let needed = glibc::needed_by(&file?);
            if self.glibc.is_some_and(|wanted| needed > wanted) {
                let why = "is RUSTFLAGS set? It overrides the options for the linker";
                return Err(Error::other(format!("--glibc: the files need 2.{needed}; {why}")));
            }
        }
        Ok(built)
    }
}

/// Cargo's results.
pub(crate) struct Built {
    pub(crate) platform: Platform,
    pub(crate) notices: String,
    folder: PathBuf,
    libdir: String,
    has_clblast: bool,
}

impl Built {
    pub(crate) fn program(&self) -> Result<Vec<u8>> {
        read(&self.folder.join(self.platform.program("ggbay")))
    }

    pub(crate) fn plugin(&self, backend: &str) -> Result<Vec<u8>> {
        read(&self.folder.join(self.platform.shared_library(&format!("ggml_{backend}_ggbay"))))
    }

    fn bundle(&self) -> Result<Bundle> {
        let (mut bundle, Self { platform, libdir, .. }) = (Bundle::default(), self);
        bundle.add_executable(format!("bin/{}", platform.program("ggbay")), self.program()?);
        for backend in BACKENDS {
            let name = format!("ggml-{backend}-ggbay");
            let (plugin, archive) =
                (platform.shared_library(&name), platform.static_library(&name));
            bundle.add_executable(format!("{libdir}/{plugin}"), self.plugin(backend)?);
            let built = platform.static_library(&format!("ggbay_static_{backend}"));
            bundle.add_data(format!("{libdir}/{archive}"), read(&self.folder.join(built))?);
            let description = self.pkg_config(backend, &archive);
            bundle.add_data(format!("{libdir}/pkgconfig/ggbay-{backend}.pc"), description.into());
        }
        bundle.add_data("include/ggbay.h", read(&workspace_root().join("plugins/static/ggbay.h"))?);
        if platform.os() != "windows" {
            self.add_help(&mut bundle)?;
        }
        for page in documents::list()? {
            bundle
                .add_data(format!("share/doc/ggbay/{page}"), read(&workspace_root().join(&page))?);
        }
        bundle.add_data(format!("share/doc/ggbay/{NOTICES}"), self.notices.clone().into());
        Ok(bundle)
    }

    /// It holds wherever the prefix is moved.
    fn pkg_config(&self, backend: &str, archive: &str) -> String {
        let (up, libdir) = ("/..".repeat(self.libdir.split('/').count() + 1), &self.libdir);
        let clblast = self.has_clblast && backend == "opencl";
        let (own, more) =
            (self.platform.link_options(archive), if clblast { " -lOpenCL -lstdc++" } else { "" });
        format!(
            "prefix=${{pcfiledir}}{up}\nlibdir=${{prefix}}/{libdir}\n\nName: ggbay-{backend}\n\
             Description: ggbay's {backend} backend, for programs that link ggml\n\
             Version: {VERSION}\nCflags: -I${{prefix}}/include\nLibs: {own}{more}\n"
        )
    }

    /// Completions and man pages, which the program writes.
    fn add_help(&self, bundle: &mut Bundle) -> Result<()> {
        let program = || match self.platform.is_native {
            true => Command::new(self.folder.join("ggbay")),
            false => {
                let mut native = cargo("run");
                native.args(["--quiet", "--locked", "--package=ggbay", "--"]);
                native
            }
        };
        for (shell, path) in COMPLETIONS {
            bundle.add_data(path, capture(program().args(["completions", shell]))?);
        }
        let folder = tempfile::tempdir()?;
        run(program().arg("manual").arg(folder.path()))?;
        let mut pages = fs::read_dir(&folder)?.collect::<Result<Vec<_>>>()?;
        pages.sort_by_key(fs::DirEntry::file_name);
        pages.iter().try_for_each(|page| {
            let path = format!("share/man/man1/{}", page.file_name().display());
            read(&page.path()).map(|bytes| bundle.add_data(path, bytes))
        })
    }
}

#[test]
fn libraries_stay_below_the_prefix() {
    assert_eq!(below("./lib/x86_64-linux-gnu/".as_ref()).unwrap(), "lib/x86_64-linux-gnu");
    for outside in ["/usr/lib", "../lib", "", "."] {
        assert!(below(outside.as_ref()).is_err(), "{outside}");
    }
}
