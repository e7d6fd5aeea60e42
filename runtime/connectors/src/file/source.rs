//! The file source's options, and the splits that they give.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_formats::{Decoding, FileFormat, Format, unreadable_input};
use weir_options::{Node, Table};
use weir_record::{Blame, Report, Result, Schema};
use weir_storage::files::is_url;

use super::contents::{Contents, Survey, common_format};
use super::input::Input;
use super::listing::{Listing, Location};
use super::reader::Stretch;
use super::resuming::{self, CUT, Splits};
use super::stamp::Stamp;
use super::watch::FileWatcher;
use super::{path_option, pipe};
use crate::{Bookmarks, Position, ReadContext, Source, SourceContext, Split, SplitReader, Watcher};

const STANDARD_INPUT: &str = "stdin";

/// Reads files, a pipe or standard input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSource {
    location: Location,
    supply: Supply,
    contents: Contents,
    notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Supply {
    StandardInput,
    /// A named pipe or a device.
    Pipe,
    Stored {
        inputs: Arc<[Arc<Input>]>,
        stretches: Arc<[Stretch]>,
    },
    /// The files that are there, and those that come, looked for this often.
    Watched(Duration),
}

impl FileSource {
    pub(crate) fn parse(node: &Node, &SourceContext { base, fence, .. }: &SourceContext<'_>) -> Result<Self> {
        let keys = [&["type", "path", "split_size", "watch", "event_time"][..], &Decoding::keys()].concat();
        let table = node.table("a file source", &keys)?;
        let written = table.require("path", "orders.csv")?;
        let format = table.optional("format", FileFormat::parse)?;
        let (split_size, watch) = (table.optional("split_size", Node::size)?, table.optional("watch", Node::duration)?);
        if let Some(size) = table.get("split_size").filter(|_| watch.is_some()) {
            return Err(size.error("a source with `watch` does not cut its files").help("remove `split_size`"));
        }
        let (path, location) = (path_option(written, base)?, Location::new(base, written.text()?, fence));
        fence.check(&path).map_err(|report| report.at(&written.place))?;
        let (location, supply, what) =
            match Some(&path).filter(|path| !is_url(path)).and_then(|path| path.metadata().ok()) {
                _ if location.written == "-" => {
                    (Location::new(Path::new(""), "-", fence), Supply::StandardInput, "standard input")
                }
                Some(found) if !found.is_file() && !found.is_dir() => (location, Supply::Pipe, "a pipe"),
                Some(found) if found.is_file() && watch.is_some() => {
                    return Err(written.error("`watch` looks for new files, but this is one file").help(
                        "name a folder or a pattern; to follow a file as it grows, pipe `tail -f` into `path: -`",
                    ));
                }
                // Nothing has run yet, so whatever is wrong with the files is the job's fault.
                _ => {
                    let files = location.list(watch.is_some());
                    let source =
                        files.and_then(|files| Self::stored(&table, location, files, format, split_size, watch));
                    return source.map_err(|report| report.at(&written.place).blamed(Blame::Invalid));
                }
            };
        if let Some(watch) = table.get("watch") {
            return Err(watch.error(format!("{what} cannot be watched")).help("remove `watch`"));
        }
        let FileFormat::Rows(format) = format.or(FileFormat::of_file(&path)).unwrap_or(FileFormat::Rows(Format::Text))
        else {
            let report = written.error(format!("Parquet cannot be read from {what}, since its index is at its end"));
            return Err(report.help("save it as a file first"));
        };
        let decoding = Decoding::parse(&table, format)?;
        decoding.require_schema(node, what)?;
        Ok(Self { location, supply, contents: Contents::Rows(decoding.into()), notes: Vec::new() })
    }

    fn stored(
        table: &Table<'_>,
        location: Location,
        Listing { files, skipped }: Listing,
        format: Option<FileFormat>,
        size: Option<u64>,
        watch: Option<Duration>,
    ) -> Result<Self> {
        let path = location.path();
        let is_declared =
            format.is_some_and(|format| format == FileFormat::Rows(Format::Text) || table.get("schema").is_some());
        if files.is_empty() && !is_declared {
            let also = skipped.map(|note| format!("; {note}")).unwrap_or_default();
            let help = format!("add files, or declare `format` and, unless that is `text`, a `schema`{also}");
            return Err(Report::invalid(format!("`{}` is empty: it has no files to read", path.display())).help(help));
        }
        let format = format.map_or_else(|| common_format(&path, &files), Ok)?;
        let inputs = Vec::from_iter(
            files
                .into_iter()
                .map(|(path, facts)| Arc::new(Input::new(path, facts.size, Stamp::told_by(&facts), &location.fence))),
        );
        let Survey { contents, stretches, mut notes } = Contents::survey(table, format, &location, &inputs, size)?;
        if inputs.is_empty() && watch.is_none() {
            notes.push(format!("`{}` has no files to read", path.display()));
        }
        notes.extend(skipped);
        let supply =
            watch.map_or(Supply::Stored { inputs: inputs.into(), stretches: stretches.into() }, Supply::Watched);
        Ok(Self { location, supply, contents, notes })
    }

