//! The parts of the job-file format that this version does not have. They are refused by name, so that they do not
//! pass for misspellings.

use weir_options::{Node, Table};
use weir_record::Result;

/// Each key of a function, with what to do without it.
const UPCOMING: [(&str, &str); 2] = [
    ("allow", "remove it, and pass the function what it needs in `config`"),
    ("concurrency", "remove it, and raise the step's `parallelism`"),
];

/// As [`Node::table`] for a function, but a key that this version lacks is refused as such.
pub(crate) fn table<'a>(node: &'a Node, what: &'a str, known: &[&str]) -> Result<Table<'a>> {
    for (key, _) in node.entries()? {
        if let Some((name, help)) = UPCOMING.iter().find(|(name, _)| *name == key.key()) {
            return Err(key.error(format!("`{name}` is not available in this version")).help(*help));
        }
    }
    node.table(what, known)
}
