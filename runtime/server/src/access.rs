//! The token, passes that stand in for it, and how the same user's commands on this machine find it.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use weir_record::Report;
use weir_storage::local;

use crate::model::Pass;
use crate::problem::{Outcome, unusable};
use crate::{hex, random_hex, show_time};

/// If other machines can reach the server, a token must be too long to guess.
const SHORTEST_PUBLIC_TOKEN: usize = 16;

pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> Outcome<()> {
    local::write_private(path, bytes).map_err(|error| unusable(path, error))
}

/// How long a pass lasts, in milliseconds.
const PASS_LIFE: i64 = 12 * 60 * 60 * 1000;

/// The token, as the key that signs passes. A pass is `pass.END.SIGNATURE`, so it outlives a restart but not the token.
#[derive(Clone)]
pub(crate) struct Token {
    key: hmac::Key,
    /// Its signature of itself.
    own: String,
}

/// What a request has offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credential {
    Token,
    Pass,
    ExpiredPass,
    Wrong,
}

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
        Ok(Self::of(token))
    }

    pub fn of(token: &str) -> Self {
        let unsigned = Self { key: hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes()), own: String::new() };
        Self { own: unsigned.sign(token), ..unsigned }
    }

    fn sign(&self, text: &str) -> String {
        hex(hmac::sign(&self.key, text.as_bytes()).as_ref())
    }

    fn pass_until(&self, end: i64) -> String {
        format!("pass.{end}.{}", self.sign(&format!("pass.{end}")))
    }

    pub fn pass(&self, now: i64) -> Pass {
        Pass { pass: self.pass_until(now + PASS_LIFE), expires: show_time(now + PASS_LIFE) }
    }

    /// Only signatures that no client sees are compared, so the time that this takes tells nothing.
    pub fn judge(&self, offered: &str, now: i64) -> Credential {
        let end = offered.split('.').nth(1).and_then(|end| end.parse().ok());
        match end.filter(|&end| self.sign(&self.pass_until(end)) == self.sign(offered)) {
            Some(end) if now < end => Credential::Pass,
            Some(_) => Credential::ExpiredPass,
            None if self.sign(offered) == self.own => Credential::Token,
            None => Credential::Wrong,
        }
    }
}

impl Pass {
    /// The link that signs in to the console at `url`. A browser sends no server what follows the `#`.
    pub fn link(&self, url: &str) -> String {
        format!("{url}/#{}", self.pass)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_holds_until_its_end_and_only_for_its_token() {
        let (token, now) = (Token::of("sesame"), 1_000);
        let pass = token.pass(now).pass;
        let judged = [now + PASS_LIFE - 1, now + PASS_LIFE].map(|time| token.judge(&pass, time));
        assert_eq!(judged, [Credential::Pass, Credential::ExpiredPass]);
        assert_eq!(token.judge(&pass.replace("pass.", "pass.9"), now), Credential::Wrong);
        assert_eq!(Token::of("other").judge(&pass, now), Credential::Wrong);
        assert_eq!(["sesame", "sesam"].map(|it| token.judge(it, now)), [Credential::Token, Credential::Wrong]);
    }
}
