//! `key_by` and `partition`: which subtask of a step gets each record.

mod key;
mod range;

use weir_options::{Node, Table};
use weir_record::{Kind, Place, Report, Result, Schema};

pub(crate) use self::key::KeySpec;
use self::range::Range;
use crate::function::{FunctionRef, Scope};
use crate::site::{FieldRef, Key, Site};
use crate::wiring::{Stream, Wiring};
use crate::{Column, Function, Operation, Route, names};

const PLAIN: [(&str, Route); 6] = [
    ("forward", Route::Forward),
    ("rebalance", Route::Rebalance),
    ("rescale", Route::Rescale),
    ("shuffle", Route::Shuffle),
    ("broadcast", Route::Broadcast),
    ("global", Route::Global),
];

/// The partitioners that are written as a mapping, each with its keys.
const MAPPED: [(&[&str], &str); 3] = [
    (&["hash"], "{ hash: [user] }"),
    (&["range", "bounds"], "{ range: amount }"),
    (&["custom", "key"], "{ custom: shop.by_region, key: [region] }"),
];

/// A step's `key_by` or `partition`.
pub(crate) enum Routing {
    Plain(Route, Place),
    Hash(KeySpec),
    Range(Range),
    Custom(Box<FunctionRef>, Option<KeySpec>),
}

/// The step that records are routed to.
pub(crate) struct Target {
    pub(crate) parallelism: usize,
    /// Whether its input is certain to end.
    pub(crate) bounded: bool,
}

/// A step's input, ready for the last hop.
pub(crate) struct Routed {
    pub(crate) stream: Stream,
    pub(crate) route: Option<Route>,
    pub(crate) key: Key,
}

impl Routing {
    pub(crate) fn parse(step: &Table<'_>, scope: &Scope<'_>) -> Result<Option<Self>> {
        match (step.get("key_by"), step.get("partition")) {
            (Some(_), Some(partition)) => Err(partition
                .error("a step cannot have both `key_by` and `partition`")
                .help("remove one; `key_by` already sends each key to one subtask")),
            (Some(key), None) => Ok(Some(Self::Hash(KeySpec::parse(key, scope)?))),
            (None, Some(partition)) => Self::parse_partition(partition, scope).map(Some),
            (None, None) => Ok(None),
        }
    }

    fn parse_partition(node: &Node, scope: &Scope<'_>) -> Result<Self> {
        if let Some((_, route)) = PLAIN.iter().find(|(name, _)| node.scalar() == Some(name)) {
            return Ok(Self::Plain(route.clone(), node.place.clone()));
        }
        let found = MAPPED.iter().find_map(|(keys, _)| Some((*keys, node.peek(keys[0])?)));
        let (keys, value) = found.ok_or_else(|| unknown_partitioner(node))?;
        let what = format!("a `{}` partition", keys[0]);
        let table = node.table(&what, keys)?;
        Ok(match keys[0] {
            "hash" => Self::Hash(KeySpec::parse(value, scope)?),
            "range" => Self::Range(Range::parse(FieldRef::parse(value)?, table.get("bounds"))?),
            _ => Self::Custom(
                FunctionRef::parse(value, Kind::Partition, scope)?.into(),
                table.optional("key", |key| KeySpec::parse(key, scope))?,
            ),
        })
    }

    /// Works out the route, and adds the nodes that must run ahead of it.
    pub(crate) fn plan(&self, stream: Stream, target: &Target, site: &Site<'_>, wiring: &mut Wiring) -> Result<Routed> {
        let (stream, route) = match self {
            Self::Hash(key) => {
                let (stream, key) = key.plan(stream, site, wiring)?;
                return Ok(Routed { stream, route: Some(Route::Hash(key.paths.clone())), key });
            }
            Self::Plain(route, place) => {
                let mut senders = stream.taps.iter().map(|tap| wiring.nodes[tap.node].parallelism);
                match senders.find(|&senders| *route == Route::Forward && senders != target.parallelism) {
                    Some(senders) => return Err(unequal_forward(senders, target, site).at(place)),
                    None => (stream, route.clone()),
                }
            }
            Self::Range(range) => range.plan(stream, target, site, wiring)?,
            Self::Custom(function, key) => {
                let (stream, function) = match key {
                    Some(key) => {
                        let (stream, key) = key.plan(stream, site, wiring)?;
                        let function = function.bind(&Site { input: &key.schema, from: "its `key`", ..*site })?;
                        (stream, Function { reads: Some(key.paths), ..function })
                    }
                    None => (stream, function.bind(site)?),
                };
                let kept = stream.visible;
                (append_results(stream, kept, function, Some(target.parallelism as u32), wiring)?, Route::Column(kept))
            }
        };
        Ok(Routed { stream, route: Some(route), key: Key::default() })
    }
}

/// Has each sender call `function`, and put its results after the first `kept` columns.
pub(crate) fn append_results(
    stream: Stream,
    kept: usize,
    function: Function,
    partitions: Option<u32>,
    wiring: &mut Wiring,
) -> Result<Stream> {
    let results = function.signature.output.schema().fields;
    let layout = (0..kept).map(Column::Kept).chain((0..results.len()).map(Column::Result)).collect();
    let mut columns = Schema { fields: stream.columns.fields[..kept].to_vec() };
    let mut taken = names::Unique::beside(columns.names());
    columns
        .fields
        .extend(Schema::of(results.into_iter().map(|field| (taken.claim(&field.name, "_"), field.ty))).fields);
    wiring.extend(stream, &Operation::Transform { function, layout, partitions }, columns)
}

fn unknown_partitioner(node: &Node) -> Report {
    let first_key = node.entries().ok().and_then(<[_]>::first).map(|(key, _)| key);
    let named = first_key.unwrap_or(node);
    let forms = || PLAIN.iter().map(|(name, _)| (*name, *name)).chain(MAPPED.map(|(keys, example)| (keys[0], example)));
    let near = weir_record::nearest(named.key(), forms().map(|(name, _)| name));
    let help = match forms().find(|(name, _)| near == Some(name)) {
        Some((_, form)) => format!("did you mean `partition: {form}`?"),
        None => format!("use one of `{}`", forms().map(|(_, form)| form).collect::<Vec<_>>().join("`, `")),
    };
    named.error(format!("expected a partitioner, but found {}", named.shown())).help(help)
}

fn unequal_forward(senders: usize, target: &Target, site: &Site<'_>) -> Report {
    Report::invalid("`forward` needs the same parallelism on both sides")
        .detail(format!("step `{}` has {}, but its input has {senders}", site.step, target.parallelism))
        .help(format!("give this step `parallelism: {senders}`, or use `rebalance` or `rescale`"))
}
