//! How much memory the keyed state of one process may take, and where the rest goes.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::allocator::keep_nothing_freed;
use crate::usage::Usage;

/// Below this, it is not worth asking the system what the default budget is.
const SURELY_FITS: usize = 4 << 20;

/// How many bytes leave memory in one turn, if the budget allows. Less would not be worth a write, and more would hold
/// up the stream.
const PIECE: RangeInclusive<usize> = 1 << 20..=8 << 20;

/// The memory for keyed state, shared by all operators of one process. The default has no limit.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    bytes: OnceLock<u64>,
    folder: PathBuf,
    has_folder: AtomicBool,
    tables: AtomicUsize,
    /// The sum of what the tables have reported.
    used: AtomicUsize,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.has_folder.get_mut() {
            // Its files have no names, so it is empty unless it holds someone else's.
            std::fs::remove_dir(&self.folder).unwrap_or_default();
        }
    }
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
        let (bytes, (has_folder, tables, used)) = (bytes.map(OnceLock::from).unwrap_or_default(), Default::default());
        Self(Arc::new(Shared { bytes, folder, has_folder, tables, used }))
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        *self.0.bytes.get_or_init(|| usable_memory() / 2)
    }

    /// What the tables may take. The rest is for their spare slots, and for frozen copies that are nearly as large.
    fn limit(&self) -> usize {
        match self.0.bytes.get() {
            None if self.0.used.load(Relaxed) < SURELY_FITS => usize::MAX,
            _ => usize::try_from(self.bytes() / 5 * 2).unwrap_or(usize::MAX),
        }
    }
}

/// One table's part in a budget. A table may take any room that is free, but gives it up first when others need it.
pub(crate) struct Share {
    budget: Budget,
    usage: Usage,
    reported: usize,
}

impl Share {
    pub fn new(budget: &Budget) -> Self {
        budget.0.tables.fetch_add(1, Relaxed);
        Self { budget: budget.clone(), usage: Usage::default(), reported: 0 }
    }

    /// The folder for its cold keys, which the caller is about to make.
    pub fn folder(&self) -> &Path {
        self.budget.0.has_folder.store(true, Relaxed);
        &self.budget.0.folder
    }

    fn fair(&self) -> usize {
        self.budget.limit() / self.budget.0.tables.load(Relaxed)
    }

    /// Whether the table has more unused slots than new keys would soon fill.
    pub fn is_wasteful(&self, usage: Usage) -> bool {
        usage.spare > self.tolerance(usage)
    }

    fn tolerance(&self, usage: Usage) -> usize {
        self.fair().max(usage.total()) / 4
    }

    /// Says what the table takes, beside the `index` of its cold keys. Evicting makes slots spare, and beyond a tolerance
    /// they count too. So a table that must shrink by much goes on evicting until it is empty, and then starts small.
    pub fn report(&mut self, usage: Usage, index: usize) {
        let bytes = usage.held + usage.spare.saturating_sub(self.tolerance(usage)) + index;
        self.budget.0.used.fetch_add(bytes.wrapping_sub(self.reported), Relaxed);
        // Well before it spills, since what growing tables leave behind would stay resident.
        if self.budget.0.used.load(Relaxed) > self.budget.limit() / 4 {
            keep_nothing_freed();
        }
        (self.usage, self.reported) = (usage, bytes);
    }

    /// Whether it must give up room. It always keeps a little, since a table that gets no input cannot be made to.
    pub fn is_exceeded(&self) -> bool {
        let (limit, fair) = (self.budget.limit(), self.fair());
        let limit = if self.reported > fair { limit - limit / 16 } else { limit };
        self.budget.0.used.load(Relaxed) > limit && self.usage.total() > fair / 4
    }

    /// How many bytes should leave memory at once.
    pub fn piece(&self) -> usize {
        let tolerance = self.tolerance(self.usage);
        (tolerance / 4).clamp(*PIECE.start(), *PIECE.end()).min(tolerance / 4 * 3)
    }

    /// How much memory the index of its cold keys should take at most.
    pub fn index_room(&self) -> usize {
        2 * self.tolerance(self.usage)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.reported, Relaxed);
        self.budget.0.tables.fetch_sub(1, Relaxed);
    }
}

/// The machine's memory, or the least limit of the process's control groups.
pub fn usable_memory() -> u64 {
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
