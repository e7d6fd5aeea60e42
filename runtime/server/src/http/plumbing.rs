//! What every route does alike: the token, bodies, and errors as `application/problem+json`.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use weir_options::{show_duration, show_size};
use weir_record::Report;

use super::console;
use crate::access::{Credential, Token};
use crate::model::ProblemDetails;
use crate::now;
use crate::problem::{Outcome, Problem, shown};

pub const PROBLEM: &str = "application/problem+json";

/// The routes that need no token.
pub const OPEN: [&str; 2] = ["/healthz", "/openapi.json"];

/// With these, a pass could outlast itself.
const TOKEN_ONLY: [&str; 2] = ["/v1/passes", "/v1/heartbeats"];

/// The most bytes of any body but a module.
const MAX_BODY: u64 = 4 << 20;

/// How long a client may be silent before it has sent a request's head, or in the middle of its body.
pub const SILENCE: Duration = Duration::from_secs(30);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (title, status, detail) = (self.report.message().into(), self.status.as_u16(), shown(&self.report));
        let problem = ProblemDetails { title, status, detail, place: self.report.place().map(String::from) };
        (self.status, [(header::CONTENT_TYPE, PROBLEM)], Json(problem)).into_response()
    }
}

/// Stands before every route, so that a new one is closed until it is listed as open.
///
/// Only a header opens it, never a cookie, and no answer allows another origin. So no other site can use a browser's access.
pub async fn guard(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&token, &request) {
        None => as_problem(next.run(request).await).await,
        Some(report) => ([(header::WWW_AUTHENTICATE, "Bearer")], Problem { status: StatusCode::UNAUTHORIZED, report })
            .into_response(),
    };
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, console::POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(token: &Token, request: &Request) -> Option<Report> {
    const SEND: &str =
        "send the server's as `Authorization: Bearer TOKEN`; the command line takes it from `WEIR_TOKEN`";
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let judged = offered.map(|(scheme, own)| match scheme.eq_ignore_ascii_case("bearer") {
        true => token.judge(own.trim(), now()),
        false => Credential::Wrong,
    });
    let path = request.uri().path();
    let (fault, help) = match judged {
        _ if OPEN.contains(&path) || console::is_page(path) => return None,
        Some(Credential::Pass) if TOKEN_ONLY.contains(&path) => ("this route takes only the token, not a pass", SEND),
        Some(Credential::Token | Credential::Pass) => return None,
        Some(Credential::ExpiredPass) => {
            ("the pass has expired", "use the token, or get a new link with `weir console`")
        }
        Some(Credential::Wrong) => ("the token is wrong", SEND),
        None => ("the request has no token", SEND),
    };
    Some(Report::failed(fault).help(help))
}

/// Gives the router's own refusals the form of all others.
async fn as_problem(response: Response) -> Response {
    if response.status().is_success() || response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == PROBLEM) {
        return response;
    }
    let (status, text) = (response.status(), axum::body::to_bytes(response.into_body(), MAX_BODY as usize).await);
    let report = match status {
        StatusCode::NOT_FOUND => Report::invalid("there is no such route"),
        StatusCode::METHOD_NOT_ALLOWED => Report::invalid("this route does not take that method"),
        _ => Report::invalid(String::from_utf8_lossy(&text.unwrap_or_default())),
    };
    Problem { status, report: report.help("`/openapi.json` describes the routes") }.into_response()
}

/// Does work that may wait or take long, away from the thread that takes requests. It goes on if the client leaves.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Outcome<T> + Send + 'static) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(Report::internal(error).into()))
}

/// A body of up to `most` bytes. One that says that it is larger is refused unread.
pub async fn read(mut body: Body, most: u64, remedy: &str) -> Outcome<Vec<u8>> {
    let too_large = || {
        let report = Report::invalid(format!("the request is larger than {}", show_size(most))).help(remedy);
        Problem { status: StatusCode::PAYLOAD_TOO_LARGE, report }
    };
    if body.size_hint().lower() > most {
        return Err(too_large());
    }
    let cut_short = |how: String| Report::invalid(format!("the request was cut short: {how}")).help("send it again");
    let (silent, mut bytes) = (|_| cut_short(format!("nothing came for {}", show_duration(SILENCE))), Vec::new());
    while let Some(frame) = tokio::time::timeout(SILENCE, body.frame()).await.map_err(silent)? {
        bytes.extend_from_slice(&frame.map_err(|error| cut_short(error.to_string()))?.into_data().unwrap_or_default());
        if bytes.len() as u64 > most {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

pub async fn read_small(body: Body) -> Outcome<Vec<u8>> {
    read(body, MAX_BODY, "move records out of the job file, into a file that a `file` source reads").await
}

/// A body without the mark that some editors put before UTF-8.
pub fn unmarked(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii()
}

/// A JSON body, whatever its content type says. An empty one is the default.
pub fn parse<T: DeserializeOwned + Default>(body: &[u8]) -> Outcome<T> {
    let invalid = |error: serde_json::Error| {
        let text = error.to_string();
        // The value that serde quotes may be a secret in the wrong place.
        let expected = text.rsplit_once(", expected").filter(|_| text.starts_with("invalid "));
        let fault = expected.map_or(text.clone(), |(_, rest)| format!("expected{rest}"));
        Report::invalid(format!("the request is not valid: {fault}")).help("see `/openapi.json`").into()
    };
    match unmarked(body) {
        b"" | b"null" => Ok(T::default()),
        json => serde_json::from_slice(json).map_err(invalid),
    }
}
