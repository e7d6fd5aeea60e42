//! Modules by name and version. A version never changes, and its bytes are in a file named by their digest.

use std::io::Write;

use weir_record::{Report, Signature, nearest};
use weir_sandbox::{digest_of, forget_compiled, stored_module};
use weir_storage::local;

use crate::catalog::{ModuleRecord, Pin};
use crate::host::Host;
use crate::model::{Function, Module};
use crate::problem::{Outcome, Problem, unusable};
use crate::{now, show_time};

impl Host {
    /// The module, and whether its version is new.
    pub fn upload(&self, name: &str, bytes: Vec<u8>) -> Outcome<(Module, bool)> {
        if !weir_plan::is_job_name(name) {
            let report = Report::invalid(format!("`{name}` cannot be a module's name"));
            return Err(report
                .help("use ASCII letters, digits, `-`, `_` and `.` (not first); the server picks the version")
                .into());
        }
        let (store, digest, size) = (&self.children.modules, digest_of(&bytes), bytes.len() as u64);
        let failed = |error| unusable(store, error);
        let mut file = tempfile::NamedTempFile::new_in(store).map_err(failed)?;
        file.write_all(&bytes).and_then(|()| file.as_file().sync_data()).map_err(failed)?;
        drop(bytes);
        let functions = self.children.compile(file.path(), self.settings.compile_time);
        let functions = functions.map_err(|report| report.within(format!("module `{name}` cannot be used")))?;
        // This may take long, and every job's record waits for the lock.
        self.share_module(&digest, file.path())?;

        let held = self.catalog.hold_modules();
        self.keep_module_shared(&digest, file.path())?;
        file.persist(stored_module(store, &digest)).map_err(|error| failed(error.error))?;
        local::sync_folder(store).map_err(failed)?;
        let versions = self.catalog.modules(Some(name))?;
        let same = versions.iter().find(|module| module.pin.digest == digest);
        let is_new = same.is_none_or(|module| module.is_deleted);
        let version = same.map_or(versions.len() as u32 + 1, |module| module.pin.version);
        let uploaded = same.map_or_else(|| show_time(now()), |module| module.uploaded.clone());
        let pin = Pin { name: name.into(), version, digest };
        let module = ModuleRecord { pin, bytes: size, uploaded, functions, is_deleted: false };
        self.catalog.put_module(&module)?;
        drop(held);
        Ok((self.describe(vec![module])?.remove(0), is_new))
    }

    pub fn live_modules(&self, name: Option<&str>) -> Outcome<Vec<ModuleRecord>> {
        Ok(self.catalog.modules(name)?.into_iter().filter(|module| !module.is_deleted).collect())
    }

    /// The versions that `NAME`, `NAME@VERSION` or `sha256:DIGEST` stands for, oldest first. There is at least one.
    fn versions(&self, target: &str) -> Outcome<Vec<ModuleRecord>> {
        let (digest, name) = (target.strip_prefix("sha256:"), target.split('@').next().unwrap_or_default());
        let all = self.live_modules(Some(name).filter(|_| digest.is_none()))?;
        let is_meant = |pin: &Pin| pin.name == target || pin.to_string() == target || Some(&pin.digest[..]) == digest;
        let (found, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|module| is_meant(&module.pin));
        if !found.is_empty() {
            return Ok(found);
        }
        let (all, upload) =
            (self.live_modules(None)?, "upload it with `weir module upload`, and name it as `NAME` or `NAME@VERSION`");
        let help =
            match (others.last().filter(|_| digest.is_none()), nearest(name, all.iter().map(|it| &it.pin.name[..]))) {
                (Some(newest), _) => format!("its newest version is `{}`", newest.pin),
                (None, Some(near)) => format!("did you mean `{near}`? If not, {upload}"),
                (None, None) => upload.into(),
            };
        Err(Problem::not_found(Report::invalid(format!("the server has no module `{target}`")).help(help)))
    }

    /// The newest version that a job's target stands for.
    pub fn pin(&self, target: &str) -> Outcome<Pin> {
        let newest = self.versions(target).map(|mut versions| versions.remove(versions.len() - 1).pin);
        newest.map_err(|problem| if problem.status.is_client_error() { problem.report.into() } else { problem })
    }

    pub fn list_modules(&self) -> Outcome<Vec<Module>> {
        self.describe(self.live_modules(None)?)
    }

    pub fn show_module(&self, target: &str) -> Outcome<Module> {
        let mut versions = self.versions(target)?;
        Ok(self.describe(versions.split_off(versions.len() - 1))?.remove(0))
    }

    pub fn delete_module(&self, target: &str) -> Outcome<()> {
        let _held = self.catalog.hold_modules();
        let versions = self.versions(target)?;
        if let Some(used) = self.describe(versions.clone())?.into_iter().find(|module| !module.jobs.is_empty()) {
            let report = Report::failed(format!("module `{}@{}` is in use", used.name, used.version))
                .detail(format!("job `{}` needs it, to run or to swap back", used.jobs.join("`, `")));
            return Err(Problem::conflict(report.help("cancel the job, or wait until its code has changed twice")));
        }
        for module in versions {
            self.catalog.put_module(&ModuleRecord { functions: Vec::new(), is_deleted: true, ..module })?;
        }
        self.sweep_modules(false)
    }

    /// Deletes the files that no version has; and `at_start`, the uploads that a crash has left.
    pub fn sweep_modules(&self, at_start: bool) -> Outcome<()> {
        let store = &self.children.modules;
        let kept =
            Vec::from_iter(self.live_modules(None)?.iter().map(|module| stored_module(store, &module.pin.digest)));
        let sweep = |names: Vec<String>| {
            let paths = names.iter().filter(|name| at_start || name.ends_with(".wasm")).map(|name| store.join(name));
            paths.filter(|path| !kept.contains(path)).try_for_each(|path| {
                forget_compiled(&self.children.cache, &path.file_stem().unwrap_or_default().to_string_lossy());
                std::fs::remove_file(path)
            })
        };
        local::names(store).and_then(sweep).map_err(|error| unusable(store, error))?;
        self.sweep_shared_modules()
    }

    fn describe(&self, modules: Vec<ModuleRecord>) -> Outcome<Vec<Module>> {
        let jobs = self.catalog.jobs()?;
        let describe = |ModuleRecord { pin, bytes, uploaded, functions, .. }| Module {
            jobs: jobs.iter().filter(|job| job.pins().any(|own| *own == pin)).map(|job| job.name.clone()).collect(),
            functions: functions.iter().map(describe_function).collect(),
            name: pin.name,
            version: pin.version,
            digest: pin.digest,
            bytes,
            uploaded,
        };
        Ok(modules.into_iter().map(describe).collect())
    }
}

fn describe_function(signature: &Signature) -> Function {
    let shown = |shape: &weir_record::Shape| (!shape.params.is_empty()).then(|| shape.as_param("").ty().to_string());
    Function {
        name: signature.name.clone(),
        kind: signature.kind.to_string(),
        input: shown(&signature.input),
        output: shown(&signature.output),
        config: shown(&signature.config),
        state: signature.process.states.iter().map(ToString::to_string).collect(),
    }
}
