//! `window`: which windows a record is in, and which time they go by.

use weir_options::{Node, Table};
use weir_record::{FieldPath, Kind, Report, Result, Type};

use super::{not_negative, positive, signed};
use crate::function::{FunctionRef, Scope};
use crate::grouping::Windowing;
use crate::routing::append_results;
use crate::site::{Demand, FieldRef, Site};
use crate::wiring::{Stream, Wiring};
use crate::{Domain, Gap, Window};

/// Each kind of window, and the other keys that mean something for it.
const KINDS: [(&str, &[&str]); 4] = [
    ("tumbling", &["offset", "time", "allowed_lateness"]),
    ("sliding", &["slide", "offset", "time", "allowed_lateness"]),
    ("session", &["time", "allowed_lateness"]),
    ("count", &["slide"]),
];
const KEYS: [&str; 8] = ["tumbling", "sliding", "session", "count", "slide", "offset", "time", "allowed_lateness"];
const DOMAINS: [(&str, Domain); 2] = [("event", Domain::Event), ("processing", Domain::Processing)];

/// Far more records than a window will see, and few enough that no sum of counts overflows.
const MAX_COUNT: i64 = 1_000_000_000_000;
/// The most sliding windows that one record may be in.
const MAX_WINDOWS_PER_RECORD: i64 = 10_000;

/// A `window` as it is written.
pub(crate) struct WindowSpec {
    pub(crate) node: Node,
    extent: Extent,
    domain: Domain,
    pub(crate) allowed_lateness: i64,
}

enum Extent {
    /// One that the text alone settles.
    Fixed(Window),
    GapField(FieldRef),
    GapFunction(FunctionRef),
}

impl WindowSpec {
    pub(crate) fn parse(node: &Node, scope: &Scope<'_>) -> Result<Self> {
        let table =
            node.table("a window", &KEYS).map_err(|report| if node.is_map() { report } else { no_kind(node) })?;
        let (kind, value) = read_kind(node)?;
        let offset = table.optional("offset", signed)?.unwrap_or(0);
        let extent = match kind {
            "tumbling" => positive(value).map(|size| Extent::Fixed(Window::Sliding { size, slide: size, offset }))?,
            "sliding" => {
                let (size, slide) = read_sliding(value, table.require("slide", "1m")?, positive)?;
                Extent::Fixed(Window::Sliding { size, slide, offset })
            }
            "session" => read_gap(value, scope)?,
            _ => {
                let count = |node: &Node| node.integer_in(1, MAX_COUNT);
                let (size, slide) = read_sliding(value, table.get("slide").unwrap_or(value), count)?;
                Extent::Fixed(Window::Count { size, slide })
            }
        };
        let domain = table.optional("time", |node| node.choice("kind of time", &DOMAINS))?.unwrap_or(Domain::Event);
        Ok(Self { node: node.clone(), extent, domain, allowed_lateness: read_lateness(&table, domain)? })
    }

    /// Refuses the windows that two inputs cannot share.
    pub(crate) fn check_joinable(&self) -> Result<()> {
        let (message, help) = match self.extent {
            Extent::Fixed(Window::Count { .. }) => {
                ("a join takes no count window", "use one such as `{ tumbling: 1m }`")
            }
            Extent::GapFunction(_) => (
                "a join cannot take its gap from a function",
                "have a `map` add the gap to both inputs, and write `session: { field: gap_ms }`",
            ),
            Extent::Fixed(_) | Extent::GapField(_) => return Ok(()),
        };
        Err(self.node.error(message).help(help))
    }

