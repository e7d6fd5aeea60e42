//! YAML, and so JSON, to nodes with places.
//!
//! This reads the parser's events and not serde's data model, which has lost how a scalar was written (`007`, `1.10`)
//! before the owner of an option can say what type it wants.

mod syntax;
mod variables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput};
use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Place, Report, Result};

pub(crate) use variables::Variables;

/// The most bytes of a job file, and of its text once aliases and variables are expanded.
const MAX_TEXT: usize = 16 << 20;
/// The most values, with aliases expanded.
const MAX_VALUES: usize = 1_000_000;
/// How deep lists and mappings may nest. It bounds every recursion over nodes.
const MAX_DEPTH: usize = 64;

/// Reads the one document of a job file, with its variables filled in.
pub(crate) fn read(text: &str, file: &str, variables: Variables<'_>) -> Result<Node> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let start = Place { file: file.into(), line: 1, column: 1 };
    if text.len() > MAX_TEXT {
        return Err(too_large(&start));
    }
    let (parser, file) = (Parser::new_from_str(text), start.file.clone());
    let mut reader = Reader { parser, text, file, variables, anchors: HashMap::new(), used: Extent::default() };
    let mut document = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (event, place) if event.is_node() => {
                let node = reader.node(event, place, 0, Role::Value)?;
                if !node.is_null() && document.is_some() {
                    return Err(node.error("a second document starts here").help("keep one job in each file"));
                }
                document = document.or(Some(node).filter(|node| !node.is_null()));
            }
            _ => {}
        }
    }
    document.ok_or_else(|| {
        Report::invalid("the job file is empty")
            .at(start)
            .help("list the job's steps under `steps`, from source to sink")
    })
}

/// What a node stands as. Variables are not filled into keys, so that a value can never add one.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Key,
    Value,
}

/// How much room nodes take.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: usize,
    text: usize,
    depth: usize,
}

