//! Messages between a server and its children: a length, and then that many bytes of postcard. Both ends are the same
//! binary, so the format needs no version.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_dataflow::Deployment;
use weir_plan::Plan;

/// What a child is for. This is its first message, after the [`Children`](crate::Children) that it is one of.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Commands follow, and it answers with events.
    Attempt(Box<Deployment>),
    /// It answers with the functions of the module in this file, which it leaves compiled in the cache.
    Compile(PathBuf),
    /// It answers whether the plan's functions can be opened.
    Probe(Box<Plan>),
}

/// The status of a child that has taken more memory than it may.
pub const OUT_OF_MEMORY: i32 = 71;

pub fn send(mut link: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    link.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(mut link: impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    link.read_exact(&mut length)?;
    link.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
