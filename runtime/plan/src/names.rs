//! Names of jobs, steps and modules: checking those that users give, making the others, and suggesting near ones.

use std::collections::{HashMap, HashSet};

use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Result, nearest};

/// The most bytes of a name, well within what a file system allows a folder.
const MAX_NAME: usize = 100;

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

/// Whether a variable went into the node, so that messages must not show its text.
pub(crate) fn is_filled(node: &Node) -> bool {
    matches!(node.tree, Tree::Scalar(Scalar { style: Style::Filled(_), .. }))
}

/// A step's id or a module's alias. It has no dot, which would be ambiguous in `ID.errors` and `module.function`.
pub(crate) fn identifier(node: &Node, what: &str) -> Result<String> {
    match node.scalar() {
        _ if is_filled(node) => Err(node.error(format!("{what} cannot hold a variable")).help("write it out")),
        Some(text) if (1..=MAX_NAME).contains(&text.len()) && text.chars().all(is_plain) => Ok(text.into()),
        _ => Err(node
            .error(format!("{} cannot be {what}", node.shown()))
            .help(format!("use ASCII letters, digits, `-` and `_`, at most {MAX_NAME} bytes of them"))),
    }
}

/// Whether a text can be a job's name, and so a folder's.
pub fn is_job_name(text: &str) -> bool {
    text.len() <= MAX_NAME && text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || c == '.')
}

/// A job's name, which also names its folder.
pub(crate) fn job_name(node: &Node) -> Result<String> {
    node.scalar().filter(|text| is_job_name(text)).map(String::from).ok_or_else(|| {
        node.error(format!("{} cannot be a job's name", node.shown()))
            .help(format!("use ASCII letters, digits, `-`, `_` and `.` (not first), at most {MAX_NAME} bytes of them"))
    })
}

/// The words of `text` joined by `-`, which is safe as a folder's name; `None` if it has none.
pub fn folder_name(text: &str) -> Option<String> {
    let words: Vec<_> = text.split(|c| !is_plain(c) || c == '-').filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-");
    name.truncate(name.floor_char_boundary(MAX_NAME));
    (!name.is_empty()).then_some(name)
}

/// A remedy for an unknown name: the nearest of the `known` ones, or else `otherwise`.
pub(crate) fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(name, known).map_or_else(|| otherwise.into(), |near| format!("did you mean `{near}`?"))
}

/// Hands out names that differ from each other and from those that it starts with.
pub(crate) struct Unique {
    taken: HashSet<String>,
    /// The last number tried for each wish, so that a thousand like steps do not each count from the start.
    numbers: HashMap<String, usize>,
}

impl Unique {
    pub(crate) fn beside<'a>(taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: taken.into_iter().map(String::from).collect(), numbers: HashMap::new() }
    }

    /// `wish` if it is free, and otherwise `wish` with `separator` and a number.
    pub(crate) fn claim(&mut self, wish: &str, separator: &str) -> String {
        let mut name = wish.to_owned();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(wish.into()).or_insert(1);
            *number += 1;
            name = format!("{wish}{separator}{number}");
        }
        name
    }
}
