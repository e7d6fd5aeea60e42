//! A key: fields of the record, or what a selector function makes of it.

use weir_options::Node;
use weir_record::{FieldPath, Kind, Result, Schema};

use super::append_results;
use crate::Function;
use crate::function::{FunctionRef, Scope};
use crate::site::{Demand, FieldRef, Key, Site};
use crate::wiring::{Stream, Wiring};

/// A key as it is written.
pub(crate) enum KeySpec {
    Fields(Vec<FieldRef>),
    Selector(FunctionRef),
}

impl KeySpec {
    pub(crate) fn parse(node: &Node, scope: &Scope<'_>) -> Result<Self> {
        match node.is_map() {
            true => FunctionRef::parse(node, Kind::Key, scope).map(Self::Selector),
            false => FieldRef::parse_list(node).map(Self::Fields),
        }
    }

    /// The key, and a stream that has its fields. A selector runs once, in the sender, and its result travels with the
    /// record, so that sender and receiver cannot disagree about a key.
    pub(super) fn plan(&self, stream: Stream, site: &Site<'_>, wiring: &mut Wiring) -> Result<(Stream, Key)> {
        match self {
            Self::Fields(fields) => {
                let mut key = Key::default();
                for field in fields {
                    let (path, field) = field.resolve(site, Demand::Any)?;
                    key.paths.push(path);
                    key.schema.fields.push(field.clone());
                }
                Ok((stream, key))
            }
            Self::Selector(selector) => {
                let function = selector.bind(site)?;
                let (schema, kept) = (function.key_schema(), stream.visible);
                let paths = (kept..).take(schema.fields.len()).map(FieldPath::top).collect();
                Ok((append_results(stream, kept, function, None, wiring)?, Key { paths, schema }))
            }
        }
    }
}

impl Function {
    /// The key that it gives as a selector, by the names that users see. A single value is called `key`.
    pub(crate) fn key_schema(&self) -> Schema {
        let result = &self.signature.output;
        let name = |name| if result.bare { "key" } else { name };
        Schema::of(result.params.iter().map(|param| (name(param.name.as_str()), param.ty())))
    }
}
