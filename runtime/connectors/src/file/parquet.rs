//! Parquet files as splits. A split is one row group, or several in a row.
//!
//! Its [`Stretch`] counts the bytes of the row groups before it, and its [`Place`] the rows that it has given.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use weir_formats::parquet::{Footer, Group, Label, ParquetDecoding, ParquetReader, Ranges};
use weir_formats::{Cursor, unreadable_input};
use weir_record::Result;
use weir_storage::files::{self, OpenFile};

use super::folders::{NULL, is_level};
use super::input::Input;
use super::listing::Location;
use super::reader::{Place, Stretch};
use super::stamp::Stamp;
use crate::numbering::Numbering;
use crate::stored::{load, store};
use crate::threads::lock;
use crate::{Position, Read, ReadContext, SplitReader};

/// Without a `split_size`, a file has at most about so many splits, since each has its entry in every checkpoint.
const MOST_SPLITS: u64 = 256;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ParquetFiles {
    pub decoding: ParquetDecoding,
    location: Location,
    /// The footer that was read last. The splits of one file mostly follow each other.
    #[serde(skip)]
    last: Mutex<Option<(PathBuf, Stamp, Arc<Footer>)>>,
}

struct Stored(OpenFile, u64);

impl Ranges for Stored {
    fn size(&self) -> u64 {
        self.1
    }

    fn worth_reading(&self) -> u64 {
        if matches!(self.0, OpenFile::Local(_)) { 16 << 10 } else { 4 << 20 }
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.0.fetch_range(range)
    }
}

fn open(input: &Input) -> Result<Stored> {
    let opened = OpenFile::open(&input.path, &input.fence).and_then(|file| Ok((file.facts()?.size, file)));
    opened.map(|(size, file)| Stored(file, size)).map_err(|error| unreadable_input(&input.name(), &error))
}

/// Where each row group starts, if they had nothing between them.
fn starts(groups: &[Group]) -> impl Iterator<Item = u64> {
    groups.iter().scan(0, |next, group| Some(std::mem::replace(next, *next + group.bytes)))
}

fn cut(input: usize, groups: &[Group], size: u64) -> Vec<Stretch> {
    let mut cuts = vec![0];
    for start in starts(groups) {
        cuts.extend(cuts.last().is_some_and(|last| start - last >= size.max(1)).then_some(start));
    }
    cuts.iter().enumerate().map(|(at, &start)| Stretch { input, start, stop: cuts.get(at + 1).copied() }).collect()
}

impl ParquetFiles {
    /// Reads the footers of the `inputs`, which settle the schema. Gives their splits too, of at least `size` bytes each.
    pub fn new(
        mut decoding: ParquetDecoding,
        location: &Location,
        inputs: &[Arc<Input>],
        size: Option<u64>,
    ) -> Result<(Self, Vec<Stretch>)> {
        let read = Vec::from_iter(inputs.iter().enumerate().map(|(at, input)| (at, input, Mutex::new(None))));
        files::for_each(&location.path(), &read, |(at, input, found)| {
            let Footer { name, columns, groups, .. } = footer(location, input, &open(input)?)?;
            *lock(found) = Some(((name, columns), cut(*at, &groups, size.unwrap_or(input.size / MOST_SPLITS))));
            Result::<()>::Ok(())
        })?;
        let (mut columns, stretches): (Vec<_>, Vec<_>) =
            read.iter().filter_map(|(.., found)| lock(found).take()).unzip();
        columns.dedup_by(|(_, later), (_, earlier)| later == earlier);
        decoding.settle(&columns)?;
        Ok((Self { decoding, location: location.clone(), last: Mutex::default() }, stretches.concat()))
    }

    pub fn open(
        &self,
        input: &Input,
        stretch: &Stretch,
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Box<dyn SplitReader>> {
        let (from, stamp) = (from.map(|from| load::<Place>(&from.0)).transpose()?, Stamp::of(&input.path)?);
        from.map_or(Ok(()), |from| from.stamp.check(&stamp, &input.path))?;
        let file = open(input)?;
        let known = lock(&self.last).clone().filter(|(path, own, _)| (path, own) == (&input.path, &stamp));
        let footer = known.map_or_else(|| footer(&self.location, input, &file).map(Arc::new), |(.., it)| Ok(it))?;
        *lock(&self.last) = Some((input.path.clone(), stamp, footer.clone()));

        let before = |offset: u64| starts(&footer.groups).take_while(|&start| start < offset).count();
        let groups = before(stretch.start)..before(stretch.stop.unwrap_or(u64::MAX));
        let rows_of = |groups: Range<usize>| footer.groups[groups].iter().map(|group| group.rows).sum::<u64>();
        let (rows_before, rows) = (rows_of(0..groups.start), rows_of(groups.clone()));
        let mut numbering = Numbering::new(input.name(), move || Some(rows_before));
        numbering.lines = from.map_or(0, |from| from.lines);
        let reader =
            ParquetReader::new(&self.decoding, (Arc::new(file), footer), (groups, numbering.lines), &context.needed)?;
        Ok(Box::new(Groups { reader, numbering, rows, size: stretch.size(input), stretch: stretch.clone(), stamp }))
    }
}

/// What the folders above a file say of its records.
fn labels(file: &Path) -> Vec<Label> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = file.parent().into_iter().flatten().filter_map(|name| name.to_str()).filter(|name| is_level(name));
    let label = |(name, value)| Label { name: decoded(name), value: (value != NULL).then(|| decoded(value)) };
    folders.filter_map(|name| name.split_once('=')).map(label).collect()
}

fn footer(location: &Location, input: &Input, file: &Stored) -> Result<Footer> {
    Footer::read(input.name(), file, labels(Path::new(&location.name_of(&input.path))))
}

struct Groups {
    reader: ParquetReader,
    numbering: Numbering,
    rows: u64,
    size: u64,
    stretch: Stretch,
    stamp: Stamp,
}

impl SplitReader for Groups {
    fn read(&mut self) -> Result<Read> {
        Ok(self.reader.read()?.and_then(|decoded| self.numbering.place(decoded)).unwrap_or(Read::Finished))
    }

    fn position(&self) -> Position {
        let (lines, &Stretch { start, stop, .. }) = (self.numbering.lines, &self.stretch);
        let cursor = Cursor { offset: start, mid_line: false, ended: lines >= self.rows };
        Position(store(&Place { cursor, lines, stop, stamp: self.stamp }))
    }

    fn progress(&self) -> u64 {
        let share = if self.numbering.lines < self.rows { self.numbering.lines as f64 / self.rows as f64 } else { 1.0 };
        (self.size as f64 * share) as u64
    }
}
