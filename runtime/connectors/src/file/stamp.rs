//! Tells whether a file is still the one that was read. Hashing all of a large file would cost a tenth of a job's speed.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_formats::unreadable_input;
use weir_record::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::stored::changed_input;

/// How much of each end of a file is hashed.
const END: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    size: u64,
    hash: u64,
    /// When it was last written, in seconds and nanoseconds, unless the hash covers all of it.
    modified: Option<(i64, i64)>,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let read = || -> io::Result<Self> {
            let file = File::open(path)?;
            let found = file.metadata()?;
            let mut ends = vec![0; found.len().min(2 * END) as usize];
            let (head, tail) = ends.split_at_mut(found.len().min(END) as usize);
            file.read_exact_at(head, 0)?;
            file.read_exact_at(tail, found.len() - tail.len() as u64)?;
            let modified = (found.len() > 2 * END).then(|| (found.mtime(), found.mtime_nsec()));
            Ok(Self { size: found.len(), hash: xxh3_64(&ends), modified })
        };
        read().map_err(|error| unreadable_input(&path.to_string_lossy(), &error))
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Refuses a file that had this stamp, and has another `now`.
    pub fn check(&self, now: &Self, path: &Path) -> Result<()> {
        let how = match now {
            _ if now == self => return Ok(()),
            Self { size, .. } if *size != self.size => format!("it had {} bytes, and now has {size}", self.size),
            Self { hash, .. } if *hash != self.hash => "it has other contents".into(),
            _ => "it has been written to, or copied without its time".into(),
        };
        Err(changed_input(&format!("`{}`", path.display()), &how))
    }
}
