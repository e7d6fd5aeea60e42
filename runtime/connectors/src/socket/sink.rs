//! Sends records to a TCP server.

use std::io::{ErrorKind, Write};

use serde::{Deserialize, Serialize};
use weir_formats::{Encoder, Format};
use weir_options::Node;
use weir_record::{Report, Result, Schema};

use super::link::{self, Link};
use crate::outlet::{SharedOutlet, Target};
use crate::{Sink, SinkWriter, WriteContext};

/// Sends a line for each record, over one connection a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SocketSink {
    address: String,
    encoder: Encoder,
    #[serde(skip)]
    outlet: SharedOutlet,
}

impl SocketSink {
    pub(crate) fn parse(node: &Node, schema: &Schema) -> Result<Self> {
        let keys = [&["type", "address"][..], &Encoder::KEYS].concat();
        let table = node.table("a socket sink", &keys)?;
        let (address, encoder) = (link::address(&table)?, Encoder::parse(&table, Format::Json, schema)?);
        Ok(Self { address, encoder, outlet: SharedOutlet::default() })
    }
}

impl Sink for SocketSink {
    fn describe(&self) -> String {
        format!("socket {}", self.address)
    }

    fn guarantee(&self) -> &'static str {
        "sent at once and again after a restart; a broken connection may lose what was in transit"
    }

    fn encoder(&self) -> Option<&Encoder> {
        Some(&self.encoder)
    }

    fn open(&self, context: &WriteContext<'_>) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(self.outlet.writer(Link::new(&self.address), &self.encoder, String::new(), context)?))
    }
}

impl Target for Link {
    fn open(&self) -> Result<()> {
        self.connect().map(drop)
    }

    fn write(&self, lines: &[u8]) -> Result<()> {
        let written =
            self.stream().ok_or(ErrorKind::NotConnected.into()).and_then(|stream| (&*stream).write_all(lines));
        written.map_err(|error| {
            Report::temporary(format!("the connection to {} was lost: {error}", self.address))
                .help("keep the server running for as long as the job")
        })
    }

    fn interrupt(&self) {
        self.cut();
    }
}
