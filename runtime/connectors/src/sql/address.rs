//! A sink's `url`: where the database is, and who Weir is to it.
//!
//! The driver's own parser fills gaps from the environment and `~/.pgpass`, which on a server are the operator's.

use std::fmt::{self, Debug, Display};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;
use weir_record::{Blame, Report, Result};

use super::dialect::Dialect;
use super::environment::blank_options;
use crate::Fence;

const FORM: &str = "write it like `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, or with `mysql://`; \
    in a password, write `/` as `%2F`, `?` as `%3F`, `#` as `%23` and `%` as `%25`";
const PARAMETERS: &str = "user, password, dbname, host, port, socket, sslmode, sslrootcert, sslcert, sslkey";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Tls {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// It displays as the server's place, and never shows the password.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub dialect: Dialect,
    pub database: String,
    host: String,
    port: u16,
    /// For PostgreSQL, the socket's folder.
    socket: Option<PathBuf>,
    user: String,
    password: String,
    tls: Option<Tls>,
    authority: Option<PathBuf>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
    fence: Fence,
}

/// What the driver needs to connect.
pub enum Options {
    Postgres(PgConnectOptions),
    MySql(MySqlConnectOptions),
}

fn bad(what: impl Display) -> Report {
    Report::invalid(format!("the `url` {what}")).help(FORM)
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    decoded.map(String::from).ok_or_else(|| bad("has a `%` escape that is not text"))
}

impl Address {
    pub fn parse(text: &str, base: &Path, fence: &Fence) -> Result<Self> {
        let url = Url::parse(text).map_err(|error| bad(format_args!("cannot be read: {error}")))?;
        let dialect = match url.scheme() {
            "postgres" | "postgresql" => Dialect::Postgres,
            "mysql" | "mariadb" => Dialect::MySql,
            _ => return Err(bad("must start with `postgres://`, `postgresql://`, `mysql://` or `mariadb://`")),
        };
        // These are signs of a password that has spilt into other parts, which messages would show.
        let parameters = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let parameters = parameters.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let has_spilt = url.path().contains('@') || parameters.clone().any(|(name, _)| name.contains('@'));
        if has_spilt || url.fragment().is_some() || url.cannot_be_a_base() {
            return Err(bad("cannot be read"));
        }
        let mut address = Self {
            dialect,
            database: decode(url.path().trim_start_matches('/'))?,
            host: decode(url.host_str().unwrap_or_default())?,
            port: url.port().unwrap_or(dialect.pick(5432, 3306)),
            socket: None,
            user: decode(url.username())?,
            password: decode(url.password().unwrap_or_default())?,
            tls: None,
            authority: None,
            certificate: None,
            private_key: None,
            fence: fence.clone(),
        };
        let mut may_be_password = false;
        for (name, value) in parameters {
            address.set(name, decode(value)?, base).map_err(|report| match may_be_password {
                true => bad("has a wrong parameter after its `password`").help("in a password, write `&` as `%26`"),
                false => report,
            })?;
            may_be_password |= name.eq_ignore_ascii_case("password");
        }
        if address.host.starts_with('/') {
            address.socket = Some(std::mem::take(&mut address.host).into());
        }
        address.check().map(|()| address)
    }

