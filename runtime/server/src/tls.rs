//! The certificate with which the server encrypts its traffic.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use weir_record::Report;

use crate::Encryption;
use crate::access::write_private;
use crate::problem::Outcome;

pub struct Certificate {
    pub chain: PathBuf,
    pub key: PathBuf,
    /// Whether the server has signed it itself, so that a client must be given it.
    pub is_own: bool,
}

/// `None` if traffic is not encrypted.
pub fn certificate(encryption: &Encryption, address: IpAddr, data_dir: &Path) -> Outcome<Option<Certificate>> {
    match encryption {
        Encryption::Proxy => Ok(None),
        Encryption::Automatic(names) if names.is_empty() && address.is_loopback() => Ok(None),
        Encryption::Automatic(names) => own_certificate(names, address, data_dir).map(Some),
        Encryption::Certificate { chain, key } => {
            Ok(Some(Certificate { chain: chain.clone(), key: key.clone(), is_own: false }))
        }
    }
}

/// Clients trust the certificate itself, so it stays the same unless the operator changes the server's names.
fn own_certificate(given: &[String], address: IpAddr, data_dir: &Path) -> Outcome<Certificate> {
    let [chain, key, listed] =
        ["certificate.pem", "certificate.key", "certificate.names"].map(|name| data_dir.join(name));
    let mut names = given.to_vec();
    names.extend(Some(address).filter(|address| !address.is_unspecified()).map(|address| address.to_string()));
    let list = names.join("\n");
    if !chain.exists() || std::fs::read_to_string(&listed).ok().as_ref() != Some(&list) {
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        names.extend(["localhost", "127.0.0.1", "::1", &machine].map(String::from));
        let made = rcgen::generate_simple_self_signed(names).map_err(|error| {
            Report::invalid(format!("cannot make a certificate: {error}")).help("give each `--tls-name` in ASCII")
        })?;
        write_private(&key, made.signing_key.serialize_pem().as_bytes())?;
        write_private(&chain, made.cert.pem().as_bytes())?;
        write_private(&listed, list.as_bytes())?;
    }
    Ok(Certificate { chain, key, is_own: true })
}
