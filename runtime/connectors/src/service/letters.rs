//! The dead letters of records that a service has refused.
//!
//! Those of a transaction are durable under a hidden name before it commits, and are published after. The name has the
//! progress that it would commit, so whoever takes over the lane can tell which of the two came about.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_formats::{Encoder, Format, record_to_json};
use weir_record::{Batch, Result, Schema, Type, Value};
use weir_storage::files::{self, make_folder, names_from, sync_folder};

use super::Refusal;
use crate::Fence;
use crate::file::{publish_part, unwritable};

/// The columns of a dead letter.
pub fn error_columns() -> Schema {
    let texts = ["step", "error", "record", "position"].map(|name| (name, Type::String));
    Schema::of(texts.into_iter().chain([("raw", Type::Bytes)]))
}

/// What `on_error: dead_letter` comes to for a sink.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letters {
    /// The step's name.
    pub step: String,
    /// Where they go.
    pub folder: PathBuf,
    /// What that must stay within.
    pub fence: Fence,
    /// So many refusals in a row fail the job.
    pub max_errors: u64,
}

/// A hidden file of letters.
pub(super) struct Held {
    name: String,
    /// The progress of its transaction.
    pub progress: u64,
}

fn prefix(lane: &str) -> String {
    format!(".part-refused.{lane}.")
}

impl Letters {
    fn in_folder<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
        self.fence.check(&self.folder)?;
        work().map_err(|error| unwritable(&self.folder, &error))
    }

    pub(super) fn hold(&self, lane: &str, progress: u64, records: (&Schema, &Batch), all: &[Refusal]) -> Result<Held> {
        let entry = |Refusal { row, why }: &Refusal| {
            let texts = [self.step.clone(), why.clone(), record_to_json(records.0, records.1, *row)];
            Vec::from_iter(texts.into_iter().map(Value::Text).chain([Value::Null, Value::Null]))
        };
        let (entries, mut lines) = (Batch::from_rows(&error_columns(), &Vec::from_iter(all.iter().map(entry))), vec![]);
        Encoder::new(Format::Json, &error_columns()).encode(&entries, "", &mut lines);
        let name = format!("{}{progress}.{:016x}", prefix(lane), fastrand::u64(..));
        self.in_folder(|| make_folder(&self.folder).and_then(|()| files::write_new(&self.folder, &name, &lines)))?;
        Ok(Held { name, progress })
    }

    /// What transactions of the lane have left hidden.
    pub(super) fn held(&self, lane: &str) -> Result<Vec<Held>> {
        let parse = |name: String| {
            let progress = name.strip_prefix(&prefix(lane))?.split_once('.')?.0.parse().ok()?;
            Some(Held { name, progress })
        };
        Ok(self.in_folder(|| names_from(&self.folder, &prefix(lane)))?.into_iter().filter_map(parse).collect())
    }

    pub(super) fn publish(&self, held: Held) -> Result<()> {
        self.in_folder(|| publish_part(&self.folder, held.name, Format::Json.extension(), held.progress))
    }

    /// It must be durable, or a later transaction could make the file look committed.
    pub(super) fn discard(&self, held: Held) -> Result<()> {
        let path = self.folder.join(held.name);
        self.in_folder(|| files::remove(&path).and_then(|()| sync_folder(&self.folder)))
    }
}
