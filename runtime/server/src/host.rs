//! What all of a server's jobs share: its folders, its catalog and its slots.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_cluster::{Children, Slots};
use weir_connectors::{Fence, folder_identity};
use weir_record::Report;
use weir_storage::files::is_url;
use weir_storage::local;

use crate::catalog::Catalog;
use crate::problem::{Outcome, unusable};
use crate::{Settings, shared};

pub struct Host {
    /// Its paths are absolute, and it has at least one that is allowed.
    pub settings: Settings,
    pub catalog: Catalog,
    pub children: Children,
    pub slots: Arc<Slots>,
    /// Where the paths of a job file may lead.
    pub fence: Fence,
    /// The same with the storage, for where the server has put a job's state.
    pub wide_fence: Fence,
    _lock: File,
}

impl Host {
    pub fn open(mut settings: Settings) -> Outcome<Self> {
        let data_dir = folder_identity(&settings.data_dir);
        let lock = take(&data_dir)?;
        let private =
            ["catalog", "variables", "modules", "cache", "jobs", "savepoints"].map(|name| data_dir.join(name));
        for folder in &private {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| unusable(folder, error))?;
        }
        // Relative paths start in the first.
        settings.allowed_paths.sort_by_key(|path| is_url(path));
        if settings.allowed_paths.first().is_none_or(|first| is_url(first)) {
            let files = data_dir.join("files");
            local::make_folder(&files).map_err(|error| unusable(&files, error))?;
            settings.allowed_paths.insert(0, files);
        }
        for folder in &mut settings.allowed_paths {
            *folder = folder_identity(folder);
            let fault = match () {
                () if is_url(folder) => continue,
                () if !folder.is_dir() => "it is not a folder",
                () if *folder == data_dir || private.iter().any(|own| folder.starts_with(own)) => {
                    "the server keeps its own files there"
                }
                () => continue,
            };
            let report = Report::invalid(format!("`{}` cannot be an `--allow-path`: {fault}", folder.display()));
            return Err(report.help("name a folder that exists, and is for the files of jobs").into());
        }
        settings.storage =
            settings.storage.map(|storage| shared::locate(&storage, &data_dir, &settings.allowed_paths)).transpose()?;
        let reach = Vec::from_iter(settings.allowed_paths.iter().chain(&settings.storage).cloned());
        let [_, _, modules, cache, ..] = private;
        Ok(Self {
            catalog: Catalog::open(&data_dir)?,
            children: Children { modules, cache, memory: settings.job_memory },
            slots: Slots::new(settings.slots).into(),
            fence: Fence::around(&settings.allowed_paths, &data_dir),
            wide_fence: Fence::around(&reach, &data_dir),
            settings: Settings { data_dir, ..settings },
            _lock: lock,
        })
    }

    /// Takes its storage, and clears away what a crash has left. That ends any other server there, so it comes last.
    pub fn recover(mut self) -> Outcome<Self> {
        self.catalog.join(&self.settings)?;
        if self.catalog.has_yet_to_move()? {
            self.move_to_storage()?;
        }
        self.fetch_modules()?;
        self.catalog.erase_unused_variables()?;
        self.sweep_modules(true).map(|()| self)
    }

    /// Where relative paths start.
    pub fn base(&self) -> &Path {
        &self.settings.allowed_paths[0]
    }

    pub fn state_dir(&self, job: &str) -> PathBuf {
        self.settings.data_dir.join("jobs").join(job)
    }

    pub fn savepoint_dir(&self, job: &str) -> PathBuf {
        self.settings.storage.as_ref().unwrap_or(&self.settings.data_dir).join("savepoints").join(job)
    }
}

/// Takes the folder for as long as the file is open.
fn take(data_dir: &Path) -> Outcome<File> {
    local::lock_folder(data_dir).map_err(|error| unusable(data_dir, error))?.ok_or_else(|| {
        let report = Report::failed(format!("another server is using `{}`", data_dir.display()));
        report.help("stop that one first, or give this one its own `--data-dir`").into()
    })
}
