//! One instance's use of the network: what it may reach, and what went wrong there during the current call.
//!
//! A function need not tell an outage from a bad record. If it fails after a service did, no record is blamed.

mod http;
mod tcp;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use weir_record::Destinations;
use weir_record::threads::lock;

pub use self::http::Requests;
pub use self::tcp::{Sockets, add_to_linker};
use crate::log::shorten;

/// Clones share it.
#[derive(Clone)]
pub struct Network {
    allowed: Arc<Destinations>,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    /// How many calls have begun.
    calls: u64,
    /// How many connections and requests have been numbered.
    links: u64,
    refusal: Option<String>,
    outage: Option<String>,
    /// The port that could not be connected to, and why. The next address of its host may make up for that.
    unreached: Option<(u16, String)>,
    /// The peers whose answers are being waited for, by link.
    awaited: BTreeMap<u64, Arc<str>>,
}

impl Network {
    pub fn new(allowed: &Destinations) -> Self {
        Self { allowed: Arc::new(allowed.clone()), notes: Arc::default() }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    pub fn begin_call(&self) {
        let mut notes = self.notes();
        *notes = Notes { calls: notes.calls + 1, links: notes.links, ..Notes::default() };
    }

    pub fn allows_tcp(&self) -> bool {
        !self.allowed.tcp.is_empty()
    }

    /// What the call tried first that is not allowed, as a clause.
    pub fn refusal(&self) -> Option<String> {
        self.notes().refusal.clone()
    }

    /// How a service has failed the call, as a clause.
    pub fn outage(&self) -> Option<String> {
        let notes = self.notes();
        let unreached = notes.unreached.as_ref().map(|(_, why)| why);
        notes
            .outage
            .as_ref()
            .or(unreached)
            .cloned()
            .or_else(|| notes.awaited.values().next().map(|peer| format!("{peer} has not answered")))
    }

    pub fn refuse(&self, clause: impl Display) {
        self.notes().refusal.get_or_insert_with(|| shorten(clause.to_string()));
    }

    fn link(&self, peer: impl Display) -> Link {
        let mut notes = self.notes();
        notes.links += 1;
        Link { network: self.clone(), number: notes.links, call: notes.calls, peer: peer.to_string().into() }
    }
}

/// A connection, a look-up or a request.
#[derive(Clone)]
struct Link {
    network: Network,
    number: u64,
    /// The call that made it.
    call: u64,
    peer: Arc<str>,
}

impl Link {
    fn set_awaited(&self, is_awaited: bool) {
        let awaited = &mut self.network.notes().awaited;
        _ = if is_awaited { awaited.insert(self.number, self.peer.clone()) } else { awaited.remove(&self.number) };
    }

    /// `predicate` follows the peer.
    fn fail(&self, predicate: impl Display) {
        self.network.notes().outage.get_or_insert_with(|| shorten(format!("{} {predicate}", self.peer)));
    }

    /// Notes how connecting has ended.
    fn set_connected(&self, fault: Option<impl Display>) {
        let (port, mut notes) = (self.peer.parse().map_or(0, |peer: SocketAddr| peer.port()), self.network.notes());
        match fault {
            Some(fault) => notes.unreached = Some((port, format!("{} cannot be reached: {fault}", self.peer))),
            None => _ = notes.unreached.take_if(|(unreached, _)| *unreached == port),
        }
    }

    fn is_of_this_call(&self) -> bool {
        self.network.notes().calls == self.call
    }
}
