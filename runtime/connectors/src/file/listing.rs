//! The files that a source's `path` stands for.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};
use weir_formats::unreadable_input;
use weir_record::{Report, Result, nearest};
use weir_storage::files::{Facts, is_url};

use super::remote_listing;
use crate::Fence;

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(super) const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Regular files.
pub(super) type Files = Vec<(PathBuf, Facts)>;

/// What a `path` stands for.
pub(super) struct Listing {
    pub files: Files,
    /// A note on what was left out for its `_`, if that holds anything.
    pub skipped: Option<String>,
}

/// A source's `path`: a file, a folder or a glob.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Location {
    /// Where it starts; empty if it is absolute or a URL.
    base: PathBuf,
    pub written: String,
    pub fence: Fence,
}

impl Location {
    pub fn new(base: &Path, written: &str, fence: &Fence) -> Self {
        Self {
            base: if Path::new(written).is_absolute() || is_url(written.as_ref()) {
                PathBuf::new()
            } else {
                base.into()
            },
            written: written.into(),
            fence: fence.clone(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.path_of(&self.written)
    }

    /// The file that [`Location::name_of`] gave this name.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.base.join(name)
    }

    /// A file's name from the job's folder.
    pub fn name_of(&self, file: &Path) -> String {
        if is_url(file) {
            return file.to_string_lossy().into();
        }
        let plain = |path: &Path| PathBuf::from_iter(path.components().filter(|part| *part != Component::CurDir));
        let file = plain(file);
        file.strip_prefix(plain(&self.base)).unwrap_or(&file).to_string_lossy().into()
    }

    /// The file, those under the folder, or else those that the glob matches, in order. Unless it `is_watched`, there
    /// must be a match.
    pub fn list(&self, is_watched: bool) -> Result<Listing> {
        let (path, mut walk) = (&self.path(), Walk { is_watched, fence: self.fence.clone(), ..Walk::default() });
        self.fence.check(path)?;
        match path.try_exists() {
            _ if is_url(path) => (walk.files, walk.skipped) = remote_listing::list(path, is_watched)?,
            Ok(false) if self.written.contains(WILDCARDS) => {
                let (hidden, found): (Vec<_>, Vec<_>) =
                    self.matches()?.into_iter().partition(|found| is_hidden(found) && !is_hidden(path));
                hidden.into_iter().for_each(|hidden| walk.skip(hidden));
                // Its folder at least must be there, or all that was read from it would be forgotten.
                let has_folder =
                    || Path::new(".").join(&self.base).join(before_wildcards(self.written.as_ref())).is_dir();
                if found.is_empty() && !(is_watched && has_folder()) {
                    let help = walk.skipped_note().unwrap_or_else(|| self.where_paths_start());
                    return Err(Report::invalid(format!("no file matches `{}`", path.display())).help(help));
                }
                found.iter().try_for_each(|found| walk.visit(found))?;
            }
            Ok(false) => return Err(missing(path, self.where_paths_start())),
            _ => walk.visit(path)?,
        }
        walk.files.sort_by_cached_key(|(path, _)| (natural_order(path), path.clone()));
        walk.files.dedup_by(|(one, _), (other, _)| one == other);
        Ok(Listing { skipped: walk.skipped_note(), files: walk.files })
    }

    fn where_paths_start(&self) -> String {
        match self.fence.is_open() {
            true => "a relative path starts at the job file's folder".into(),
            false => "put it there on the server, since no data is uploaded; a relative path starts at its first `--allow-path`".into(),
        }
    }

    fn matches(&self) -> Result<Vec<PathBuf>> {
        // Each such step would multiply the matches.
        let mut wild = Path::new(&self.written).iter().skip_while(|part| !part.to_string_lossy().contains(WILDCARDS));
        if wild.any(|part| part == "..") {
            return Err(
                Report::invalid("a pattern cannot have `..` after a wildcard").help("write the path without it")
            );
        }
        let pattern = Path::new(&Pattern::escape(&self.base.to_string_lossy())).join(&self.written);
        let found = glob::glob_with(&pattern.to_string_lossy(), MATCHING).map_err(invalid_pattern)?;
        let found = found.collect::<Result<Vec<_>, _>>();
        // A name from beyond the fence is itself a leak, so the refusal has only the pattern.
        let paths = found.iter().flatten().map(PathBuf::as_path).chain(found.as_ref().err().map(|error| error.path()));
        if !paths.into_iter().all(|path| self.fence.admits(path)) {
            return Err(self.fence.refusal(&self.path()));
        }
        found.map_err(|error| unreadable_input(&error.path().to_string_lossy(), error.error()))
    }
}

#[derive(Default)]
struct Walk {
    /// Whether files come and go, so that one may vanish as it is listed.
    is_watched: bool,
    fence: Fence,
    files: Files,
    /// Links can lead to a folder twice, or round in a circle.
    folders: HashSet<PathBuf>,
    /// What starts with `_` and is not empty.
    skipped: Vec<PathBuf>,
}

impl Walk {
    fn skip(&mut self, path: PathBuf) {
        let has_content = || match fs::read_dir(&path) {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => path.metadata().is_ok_and(|found| found.len() > 0),
        };
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_")) && has_content() {
            self.skipped.push(path);
        }
    }

