//! `source`. Its connector owns its options, but for `event_time`.

use weir_connectors::{FunctionSource, SourceConfig, SourceContext};
use weir_options::{Node, Tree};
use weir_record::{Kind, Result, Schema};

use super::Verb;
use crate::Operation;
use crate::function::{FunctionRef, Scope};
use crate::grouping::Grouping;
use crate::site::Site;

struct Source(Node, Option<FunctionRef>);

pub(super) fn parse(node: &Node, scope: &Scope<'_>) -> Result<Box<dyn Verb>> {
    let entries =
        node.entries().map_err(|_| node.expected("a source's options", "`{ type: file, path: orders.csv }`"))?;
    let options = entries.iter().filter(|(key, _)| key.key() != "event_time").cloned().collect();
    let options = Node { tree: Tree::Map(options), place: node.place.clone() };
    let function = FunctionRef::of_connector(&options, Kind::Source, scope)?;
    Ok(Box::new(Source(options, function)))
}

impl Verb for Source {
    fn label(&self) -> String {
        "source".into()
    }

    fn plan(&self, site: &Site<'_>, _: &Grouping<'_>) -> Result<(Operation, Schema)> {
        let (base, fence) = (site.context.base, &site.context.fence);
        let function = self.1.as_ref().map(|function| function.bind(site).map(Box::new)).transpose()?;
        let source = match &function {
            Some(it) => SourceConfig::Function(FunctionSource::new(&it.name, &it.signature, site.parallelism)),
            None => SourceConfig::parse(&self.0, &SourceContext { base, fence, parallelism: site.parallelism })?,
        };
        let schema = source.schema().clone();
        Ok((Operation::Source(source, function), schema))
    }
}
