//! Where on the network a function may connect: the entries of `allow`, and of a server's bounds on them.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Some hosts, and one of their ports or all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Hosts {
    Any,
    Named(String),
    /// The names that end in this, which starts with a dot.
    Under(String),
    Range(IpNet),
}

impl Hosts {
    /// One host, as a URL or a look-up has it.
    fn one(text: &str) -> Option<Self> {
        if let Ok(address) = unbracketed(text).parse::<IpAddr>() {
            return Some(Self::Range(address.to_canonical().into()));
        }
        name(text).map(Self::Named)
    }

    fn cover(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Named(own), Self::Named(name)) => own == name,
            (Self::Under(suffix), Self::Named(name) | Self::Under(name)) => name.ends_with(suffix),
            (Self::Range(own), Self::Range(range)) => own.contains(range),
            _ => false,
        }
    }
}

fn unbracketed(text: &str) -> &str {
    text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text)
}

/// A host's name in its one spelling. A resolver takes one that ends in a number, such as `0x7f.1`, for an address.
fn name(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let last = name.rsplit('.').next()?;
    let is_number = last.bytes().all(|byte| byte.is_ascii_digit()) || last.starts_with("0x");
    (name.split('.').all(is_label) && !is_number).then_some(name)
}

impl Destination {
    /// Whether it has all that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        self.hosts.cover(&other.hosts) && self.port.is_none_or(|port| other.port == Some(port))
    }

    /// Whether it has a host, by name or by address, at any port.
    pub fn has_host(&self, host: &str) -> bool {
        Hosts::one(host).is_some_and(|host| self.hosts.cover(&host))
    }

    /// Whether it has a host at this port.
    pub fn has(&self, host: &str, port: u16) -> bool {
        self.has_host(host) && self.port.is_none_or(|own| own == port)
    }
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (hosts, port) = text.rsplit_once(':')?;
            let port = if port == "*" { None } else { Some(port.parse().ok().filter(|&port| port > 0)?) };
            let hosts = match hosts.strip_prefix("*.") {
                _ if hosts == "*" => Hosts::Any,
                // Without brackets, the end of an IPv6 address would pass for the port.
                _ if hosts.contains(':') && !hosts.starts_with('[') => return None,
                Some(suffix) => Hosts::Under(format!(".{}", name(suffix)?)),
                None => unbracketed(hosts).parse().ok().map(Hosts::Range).or_else(|| Hosts::one(hosts))?,
            };
            Some(Self { hosts, port })
        };
        parse().ok_or("write it like `api.example.com:443`, `*.example.com:443`, `10.0.0.0/8:6379` or `[::1]:*`")
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::Named(name) => f.write_str(name),
            Hosts::Under(suffix) => write!(f, "*{suffix}"),
            Hosts::Range(range) => {
                let is_one = range.prefix_len() == range.max_prefix_len();
                let shown = if is_one { range.addr().to_string() } else { range.to_string() };
                if range.addr().is_ipv6() { write!(f, "[{shown}]") } else { f.write_str(&shown) }
            }
        }?;
        match self.port {
            Some(port) => write!(f, ":{port}"),
            None => f.write_str(":*"),
        }
    }
}

/// What a function may connect to, by each protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destinations {
    /// For requests through `wasi:http`.
    pub http: Vec<Destination>,
    /// For connections through `wasi:sockets`.
    pub tcp: Vec<Destination>,
}

impl Destinations {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.http.is_empty() && self.tcp.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Destination {
        text.parse().unwrap()
    }

    #[test]
    fn only_the_listed_hosts_and_ports_match() {
        for (listed, has, lacks) in [
            (
                "Api.Example.com:80",
                &["api.example.com", "API.example.com."][..],
                &["example.com", "a.api.example.com"][..],
            ),
            (
                "*.example.com:80",
                &["a.example.com", "a.b.example.com"],
                &["example.com", "anexample.com", "a/.example.com"],
            ),
            ("10.0.0.0/8:*", &["10.1.2.3", "[::ffff:10.0.0.1]"], &["11.0.0.1", "10.example.com", "167772161"]),
            ("[::1]:80", &["::1", "[::1]"], &["::2", "127.0.0.1", "localhost"]),
            ("*:80", &["a", "1.2.3.4"], &["", "0x7f.1"]),
        ] {
            has.iter().for_each(|host| assert!(parsed(listed).has(host, 80), "{listed} lacks {host}"));
            lacks.iter().for_each(|host| assert!(!parsed(listed).has(host, 80), "{listed} has {host}"));
            assert_eq!(parsed(listed).has(has[0], 81), listed.ends_with('*'));
            assert_eq!(parsed(listed).to_string(), listed.to_lowercase());
        }
    }

    #[test]
    fn a_bound_covers_only_what_lies_within_it() {
        for (wide, narrow) in [
            ("*:*", "*.a.com:1"),
            ("*.a.com:1", "*.b.a.com:1"),
            ("*.a.com:*", "b.a.com:1"),
            ("a.com:*", "a.com:1"),
            ("10.0.0.0/8:1", "10.1.0.0/16:1"),
        ] {
            assert!(parsed(wide).covers(&parsed(narrow)) && !parsed(narrow).covers(&parsed(wide)), "{wide}");
        }
        assert!(!parsed("0.0.0.0/0:*").covers(&parsed("a.com:1")));
    }

    #[test]
    fn what_is_no_host_and_port_is_refused() {
        for text in
            ["a.com", "a.com:0", "a.com:65536", ":80", "::1", "http://a.com:80", "a.*.com:80", "*.1:80", "1.2.3:80"]
        {
            assert!(text.parse::<Destination>().is_err(), "{text}");
        }
    }
}
