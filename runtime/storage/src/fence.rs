//! Where a job's paths may lead. A server keeps its jobs within the folders that its operator allows.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_record::{Report, Result};

use crate::files::is_url;

/// The system takes no longer path.
const MAX_PATH: usize = 4096;
const MAX_SMALL_FILE: u64 = 16 << 20;

/// The default admits every path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence(Option<Arc<Folders>>);

/// The nearest of these above a path decides.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Folders {
    allowed: Vec<PathBuf>,
    denied: PathBuf,
}

/// Each folder on the way to a path, the path last, with links followed as far as it exists.
fn way_to(path: &Path) -> Vec<PathBuf> {
    // A bucket has no links.
    if let Some(url) = path.to_str().filter(|_| is_url(path)) {
        return vec![url.strip_suffix('/').filter(|url| is_url(url.as_ref())).unwrap_or(url).into()];
    }
    let mut reached = PathBuf::new();
    let step = |part: Component<'_>| {
        match part {
            Component::ParentDir => _ = reached.pop(),
            part => reached.push(part),
        }
        if reached.is_symlink() {
            reached = reached.canonicalize().unwrap_or_else(|_| reached.clone());
        }
        reached.clone()
    };
    std::path::absolute(path).unwrap_or_else(|_| path.into()).components().map(step).collect()
}

/// One spelling for a folder that need not exist yet.
pub fn folder_identity(folder: &Path) -> PathBuf {
    way_to(folder).pop().unwrap_or_default()
}

fn place_of(file: &File) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

impl Folders {
    fn hold(&self, resolved: &Path) -> bool {
        let is_allowed = |folder: &Path| self.allowed.iter().any(|allowed| allowed == folder);
        let nearest = resolved.ancestors().find(|folder| *folder == self.denied || is_allowed(folder));
        nearest.is_some_and(|folder| folder != self.denied)
    }
}

impl Fence {
    /// Admits what is under the `allowed` folders, but of `denied` only those of them that are inside it.
    pub fn around(allowed: &[PathBuf], denied: &Path) -> Self {
        let allowed = allowed.iter().map(|folder| folder_identity(folder)).collect();
        Self(Some(Folders { allowed, denied: folder_identity(denied) }.into()))
    }

    /// Whether a path is inside, with every folder that would be made on the way to it.
    pub fn admits(&self, path: &Path) -> bool {
        let Some(folders) = &self.0 else { return true };
        let climbs = is_url(path) && path.components().any(|part| part == Component::ParentDir);
        let way = if path.as_os_str().len() < MAX_PATH && !climbs { way_to(path) } else { Vec::new() };
        way.last().is_some_and(|end| folders.hold(end)) && way.iter().all(|stop| folders.hold(stop) || stop.exists())
    }

    /// Refuses a path that it does not admit.
    ///
    /// # Errors
    /// With the folders that it does.
    pub fn check(&self, path: &Path) -> Result<()> {
        if self.admits(path) { Ok(()) } else { Err(self.refusal(path)) }
    }

    /// Whether it admits every path.
    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    /// The report for a path that it does not admit.
    pub fn refusal(&self, path: &Path) -> Report {
        if path.as_os_str().len() >= MAX_PATH {
            return Report::invalid(format!("a path must be shorter than {MAX_PATH} bytes")).help("shorten it");
        }
        let allowed = self.0.iter().flat_map(|folders| &folders.allowed).map(|folder| folder.display().to_string());
        Report::invalid(format!("`{}` leads outside the folders that this server allows", path.display()))
            .detail(format!("they are `{}`", Vec::from_iter(allowed).join("`, `")))
            .help("use a path within one of them, or start the server with another `--allow-path`")
    }

    /// Opens a folder, all of which is to be read.
    ///
    /// # Errors
    /// If it is no folder, is outside, or holds the folder that is denied.
    pub fn open_folder(&self, path: &Path) -> Result<File> {
        self.check(path)?;
        let unreadable = |error: io::Error| {
            Report::invalid(format!("cannot open the folder `{}`: {error}", path.display()))
                .help("name a folder that exists, and that this user may read")
        };
        // With the dot, a pipe is refused and not waited for.
        let folder = self.open(&path.join(".")).map_err(unreadable)?;
        match &self.0 {
            Some(folders) if folders.denied.starts_with(place_of(&folder).map_err(unreadable)?) => {
                Err(Report::invalid(format!("`{}` holds the server's own data", path.display()))
                    .help("name a folder within it"))
            }
            _ => Ok(folder),
        }
    }

    /// Opens a file to read it. It asks where the open file is, since a link may have come after the path was checked.
    ///
    /// # Errors
    /// Also if that is outside.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = File::open(path)?;
        match &self.0 {
            Some(folders) if !folders.hold(&place_of(&file)?) => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it is outside the folders that this server allows",
            )),
            _ => Ok(file),
        }
    }

    /// Reads a file of certificates or keys.
    ///
    /// # Errors
    /// Also if it is outside, is too large for one, or is a pipe, which would wait for its writer.
    pub fn read_small(&self, path: &Path) -> io::Result<Vec<u8>> {
        if !path.metadata().map(|found| found.is_file() && found.len() <= MAX_SMALL_FILE)? {
            return Err(io::Error::other(format!("it is not a file of at most {} MiB", MAX_SMALL_FILE >> 20)));
        }
        let mut bytes = Vec::new();
        self.open(path)?.take(MAX_SMALL_FILE).read_to_end(&mut bytes).map(|_| bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn neither_links_nor_dots_lead_outside() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        ["open/data/files", "closed"].into_iter().for_each(|folder| std::fs::create_dir_all(at(folder)).unwrap());
        std::fs::write(at("closed/secret"), "").unwrap();
        symlink(at("closed"), at("open/out")).unwrap();
        symlink(at("open"), at("closed/in")).unwrap();
        let fence = Fence::around(&[at("open"), at("open/data/files")], &at("open/data"));
        for path in ["open", "open/new/../newer", "open/data/files/a", "closed/in/a", "open/out/../open/a"] {
            assert!(fence.admits(&at(path)), "{path}");
        }
        for path in
            ["open/..", "open/out/secret", "open/new/../out", "open/data/token", "opener", "closed/new/../../open"]
        {
            assert!(!fence.admits(&at(path)), "{path}");
        }
        assert_eq!(fence.open(&at("open/out/secret")).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
        assert!(fence.open_folder(&at("open/data/files")).is_ok());
        assert!(fence.open_folder(&at("open")).unwrap_err().message().contains("the server's own data"));
        assert!(Fence::default().open(&at("open/out/secret")).is_ok());
    }

    #[test]
    fn a_url_is_admitted_only_under_one_that_is_allowed() {
        let fence = Fence::around(&["s3://bucket/open/".into(), "/".into()], Path::new("/data"));
        let admits = |url: &str| fence.admits(Path::new(url));
        assert_eq!(["s3://bucket/open", "s3://bucket/open/a/b"].map(admits), [true; 2]);
        assert_eq!(
            ["s3://bucket", "s3://bucket/opener", "s3://other/open", "s3://bucket/open/.."].map(admits),
            [false; 4]
        );
    }
}
