//! The token, and how the same user's commands on this machine find it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_record::Report;
use weir_storage::local;

use crate::problem::{Outcome, unusable};
use crate::random_hex;

/// If other machines can reach the server, a token must be too long to guess.
const SHORTEST_PUBLIC_TOKEN: usize = 16;

/// Replaces a file, durably, by one that only its owner can read.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> Outcome<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        local::sync_folder(folder)
    };
    write().map_err(|error| unusable(path, error))
}

/// Only a digest is kept, so the time that a comparison takes tells nothing of the token.
#[derive(Clone)]
pub(crate) struct Token([u8; 32]);

impl Token {
    /// The operator's, or else the one in `file`, which is made if it is not there.
    pub fn new(given: Option<&str>, file: &Path, is_private: bool) -> Outcome<Self> {
        if given.is_none() && !file.exists() {
            write_private(file, random_hex::<32>()?.as_bytes())?;
        }
        let stored = || fs::read_to_string(file).map_err(|error| unusable(file, error));
        let token = given.map_or_else(stored, |token| Ok(token.into()))?;
        let (token, least) = (token.trim(), if is_private { 1 } else { SHORTEST_PUBLIC_TOKEN });
        if token.len() < least || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let needs = format!(
                "visible ASCII characters, and off loopback or behind a proxy at least {SHORTEST_PUBLIC_TOKEN} of them"
            );
            return Err(Report::invalid("the token cannot be used").help(format!("give `WEIR_TOKEN` {needs}")).into());
        }
        Ok(Self(Sha256::digest(token).into()))
    }

    pub fn is(&self, offered: &[u8]) -> bool {
        Sha256::digest(offered)[..] == self.0
    }
}

/// A server that this user is running on this machine.
#[derive(Debug, Serialize, Deserialize)]
pub struct LocalServer {
    /// Its URL on loopback.
    pub url: String,
    /// The file with its token, if it keeps one.
    pub token: Option<PathBuf>,
    /// Its certificate, if it has made one.
    pub certificate: Option<PathBuf>,
}

/// A [`LocalServer`]'s file. It is locked while the server lives, so that no token goes to whoever has the port later.
pub(crate) struct Announcement {
    path: PathBuf,
    _lock: File,
}

/// Where a server that listens on this address is reached from its own machine.
pub(crate) fn reached_at(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

impl LocalServer {
    fn path(address: SocketAddr) -> Option<PathBuf> {
        Some(weir_storage::user_folder("XDG_STATE_HOME", ".local/state")?.join("servers").join(address.to_string()))
    }

    /// The one at an address, if there is one.
    pub fn find(address: SocketAddr) -> Option<Self> {
        let file = File::open(Self::path(address)?).ok()?;
        file.try_lock_shared().err()?;
        serde_json::from_reader(file).ok()
    }

    /// `None` if the user has no folder for it. Their commands then need `WEIR_TOKEN`.
    pub(crate) fn announce(&self, address: SocketAddr) -> Option<Announcement> {
        let path = Self::path(address)?;
        local::make_folder(path.parent()?).ok()?;
        write_private(&path, &serde_json::to_vec(self).ok()?).ok()?;
        let file = File::open(&path).ok()?;
        file.lock().ok().map(|()| Announcement { path, _lock: file })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