impl Extent {
    fn of(node: &Node) -> Self {
        let around = |outer: Self, child: &Node| {
            let inner = Self::of(child);
            let depth = outer.depth.max(inner.depth + 1);
            Self { values: outer.values + inner.values, text: outer.text + inner.text, depth }
        };
        let alone = Self { values: 1, text: 0, depth: 0 };
        match &node.tree {
            Tree::Scalar(Scalar { text, style: Style::Filled(written) }) => {
                Self { text: text.len() + written.len(), ..alone }
            }
            Tree::Scalar(scalar) => Self { text: scalar.text.len(), ..alone },
            Tree::List(items) => items.iter().fold(alone, around),
            Tree::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).fold(alone, around),
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: Arc<str>,
    variables: Variables<'a>,
    anchors: HashMap<usize, (Node, Extent)>,
    used: Extent,
}

impl<'a> Reader<'a> {
    fn place(&self, marker: &Marker) -> Place {
        Place { file: self.file.clone(), line: marker.line() as u64, column: marker.col() as u64 + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Place)> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, self.place(&span.start))),
            Some(Err(error)) => Err(syntax::report(&error, self.text).at(self.place(error.marker()))),
            None => Err(Report::internal("the YAML parser stopped early")),
        }
    }

    /// The next node of a list or mapping, or `None` at its end.
    fn child(&mut self, depth: usize, role: Role) -> Result<Option<Node>> {
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => return Ok(None),
                (event, place) if event.is_node() => return self.node(event, place, depth + 1, role).map(Some),
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event<'a>, place: Place, depth: usize, role: Role) -> Result<Node> {
        self.spend(Extent { values: 1, ..Extent::default() }, depth, &place)?;
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) {
            let report = Report::invalid("a job file takes no YAML tags").at(place);
            return Err(report.help("remove the tag, or put text that starts with `!` in quotes"));
        }
        let tree = if let Some((text, style)) = event.scalar() {
            let plain = matches!(style, ScalarStyle::Plain { .. }) && event.tag().is_none();
            let mut scalar = Scalar { text: text.into(), style: if plain { Style::Plain } else { Style::Quoted } };
            if role == Role::Value {
                scalar = variables::fill(scalar, self.variables).map_err(|report| report.at(&place))?;
            }
            self.spend(Extent { text: scalar.text.len(), ..Extent::default() }, depth, &place)?;
            Tree::Scalar(scalar)
        } else if let Some(anchor) = event.alias_id() {
            self.alias(anchor, depth, &place)?
        } else if matches!(event, Event::SequenceStart { .. }) {
            Tree::List(std::iter::from_fn(|| self.child(depth, Role::Value).transpose()).collect::<Result<_>>()?)
        } else {
            self.mapping(depth)?
        };
        let node = Node { tree, place };
        if let Some(anchor) = event.anchor_id() {
            let extent = Extent::of(&node);
            self.spend(extent, depth, &node.place)?;
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize, place: &Place) -> Result<Tree> {
        let Some(&(_, extent)) = self.anchors.get(&anchor) else {
            let report = Report::invalid("this alias is inside the value that it stands for").at(place);
            return Err(report.help("move it out of that value"));
        };
        self.spend(extent, depth, place)?;
        Ok(self.anchors[&anchor].0.tree.clone())
    }

    fn mapping(&mut self, depth: usize) -> Result<Tree> {
        let mut lines = HashMap::new();
        let mut entries = Vec::new();
        while let Some(key) = self.child(depth, Role::Key)? {
            let Some(value) = self.child(depth, Role::Value)? else { break };
            if !matches!(&key.tree, Tree::Scalar(Scalar { style: Style::Plain | Style::Quoted, .. })) {
                let report = key.error(format!("a key must be a name, but this is {}", key.shown()));
                return Err(report.help("write `name: value`; a variable is written `\"${NAME}\"`"));
            }
            if let Some(first) = lines.insert(key.key().to_owned(), key.place.line) {
                let report = key.error(format!("the key `{}` is given twice", key.key()));
                let report = report.detail(format!("the first is on line {first}"));
                return Err(report.help("remove one of them; if a new step starts here, put `- ` before it"));
            }
            entries.push((key, value));
        }
        merge(entries).map(Tree::Map)
    }

    /// Counts a node against the limits before it is made.
    fn spend(&mut self, extent: Extent, depth: usize, place: &Place) -> Result<()> {
        self.used.values += extent.values;
        self.used.text += extent.text;
        if depth + extent.depth > MAX_DEPTH {
            return Err(too_deep().at(place));
        }
        if self.used.values > MAX_VALUES || self.used.text > MAX_TEXT {
            return Err(too_large(place));
        }
        Ok(())
    }
}

/// Replaces `<<` by the entries of the mappings that it names. A mapping's own keys win, then earlier mappings'.
fn merge(mut entries: Vec<(Node, Node)>) -> Result<Vec<(Node, Node)>> {
    let is_merge = |key: &Node| matches!(&key.tree, Tree::Scalar(Scalar { text, style: Style::Plain }) if text == "<<");
    let Some(at) = entries.iter().position(|(key, _)| is_merge(key)) else { return Ok(entries) };
    let (_, sources) = entries.remove(at);
    let mut taken: HashSet<_> = entries.iter().map(|(key, _)| key.key()).collect();
    let mut merged = Vec::new();
    for source in sources.one_or_more() {
        let offered = source.entries().map_err(|_| source.expected("a mapping to merge", "`<<: *defaults`"))?;
        merged.extend(offered.iter().filter(|(key, _)| taken.insert(key.key())).cloned());
    }
    entries.splice(at..at, merged);
    Ok(entries)
}

fn too_deep() -> Report {
    Report::invalid(format!("lists and mappings nest more than {MAX_DEPTH} deep"))
        .help("flatten the value, or give it as JSON text in quotes")
}

fn too_large(place: &Place) -> Report {
    let limit = weir_options::show_size(MAX_TEXT as u64);
    Report::invalid("the job file is too large")
        .at(place)
        .detail(format!("with its aliases and variables expanded, it may hold {limit} and {MAX_VALUES} values"))
        .help("move records into a file that a `file` source reads, or use fewer aliases")
}