    fn set(&mut self, name: &str, value: String, base: &Path) -> Result<()> {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "");
        match plain(name).as_str() {
            "user" => self.user = value,
            "password" => self.password = value,
            "dbname" => self.database = value,
            "host" => self.host = value,
            "port" => self.port = value.parse().map_err(|_| bad("has a `port` that is no port's number"))?,
            "socket" => self.socket = Some(base.join(value)),
            "sslrootcert" | "sslca" => self.authority = Some(base.join(value)),
            "sslcert" => self.certificate = Some(base.join(value)),
            "sslkey" => self.private_key = Some(base.join(value)),
            "sslmode" => {
                self.tls = Some(match plain(&value).as_str() {
                    "disable" | "disabled" => Tls::Disable,
                    "allow" | "prefer" | "preferred" => Tls::Prefer,
                    "require" | "required" => Tls::Require,
                    "verifyca" => Tls::VerifyCa,
                    "verifyfull" | "verifyidentity" => Tls::VerifyFull,
                    _ => {
                        let modes = "use `disable`, `prefer`, `require`, `verify-ca` or `verify-full`";
                        return Err(bad(format_args!("has an unknown `{name}`")).help(modes));
                    }
                });
            }
            _ => {
                let report = bad(format_args!("has the unknown parameter `{name}`"));
                return Err(report.help(format!("leave it out; the known ones are {PARAMETERS}")));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let has_place = !self.host.is_empty() || self.socket.is_some();
        let parts = [("host", has_place), ("user", !self.user.is_empty()), ("database", !self.database.is_empty())];
        if let Some((part, _)) = parts.iter().find(|(_, is_given)| !is_given) {
            return Err(bad(format_args!("names no {part}")));
        }
        if self.certificate.is_some() != self.private_key.is_some() {
            return Err(bad("has only one of `sslcert` and `sslkey`").help("give both"));
        }
        let paths = [&self.socket_file(), &self.authority, &self.certificate, &self.private_key];
        paths.into_iter().flatten().try_for_each(|path| self.fence.check(path))
    }

    fn socket_file(&self) -> Option<PathBuf> {
        let socket = self.socket.as_ref()?;
        Some(self.dialect.pick(socket.join(format!(".s.PGSQL.{}", self.port)), socket.clone()))
    }

    fn read(&self, path: &Option<PathBuf>) -> Result<Option<Vec<u8>>> {
        let Some(path) = path else { return Ok(None) };
        self.fence.read_small(path).map(Some).map_err(|error| {
            Report::failed(format!("cannot read `{}`: {error}", path.display())).help("name a PEM file in the `url`")
        })
    }

    /// Reads the certificates anew, since they may have been renewed.
    pub fn options(&self) -> Result<Options> {
        self.check().map_err(|report| report.blamed(Blame::Failed))?;
        let authority = self.read(&self.authority)?.unwrap_or_default();
        let identity = self.read(&self.certificate)?.zip(self.read(&self.private_key)?);
        let host = if self.host.is_empty() { "localhost" } else { &self.host };
        // Whoever names an authority wants it heeded.
        let (postgres_tls, mysql_tls) = match (self.tls, self.authority.is_some()) {
            (Some(Tls::Disable), _) => (PgSslMode::Disable, MySqlSslMode::Disabled),
            (Some(Tls::Prefer), _) | (None, false) => (PgSslMode::Prefer, MySqlSslMode::Preferred),
            (Some(Tls::Require), false) => (PgSslMode::Require, MySqlSslMode::Required),
            (Some(Tls::VerifyCa | Tls::Require), _) => (PgSslMode::VerifyCa, MySqlSslMode::VerifyCa),
            (Some(Tls::VerifyFull) | None, _) => (PgSslMode::VerifyFull, MySqlSslMode::VerifyIdentity),
        };
        if self.dialect == Dialect::MySql {
            let mut options = MySqlConnectOptions::new().host(host).port(self.port).database(&self.database);
            options = options.username(&self.user).ssl_mode(mysql_tls).ssl_ca_from_pem(authority);
            if !self.password.is_empty() {
                options = options.password(&self.password);
            }
            if let Some((certificate, key)) = identity {
                options = options.ssl_client_cert_from_pem(certificate).ssl_client_key_from_pem(key);
            }
            return Ok(Options::MySql(self.socket.iter().fold(options, MySqlConnectOptions::socket)));
        }
        // A pooler refuses a setting that it does not know, and Weir reads no floats.
        let mut options = blank_options()?.extra_float_digits(None).host(host).port(self.port).database(&self.database);
        options = options.username(&self.user).password(&self.password).application_name("weir");
        options = options.ssl_mode(postgres_tls).ssl_root_cert_from_pem(authority);
        if let Some((certificate, key)) = identity {
            options = options.ssl_client_cert_from_pem(certificate).ssl_client_key_from_pem(key);
        }
        Ok(Options::Postgres(self.socket.iter().fold(options, PgConnectOptions::socket)))
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.socket_file() {
            Some(socket) => write!(f, "the database at {}", socket.display()),
            None => write!(f, "the database at {}:{}", self.host, self.port),
        }
    }
}

impl Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sockets_and_certificates_must_be_within_the_fence() {
        let root = tempfile::tempdir().unwrap();
        let base = root.path().join("job");
        std::fs::create_dir(&base).unwrap();
        let fence = Fence::around(std::slice::from_ref(&base), &root.path().join("data"));
        let parse = |url: &str| Address::parse(url, &base, &fence);
        let outside = [
            "postgres://u@%2Fsockets/d",
            "postgres:///d?user=u&host=/sockets",
            "mysql://u@h/d?socket=../socket",
            "mysql://u@h/d?ssl-ca=../ca.pem",
            "postgres://u@h/d?sslcert=own.pem&sslkey=../own.key",
        ];
        for url in outside {
            assert!(parse(url).unwrap_err().message().contains("leads outside"), "{url}");
        }
        let inside = parse("postgres://u:sesame@h/d?socket=sockets&sslrootcert=ca.pem").unwrap();
        let sent: Address = postcard::from_bytes(&postcard::to_stdvec(&inside).unwrap()).unwrap();
        assert_eq!(format!("{sent:?}"), format!("the database at {}/sockets/.s.PGSQL.5432", base.display()));
    }
}
