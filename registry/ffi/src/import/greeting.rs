//! Asks an RPC server for its version. ggml's client would wait for good, holding a lock that all
//! its servers share, so it is given only addresses that have just answered.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Instant;

use ggbay_core::{Error, Result};

/// ggml's command `HELLO`, which has this number in every version.
const HELLO: u8 = 14;
/// The bytes in which a client lists its transports. Zeros mean TCP alone.
const TRANSPORTS: usize = 24;

pub(super) const SILENT: &str = "it did not answer in time: a server takes one client at a time";
const FOREIGN: &str = "it is not ggml's RPC server, or has an old version of the protocol";

pub(super) fn resolve(endpoint: &str) -> Result<SocketAddr> {
    let parts = endpoint.rsplit_once(':').filter(|_| !endpoint.contains('/'));
    if !parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
        return Err(Error::Invalid("that is not HOST:PORT, as 127.0.0.1:50052 is".into()));
    }
    let unknown = |error| Error::Unavailable(format!("its host was not found: {error}"));
    let address = endpoint.to_socket_addrs().map_err(unknown)?.find(SocketAddr::is_ipv4);
    address.ok_or_else(|| Error::Invalid("ggml's RPC library needs an IPv4 address".into()))
}

/// The version of the protocol that the server has, or why it told none by the deadline.
pub(super) fn version(address: SocketAddr, deadline: Instant) -> Result<String> {
    let left = || deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut);
    let connect = || TcpStream::connect_timeout(&address, left()?);
    let mut stream =
        connect().map_err(|error| Error::Unavailable(format!("it cannot be reached: {error}")))?;
    let mut ask = || -> io::Result<[u8; 11]> {
        stream.set_read_timeout(Some(left()?))?;
        let len = (TRANSPORTS as u64).to_le_bytes();
        stream.write_all(&[&[HELLO][..], &len, &[0; TRANSPORTS]].concat())?;
        let mut answer = [0; 11];
        stream.read_exact(&mut answer).map(|()| answer)
    };
    let why = match ask() {
        // The length of the answer, which starts with the version.
        Ok([3..=255, 0, 0, 0, 0, 0, 0, 0, major, minor, patch]) => {
            return Ok(format!("{major}.{minor}.{patch}"));
        }
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => SILENT,
        _ => FOREIGN,
    };
    Err(Error::Unavailable(why.into()))
}
