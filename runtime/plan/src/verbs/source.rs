//! `source`. Its connector owns its options, but for `event_time`.

use weir_connectors::{SourceConfig, SourceContext};
use weir_options::{Node, Tree};
use weir_record::{Result, Schema};

use super::Verb;
use crate::Operation;
use crate::function::Scope;
use crate::grouping::Grouping;
use crate::site::Site;

struct Source(Node);

pub(super) fn parse(node: &Node, _: &Scope<'_>) -> Result<Box<dyn Verb>> {
    let entries =
        node.entries().map_err(|_| node.expected("a source's options", "`{ type: file, path: orders.csv }`"))?;
    let options = entries.iter().filter(|(key, _)| key.key() != "event_time").cloned().collect();
    Ok(Box::new(Source(Node { tree: Tree::Map(options), place: node.place.clone() })))
}

impl Verb for Source {
    fn label(&self) -> String {
        "source".into()
    }

    fn plan(&self, site: &Site<'_>, _: &Grouping<'_>) -> Result<(Operation, Schema)> {
        let (base, fence) = (site.context.base, &site.context.fence);
        let source = SourceConfig::parse(&self.0, &SourceContext { base, fence, parallelism: site.parallelism })?;
        let schema = source.schema().clone();
        Ok((Operation::Source(source), schema))
    }
}
