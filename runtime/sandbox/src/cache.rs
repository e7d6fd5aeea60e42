//! Compiled code, kept on disk by digest. Loading it runs native code, so only a folder that no one else can write
//! is used.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmtime::Engine;
use wasmtime::component::Component;

/// Code that has not been used for this long is deleted.
const KEEP: Duration = Duration::from_secs(30 * 86_400);

/// So is what was used longest ago, beyond this. Each edit of a Python project adds some tens of megabytes.
const MOST_BYTES: u64 = 4 << 30;

const COMPILED: &str = "compiled";

/// Deletes a module's compiled code from the cache in `root`. What stays is deleted once it is old.
pub fn forget_compiled(root: &Path, digest: &str) {
    let files = fs::read_dir(root.join(COMPILED)).into_iter().flatten().flatten();
    files
        .filter(|file| file.file_name().to_string_lossy().starts_with(digest))
        .for_each(|file| drop(fs::remove_file(file.path())));
}

pub struct Cache {
    folder: PathBuf,
    /// Tells apart the code of different versions, settings and processors.
    flavour: u64,
}

fn is_private(file: &fs::Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0
}

impl Cache {
    /// `None` if the folder cannot be made or is not private; modules are then compiled each time.
    pub fn open(root: &Path, engine: &Engine) -> Option<Self> {
        let folder = root.join(COMPILED);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        is_private(&fs::metadata(&folder).ok()?).then(|| Self { folder, flavour: hasher.finish() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}-{:016x}", self.flavour))
    }

    #[allow(unsafe_code)]
    pub fn load(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let code = self.read(digest)?;
        let _ = fs::File::open(self.path(digest)).and_then(|file| file.set_modified(SystemTime::now()));
        // SAFETY: only this user can have written the file, and the checksum shows that it is as `store` left it.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    pub fn store(&self, digest: &str, component: &Component) -> Option<()> {
        self.write(digest, &component.serialize().ok()?)
    }

    /// What `write` was given, if the file is private and undamaged.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = fs::File::open(self.path(name)).ok()?;
        file.metadata().ok().filter(is_private)?;
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut file, &mut bytes).ok()?;
        let checksum = u64::from_le_bytes(*bytes.last_chunk()?);
        bytes.truncate(bytes.len() - size_of::<u64>());
        (xxhash_rust::xxh3::xxh3_64(&bytes) == checksum).then_some(bytes)
    }

    pub fn written(&self, name: &str) -> Option<SystemTime> {
        fs::metadata(self.path(name)).and_then(|file| file.modified()).ok()
    }

    /// A cache that cannot be written costs only time, so failures are not reported.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Option<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).ok()?;
        file.write_all(bytes).ok()?;
        file.write_all(&xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()).ok()?;
        file.persist(self.path(name)).ok()?;
        // Newest first.
        let files = fs::read_dir(&self.folder).ok()?.flatten();
        let aged = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), entry.path()))
        };
        let mut total = 0;
        for (age, size, path) in BTreeSet::from_iter(files.filter_map(aged)) {
            total += size;
            if age > KEEP || total > MOST_BYTES {
                let _ = fs::remove_file(path);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_private_and_undamaged_code_is_loaded() {
        let (root, engine) = (tempfile::tempdir().unwrap(), crate::module::engine(Default::default()).unwrap());
        let cache = Cache::open(root.path(), &engine).unwrap();
        let component = Component::from_binary(&engine, &wat::parse_str("(component)").unwrap()).unwrap();
        cache.store("abc", &component).unwrap();
        assert!(cache.load(&engine, "abc").is_some());

        let mut bytes = fs::read(cache.path("abc")).unwrap();
        bytes[200] ^= 1;
        fs::write(cache.path("abc"), bytes).unwrap();
        assert!(cache.load(&engine, "abc").is_none());

        cache.store("abc", &component).unwrap();
        fs::set_permissions(cache.path("abc"), fs::Permissions::from_mode(0o666)).unwrap();
        assert!(cache.load(&engine, "abc").is_none());
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(root.path(), &engine).is_none());
    }
}
