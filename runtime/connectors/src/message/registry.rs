//! Where a schema registry is, and how to sign in to it.

use std::fmt::{self, Debug};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use weir_options::{Node, Table};
use weir_record::Result;

use super::client::{Client, TIMEOUT};
use crate::Fence;

/// The `registry` of a source or sink.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registry {
    /// With no user, password or last slash, so that it may be shown.
    url: String,
    /// The value of the `Authorization` header.
    authorization: Option<String>,
    /// The certificates to trust instead of the system's, in DER.
    authorities: Option<Vec<Vec<u8>>>,
}

impl Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

impl Registry {
    /// The keys of the Avro format that sources and sinks share.
    pub const KEYS: [&str; 2] = ["registry", "subject"];

    pub fn parse(table: &Table<'_>, base: &Path, fence: &Fence) -> Result<Self> {
        let node = table.require("registry", "http://localhost:8081")?;
        if !node.is_map() {
            return Self::at(node);
        }
        let table = node.table("a registry", &["url", "username", "password", "ca"])?;
        let mut registry = Self::at(table.require("url", "http://localhost:8081")?)?;
        if let Some(given) = table.get("username").or(table.get("password")) {
            if registry.authorization.is_some() {
                return Err(given.error("the registry's `url` names a user too").help("keep one of them"));
            }
            let username = table.require("username", "weir")?.text()?;
            let password = table.optional("password", Node::text)?.unwrap_or_default();
            registry.authorization = Some(basic(username.as_bytes(), password.as_bytes()));
        }
        if let Some(ca) = table.get("ca") {
            if !registry.url.starts_with("https:") {
                return Err(ca.error("`ca` is for an `https` registry").help("remove it, or change the `url`"));
            }
            registry.authorities = Some(authorities(ca, base, fence)?);
        }
        Ok(registry)
    }

    /// No report shows the URL as it was written, since it may hold a password.
    fn at(node: &Node) -> Result<Self> {
        let wrong = || node.error("the registry's URL is not valid").help("give one URL, like `http://localhost:8081`");
        let (scheme, rest) = node.scalar().and_then(|url| url.trim().split_once("://")).ok_or_else(wrong)?;
        // A password may have a `/` or `@` that nobody has escaped.
        let (user, place) = rest.rsplit_once('@').map_or((None, rest), |(user, place)| (Some(user), place));
        let url = format!("{}://{}", scheme.to_lowercase(), place.trim_end_matches('/'));
        let uri: Uri = url.parse().map_err(|_| wrong())?;
        let has_bad_port = uri.port().is_none() && uri.authority().map(|it| it.as_str()) != uri.host();
        if !matches!(uri.scheme_str(), Some("http" | "https")) || has_bad_port || place.contains(['?', '#', ',']) {
            return Err(wrong());
        }
        let authorization = user.map(|user| {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            basic(&Vec::from_iter(percent_decode_str(name)), &Vec::from_iter(percent_decode_str(password)))
        });
        Ok(Self { url, authorization, authorities: None })
    }

    /// It connects to nothing until it is asked something.
    pub fn client(&self) -> Client {
        let agent = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(self.roots()).build())
            // The brokers beside it cannot be reached through a proxy either.
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        Client { agent: agent.build().into(), url: self.url.clone(), authorization: self.authorization.clone() }
    }

    fn roots(&self) -> RootCerts {
        let system = || Vec::from_iter(rustls_native_certs::load_native_certs().certs.iter().map(|der| der.to_vec()));
        match self.authorities.clone().or_else(|| self.url.starts_with("https:").then(system)) {
            Some(all) if !all.is_empty() => all.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
            _ => RootCerts::WebPki,
        }
    }
}

/// The `subject`, which by default is the one that Confluent's clients use for the topic's values.
pub(super) fn subject(table: &Table<'_>, topic: Option<&str>) -> Result<Option<String>> {
    let given = table.optional("subject", |node| {
        let name = node.scalar().filter(|name| !matches!(name.trim(), "" | "." | ".."));
        name.map(str::to_owned).ok_or_else(|| node.expected("a subject's name", "`orders-value`"))
    })?;
    Ok(given.or(topic.map(|topic| format!("{topic}-value"))))
}

fn basic(name: &[u8], password: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode([name, b":", password].concat()))
}

/// The certificates, in DER, of the file that a `ca` names.
pub(crate) fn authorities(node: &Node, base: &Path, fence: &Fence) -> Result<Vec<Vec<u8>>> {
    let path = node.path(base)?;
    fence.check(&path).map_err(|report| report.at(&node.place))?;
    let refusal = |why: String| node.error(why).help("name a file of certificates in PEM");
    let pem = fence.read_small(&path).map_err(|error| refusal(format!("cannot read `{}`: {error}", path.display())))?;
    let certificates = ureq::tls::parse_pem(&pem).map_while(Result::ok).filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate.der().to_vec()),
        _ => None,
    });
    let certificates = Some(Vec::from_iter(certificates)).filter(|all| !all.is_empty());
    certificates.ok_or_else(|| refusal(format!("`{}` has no certificate", path.display())))
}
