//! Just enough of URLs to hand one to WASI, which checks each part, and to follow a redirect. The `url` crate would
//! bring Unicode's tables into every module that makes a request.

use crate::Error;

pub struct Url {
    pub is_secure: bool,
    /// The host, and perhaps a port.
    pub authority: String,
    /// The path, which starts with a slash, and perhaps a query.
    pub target: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (is_secure, rest) = match before(text, '#').split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            _ => return Err("a URL must start with `http://` or `https://`".into()),
        };
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("a URL cannot hold a user or a password: send an `authorization` header".into());
        }
        let target = format!("/{}", target.strip_prefix('/').unwrap_or(target));
        Ok(Self { is_secure, authority: authority.into(), target })
    }

    /// The part that messages show, since the rest may hold a secret.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority)
    }

    /// Where a link from here leads.
    pub fn join(&self, link: &str) -> Result<Self, Error> {
        let (link, path) = (before(link, '#'), before(&self.target, '?'));
        let target = match link.find([':', '/', '?']).map(|at| (at, &link[at..=at])) {
            Some((_, ":")) => return Self::parse(link),
            _ if link.starts_with("//") => return Self::parse(&format!("{}:{link}", self.scheme())),
            _ if link.is_empty() => self.target.clone(),
            Some((0, "/")) => link.into(),
            Some((0, "?")) => format!("{path}{link}"),
            _ => format!("{}{link}", path.trim_end_matches(|letter| letter != '/')),
        };
        Self::parse(&(self.origin() + &without_dots(&target)))
    }

    fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }
}

fn before(text: &str, mark: char) -> &str {
    text.split_once(mark).map_or(text, |(before, _)| before)
}

/// Resolves `.` and `..` in the path.
fn without_dots(target: &str) -> String {
    let (path, mut kept) = (before(target, '?'), Vec::new());
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}{}", kept.join("/"), &target[path.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are among the examples in section 5.4 of RFC 3986, less their fragments.
    #[test]
    fn links_resolve_as_in_the_standard() {
        let base = Url::parse("http://a/b/c/d;p?q").unwrap();
        for (link, expected) in [
            ("g", "http://a/b/c/g"),
            ("/g", "http://a/g"),
            ("//g", "http://g/"),
            ("?y", "http://a/b/c/d;p?y"),
            ("#s", "http://a/b/c/d;p?q"),
            ("..", "http://a/b/"),
            ("../../../g", "http://a/g"),
            ("g?y/../x", "http://a/b/c/g?y/../x"),
        ] {
            let url = base.join(link).unwrap();
            assert_eq!(url.origin() + &url.target, expected);
        }
    }

    #[test]
    fn a_url_needs_a_scheme_but_no_path() {
        let url = Url::parse("HTTPS://a:1?b").unwrap();
        assert_eq!((&*url.origin(), &*url.target), ("https://a:1", "/?b"));
        assert!(["a/b", "ftp://a", "http://user@a"].iter().all(|text| Url::parse(text).is_err()));
    }
}
