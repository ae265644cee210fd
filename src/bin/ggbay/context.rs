//! The options that every command has.

#[cfg(feature = "dynamic")]
use std::path::PathBuf;

use ggbay::{Registry, RegistryBuilder};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Options for every command")]
pub struct Context {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Load this plugin, or the plugins in this folder, before any other
    #[cfg(feature = "dynamic")]
    #[arg(long = "plugin", global = true, value_name = "PATH")]
    pub plugins: Vec<PathBuf>,
    /// Add the devices of this RPC server, through ggml's RPC library; may be repeated
    #[cfg(feature = "dynamic")]
    #[arg(long = "rpc", global = true, value_name = "HOST:PORT", value_delimiter = ',')]
    pub servers: Vec<String>,
    /// Load even from files and folders that any user can write to
    #[cfg(feature = "dynamic")]
    #[arg(long, global = true)]
    pub allow_world_writable: bool,
}

impl Context {
    pub fn builder(&self) -> RegistryBuilder {
        let builder = Registry::builder();
        #[cfg(feature = "dynamic")]
        let builder = match self.plugins.iter().fold(builder, RegistryBuilder::path) {
            builder if self.allow_world_writable => builder.allow_world_writable(true),
            builder => builder,
        };
        builder
    }

    /// Searches for the backends, starts them, and connects to the servers.
    pub fn registry(&self) -> ggbay::Result<Registry> {
        let registry = self.builder().build();
        self.connect(&registry).into_iter().next().map_or(Ok(registry), Err)
    }

    /// Connects to each server, and gives the failures, which are in the report too.
    #[cfg(feature = "dynamic")]
    pub fn connect(&self, registry: &Registry) -> Vec<ggbay::Error> {
        self.servers.iter().filter_map(|server| registry.connect(server).err()).collect()
    }

    #[cfg(not(feature = "dynamic"))]
    pub fn connect(&self, _: &Registry) -> Vec<ggbay::Error> {
        Vec::new()
    }

    /// Has a child process of this program search as this one would.
    pub fn pass_to(&self, child: &mut std::process::Command) {
        #[cfg(feature = "dynamic")]
        {
            for path in &self.plugins {
                let mut option = std::ffi::OsString::from("--plugin=");
                option.push(path);
                child.arg(option);
            }
            child.args(self.servers.iter().map(|server| format!("--rpc={server}")));
            child.args(self.allow_world_writable.then_some("--allow-world-writable"));
        }
        child.stdin(std::process::Stdio::null());
    }
}
