//! How much memory the keyed state of one process may take, and where the rest goes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The memory for keyed state, shared by all operators of one process. The default has no limit.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    bytes: OnceLock<u64>,
    folder: PathBuf,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Some(u64::MAX), PathBuf::new())
    }
}

impl Budget {
    /// So many `bytes`, or else half of the memory that the process may use. `folder` is made once something spills,
    /// and removed with the last clone.
    pub fn new(bytes: Option<u64>, folder: PathBuf) -> Self {
        Self(Arc::new(Shared { bytes: bytes.map(OnceLock::from).unwrap_or_default(), folder }))
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        *self.0.bytes.get_or_init(|| usable_memory() / 2)
    }

    /// Where state beyond it goes.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }
}

/// The machine's memory, or the least limit of the process's control groups.
fn usable_memory() -> u64 {
    /// For a system that does not say.
    const ASSUMED: u64 = 4 << 30;
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let summary = read(Path::new("/proc/meminfo"));
    let total = summary.lines().find_map(|line| line.strip_prefix("MemTotal:")?.trim().strip_suffix(" kB"));
    let machine = total.and_then(|total| total.parse().ok()).map_or(ASSUMED, |kibibytes: u64| kibibytes << 10);
    let limits = limit_files(&read(Path::new("/proc/self/cgroup")));
    limits.iter().filter_map(|file| read(file).trim().parse().ok()).fold(machine, u64::min)
}

/// The files that may limit the memory of a process with this `/proc/self/cgroup`. A group's parents limit it too.
fn limit_files(groups: &str) -> Vec<PathBuf> {
    let of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|it| it == "memory") => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        Some(Vec::from_iter(groups.map(|group| Path::new(root).join(group).join(file))))
    };
    groups.lines().filter_map(of_line).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_group_of_either_version_is_limited_by_its_parents_too() {
        let expected = [
            "/sys/fs/cgroup/memory/pod/memory.limit_in_bytes",
            "/sys/fs/cgroup/memory/memory.limit_in_bytes",
            "/sys/fs/cgroup/a/b/memory.max",
            "/sys/fs/cgroup/a/memory.max",
            "/sys/fs/cgroup/memory.max",
        ];
        assert_eq!(limit_files("5:cpu:/other\n4:memory:/pod\n0::/a/b\n"), expected.map(PathBuf::from));
    }
}
