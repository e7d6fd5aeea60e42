//! The one layout of data files. The manifest has a checksum of all that surrounds the blocks, and the index one of each
//! block, so a reader checks just what it reads. Numbers are little-endian.
//!
//! ```text
//! "WEIR", u32 format
//! the blocks
//! for each block: u8 kind, u16 first key group, u16 end of its key groups, u64 length, u64 XXH3
//! u32 number of blocks
//! ```

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use weir_record::{Report, Result};
use weir_storage::{NewFile, Storage, StoredFile, fail_point};
use xxhash_rust::xxh3::xxh3_64;

use crate::FORMAT;

const HEADER: u64 = 8;
const ENTRY: usize = 21;
const PREFIX: &str = "data-";

/// A data file, as a manifest knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    /// Its name in the storage.
    pub name: String,
    /// Its length in bytes.
    pub size: u64,
    checksum: String,
}

/// Names the data files of one writer in one attempt. Clones count on together.
#[derive(Clone, Debug)]
pub struct Namer {
    prefix: String,
    count: Arc<AtomicU64>,
}

impl Namer {
    /// `writer` must be unique within the attempt.
    pub fn new(attempt: u64, writer: &str) -> Self {
        // A process that crashed before it had claimed its number may have left files under it.
        Self { prefix: format!("{PREFIX}{attempt}-{writer}-{:08x}", fastrand::u32(..)), count: Arc::default() }
    }

    pub(crate) fn next(&self) -> String {
        format!("{}-{}", self.prefix, self.count.fetch_add(1, Ordering::Relaxed))
    }

    /// The attempt that wrote a file, if it is a data file.
    pub(crate) fn attempt_of(name: &str) -> Option<u64> {
        match Vec::from_iter(name.strip_prefix(PREFIX)?.split('-'))[..] {
            [attempt, _, random, count] if is_hex(random, 8) && count.parse::<u64>().is_ok() => attempt.parse().ok(),
            _ => None,
        }
    }
}

pub(crate) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// A report that a stored file is not as it was written.
pub(crate) fn damaged(storage: &Storage, name: &str, how: impl Into<String>) -> Report {
    Report::failed(format!("the checkpoint file `{}` is damaged", storage.folder().join(name).display())).detail(how).help(
        "put it back from a backup; or go back to a savepoint or an older `checkpoint-N` file with `--from-savepoint`, \
         or to the start with `--fresh`, either of which repeats output",
    )
}

fn header() -> Vec<u8> {
    [*b"WEIR", FORMAT.to_le_bytes()].concat()
}

fn checksum(header: &[u8], footer: &[u8]) -> String {
    format!("{:016x}", xxh3_64(&[header, footer].concat()))
}

pub(crate) struct BlockWriter {
    name: String,
    file: NewFile,
    pub size: u64,
    index: Vec<u8>,
}

impl BlockWriter {
    pub fn create(storage: &Storage, namer: &Namer) -> Result<Self> {
        let name = namer.next();
        let mut file = storage.create(&name)?;
        file.write(&header())?;
        Ok(Self { name, file, size: HEADER, index: Vec::new() })
    }

    pub fn write(&mut self, kind: u8, groups: Range<u32>, bytes: &[u8]) -> Result<()> {
        self.index.push(kind);
        self.index.extend([groups.start as u16, groups.end as u16].into_iter().flat_map(u16::to_le_bytes));
        self.index.extend([bytes.len() as u64, xxh3_64(bytes)].into_iter().flat_map(u64::to_le_bytes));
        self.size += bytes.len() as u64;
        self.file.write(bytes)
    }

    /// The file is not durable yet.
    pub fn finish(mut self) -> Result<FileRef> {
        fail_point("data-half-written");
        self.index.extend(((self.index.len() / ENTRY) as u32).to_le_bytes());
        self.file.write(&self.index)?;
        self.file.close()?;
        fail_point("data-written");
        Ok(FileRef {
            name: self.name,
            size: self.size + self.index.len() as u64,
            checksum: checksum(&header(), &self.index),
        })
    }
}

pub(crate) struct Block {
    pub kind: u8,
    /// All its keys are in these.
    pub groups: Range<u32>,
    bytes: Range<u64>,
    checksum: u64,
}

pub(crate) struct BlockReader<'a> {
    storage: &'a Storage,
    name: &'a str,
    file: StoredFile,
    pub blocks: Vec<Block>,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl FileRef {
    pub(crate) fn open<'a>(&'a self, storage: &'a Storage) -> Result<BlockReader<'a>> {
        let damaged = |how: String| damaged(storage, &self.name, how);
        let file = storage.open(&self.name)?.ok_or_else(|| damaged("it is missing".into()))?;
        if file.size != self.size || file.size < HEADER + 4 {
            return Err(damaged(format!("it has {} bytes, but was written with {}", file.size, self.size)));
        }
        let length = number(&file.read(file.size - 4..file.size)?) * ENTRY as u64 + 4;
        let footer = file.read(file.size.saturating_sub(length)..file.size)?;
        if checksum(&file.read(0..HEADER)?, &footer) != self.checksum {
            return Err(damaged("its index does not match its checksum".into()));
        }
        let mut end = HEADER;
        let block = |entry: &[u8]| {
            let (start, groups) = (end, number(&entry[1..3]) as u32..number(&entry[3..5]) as u32);
            end = start.saturating_add(number(&entry[5..13])).min(file.size);
            Block { kind: entry[0], groups, bytes: start..end, checksum: number(&entry[13..]) }
        };
        Ok(BlockReader { storage, name: &self.name, blocks: footer.chunks_exact(ENTRY).map(block).collect(), file })
    }

    /// Reads all of it, and reports any damage.
    pub(crate) fn verify(&self, storage: &Storage) -> Result<()> {
        let reader = self.open(storage)?;
        reader.blocks.iter().try_for_each(|block| reader.read(block).map(drop))
    }
}

impl BlockReader<'_> {
    pub fn read(&self, block: &Block) -> Result<Vec<u8>> {
        let bytes = self.file.read(block.bytes.clone())?;
        match xxh3_64(&bytes) == block.checksum {
            true => Ok(bytes),
            false => Err(self.damaged(format!("the block at byte {} does not match its checksum", block.bytes.start))),
        }
    }

    pub fn damaged(&self, how: impl Into<String>) -> Report {
        damaged(self.storage, self.name, how)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_altered_byte_and_every_cut_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::new(folder.path());
        let mut writer = BlockWriter::create(&storage, &Namer::new(1, "test")).unwrap();
        [&b"first"[..], b"", b"third"].iter().for_each(|bytes| writer.write(1, 2..5, bytes).unwrap());
        let file = writer.finish().unwrap();
        file.verify(&storage).unwrap();
        let (path, whole) = (folder.path().join(&file.name), storage.read(&file.name).unwrap().unwrap());
        for at in 0..whole.len() {
            let mut altered = whole.clone();
            altered[at] ^= 0x40;
            for bytes in [&altered[..], &whole[..at]] {
                std::fs::write(&path, bytes).unwrap();
                assert!(file.verify(&storage).unwrap_err().message().contains("is damaged"));
            }
        }
    }
}
