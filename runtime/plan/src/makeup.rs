//! What a job is made of, so that a run which resumes can name what has changed.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use weir_options::{Node, Scalar, Style, Tree};

/// A digest for each part of a job, under a name such as "step `totals`". Those of secrets must not be stored unsalted.
pub type Makeup = BTreeMap<String, String>;

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The digest of a value as it is written, whatever its layout, comments and variables' values.
pub(crate) fn digest_written(node: &Node) -> String {
    fn write(node: &Node, out: &mut String) {
        match &node.tree {
            Tree::Scalar(Scalar { style: Style::Filled(text), .. } | Scalar { text, .. }) => {
                *out += &format!("{}:{text}", text.len());
            }
            Tree::List(items) => {
                *out += &format!("{}[", items.len());
                items.iter().for_each(|item| write(item, out));
            }
            Tree::Map(entries) => {
                *out += &format!("{}{{", entries.len());
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|node| write(node, out));
            }
        }
    }
    let mut text = String::new();
    write(node, &mut text);
    digest(text)
}
