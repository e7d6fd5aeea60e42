//! The files in a sink's folder.
//!
//! ```text
//! .part-0-RUN-3-7.jsonl    staged by subtask 0 in attempt 3 of that run; the last number only makes the name unique
//! part-0-12.jsonl          published: subtask 0, sequence 12
//! part-0-12.TAG.jsonl      the same at a URL, with a hash of the staged name
//! day=5/part-0-12.jsonl    the same with `partition_by`; it is staged at the top all the same
//! ```
//!
//! A bucket cannot rename, so a part is copied and then deleted. With the tag, a second copy only replaces the first.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use weir_record::Report;
use weir_storage::files::{self, names_from, sync_folder};
use weir_storage::local::{make_folder, rename_new, unless_gone};
use weir_storage::remote::Address;
use xxhash_rust::xxh3::xxh3_64;

use super::folders::is_level;
use crate::stored::{of_another_kind, store};
use crate::{RunMark, Staged};

/// A part that is durable but still hidden.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StagedPart {
    pub name: String,
    subtask: usize,
    /// The least sequence that it may be published under.
    sequence: u64,
    extension: String,
    /// Where it is to be published, within the sink's. It is empty, or ends in `/`.
    #[serde(skip)]
    pub folder: String,
}

impl StagedPart {
    /// Names one that is yet to be written.
    pub fn new(
        RunMark { run, attempt }: &RunMark,
        subtask: usize,
        sequence: u64,
        extension: &str,
        folder: &str,
    ) -> Self {
        // A name is not used again once it is free, or publishing its first owner twice would publish the second.
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let name = format!(".part-{subtask}-{run}-{attempt}-{}.{extension}", CREATED.fetch_add(1, Ordering::Relaxed));
        Self { name, subtask, sequence, extension: extension.into(), folder: folder.into() }
    }

    /// Its folder comes last, and takes up nothing if there is none.
    pub fn store(&self) -> Staged {
        Staged([store(self), self.folder.clone().into_bytes()].concat())
    }

    pub fn load(staged: &Staged) -> Result<Self, Report> {
        let (part, folder) = postcard::take_from_bytes(&staged.0).map_err(|_| of_another_kind())?;
        Ok(Self { folder: String::from_utf8_lossy(folder).into(), ..part })
    }

    /// Gives it the first free name from its sequence on, and gives the sequence after that. If it is no longer staged,
    /// that has been done before.
    pub fn publish(&self, folder: &Path) -> io::Result<u64> {
        if !self.name.starts_with(".part-")
            || self.name.contains('/')
            || self.extension.contains('/')
            || !self.folder.split_terminator('/').all(is_level)
            || self.sequence >= u64::MAX / 2
        {
            return Err(io::Error::other("the checkpoint names a file that is no staged part"));
        }
        let (mut sequence, staged) = (self.sequence, folder.join(&self.name));
        let folder = folder.join(&self.folder);
        let tag = xxh3_64(self.name.as_bytes());
        let tagged = folder.join(format!("part-{}-{sequence}.{tag:016x}.{}", self.subtask, self.extension));
        if let Some((from, to)) = Address::of(&staged)?.zip(Address::of(&tagged)?) {
            return unless_gone(from.move_to(&to)).map(|()| sequence + 1);
        }
        if !self.folder.is_empty() && staged.try_exists()? {
            make_folder(&folder)?;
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
    let sequence = if files::is_url(folder) { fixed } else { published(folder, false)?.1 };
    StagedPart { name, subtask: 0, sequence, extension: extension.into(), folder: String::new() }.publish(folder)?;
    sync_folder(folder)
}

/// The paths of the published parts within the folder, and a sequence above all of theirs.
pub(super) fn published(folder: &Path, has_levels: bool) -> io::Result<(Vec<String>, u64)> {
    let within = |(path, _): (PathBuf, _)| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned());
    let mut parts = match Address::of(folder)? {
        _ if !has_levels => names_from(folder, "part-")?,
        Some(address) => address.walk()?.into_iter().filter_map(within).collect(),
        None => under_levels(folder, "")?,
    };
    parts.retain(|path| is_part(path));
    let next = parts.iter().filter_map(|path| sequence(path)).max().map_or(0, |greatest| greatest + 1);
    Ok((parts, next))
}

/// The paths of all that is in the folder `level` of a sink's, and in the levels below. It follows no link.
fn under_levels(folder: &Path, level: &str) -> io::Result<Vec<String>> {
    let mut found = Vec::new();
    for name in files::names(&folder.join(level))? {
        let path = format!("{level}{name}");
        match is_level(&name) && folder.join(&path).symlink_metadata().is_ok_and(|it| it.is_dir()) {
            true => found.extend(under_levels(folder, &format!("{path}/"))?),
            false => found.push(path),
        }
    }
    Ok(found)
}

/// Whether a path within a sink's folder is that of a published part.
pub(super) fn is_part(path: &str) -> bool {
    sequence(path).is_some() && path.rsplit('/').skip(1).all(is_level)
}

fn sequence(path: &str) -> Option<u64> {
    let name = path.rsplit('/').next()?;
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