    /// Checks it against the step's input, and a join's `right` one. A gap function is put in front of `stream`.
    pub(crate) fn plan(
        &self,
        stream: &mut Stream,
        site: &Site<'_>,
        right: Option<&Site<'_>>,
        wiring: &mut Wiring,
    ) -> Result<Windowing> {
        let sides = [site, right.unwrap_or(site)];
        if self.domain == Domain::Event && !matches!(self.extent, Extent::Fixed(Window::Count { .. })) {
            let otherwise = "; or go by the clock, with `time: processing` in the window";
            sides.iter().try_for_each(|site| site.require_time(&self.node, otherwise))?;
        }
        let window = match &self.extent {
            Extent::Fixed(window) => window.clone(),
            Extent::GapField(field) => {
                let [left, right] = sides.map(|site| field.resolve(site, Demand::Integer));
                Window::Session(Gap::Field([left?.0, right?.0]))
            }
            Extent::GapFunction(reference) => {
                let function = reference.bind(site)?;
                let gap = function.signature.output.as_param("gap").ty();
                if !matches!(gap, Type::Int32 | Type::Int64) {
                    let report = reference.error(&format!("returns `{gap}`, which is no session gap"));
                    return Err(report.help("have it return milliseconds, as a single `int32` or `int64`"));
                }
                let column = stream.columns.fields.len();
                *stream = append_results(std::mem::take(stream), column, function, None, wiring)?;
                Window::Session(Gap::Field([column; 2].map(FieldPath::top)))
            }
        };
        Ok(Windowing { window, domain: self.domain, allowed_lateness: self.allowed_lateness })
    }
}

fn no_kind(node: &Node) -> Report {
    let examples = "`{ tumbling: 1m }`, `{ sliding: 10m, slide: 1m }`, `{ session: 5m }` or `{ count: 100 }`";
    node.error("this window does not say of what kind it is").help(format!("write it like {examples}"))
}

/// The one kind that a window names, and its value.
fn read_kind(node: &Node) -> Result<(&'static str, &Node)> {
    let entries = node.entries()?;
    let kind_of = |key: &Node| KINDS.iter().find(|(kind, _)| *kind == key.key());
    let found = entries.iter().find_map(|(key, value)| Some((kind_of(key)?, value)));
    let (&(kind, others), value) = found.ok_or_else(|| no_kind(node))?;
    match entries.iter().map(|(key, _)| key).find(|key| key.key() != kind && !others.contains(&key.key())) {
        Some(key) => {
            let help = match (kind, key.key()) {
                ("tumbling", "slide") => "remove it, or write `sliding` in place of `tumbling`".into(),
                _ => format!("remove it; `{kind}` goes with `{}`", others.join("`, `")),
            };
            Err(key.error(format!("a {kind} window takes no `{}`", key.key())).help(help))
        }
        None => Ok((kind, value)),
    }
}

/// A size and a slide, both above zero by `read`.
fn read_sliding(size: &Node, slide: &Node, read: impl Fn(&Node) -> Result<i64>) -> Result<(i64, i64)> {
    let (length, step) = (read(size)?, read(slide)?);
    if (length - 1) / step >= MAX_WINDOWS_PER_RECORD {
        return Err(slide
            .error(format!("this would put each record in more than {MAX_WINDOWS_PER_RECORD} windows"))
            .help(format!("make `slide` at least 1/{MAX_WINDOWS_PER_RECORD} of the window's size")));
    }
    Ok((length, step))
}

fn read_gap(node: &Node, scope: &Scope<'_>) -> Result<Extent> {
    if !node.is_map() {
        return Ok(Extent::Fixed(Window::Session(Gap::Fixed(positive(node)?))));
    }
    if node.peek("function").is_some() {
        return FunctionRef::parse(node, Kind::Key, scope).map(Extent::GapFunction);
    }
    let table = node.table("a session's gap", &["field", "function"])?;
    FieldRef::parse(table.require("field", "gap_ms")?).map(Extent::GapField)
}

fn read_lateness(table: &Table<'_>, domain: Domain) -> Result<i64> {
    match table.get("allowed_lateness") {
        Some(node) if domain == Domain::Processing => Err(node
            .error("no record is late by the clock, so this window takes no `allowed_lateness`")
            .help("remove it, or remove `time: processing`")),
        Some(node) => not_negative(node),
        None => Ok(0),
    }
}
