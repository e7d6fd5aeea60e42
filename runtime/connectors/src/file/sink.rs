//! The file sink's options, and what it does to its folder as a whole.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use weir_formats::{Encoder, Format};
use weir_options::Node;
use weir_record::{Blame, Report, Result, Schema};
use weir_storage::fail_point;
use weir_storage::files::{self, is_url, make_folder, sync_folder};
use weir_storage::local::unless_gone;

use super::encoding::Encoding;
use super::folders::Folders;
use super::parts::{self, StagedPart, unwritable};
use super::path_option;
use super::writer::PartWriter;
use crate::stored::{load, store};
use crate::{Fence, Prepared, RunMark, Sink, SinkWriter, Staged, WriteContext};

/// Writes a folder of parts, each of which appears whole or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSink {
    folder: PathBuf,
    /// The folder as the job file gives it.
    written: String,
    pub(super) encoding: Encoding,
    pub(super) folders: Folders,
    pub(super) roll_size: Option<u64>,
    mode: Mode,
    /// Whether the folder is made only once there is a record.
    on_demand: bool,
    pub(super) fence: Fence,
}

/// What becomes of the parts that are there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Mode {
    Create,
    Append,
    Overwrite,
}

/// The folder at the start of a run, and after each publication.
#[derive(Serialize, Deserialize)]
struct Known {
    next_sequence: u64,
    to_delete: Vec<String>,
}

fn roll_size(node: &Node) -> Result<u64> {
    Some(node.size()?).filter(|&size| size >= 1 << 10).ok_or_else(|| node.expected("at least 1KiB", "`128MiB`"))
}

impl FileSink {
    pub(crate) fn parse(node: &Node, base: &Path, schema: &Schema) -> Result<Self> {
        let keys = [&["type", "path", "mode", "partition_by", "roll_size", "compression"][..], &Encoder::KEYS].concat();
        let table = node.table("a file sink", &keys)?;
        let path = table.require("path", "out/main")?;
        if path.scalar() == Some("-") {
            return Err(path.error("a file sink writes a folder").help("for standard output, use `type: print`"));
        }
        let folder = path_option(path, base)?;
        let modes = [("create", Mode::Create), ("append", Mode::Append), ("overwrite", Mode::Overwrite)];
        let folders = table.optional("partition_by", |node| Folders::parse(node, schema))?.unwrap_or_default();
        Ok(Self {
            encoding: Encoding::parse(&table, &folder, &folders, schema)?,
            folders,
            roll_size: table.optional("roll_size", roll_size)?,
            mode: table.optional("mode", |node| node.choice("mode", &modes))?.unwrap_or(Mode::Create),
            folder,
            written: path.text()?.into(),
            on_demand: false,
            fence: Fence::default(),
        })
    }

    pub(crate) fn appending(folder: PathBuf, written: String, schema: &Schema) -> Self {
        let (encoding, (folders, roll_size, fence)) =
            (Encoding::Rows(Encoder::new(Format::Json, schema)), Default::default());
        Self { folder, written, encoding, folders, roll_size, mode: Mode::Append, on_demand: true, fence }
    }

    pub(crate) fn confine(&mut self, fence: &Fence) -> Result<()> {
        self.fence = fence.clone();
        fence.check(&self.folder)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn published(&self) -> io::Result<(Vec<String>, u64)> {
        parts::published(&self.folder, !self.folders.is_empty())
    }

    fn unwritable(&self, error: io::Error) -> Report {
        unwritable(&self.folder, &error)
    }

    /// Checks the folder or, if it is still to be made, the nearest one above it.
    fn check_access(&self) -> io::Result<()> {
        let nearest = self.folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        Ok(access(nearest, Access::WRITE_OK | Access::EXEC_OK)?)
    }
}

impl Sink for FileSink {
    fn describe(&self) -> String {
        format!("file {}", self.folder.display())
    }

    fn identity(&self) -> String {
        format!("{} {}", if self.on_demand { "letters" } else { "file" }, self.written)
    }

    fn overwrites(&self) -> bool {
        matches!(self.mode, Mode::Overwrite)
    }

    fn guarantee(&self) -> &'static str {
        "exactly once, shown at the next checkpoint"
    }

    fn as_files(&self) -> Option<&FileSink> {
        Some(self)
    }

    fn uses_event_time(&self) -> bool {
        self.folders.uses_event_time()
    }

