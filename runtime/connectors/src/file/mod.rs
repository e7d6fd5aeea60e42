//! The `file` source and sink.

mod ahead;
mod input;
mod listing;
mod parts;
mod pipe;
mod reader;
mod resuming;
mod sink;
mod source;
mod stamp;
mod watch;
mod writer;

use std::path::{Path, PathBuf};

use weir_options::Node;
use weir_record::Result;

use crate::config::not_available;

pub(crate) use parts::{publish_part, unwritable};
pub use sink::FileSink;
pub use source::FileSource;

/// A `path` option, which starts at `base` unless it is absolute.
fn local_path(node: &Node, base: &Path) -> Result<PathBuf> {
    let path = node.path(base)?;
    let help = "use a path on this machine";
    match node.text()?.split_once("://") {
        Some((scheme @ ("s3" | "hdfs"), _)) => Err(not_available(node, &format!("`{scheme}://`")).help(help)),
        Some((scheme, _)) if scheme.chars().all(char::is_alphanumeric) => {
            Err(node.error("expected a path, but found a URL").help(help))
        }
        _ => Ok(path),
    }
}
