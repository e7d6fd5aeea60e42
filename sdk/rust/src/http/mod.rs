//! A blocking HTTP client, with the feature `http`. It reaches what the step's `allow.http` lists.
//!
//! ```
//! use weir_sdk::Error;
//! use weir_sdk::http::Request;
//!
//! #[weir_sdk::map]
//! fn look_up(id: i64) -> Result<String, Error> {
//!     Request::get(format!("http://localhost:8080/names/{id}")).header("accept", "text/plain").send()?.text()
//! }
//! # fn main() {}
//! ```

mod url;
#[cfg(target_arch = "wasm32")]
mod wasi;

use self::url::Url;
#[cfg(target_arch = "wasm32")]
use self::wasi::exchange;
use crate::Error;

const MOST_REDIRECTS: usize = 10;

/// A request that has not been sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    /// The names are in lower case.
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

impl Request {
    /// A request with any method, such as `"PUT"`. Spaces and other special characters in the URL must be escaped.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: None }
    }

    /// A `GET`.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A `POST`.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    /// Sends it, follows up to 10 redirects, and waits for the whole answer, whatever its status.
    ///
    /// # Errors
    ///
    /// If the request is malformed, its address is not allowed, or no whole answer comes. Outside WebAssembly, always.
    pub fn send(self) -> Result<Response, Error> {
        self.follow(exchange)
    }

    fn follow(mut self, mut exchange: impl FnMut(&Self, &Url) -> Result<Response, Error>) -> Result<Response, Error> {
        let mut url = Url::parse(&self.url)?;
        for _ in 0..=MOST_REDIRECTS {
            let response = exchange(&self, &url)?;
            let (301..=303 | 307 | 308, Some(location)) = (response.status, response.header("location")) else {
                return Ok(response);
            };
            // These rules are the Fetch standard's.
            if let (301 | 302, "POST") | (303, _) = (response.status, &*self.method)
                && self.method != "HEAD"
            {
                (self.method, self.body) = ("GET".into(), None);
                self.headers.retain(|(name, _)| !name.starts_with("content-"));
            }
            let next = url.join(location)?;
            if next.origin() != url.origin() {
                self.headers.retain(|(name, _)| name != "authorization" && name != "cookie");
            }
            url = next;
        }
        Err(format!("more than {MOST_REDIRECTS} redirects, the last to {}", url.origin()).into())
    }
}

/// An answer, read whole.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Each header's name and value.
    pub headers: Vec<(String, String)>,
    /// The body as it was sent.
    pub body: Vec<u8>,
}

impl Response {
    /// The first header of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// The body as text.
    ///
    /// # Errors
    ///
    /// If it is not UTF-8.
    pub fn text(self) -> Result<String, Error> {
        Ok(String::from_utf8(self.body).map_err(|error| format!("the answer is not UTF-8: {error}"))?)
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn exchange(_: &Request, url: &Url) -> Result<Response, Error> {
    Err(format!("cannot reach {}: `weir_sdk::http` works only in a job", url.origin()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The request that follows a redirect.
    fn redirected(status: u16, location: &str) -> Request {
        let mut sent = Vec::new();
        let request = Request::post("http://a/old").header("Authorization", "secret").body("text");
        let answer = request.follow(|request, _| {
            sent.push(request.clone());
            let status = if sent.len() == 1 { status } else { 200 };
            Ok(Response { status, headers: vec![("Location".into(), location.into())], body: Vec::new() })
        });
        assert_eq!(answer.unwrap().status, 200);
        sent.remove(1)
    }

    #[test]
    fn only_some_redirects_repeat_a_post() {
        let (repeated, changed) = (redirected(307, "/new"), redirected(303, "/new"));
        assert_eq!((&*repeated.method, repeated.body), ("POST", Some("text".into())));
        assert_eq!((&*changed.method, changed.body), ("GET", None));
    }

    #[test]
    fn credentials_stay_with_their_origin() {
        assert_eq!(redirected(307, "/new").headers.len(), 1);
        assert_eq!(redirected(307, "http://b/new").headers, []);
    }

    #[test]
    fn a_circle_of_redirects_ends() {
        let again = Response { status: 302, headers: vec![("location".into(), "/".into())], body: Vec::new() };
        let error = Request::get("http://a/").follow(|_, _| Ok(again.clone())).unwrap_err();
        assert_eq!(error.message(), "more than 10 redirects, the last to http://a");
    }
}
