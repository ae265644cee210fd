//! Reaches the devices of a server through ggml's RPC library.

use std::ffi::c_char;
use std::net::SocketAddr;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};

use ggbay_core::{Device, Error, Provider, Result};

use super::device::ImportedDevice;
use super::dialect::Dialect;
use super::remote::Remote;
use super::{Imported, STOCK_MAKER, greeting, host};
use crate::abi::*;
use crate::system::{function, lock};

/// How long a server has to answer.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The servers that this process is the client of. They would not answer a second greeting.
static HELD: Mutex<Vec<(SocketAddr, Weak<Remote>)>> = Mutex::new(Vec::new());

type AddServer = unsafe extern "C" fn(*const c_char) -> *mut RawReg;

/// ggml's RPC library.
#[derive(Clone, Copy)]
pub struct RpcClient {
    add_server: AddServer,
    dialect: Dialect,
}

/// The devices of a server.
pub struct Server(Vec<Arc<dyn Device>>);

impl Imported {
    /// The plugin as a client of servers, if it is ggml's RPC library.
    pub fn as_rpc_client(&self) -> Option<RpcClient> {
        let Self { reg, dialect: dialect @ Dialect::Stock(_), .. } = *self else { return None };
        // SAFETY: the registry is live, and the function of this name has this type.
        let add_server = unsafe {
            let find = dialect.abi().get(reg, RawReg::get_proc_address)?;
            function(NonNull::new(find(reg, c"ggml_backend_rpc_add_server".as_ptr()))?)
        };
        Some(RpcClient { add_server, dialect })
    }
}

impl RpcClient {
    /// Connects to `HOST:PORT`, and numbers its devices from `first`.
    pub fn connect(self, endpoint: &str, first: usize) -> Result<Server> {
        if !self.dialect.meanings().vocabulary.recent {
            let why = "the RPC library is from before ggml 1.0, and would abort at any mismatch";
            return Err(Error::Unavailable(why.into()));
        }
        // Neither a name's lookup nor ggml's client has a timeout.
        let (endpoint, (sender, receiver)) = (endpoint.to_owned(), mpsc::channel());
        let deadline = Instant::now() + TIMEOUT;
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(self.reach(&endpoint, first, deadline))))
            .map_err(|error| Error::Unavailable(format!("no thread could start: {error}")))?;
        let answer = receiver.recv_timeout(TIMEOUT + Duration::from_millis(500));
        answer.unwrap_or_else(|_| Err(Error::Unavailable(greeting::SILENT.into())))
    }

    fn reach(self, endpoint: &str, first: usize, deadline: Instant) -> Result<Server> {
        let address = greeting::resolve(endpoint)?;
        let held = |all: &[(SocketAddr, Weak<Remote>)]| {
            all.iter().filter(|(known, _)| *known == address).find_map(|(_, it)| it.upgrade())
        };
        let before = held(&lock(&HELD));
        let version = before.is_none().then(|| greeting::version(address, deadline));
        let mut all = lock(&HELD);
        let (reg, remote) = match held(&all) {
            Some(remote) => (self.add(address, "")?, remote),
            None => {
                let version = version.transpose()?.unwrap_or_default();
                let reg = self.add(address, &version)?;
                // ggml remembers an address, so it may not have met the server that is there now.
                let device = self.device(reg, 0).filter(|device| device.open().is_ok());
                let memory = device.ok_or_else(|| refusal(&version))?.buffer_type();
                let remote = Arc::new(Remote::new(&*memory)?);
                all.retain(|(_, remote)| remote.strong_count() > 0);
                all.push((address, Arc::downgrade(&remote)));
                (reg, remote)
            }
        };
        let devices = (0..).map_while(|index| {
            let name = format!("RPC{}", first + index);
            Some(Arc::new(self.device(reg, index)?.served(name, remote.clone())) as _)
        });
        Ok(Server(devices.collect()))
    }

    fn add(self, address: SocketAddr, version: &str) -> Result<*mut RawReg> {
        let address = c_text(&address.to_string());
        // SAFETY: it takes a C string, and copies it.
        let reg = host::checked(|| unsafe { (self.add_server)(address.as_ptr()) })?;
        if reg.is_null() { Err(refusal(version)) } else { Ok(reg) }
    }

    fn device(self, reg: *mut RawReg, index: usize) -> Option<ImportedDevice> {
        // SAFETY: a server's registry and devices last for good, and it has this device.
        unsafe {
            let abi = self.dialect.abi();
            let count = abi.get(reg, RawReg::get_device_count)?(reg);
            let device = abi.get(reg, RawReg::get_device).filter(|_| index < count)?;
            Some(ImportedDevice::new(reg, device(reg, index), self.dialect))
        }
    }
}

fn refusal(version: &str) -> Error {
    let why = format!("it has version {version} of the protocol, and the RPC library refused it");
    Error::Unavailable(why)
}

impl Provider for Server {
    fn name(&self) -> &str {
        "RPC"
    }

    fn maker(&self) -> &str {
        STOCK_MAKER
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        Ok(self.0.clone())
    }
}