    fn prepare(&self) -> Result<Prepared> {
        let refuse = |error| self.unwritable(error).blamed(Blame::Invalid);
        let has_levels = !self.folders.is_empty();
        let (mut found, next_sequence) =
            parts::published(&self.folder, has_levels || self.mode != Mode::Append).map_err(refuse)?;
        // They may as well be another sink's, so they are not deleted.
        if let Some(part) = found.iter().find(|part| !has_levels && self.mode == Mode::Overwrite && part.contains('/'))
        {
            return Err(Report::invalid(format!(
                "`{}` holds partitioned output, such as `{part}`",
                self.folder.display()
            ))
            .help("a sink without `partition_by` does not overwrite that; delete it, or choose another `path`"));
        }
        // A job that may never need the folder can run without the right to make it.
        if !self.on_demand && !is_url(&self.folder) {
            self.check_access().map_err(refuse)?;
        }
        if self.mode == Mode::Create && !found.is_empty() {
            return Err(Report::invalid(format!("`{}` holds the output of another run", self.folder.display()))
                .help("set `mode: overwrite` to replace it or `mode: append` to add to it, or choose another `path`"));
        }
        found.retain(|_| self.mode == Mode::Overwrite);
        Ok(Prepared(store(&Known { next_sequence, to_delete: found })))
    }

    fn has_output_since(&self, prepared: &Prepared) -> bool {
        let sequences = load::<Known>(&prepared.0).ok().zip(self.published().ok());
        sequences.is_some_and(|(known, (_, next_sequence))| next_sequence > known.next_sequence)
    }

    fn open(&self, context: &WriteContext<'_>) -> Result<Box<dyn SinkWriter>> {
        self.fence.check(&self.folder)?;
        if !self.on_demand {
            make_folder(&self.folder).map_err(|error| self.unwritable(error))?;
        }
        let known = load::<Known>(&context.prepared.0)?.next_sequence;
        // Names in a bucket cannot clash, and listing all of them would take longer with each day.
        if is_url(&self.folder) {
            return Ok(Box::new(PartWriter::new(self, known, context)));
        }
        // After a restart the folder also has this run's parts, and may have lost those that it overwrites.
        let (_, next_sequence) = self.published().map_err(|error| self.unwritable(error))?;
        Ok(Box::new(PartWriter::new(self, next_sequence.max(known), context)))
    }

    fn publish(&self, prepared: &Prepared, staged: &[Staged]) -> Result<Prepared> {
        self.fence.check(&self.folder)?;
        let Known { next_sequence, mut to_delete } = load(&prepared.0)?;
        let next_sequence = AtomicU64::new(next_sequence);
        // What is stored may be from another job file, or another folder.
        to_delete.retain(|name| self.mode == Mode::Overwrite && parts::is_part(name));
        let staged = staged.iter().map(StagedPart::load).collect::<Result<Vec<_>>>()?;
        let emptied = BTreeSet::from_iter(to_delete.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)));
        let filled = staged.iter().map(|part| &part.folder[..]).filter(|level| !level.is_empty());
        let levels = BTreeSet::from_iter(filled.chain(emptied.iter().copied()));
        levels.iter().try_for_each(|level| self.fence.check(&self.folder.join(level)))?;
        let commit = || {
            // New parts come first, so that a crash in between leaves too much rather than nothing.
            files::for_each(&self.folder, &staged, |part| {
                next_sequence.fetch_max(part.publish(&self.folder)?, Relaxed);
                fail_point("part-published");
                io::Result::Ok(())
            })?;
            files::for_each(&self.folder, &to_delete, |name| {
                files::remove(&self.folder.join(name)).inspect(|()| fail_point("part-deleted"))
            })?;
            levels.iter().try_for_each(|level| unless_gone(sync_folder(&self.folder.join(level))))?;
            for level in emptied.iter().filter(|_| !is_url(&self.folder)).flat_map(|it| Path::new(it).ancestors()) {
                // One that holds anything stays.
                _ = level.parent().map(|_| std::fs::remove_dir(self.folder.join(level)));
            }
            if staged.is_empty() && to_delete.is_empty() { Ok(()) } else { unless_gone(sync_folder(&self.folder)) }
        };
        commit().map_err(|error| self.unwritable(error))?;
        Ok(Prepared(store(&Known { next_sequence: next_sequence.into_inner(), to_delete: Vec::new() })))
    }

    fn discard(&self, mark: &RunMark) {
        for name in parts::staged_by(&self.folder, mark).unwrap_or_default() {
            // One that stays is hidden, and nothing reads it.
            let _ = files::remove(&self.folder.join(name));
        }
    }
}
