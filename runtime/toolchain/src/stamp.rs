//! The record of what went into a project's module, which tells whether the module is still current.
//!
//! Files are compared for equality, never by age, and by the time of their last change of status, which no tool can set
//! back. So an older file put in the place of a newer one counts as a change.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_record::{Report, Result};

use crate::OWN_FOLDER;
use crate::files::{self, cannot};

/// A module and what it was made from.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    /// A copy of the project carries the stamp along, with paths that lead to the original.
    project: PathBuf,
    recipe: u64,
    /// The module's file name.
    pub module: String,
    written: State,
    pub inputs: Inputs,
}

impl Stamp {
    /// The stamp of the last build, if that was of this folder and by this recipe.
    pub fn read(project: &Path, recipe: u64) -> Option<Self> {
        let stamp: Self = serde_json::from_slice(&fs::read(Self::path(project)).ok()?).ok()?;
        (stamp.project == project && stamp.recipe == recipe).then_some(stamp)
    }

    /// Records a module that has just been written.
    pub fn write(project: &Path, recipe: u64, module: &str, inputs: Inputs) -> Result<()> {
        let written = State::of(&project.join(module));
        let stamp = Self { project: project.into(), recipe, module: module.into(), written, inputs };
        files::replace(&Self::path(project), &serde_json::to_vec(&stamp).map_err(Report::internal)?)
    }

    /// Whether the module and all its inputs are as they were.
    pub fn is_current(&self) -> bool {
        State::of(&self.project.join(&self.module)) == self.written && self.inputs.changed().next().is_none()
    }

    fn path(project: &Path) -> PathBuf {
        project.join(OWN_FOLDER).join("build.json")
    }
}

/// The files that a build read, or would have read had they existed.
#[derive(Default, Serialize, Deserialize)]
pub struct Inputs {
    files: BTreeMap<PathBuf, State>,
    /// Globs, each with what it matched.
    patterns: BTreeMap<String, Vec<PathBuf>>,
}

impl Inputs {
    /// Whether the build looked at this file.
    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// Those that may differ from what the build saw.
    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let files = self.files.iter().filter(|(path, state)| State::of(path) != **state);
        let patterns = self.patterns.iter().filter(|(pattern, matched)| matches(pattern) != **matched);
        files.map(|(path, _)| path.as_path()).chain(patterns.map(|(pattern, _)| Path::new(pattern)))
    }
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern).into_iter().flatten().flatten().collect()
}

/// The start of a build. Only the compiler knows which files it reads, so they are looked at afterwards.
pub struct Started(Time);

impl Started {
    /// A time later than every change so far, and no later than any to come.
    pub fn now(project: &Path) -> Result<Self> {
        // Files are dated by a coarser clock than the process's, so read that one, and wait for it to tick.
        let folder = project.join(OWN_FOLDER);
        let tick = || {
            let mut probe = tempfile::tempfile_in(&folder)?;
            let before = changed_at(&probe.metadata()?);
            loop {
                std::thread::sleep(Duration::from_millis(1));
                probe.write_all(b".")?;
                let now = changed_at(&probe.metadata()?);
                if now != before {
                    return Ok(Self(now));
                }
            }
        };
        tick().map_err(cannot("write in", &folder))
    }

    /// Notes the state of what the build has read. A folder stands for all that is in it.
    pub fn inputs(self, paths: impl IntoIterator<Item = PathBuf>) -> Inputs {
        self.inputs_with_patterns(paths, [])
    }

    /// The same for a build that also read all that some globs match.
    pub fn inputs_with_patterns(
        self,
        paths: impl IntoIterator<Item = PathBuf>,
        patterns: impl IntoIterator<Item = String>,
    ) -> Inputs {
        let patterns = BTreeMap::from_iter(patterns.into_iter().map(|pattern| (pattern.clone(), matches(&pattern))));
        let paths = paths.into_iter().chain(patterns.values().flatten().cloned());
        let seen = |path: PathBuf| match State::of(&path) {
            State::Present { changed, .. } if changed >= self.0 => (path, State::Unknown),
            state => (path, state),
        };
        Inputs { files: paths.flat_map(files::tree).map(seen).collect(), patterns }
    }
}

/// Seconds and nanoseconds.
type Time = (i64, i64);

fn changed_at(file: &Metadata) -> Time {
    (file.ctime(), file.ctime_nsec())
}

#[derive(PartialEq, Serialize, Deserialize)]
enum State {
    Absent,
    Present {
        inode: u64,
        size: u64,
        changed: Time,
    },
    /// It changed during the build, which may have read either version.
    Unknown,
}

impl State {
    fn of(path: &Path) -> Self {
        let present =
            |file: Metadata| Self::Present { inode: file.ino(), size: file.len(), changed: changed_at(&file) };
        fs::metadata(path).map_or(Self::Absent, present)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project_with(files: &[&str]) -> tempfile::TempDir {
        let project = tempfile::tempdir().unwrap();
        fs::create_dir(project.path().join(OWN_FOLDER)).unwrap();
        files.iter().for_each(|name| files::replace(&project.path().join(name), b"one").unwrap());
        project
    }

    #[test]
    fn only_a_file_edited_during_the_build_counts_as_changed() {
        let project = project_with(&["before", "during"]);
        let [before, during] = ["before", "during"].map(|name| project.path().join(name));
        let started = Started::now(project.path()).unwrap();
        fs::write(&during, "two").unwrap();
        assert_eq!(started.inputs([before, during.clone()]).changed().collect::<Vec<_>>(), [during]);
    }

    #[test]
    fn an_edit_that_keeps_size_and_date_is_a_change() {
        let project = project_with(&["folder/file"]);
        let file = project.path().join("folder/file");
        let dated = file.metadata().unwrap().modified().unwrap();
        let inputs = Started::now(project.path()).unwrap().inputs([project.path().join("folder")]);
        fs::write(&file, "two").unwrap();
        fs::File::open(&file).unwrap().set_modified(dated).unwrap();
        assert_eq!(inputs.changed().collect::<Vec<_>>(), [file]);
    }

    #[test]
    fn a_file_that_appears_is_a_change() {
        let project = project_with(&[]);
        let file = project.path().join("build.rs");
        let inputs = Started::now(project.path()).unwrap().inputs([file.clone()]);
        assert_eq!(inputs.changed().count(), 0);
        fs::write(&file, "").unwrap();
        assert_eq!(inputs.changed().collect::<Vec<_>>(), [file]);
    }
}
