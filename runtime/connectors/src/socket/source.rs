//! Reads what a TCP server sends.

use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_formats::{Decoding, Format};
use weir_options::Node;
use weir_record::{Result, Schema, printable};

use super::link::{self, Link};
use crate::feed::{Feed, Feeder};
use crate::{Position, ReadContext, Source, Split, SplitReader};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// One connection, as one split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SocketSource {
    address: String,
    reconnect: bool,
    decoding: Decoding,
}

impl SocketSource {
    pub(crate) fn parse(node: &Node) -> Result<Self> {
        let keys = [&["type", "address", "reconnect", "event_time"][..], &Decoding::keys()].concat();
        let table = node.table("a socket source", &keys)?;
        let address = link::address(&table)?;
        let decoding = Decoding::parse(&table, table.optional("format", Format::parse)?.unwrap_or(Format::Text))?;
        decoding.require_schema(node, "a socket")?;
        Ok(Self { address, reconnect: table.optional("reconnect", Node::bool)?.unwrap_or(false), decoding })
    }
}

impl Source for SocketSource {
    fn describe(&self) -> String {
        format!("socket {}", self.address)
    }

    fn schema(&self) -> &Schema {
        self.decoding.schema()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn can_replay(&self) -> bool {
        false
    }

    fn can_reject(&self) -> bool {
        true
    }

    fn splits(&self) -> Vec<Split> {
        vec![Split { name: self.address.clone(), size: None }]
    }

    fn open(&self, _split: usize, context: &ReadContext, _from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let (link, reconnect) = (Arc::new(Link::new(&self.address)), self.reconnect);
        Feed::start(&self.decoding, context, Cutter(link.clone()), move |feeder| match reconnect {
            true => keep_reading(&link, feeder),
            false => feeder.pump(&link.address, Incoming { stream: link.connect()?, ends_on_failure: false }),
        })
    }
}

/// Reads one connection after another, each from its start: a CSV header comes again, and lines count from 1.
fn keep_reading(link: &Link, feeder: &Feeder) -> Result<()> {
    let mut was_up = true;
    while !link.is_cut() {
        let connection = link.connect();
        match &connection {
            Ok(stream) => feeder.pump(&link.address, Incoming { stream: stream.clone(), ends_on_failure: true })?,
            // Said once an outage, so that a mistyped address does not look like a quiet stream.
            Err(report) if was_up => drop(writeln!(io::stderr(), "warning: {}; retrying", printable(report.message()))),
            Err(_) => {}
        }
        was_up = connection.is_ok();
        std::thread::sleep(RECONNECT_PAUSE);
    }
    Ok(())
}

/// Cuts a link when it is dropped.
struct Cutter(Arc<Link>);

impl Drop for Cutter {
    fn drop(&mut self) {
        self.0.cut();
    }
}

struct Incoming {
    stream: Arc<TcpStream>,
    /// Whether a connection that breaks counts as closed.
    ends_on_failure: bool,
}

impl io::Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.as_ref().read(buffer) {
            Err(error) if self.ends_on_failure && error.kind() != ErrorKind::Interrupted => Ok(0),
            read => read,
        }
    }
}
