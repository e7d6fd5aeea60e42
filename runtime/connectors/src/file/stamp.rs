//! Tells whether a file is still the one that was read. Hashing all of a large file would cost a tenth of a job's speed.

use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use weir_formats::unreadable_input;
use weir_record::Result;
use weir_storage::Fence;
use weir_storage::files::{Facts, OpenFile};
use xxhash_rust::xxh3::xxh3_64;

use crate::stored::changed_input;

/// How much of each end of a file is hashed.
const END: u64 = 64 << 10;

/// What tells one stored file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    hash: u64,
    /// When it was last written, in seconds and nanoseconds, unless the hash covers all of it.
    modified: Option<(i64, i64)>,
}

impl Stamp {
    /// That of a file as it is now.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn of(path: &Path) -> Result<Self> {
        let read = || -> io::Result<Self> {
            let file = OpenFile::open(path, &Fence::default())?;
            let facts @ Facts { size, modified, .. } = file.facts()?;
            if let Some(stamp) = Self::told_by(&facts) {
                return Ok(stamp);
            }
            let ends = [
                file.read_range(0..size.min(END))?,
                file.read_range(size.saturating_sub(END).max(size.min(END))..size)?,
            ];
            let since = modified.duration_since(UNIX_EPOCH).unwrap_or_else(|before| before.duration());
            let modified = (size > 2 * END).then(|| (since.as_secs() as i64, since.subsec_nanos().into()));
            Ok(Self { size, hash: xxh3_64(&ends.concat()), modified })
        };
        read().map_err(|error| unreadable_input(&path.to_string_lossy(), &error))
    }

    /// That of an object, which a listing gives without a further request.
    pub(super) fn told_by(facts: &Facts) -> Option<Self> {
        facts.version.map(|hash| Self { size: facts.size, hash, modified: None })
    }

    /// That which a listing has `told`, or else that of the file.
    pub(super) fn of_listed(path: &Path, told: Option<Self>) -> Result<Self> {
        told.map_or_else(|| Self::of(path), Ok)
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// Refuses a file that had this stamp, and has another `now`.
    pub(super) fn check(&self, now: &Self, path: &Path) -> Result<()> {
        let how = match now {
            _ if now == self => return Ok(()),
            Self { size, .. } if *size != self.size => format!("it had {} bytes, and now has {size}", self.size),
            Self { hash, .. } if *hash != self.hash => "it has other contents".into(),
            _ => "it has been written to, or copied without its time".into(),
        };
        Err(changed_input(&format!("`{}`", path.display()), &how))
    }
}
