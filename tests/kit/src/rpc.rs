//! ggml's stock RPC server, on this machine alone.

use std::ffi::OsStr;
use std::io::Read;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;

use crate::{Package, Running};

/// A server on a free port of 127.0.0.1, stopped on drop.
pub struct RpcServer {
    process: Running,
    address: SocketAddr,
}

impl RpcServer {
    /// Serves ggml's own CPU backend.
    pub fn stock() -> Self {
        Self::start("CPU", &[])
    }

    /// Serves a plugin's device, with profiling on.
    pub fn with_plugin(plugin: &Path, device: &str) -> Self {
        Self::start(device, &[("GGML_BACKEND_PATH", plugin.as_ref())])
    }

    /// Serves a device, with these variables.
    pub fn start(device: &str, env: &[(&str, &OsStr)]) -> Self {
        let address = free_address();
        let mut command = crate::command(Package::LLAMA_1_0.program("ggml-rpc-server"));
        command.envs(env.iter().copied()).env("GGBAY_PROFILE", "1");
        command.args(["--host", "127.0.0.1", "--port", &address.port().to_string()]);
        let mut process = Running::start(command.args(["--device", device, "--threads", "1"]));
        process.wait_until(|| TcpStream::connect(address).is_ok());
        Self { process, address }
    }

    /// Its `HOST:PORT`.
    pub fn endpoint(&self) -> String {
        self.address.to_string()
    }

    /// What it has printed, once its clients have left.
    pub fn log(&self) -> String {
        // It serves one connection at a time, so it closes this one after all earlier ones.
        let mut last = TcpStream::connect(self.address).expect("the server still runs");
        last.shutdown(Shutdown::Write).expect("the connection is open");
        last.read_to_end(&mut Vec::new()).expect("the server closes the connection");
        self.process.stderr()
    }
}

/// An address of 127.0.0.1 at which nothing listens.
pub fn free_address() -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    listener.local_addr().expect("a bound socket has an address")
}
