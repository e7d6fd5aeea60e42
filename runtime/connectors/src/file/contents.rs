//! What differs between stored files of rows and of columns: finding their schema and their splits, and opening those.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
#[cfg(feature = "parquet")]
use weir_formats::parquet::ParquetDecoding;
use weir_formats::{Decoding, FileFormat};
use weir_options::Table;
use weir_record::{Report, Result, Schema};

use super::input::Input;
use super::listing::{Files, Location};
#[cfg(feature = "parquet")]
use super::parquet::ParquetFiles;
use super::reader::{FileReader, Stretch};
use crate::{Position, ReadContext, SplitReader};

/// The most splits that `split_size` may add.
const MAX_CUTS: u64 = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Contents {
    Rows(Arc<Decoding>),
    #[cfg(feature = "parquet")]
    Parquet(Arc<ParquetFiles>),
}

/// What is found by looking into a source's files.
pub(super) struct Survey {
    pub contents: Contents,
    pub stretches: Vec<Stretch>,
    pub notes: Vec<String>,
}

impl Contents {
    /// `size` is the `split_size`.
    pub fn survey(
        table: &Table<'_>,
        format: FileFormat,
        location: &Location,
        inputs: &[Arc<Input>],
        size: Option<u64>,
    ) -> Result<Survey> {
        match format {
            FileFormat::Rows(format) => {
                let mut decoding = Decoding::parse(table, format)?;
                let mut notes = decoding.sample(inputs.len(), |at, decoding| Ok(inputs[at].open(decoding)?.framer))?;
                let stretches = cut(inputs, size.unwrap_or(u64::MAX), &decoding, &mut notes)?;
                Ok(Survey { contents: Self::Rows(decoding.into()), stretches, notes })
            }
            #[cfg(feature = "parquet")]
            FileFormat::Parquet => {
                let (files, stretches) = ParquetFiles::new(ParquetDecoding::parse(table)?, location, inputs, size)?;
                Ok(Survey { contents: Self::Parquet(files.into()), stretches, notes: Vec::new() })
            }
            #[cfg(not(feature = "parquet"))]
            FileFormat::Parquet => Err(Report::without_feature("parquet")),
        }
    }

    pub fn schema(&self) -> &Schema {
        match self {
            Self::Rows(decoding) => decoding.schema(),
            #[cfg(feature = "parquet")]
            Self::Parquet(files) => files.decoding.schema(),
        }
    }

    pub fn open(
        &self,
        input: &Arc<Input>,
        stretch: &Stretch,
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Box<dyn SplitReader>> {
        match self {
            Self::Rows(decoding) => Ok(Box::new(FileReader::open(input, stretch, decoding, context, from)?)),
            #[cfg(feature = "parquet")]
            Self::Parquet(files) => files.open(input, stretch, context, from),
        }
    }
}

/// The format that the files' extensions agree on.
pub(super) fn common_format(path: &Path, files: &Files) -> Result<FileFormat> {
    let unknown = |message: String| Report::invalid(message).help("set `format` to `json`, `csv`, `text` or `parquet`");
    let of = |(file, _): &(PathBuf, _)| {
        FileFormat::of_file(file)
            .ok_or_else(|| unknown(format!("the name of `{}` does not tell its format", file.display())))
    };
    let first =
        files.first().ok_or_else(|| unknown(format!("`{}` has no file to tell the format by", path.display())))?;
    let format = of(first)?;
    for file in files {
        if of(file)? != format {
            let message = format!("`{}` and `{}` differ in format", first.0.display(), file.0.display());
            return Err(Report::invalid(message).help("choose files with a pattern such as `*.csv`, or set `format`"));
        }
    }
    Ok(format)
}

/// Cuts each file that can be into stretches of `size` bytes.
fn cut(inputs: &[Arc<Input>], size: u64, decoding: &Decoding, notes: &mut Vec<String>) -> Result<Vec<Stretch>> {
    if inputs.iter().map(|input| input.size / size).sum::<u64>() > MAX_CUTS {
        let message = format!("`split_size` would make more than {MAX_CUTS} splits");
        return Err(Report::invalid(message).help("raise it; `64MiB` suits most files"));
    }
    let (mut stretches, mut uncut) = (Vec::new(), None);
    for (at, input) in inputs.iter().enumerate() {
        let opened = (input.size > size).then(|| input.open(decoding)).transpose()?;
        let count = match opened.map(|opened| opened.text_start.filter(|_| opened.framer.can_split())) {
            Some(Some(text_start)) => (input.size - text_start).div_ceil(size).max(1),
            Some(None) => {
                uncut.get_or_insert(input.name());
                1
            }
            None => 1,
        };
        let stop = |next: u64| (next < count).then(|| next * size);
        stretches.extend((0..count).map(|piece| Stretch { input: at, start: piece * size, stop: stop(piece + 1) }));
    }
    let why = "`split_size` cuts only plain UTF-8 files of CSV, text or JSON lines";
    notes.extend(uncut.map(|name| format!("`{name}` stays one split: {why}")));
    Ok(stretches)
}