    fn split_name(&self, stretch: &Stretch, input: &Input) -> String {
        match (self.location.name_of(&input.path), stretch) {
            (name, Stretch { start: 0, stop: None, .. }) => name,
            (name, Stretch { start, .. }) => format!("{name}{CUT}{start}"),
        }
    }

    pub(crate) fn resume(&self, bookmarks: &mut Bookmarks, is_trusted: bool) -> Result<()> {
        let splits: Splits = match &self.supply {
            Supply::StandardInput | Supply::Pipe => return Ok(()),
            Supply::Stored { inputs, stretches } => {
                let split = |at: &Stretch| {
                    (
                        self.split_name(at, &inputs[at.input]),
                        (inputs[at.input].path.clone(), at.stop, inputs[at.input].told),
                    )
                };
                stretches.iter().map(split).collect()
            }
            Supply::Watched(_) => {
                let files = self.location.list(true)?.files.into_iter();
                files
                    .map(|(path, facts)| (self.location.name_of(&path), (path, None, Stamp::told_by(&facts))))
                    .collect()
            }
        };
        let cleared = resuming::resume(&self.location, &splits, bookmarks, is_trusted)?;
        if let Supply::Watched(_) = self.supply {
            // They may be back, so the watcher decides when to forget them.
            bookmarks.extend(cleared);
        }
        Ok(())
    }
}

impl Source for FileSource {
    fn describe(&self) -> String {
        format!("file {}", self.location.path().display())
    }

    fn identity(&self) -> String {
        format!("file {}", self.location.written)
    }

    fn schema(&self) -> &Schema {
        self.contents.schema()
    }

    fn reads_stdin(&self) -> bool {
        matches!(self.supply, Supply::StandardInput)
    }

    fn files(&self) -> Vec<&Path> {
        let Supply::Stored { inputs, .. } = &self.supply else { return Vec::new() };
        inputs.iter().map(|input| input.path.as_path()).collect()
    }

    fn searched_path(&self) -> Option<PathBuf> {
        self.can_replay().then(|| self.location.path())
    }

    fn is_bounded(&self) -> bool {
        matches!(self.supply, Supply::Stored { .. })
    }

    fn can_replay(&self) -> bool {
        !matches!(self.supply, Supply::StandardInput | Supply::Pipe)
    }

    fn can_reopen(&self) -> bool {
        self.can_replay()
    }

    fn can_reject(&self) -> bool {
        true
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn splits(&self) -> Vec<Split> {
        let split =
            |at: &Stretch, input: &Input| Split { name: self.split_name(at, input), size: Some(at.size(input)) };
        match &self.supply {
            Supply::StandardInput => vec![Split { name: STANDARD_INPUT.into(), size: None }],
            Supply::Pipe => vec![Split { name: self.location.written.clone(), size: None }],
            Supply::Stored { inputs, stretches } => stretches.iter().map(|at| split(at, &inputs[at.input])).collect(),
            Supply::Watched(_) => Vec::new(),
        }
    }

    fn watcher(&self) -> Option<Box<dyn Watcher>> {
        let Supply::Watched(interval) = self.supply else { return None };
        Some(Box::new(FileWatcher::new(&self.location, &self.contents, interval)))
    }

    fn open(&self, split: usize, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        match (&self.supply, &self.contents) {
            (Supply::StandardInput, Contents::Rows(decoding)) => {
                pipe::open(STANDARD_INPUT.into(), decoding, context, from, || {
                    // With a buffer of its own, it would take more than a stop passes on.
                    let unbuffered = io::stdin().as_fd().try_clone_to_owned().map(File::from);
                    unbuffered.map_err(|error| unreadable_input(STANDARD_INPUT, &error))
                })
            }
            (Supply::Pipe, Contents::Rows(decoding)) => {
                let path = self.location.path();
                pipe::open(path.display().to_string(), decoding, context, from, move || {
                    File::open(&path).map_err(|error| unreadable_input(&path.to_string_lossy(), &error))
                })
            }
            (Supply::Stored { inputs, stretches }, contents) => {
                let stretch = stretches.get(split).ok_or_else(|| Report::internal("no such split"))?;
                contents.open(&inputs[stretch.input], stretch, context, from)
            }
            _ => Err(Report::internal("no such split")),
        }
    }
}
