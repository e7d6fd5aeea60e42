//! A connection that another thread can cut.

use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};

use weir_options::Table;
use weir_record::{Blame, Report, Result};

use super::dial::dial;
use crate::threads::lock;

/// Whether it is a host and a port.
pub(crate) fn is_address(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && !host.contains(['/', '@', ' ', '\0']) && port.parse::<u16>().is_ok_and(|port| port > 0)
    })
}

/// The `address` among a connector's options.
pub(super) fn address(table: &Table<'_>) -> Result<String> {
    let node = table.require("address", "localhost:9999")?;
    let address = node.scalar().filter(|address| is_address(address));
    address.map(str::to_owned).ok_or_else(|| node.expected("a host and a port", "`localhost:9999`"))
}

pub(super) struct Link {
    pub address: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stream: Option<Arc<TcpStream>>,
    is_cut: bool,
}

impl Link {
    pub fn new(address: &str) -> Self {
        Self { address: address.into(), state: Mutex::default() }
    }

    pub fn connect(&self) -> Result<Arc<TcpStream>> {
        let stream = Arc::new(dial(&self.address).map_err(|error| {
            let port = self.address.rsplit(':').next().unwrap_or_default();
            Report::new(Blame::Unreachable, format!("cannot connect to {}: {error}", self.address))
                .help(format!("check the address, and start the server first, as with `nc -lk {port}`"))
        })?);
        lock(&self.state).stream = Some(stream.clone());
        if self.is_cut() {
            self.cut();
        }
        Ok(stream)
    }

    /// The connection, once there is one.
    pub fn stream(&self) -> Option<Arc<TcpStream>> {
        lock(&self.state).stream.clone()
    }

    /// Ends the connection, and any made later. What has been written still arrives.
    pub fn cut(&self) {
        let mut state = lock(&self.state);
        state.is_cut = true;
        if let Some(stream) = state.stream.take() {
            // It fails only if the peer has ended the connection already.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn is_cut(&self) -> bool {
        lock(&self.state).is_cut
    }
}
