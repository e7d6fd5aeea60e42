//! The `file` source and sink.

mod ahead;
mod contents;
mod encoding;
mod folders;
mod input;
mod listing;
#[cfg(feature = "parquet")]
mod parquet;
mod parts;
mod pipe;
mod reader;
mod remote_listing;
mod resuming;
mod shelf;
mod sink;
mod source;
mod stamp;
mod watch;
mod writer;

use std::path::{Path, PathBuf};

use weir_options::Node;
use weir_record::Result;

pub(crate) use parts::{publish_part, unwritable};
pub use sink::FileSink;
pub use source::FileSource;
pub use stamp::Stamp;

/// A `path` option, which starts at `base` unless it is absolute or a URL.
fn path_option(node: &Node, base: &Path) -> Result<PathBuf> {
    let path = weir_storage::files::resolve(base, node.path(Path::new(""))?);
    let help = "use a path on this machine, or an `s3://` or `hdfs://` URL";
    match node.text()?.split_once("://") {
        Some((scheme, _)) if !weir_storage::files::is_url(&path) && scheme.chars().all(char::is_alphanumeric) => {
            Err(node.error("expected a path, but found a URL").help(help))
        }
        _ => Ok(path),
    }
}
