//! `sink`. Its connector owns its options.

use weir_connectors::SinkConfig;
use weir_options::Node;
use weir_record::{Kind, Result, Schema};

use super::Verb;
use crate::Operation;
use crate::function::{FunctionRef, Scope};
use crate::grouping::Grouping;
use crate::site::Site;

struct Sink(Node, Option<FunctionRef>);

pub(super) fn parse(node: &Node, scope: &Scope<'_>) -> Result<Box<dyn Verb>> {
    node.entries().map_err(|_| node.expected("a sink's options", "`{ type: print }`"))?;
    Ok(Box::new(Sink(node.clone(), FunctionRef::of_connector(node, Kind::Sink, scope)?)))
}

impl Verb for Sink {
    fn label(&self) -> String {
        "sink".into()
    }

    fn plan(&self, site: &Site<'_>, _: &Grouping<'_>) -> Result<(Operation, Schema)> {
        if let Some(function) = &self.1 {
            return Ok((Operation::Deliver(function.bind(site)?), Schema::default()));
        }
        let sink = SinkConfig::parse(&self.0, site.context.base, &site.context.fence, site.input)?;
        if sink.uses_event_time() {
            site.require_time(
                self.0.peek("partition_by").unwrap_or(&self.0),
                ", or name a timestamp as `field` beside `time`",
            )?;
        }
        Ok((Operation::Sink(sink), Schema::default()))
    }
}
