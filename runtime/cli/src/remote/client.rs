//! Finds a server and its token, and makes calls to it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{Method, Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use weir_record::{Blame, Report, Result, printable};
use weir_server::LocalServer;
use weir_server::model::ProblemDetails;

use crate::job::{given_token, read};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7171";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The most bytes of an answer, a token or a certificate.
const MAX_READ: u64 = 256 << 20;

#[derive(Args)]
pub struct Connection {
    /// The server [default: http://127.0.0.1:7171]
    #[arg(long, global = true, value_name = "URL", env = "WEIR_SERVER")]
    server: Option<String>,
    /// The certificate to trust, in PEM, if no public authority has signed the server's
    #[arg(long, global = true, value_name = "FILE", env = "WEIR_CA_CERT")]
    ca_cert: Option<PathBuf>,
    /// Send the token unencrypted to another machine
    #[arg(long, global = true)]
    allow_http: bool,
    /// Print the server's answer as JSON
    #[arg(long, global = true)]
    json: bool,
}

pub struct Client {
    agent: Agent,
    /// The server's `HOST:PORT`.
    pub address: String,
    pub url: String,
    token: String,
    pub prints_json: bool,
}

/// A route's path, with each of the user's `names` in place of a `{}`.
pub fn route(pattern: &str, names: &[&str]) -> String {
    let encode = |name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string();
    names.iter().fold(pattern.into(), |path, name| path.replacen("{}", &encode(name), 1))
}

impl Connection {
    pub fn new(server: String, ca_cert: Option<PathBuf>, allow_http: bool) -> Self {
        Self { server: Some(server), ca_cert, allow_http, json: false }
    }

    /// With a `limit`, no call takes longer.
    pub fn open(&self, limit: Option<Duration>) -> Result<Client> {
        let given =
            self.server.as_deref().filter(|url| !url.is_empty()).unwrap_or(DEFAULT_ADDRESS).trim_end_matches('/');
        let url = if given.contains("://") { given.into() } else { format!("http://{given}") };
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.ok_or_else(|| {
            Report::invalid(format!("`{given}` is no server's URL")).help("write it like `https://HOST:7171`")
        })?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let ip = if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse::<IpAddr>().ok() };
        let is_loopback = ip.is_some_and(|ip| ip.is_loopback());
        let local = ip.zip(uri.port_u16()).and_then(|address| LocalServer::find(SocketAddr::from(address)));
        let url = local.as_ref().filter(|_| !given.contains("://")).map_or(url, |local| local.url.clone());
        if url.starts_with("http:") && !is_loopback && !self.allow_http {
            return Err(Report::invalid(format!("the token would travel to {url} unencrypted"))
                .help("use `https://`, or pass `--allow-http` if the network is trusted"));
        }
        let (token_file, certificate) = local.map_or((None, None), |local| (local.token, local.certificate));
        let token = match (given_token(), token_file) {
            (Some(token), _) => token,
            (None, Some(file)) => String::from_utf8_lossy(&read(&file, MAX_READ)?).into(),
            (None, None) => String::new(),
        };
        let roots = self.ca_cert.clone().or(certificate).map_or(Ok(RootCerts::WebPki), |file| read_roots(&file))?;
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(limit)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        let address = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(443));
        Ok(Client { agent: config.build().into(), address, url, token: token.trim().into(), prints_json: self.json })
    }
}

fn read_roots(file: &Path) -> Result<RootCerts> {
    let pem = read(file, MAX_READ)?;
    let certificates = ureq::tls::parse_pem(&pem).flatten().filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    });
    match Vec::from_iter(certificates) {
        none if none.is_empty() => {
            Err(Report::invalid(format!("{} has no certificate", file.display())).help("give one in PEM"))
        }
        some => Ok(RootCerts::new_with_certs(&some)),
    }
}

impl Client {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, "application/json", &[])
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, "application/json", &[])
    }

    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(method, path, "application/json", &serde_json::to_vec(body).map_err(Report::internal)?)
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, content_type: &str, body: &[u8]) -> Result<T> {
        let mut request =
            Request::builder().method(method).uri(format!("{}{path}", self.url)).header("content-type", content_type);
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        if body.len() > 64 << 10 {
            // So that a refusal is heard, and not cut off in the middle of sending.
            request = request.header("expect", "100-continue");
        }
        let request = request
            .body(body)
            .map_err(|_| Report::invalid("the token has characters that none has").help("check `WEIR_TOKEN`"))?;
        let mut response = self.agent.run(request).map_err(|error| self.unreachable(&error))?;
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MAX_READ)
            .read_to_vec()
            .map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        let foreign = |_| {
            Report::new(Blame::Unreachable, format!("{} answered {status}, but not as Weir does", self.url))
                .help("check its URL")
        };
        if status.is_success() {
            return serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(foreign);
        }
        let problem: ProblemDetails = serde_json::from_slice(&bytes).map_err(foreign)?;
        Err(Report::parse(
            if matches!(problem.status, 400 | 404 | 413) { Blame::Invalid } else { Blame::Failed },
            &problem.detail,
        ))
    }

    fn unreachable(&self, error: &ureq::Error) -> Report {
        let help = match error.to_string().contains("certificate") {
            true if error.to_string().contains("CaUsedAsEndEntity") => {
                "the server's own certificate is marked as an authority; make it with `basicConstraints=CA:FALSE`"
            }
            true => "pass the server's certificate as `--ca-cert`, and use a name that is in it (its `--tls-name`)",
            false => "start `weir serve`, or give its URL, with `http` or `https`, as `--server` or `--join`",
        };
        Report::new(Blame::Unreachable, format!("no answer from {}: {error}", self.url)).help(help)
    }

    /// Prints an answer: as JSON if that was asked for, or else as the lines that `describe` gives.
    pub fn print<T: Serialize>(&self, answer: &T, describe: impl FnOnce(&T) -> Vec<String>) -> Result<()> {
        if self.prints_json {
            return crate::print(serde_json::to_string(answer).map_err(Report::internal)?);
        }
        crate::write(String::from_iter(describe(answer).iter().map(|line| format!("{}\n", printable(line)))).as_bytes())
    }
}
