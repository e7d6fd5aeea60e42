//! The `function` source: a user's function, which is asked again and again for the records after its last position.

mod reader;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_record::{Batch, Function, Report, Result, Schema, Signature};

use self::reader::Reader;
use crate::stored::load;
use crate::{Bookmarks, Position, ReadContext, Source, Split, SplitReader};

/// Opens an instance for one split of so many. Its errors follow the function's name.
pub type OpenFunction = Arc<dyn Fn(usize, usize) -> Result<Box<dyn Function>> + Send + Sync>;

/// Each split is an instance of the function, which takes its share by its subtask's number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionSource {
    name: String,
    schema: Schema,
    position: Schema,
    position_type: String,
    splits: usize,
}

/// What a position holds.
#[derive(Clone, Serialize, Deserialize)]
struct Place {
    splits: usize,
    ty: String,
    /// The function's own position as Arrow IPC: empty at the start.
    value: Vec<u8>,
    /// A checkpoint may come between the last records and the end, which then have no position.
    has_ended: bool,
}

impl FunctionSource {
    /// `name` is the function's in the job file, and `parallelism` the step's own.
    pub fn new(name: &str, function: &Signature, parallelism: Option<usize>) -> Self {
        let (schema, position_type) = (function.output.schema(), function.input.as_param("").ty().to_string());
        Self {
            name: name.into(),
            schema,
            position: function.input.schema(),
            position_type,
            splits: parallelism.unwrap_or(1),
        }
    }

    /// Keeps the splits that it had, whatever its parallelism is now, since a position holds only for its share.
    pub(crate) fn resume(&mut self, bookmarks: &Bookmarks) -> Result<()> {
        for bookmark in bookmarks.values() {
            let Place { splits, ty, .. } = load(&bookmark.position.0)?;
            if ty != self.position_type {
                let message = format!("its position was of type `{ty}`, and is now `{}`", self.position_type);
                return Err(
                    Report::invalid(message).help("change it back, or pass `--drop-state STEP` to start it over")
                );
            }
            self.splits = splits.max(1);
        }
        Ok(())
    }
}

impl Source for FunctionSource {
    fn describe(&self) -> String {
        format!("function {}", self.name)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn can_reject(&self) -> bool {
        false
    }

    fn splits(&self) -> Vec<Split> {
        (0..self.splits).map(|split| Split { name: format!("function {split}"), size: None }).collect()
    }

    fn open(&self, split: usize, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let start =
            || Ok(Place { splits: self.splits, ty: self.position_type.clone(), value: Vec::new(), has_ended: false });
        let place = from.map_or_else(start, |from| load(&from.0))?;
        let position = match &place.value[..] {
            [] => Batch::from_rows(&self.position, &[]),
            bytes => Batch::from_ipc(bytes).ok_or_else(|| Report::internal("a position is no batch"))?,
        };
        Ok(Box::new(Reader::start(self, split, context, place, position)?))
    }
}
