//! A function's `config`, checked against the shape that the function declares.
//!
//! Any value here may be a secret, so messages name its key and never show it.

use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Declared, Param, Report, Result, Shape, Value};

/// A value for each field of `shape`. `function` is the function's name in the job file.
pub(crate) fn read(config: Option<&Node>, shape: &Shape, function: &Node) -> Result<Vec<Value>> {
    let reader = Reader { function: function.key() };
    let config = config.filter(|node| !node.is_null());
    let required = || shape.params.iter().filter(|param| !param.optional);
    match (config, &shape.params[..]) {
        (None, _) if required().next().is_none() => Ok(vec![Value::Null; shape.params.len()]),
        (None, _) => {
            let fields = required().map(|param| match shape.bare {
                true => param.ty().to_string(),
                false => format!("{}: {}", param.name, param.ty()),
            });
            let fields = fields.collect::<Vec<_>>().join(", ");
            let example = if shape.bare { fields } else { format!("{{ {fields} }}") };
            let report = function.error(format!("function `{}` needs a `config`", reader.function));
            let form = format!("{{ function: {}, config: {example} }}", reader.function);
            Err(report.help(format!("write `{form}`, with values in place of the types")))
        }
        (Some(node), []) if node.entries().is_ok_and(<[_]>::is_empty) => Ok(Vec::new()),
        (Some(node), []) => {
            Err(node.error(format!("function `{}` takes no `config`", reader.function)).help("remove it"))
        }
        (Some(node), [param]) if shape.bare => Ok(vec![reader.value(node, param, "config")?]),
        (Some(node), params) if node.is_map() => reader.fields(node, params, "config"),
        (Some(node), _) => Err(reader.wrong_type(node, "config", &shape.schema())),
    }
}

/// A shorter value is hardly a secret, and hiding it would garble messages.
const SHORTEST_SECRET: usize = 6;

/// Messages are cut at some length, so a long value is also hidden piece by piece.
const PIECE: usize = 32;

/// A value, and the parts in which a log may have it.
fn with_parts(secret: &str) -> Vec<String> {
    let lines = secret.lines().map(str::trim);
    let long =
        Vec::from_iter(lines.clone().filter(|line| line.len() > 4 * PIECE).map(|line| Vec::from_iter(line.chars())));
    let pieces = long.iter().flat_map(|line| line.chunks(PIECE)).map(String::from_iter);
    let mut all = Vec::from_iter([secret].into_iter().chain(lines).map(String::from).chain(pieces));
    all.retain(|part| part.len() >= SHORTEST_SECRET);
    all.dedup();
    all
}

/// The values in a config that came from variables.
pub(crate) fn secrets(config: &Node) -> Vec<String> {
    match &config.tree {
        Tree::Scalar(Scalar { text, style: Style::Filled(_) }) => with_parts(text),
        Tree::Scalar(_) => Vec::new(),
        Tree::List(items) => items.iter().flat_map(secrets).collect(),
        Tree::Map(entries) => entries.iter().flat_map(|(_, value)| secrets(value)).collect(),
    }
}

struct Reader<'a> {
    function: &'a str,
}

impl Reader<'_> {
    fn value(&self, node: &Node, param: &Param, path: &str) -> Result<Value> {
        let wrong_type = || self.wrong_type(node, path, &param.ty());
        match &param.declared {
            _ if node.is_null() && param.optional => Ok(Value::Null),
            _ if node.is_null() => Err(node
                .error(format!("`{path}` of function `{}` cannot be null", self.function))
                .help(format!("give it a value of type `{}`", param.ty()))),
            Declared::Scalar(ty) => {
                weir_formats::literal(node, ty).ok().filter(|value| *value != Value::Null).ok_or_else(wrong_type)
            }
            Declared::List(item) => {
                let items = node.list().map_err(|_| wrong_type())?.iter().enumerate();
                let items = items.map(|(at, node)| self.value(node, item, &format!("{path}[{at}]")));
                items.collect::<Result<_>>().map(Value::List)
            }
            Declared::Struct(params) if node.is_map() => self.fields(node, params, path).map(Value::Struct),
            Declared::Struct(_) => Err(wrong_type()),
        }
    }

    fn fields(&self, node: &Node, params: &[Param], path: &str) -> Result<Vec<Value>> {
        let what = format!("`{path}` of function `{}`", self.function);
        let table = node.table(&what, &params.iter().map(|param| param.name.as_str()).collect::<Vec<_>>())?;
        let field = |param: &Param| match table.get(&param.name) {
            Some(value) => self.value(value, param, &format!("{path}.{}", param.name)),
            None if param.optional => Ok(Value::Null),
            None => Err(node
                .error(format!("{what} needs `{}`", param.name))
                .help(format!("add it, with a value of type `{}`", param.ty()))),
        };
        params.iter().map(field).collect()
    }

    fn wrong_type(&self, node: &Node, path: &str, wanted: &dyn std::fmt::Display) -> Report {
        node.error(format!("`{path}` of function `{}` has the wrong type", self.function))
            .help(format!("give it a value of type `{wanted}`"))
    }
}
