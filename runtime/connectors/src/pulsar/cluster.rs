//! `url`, `token` and `ca`: how to reach a cluster.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Report, Result};

use crate::Fence;
use crate::message::authorities;
use crate::socket::is_address;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cluster {
    /// Each `HOST:PORT` of the URL.
    pub addresses: Vec<String>,
    pub uses_tls: bool,
    pub token: Option<String>,
    /// The certificates to trust instead of the system's, in DER.
    authorities: Option<Vec<Vec<u8>>>,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}

/// Whether a URL asks for TLS, and its addresses.
pub(super) fn parse_url(url: &str) -> Option<(bool, Vec<String>)> {
    let (scheme, hosts) = url.trim().trim_end_matches('/').split_once("://")?;
    let (uses_tls, port) = match scheme {
        "pulsar" => (false, 6650),
        "pulsar+ssl" => (true, 6651),
        _ => return None,
    };
    let address = |host: &str| match host.ends_with(']') || !host.contains(':') {
        true => format!("{host}:{port}"),
        false => host.to_owned(),
    };
    let addresses = Vec::from_iter(hosts.split(',').map(str::trim).map(address));
    addresses.iter().all(|address| is_address(address)).then_some((uses_tls, addresses))
}

impl Cluster {
    pub const KEYS: [&str; 3] = ["url", "token", "ca"];

    /// No report shows the URL or the token as they were written.
    pub fn parse(table: &Table<'_>, base: &Path, fence: &Fence) -> Result<Self> {
        let url = table.require("url", "pulsar://localhost:6650")?;
        let (uses_tls, addresses) = url.scalar().and_then(parse_url).ok_or_else(|| {
            url.error("this is not the URL of a Pulsar broker")
                .help("write it like `pulsar://localhost:6650`, or `pulsar+ssl://localhost:6651` for TLS")
        })?;
        let token = |node: &Node| match node.scalar() {
            Some(token) => Ok(Some(token.trim().to_owned()).filter(|token| !token.is_empty())),
            None if node.is_null() => Ok(None),
            None => Err(node.expected("a token", "`\"${PULSAR_TOKEN}\"`")),
        };
        let ca = |node: &Node| match uses_tls {
            true => authorities(node, base, fence),
            false => Err(node.error("`ca` is for a `pulsar+ssl` URL").help("remove it, or change the `url`")),
        };
        let (token, authorities) = (table.optional("token", token)?.flatten(), table.optional("ca", ca)?);
        Ok(Self { addresses, uses_tls, token, authorities })
    }

    pub fn tls(&self) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authorities {
            Some(own) => own.iter().cloned().map(CertificateDer::from).collect(),
            None => rustls_native_certs::load_native_certs().certs,
        });
        let builder = ClientConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().map_err(Report::internal)?;
        Ok(builder.with_root_certificates(roots).with_no_client_auth().into())
    }
}

#[cfg(test)]
mod tests {
    use super::parse_url;

    #[test]
    fn a_url_has_hosts_with_default_ports_and_nothing_else() {
        let parsed = |url| parse_url(url).map(|(uses_tls, addresses)| (uses_tls, addresses.join(" ")));
        assert_eq!(parsed("pulsar://a,b:1/"), Some((false, "a:6650 b:1".into())));
        assert_eq!(parsed("pulsar+ssl://[::1]"), Some((true, "[::1]:6651".into())));
        for wrong in
            ["a:6650", "http://a:8080", "pulsar://", "pulsar://user:secret@a:1", "pulsar://a/b", "pulsar://a:x"]
        {
            assert_eq!(parsed(wrong), None, "{wrong}");
        }
    }
}
