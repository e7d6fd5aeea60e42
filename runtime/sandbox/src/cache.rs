//! Compiled code, kept on disk by digest. Loading it runs native code, so only a folder that no one else can write
//! is used.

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

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}", self.flavour))
    }

    #[allow(unsafe_code)]
    pub fn load(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let mut file = fs::File::open(self.path(digest)).ok()?;
        file.metadata().ok().filter(is_private)?;
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut file, &mut bytes).ok()?;
        let (code, checksum) = bytes.split_last_chunk()?;
        if xxhash_rust::xxh3::xxh3_64(code) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        // SAFETY: only this user can have written the file, and the checksum shows that it is as `store` left it.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    /// A cache that cannot be written costs only time, so failures are not reported.
    pub fn store(&self, digest: &str, component: &Component) -> Option<()> {
        let code = component.serialize().ok()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).ok()?;
        file.write_all(&code).ok()?;
        file.write_all(&xxhash_rust::xxh3::xxh3_64(&code).to_le_bytes()).ok()?;
        file.persist(self.path(digest)).ok()?;
        for entry in fs::read_dir(&self.folder).ok()?.flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|used| used.elapsed().ok());
            if age.is_some_and(|age| age > KEEP) {
                let _ = fs::remove_file(entry.path());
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
        let (root, engine) = (tempfile::tempdir().unwrap(), crate::module::engine().unwrap());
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
