//! The files in a sink's folder.
//!
//! ```text
//! .part-0-RUN-3-7.jsonl    staged by subtask 0 in attempt 3 of that run; the last number only makes the name unique
//! part-0-12.jsonl          published: subtask 0, sequence 12
//! part-0-12.TAG.jsonl      the same in a bucket, with a hash of the staged name
//! ```
//!
//! A bucket cannot rename, so a part is copied and then deleted. With the tag, a second copy only replaces the first.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use weir_record::Report;
use weir_storage::bucket::Address;
use weir_storage::fail_point;
use weir_storage::files::{self, names_from, sync_folder};
use weir_storage::local::{rename_new, unless_gone};
use xxhash_rust::xxh3::xxh3_64;

use crate::RunMark;

/// A part that is durable but still hidden.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StagedPart {
    pub name: String,
    subtask: usize,
    /// The least sequence that it may be published under.
    sequence: u64,
    extension: String,
}

impl StagedPart {
    /// Names one that is yet to be written.
    pub fn new(RunMark { run, attempt }: &RunMark, subtask: usize, sequence: u64, extension: &str) -> Self {
        // A name is not used again once it is free, or publishing its first owner twice would publish the second.
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let name = format!(".part-{subtask}-{run}-{attempt}-{}.{extension}", CREATED.fetch_add(1, Ordering::Relaxed));
        Self { name, subtask, sequence, extension: extension.into() }
    }

    /// Gives it the first free name from its sequence on, and gives the sequence after that. If it is no longer staged,
    /// that has been done before.
    pub fn publish(&self, folder: &Path) -> io::Result<u64> {
        if !self.name.starts_with(".part-")
            || self.name.contains('/')
            || self.extension.contains('/')
            || self.sequence >= u64::MAX / 2
        {
            return Err(io::Error::other("the checkpoint names a file that is no staged part"));
        }
        let (mut sequence, staged) = (self.sequence, folder.join(&self.name));
        let tag = xxh3_64(self.name.as_bytes());
        let tagged = folder.join(format!("part-{}-{sequence}.{tag:016x}.{}", self.subtask, self.extension));
        if let Some((from, to)) = Address::of(&staged)?.zip(Address::of(&tagged)?) {
            unless_gone(from.copy_to(&to))?;
            fail_point("part-copied");
            return files::remove(&staged).map(|()| sequence + 1);
        }
        loop {
            let name = format!("part-{}-{sequence}.{}", self.subtask, self.extension);
            sequence += 1;
            match rename_new(&staged, &folder.join(name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                renamed => return unless_gone(renamed).map(|()| sequence),
            }
        }
    }
}

/// Makes a durable hidden file a part of subtask 0, unless it is gone. In a bucket it gets the sequence `fixed`, so that
/// whoever repeats this comes to the same name.
pub(crate) fn publish_part(folder: &Path, name: String, extension: &str, fixed: u64) -> io::Result<()> {
    let sequence = if files::is_url(folder) { fixed } else { published(folder)?.1 };
    StagedPart { name, subtask: 0, sequence, extension: extension.into() }.publish(folder)?;
    sync_folder(folder)
}

/// The names of the published parts, and a sequence above all of theirs.
pub(super) fn published(folder: &Path) -> io::Result<(Vec<String>, u64)> {
    let mut parts = names_from(folder, "part-")?;
    parts.retain(|name| sequence(name).is_some());
    let next = parts.iter().filter_map(|name| sequence(name)).max().map_or(0, |greatest| greatest + 1);
    Ok((parts, next))
}

/// Whether a name is that of a published part, in the folder itself.
pub(super) fn is_part(name: &str) -> bool {
    sequence(name).is_some() && !name.contains('/')
}

fn sequence(name: &str) -> Option<u64> {
    let (subtask, sequence) = name.strip_prefix("part-")?.split_once('.')?.0.split_once('-')?;
    subtask.parse::<u32>().ok().and(sequence.parse().ok()).filter(|&sequence| sequence < u64::MAX / 2)
}

/// The names of what an attempt, and the earlier ones of its run, have staged.
pub(super) fn staged_by(folder: &Path, mark: &RunMark) -> io::Result<Vec<String>> {
    let attempt = |name: &str| {
        let mut words = name.strip_prefix(".part-")?.split('-').skip(1);
        words.next().filter(|run| *run == mark.run).and(words.next()?.parse::<u64>().ok())
    };
    let mut staged = names_from(folder, ".part-")?;
    staged.retain(|name| attempt(name).is_some_and(|attempt| attempt <= mark.attempt));
    Ok(staged)
}

pub(crate) fn unwritable(folder: &Path, error: &io::Error) -> Report {
    if let Some(report) = Report::inside(error, format_args!("cannot write to `{}`", folder.display())) {
        return report;
    }
    let help = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or write elsewhere",
        ErrorKind::NotADirectory | ErrorKind::AlreadyExists => "a sink's `path` is a folder, but a file is in its way",
        ErrorKind::NotFound => "leave the folder and its hidden files alone while the job runs",
        _ => "check the path and its permissions",
    };
    Report::failed(format!("cannot write to `{}`: {error}", folder.display())).help(help)
}