    fn skipped_note(&self) -> Option<String> {
        let first = self.skipped.iter().min_by_key(|path| natural_order(path))?;
        Some(format!(
            "names that start with `_` are left out, such as `{}`; to read it, rename it or give it as `path`",
            first.display()
        ))
    }

    fn visit(&mut self, path: &Path) -> Result<()> {
        let unreadable = |error: io::Error| unreadable_input(&path.to_string_lossy(), &error);
        let metadata = match fs::metadata(path) {
            Err(error) if self.is_watched && error.kind() == ErrorKind::NotFound => return Ok(()),
            found => found.map_err(unreadable)?,
        };
        if path.to_str().is_none() {
            return Err(
                unreadable(io::Error::new(ErrorKind::InvalidFilename, "its name is not UTF-8")).help("rename it")
            );
        }
        if metadata.is_file() {
            self.files.push((path.into(), metadata.into()));
        } else if metadata.is_dir() && self.folders.insert(path.canonicalize().map_err(unreadable)?) {
            for entry in fs::read_dir(path).map_err(unreadable)? {
                let inner = entry.map_err(unreadable)?.path();
                if is_hidden(&inner) {
                    self.skip(inner);
                } else {
                    self.fence.check(&inner)?;
                    self.visit(&inner)?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn invalid_pattern(error: glob::PatternError) -> Report {
    Report::invalid(format!("the pattern is not valid: {}", error.msg)).help("write it like `logs/*.csv`")
}

/// The folder above a pattern's first wildcard, or all of a path that has none.
pub(super) fn before_wildcards(path: &Path) -> &Path {
    path.ancestors().find(|above| !above.to_string_lossy().contains(WILDCARDS)).unwrap_or(Path::new(""))
}

/// Staged output starts with a dot, and markers such as `_SUCCESS` with an underscore.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'.' | b'_', ..]))
}

fn missing(path: &Path, otherwise: String) -> Report {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let neighbours = fs::read_dir(folder).into_iter().flatten().flatten().take(10_000);
    let names = Vec::from_iter(neighbours.filter_map(|entry| entry.file_name().into_string().ok()));
    let near = path.file_name().and_then(|name| nearest(name.to_str()?, names.iter().map(String::as_str)));
    let help = near.map_or(otherwise, |name| format!("did you mean `{}`?", path.with_file_name(name).display()));
    Report::invalid(format!("there is no file `{}`", path.display())).help(help)
}

/// A key that puts `part-0-9` before `part-0-10`.
fn natural_order(path: &Path) -> Vec<u8> {
    let runs = path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padded = runs.flat_map(|run| {
        let zeros = if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
        std::iter::repeat_n(b'0', zeros).chain(run.iter().copied())
    });
    padded.collect()
}
