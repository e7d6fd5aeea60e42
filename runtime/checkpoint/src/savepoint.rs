//! A checkpoint as something to look at or to copy. A savepoint is such a copy: a folder with all that one needs.

use std::collections::BTreeMap;
use std::path::Path;

use weir_plan::{CHECKPOINT_FOLDER, Makeup};
use weir_record::{Report, Result};
use weir_storage::{Storage, fail_point, files};

use crate::blocks::damaged;
use crate::manifest::{is_module_file, module_file};
use crate::{Contents, Log, Manifest, Namer, Phase};

/// A savepoint's manifest.
const SAVEPOINT: &str = "savepoint";

fn is_part_of_one(name: &str) -> bool {
    Namer::attempt_of(name).is_some() || is_module_file(name) || Storage::is_unfinished(name)
}

/// A bucket that cannot tell fails the next call too, which reports it.
fn is_file(path: &Path) -> bool {
    files::is_file(path).unwrap_or_default()
}

/// A manifest with the storage that has its files.
pub struct Snapshot {
    /// Where it is.
    pub storage: Storage,
    /// What it holds.
    pub manifest: Manifest,
}

impl Snapshot {
    /// Opens a savepoint, a manifest's file, or the newest checkpoint in a job's state folder or checkpoint folder.
    ///
    /// # Errors
    /// If the path is none of these, or the manifest is damaged.
    pub fn open(path: &Path) -> Result<Self> {
        let at = |storage: Storage, name: &str| Ok(Self { manifest: Manifest::read(&storage, name)?, storage });
        if let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| is_file(path)) {
            return at(Storage::new(files::resolve(Path::new("."), folder)), &name.to_string_lossy());
        } else if Self::is_savepoint(path) {
            return at(Storage::new(path), SAVEPOINT);
        }
        for storage in [path.into(), path.join(CHECKPOINT_FOLDER)].map(Storage::new) {
            let log = Log::new(storage.clone(), 1);
            if let number @ 1.. = log.newest_number()? {
                return Ok(Self { manifest: log.read(number)?, storage });
            }
        }
        Err(Report::invalid(format!("there is no savepoint or checkpoint at `{}`", path.display()))
            .help("name a savepoint's folder, or a job's state folder such as `.weir/NAME`"))
    }

    /// Whether a folder is a savepoint.
    pub fn is_savepoint(folder: &Path) -> bool {
        is_file(&folder.join(SAVEPOINT))
    }

    /// The savepoints in a folder: their sizes, by name.
    ///
    /// # Errors
    /// If it cannot be listed.
    pub fn savepoints_in(folder: &Path) -> std::io::Result<BTreeMap<String, u64>> {
        files::folders_with(folder, SAVEPOINT)
    }

    /// Refuses a manifest that a job cannot go on from.
    ///
    /// # Errors
    /// If it was written before the first checkpoint, or after the end of the input.
    pub fn require_state(self) -> Result<Self> {
        let (why, help) = match self.manifest.phase {
            Phase::Running => return Ok(self),
            Phase::Begun => ("has taken no checkpoint yet", "wait for one, or stop the job with Ctrl-C"),
            Phase::Ended | Phase::Finished => {
                ("has finished", "to keep its state at the end, run it with `--savepoint DIR`")
            }
        };
        let folder = self.storage.folder().display();
        Err(Report::invalid(format!("`{folder}` holds no state: job `{}` {why}", self.manifest.job)).help(help))
    }

    /// Refuses a path for a new savepoint unless it is free.
    ///
    /// # Errors
    /// If it holds anything.
    pub fn require_free(path: &Path) -> Result<()> {
        // What a crash has left of another try is no savepoint.
        match !is_file(path) && Storage::new(path).list()?.iter().all(|name| is_part_of_one(name)) {
            true => Ok(()),
            false => Err(Report::invalid(format!("`{}` is in use", path.display()))
                .help("name a new or empty folder; a savepoint is never replaced")),
        }
    }

    /// Makes a savepoint of it in a new folder.
    ///
    /// # Errors
    /// If a file is damaged or cannot be written. What has been copied is then removed.
    pub fn save_to(&self, path: &Path) -> Result<()> {
        Self::require_free(path)?;
        let to = Storage::new(path);
        to.make()?;
        to.list()?.iter().try_for_each(|name| to.delete(name))?;
        let modules = self.manifest.modules.values().map(|digest| module_file(digest));
        let data = self.manifest.contents.files().into_keys().map(String::from);
        let names = Vec::from_iter(std::collections::BTreeSet::from_iter(data.chain(modules)));
        // A savepoint is passed around, and has no use for the digests of variables.
        let manifest = Manifest { makeup: Makeup::new(), ..self.manifest.clone() };
        let verify = |storage| manifest.contents.verify(storage).and_then(|()| manifest.verify_modules(storage));
        let save = || {
            files::for_each(path, &names, |name| self.copy(name, &to, name))?;
            // A bad copy is removed, so the file to name is its original, if that is damaged too.
            verify(&to).or_else(|report| verify(&self.storage).and(Err(report)))?;
            to.sync()?;
            to.put_new(SAVEPOINT, &manifest.encode()?, || fail_point("savepoint-copied")).map(drop)
        };
        save().inspect_err(|_| names.iter().for_each(|name| drop(to.delete(name))))
    }

    /// Copies the files that `contents`, which came from it, need into a job's own storage, and renames them there.
    ///
    /// # Errors
    /// If one cannot be copied.
    pub fn lend(&self, contents: &mut Contents, to: &Storage, namer: &Namer) -> Result<()> {
        let names = BTreeMap::from_iter(contents.files().into_keys().map(|name| (name.to_owned(), namer.next())));
        names.iter().try_for_each(|(old, new)| self.copy(old, to, new))?;
        contents.files_mut().for_each(|file| file.name = names[&file.name].clone());
        Ok(())
    }

    fn copy(&self, name: &str, to: &Storage, new_name: &str) -> Result<()> {
        to.copy(self.storage.open(name)?.ok_or_else(|| damaged(&self.storage, name, "it is missing"))?, new_name)
    }
}
