//! Counts what passes between a client and an RPC server.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::RpcServer;

/// Stands before a server, on a free port of 127.0.0.1, for the life of the process.
pub struct Relay {
    address: SocketAddr,
    counter: Arc<Mutex<Counter>>,
}

/// What has passed, without TCP's own bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes to the server.
    pub sent: usize,
    /// Bytes from it.
    pub received: usize,
    /// How often it answered.
    pub round_trips: usize,
}

#[derive(Default)]
struct Counter {
    traffic: Traffic,
    /// The client spoke last.
    asked: bool,
}

impl Relay {
    /// Starts to pass connections on to a server.
    pub fn to(server: &RpcServer) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let (endpoint, counter) = (server.endpoint(), Arc::<Mutex<Counter>>::default());
        let shared = counter.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&endpoint).expect("the server still runs");
                thread::scope(|scope| {
                    scope.spawn(|| pass(&client, &server, &shared, true));
                    pass(&server, &client, &shared, false);
                });
            }
        });
        Self { address, counter }
    }

    /// Its `HOST:PORT`.
    pub fn endpoint(&self) -> String {
        self.address.to_string()
    }

    /// All that has passed so far.
    pub fn traffic(&self) -> Traffic {
        self.counter.lock().expect("counting cannot panic").traffic
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, counter: &Mutex<Counter>, asking: bool) {
    let (mut bytes, _) = (vec![0; 1 << 16], to.set_nodelay(true));
    while let Ok(len @ 1..) = from.read(&mut bytes) {
        let mut counter = counter.lock().expect("counting cannot panic");
        let Counter { traffic, asked } = &mut *counter;
        *(if asking { &mut traffic.sent } else { &mut traffic.received }) += len;
        traffic.round_trips += usize::from(std::mem::replace(asked, asking) && !asking);
        drop(counter);
        if to.write_all(&bytes[..len]).is_err() {
            break;
        }
    }
    // It fails if the other side has gone first.
    let _ = to.shutdown(Shutdown::Write);
}

impl Traffic {
    /// What has passed after an earlier count.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            sent: self.sent - earlier.sent,
            received: self.received - earlier.received,
            round_trips: self.round_trips - earlier.round_trips,
        }
    }
}
