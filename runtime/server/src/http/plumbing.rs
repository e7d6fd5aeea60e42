//! What every route does alike: the token, bodies, and errors as `application/problem+json`.

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use weir_options::show_size;
use weir_record::Report;

use crate::access::Token;
use crate::model::ProblemDetails;
use crate::problem::{Outcome, Problem};

pub const PROBLEM: &str = "application/problem+json";

/// The routes that need no token.
pub const OPEN: [&str; 2] = ["/healthz", "/openapi.json"];

/// The most bytes of any body but a module.
const MAX_BODY: u64 = 4 << 20;

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (title, status, detail) = (self.report.message().into(), self.status.as_u16(), self.report.to_string());
        (self.status, [(header::CONTENT_TYPE, PROBLEM)], Json(ProblemDetails { title, status, detail })).into_response()
    }
}

/// Stands before every route, so that a new one is closed until it is listed as open.
pub async fn guard(State(token): State<Token>, request: Request, next: Next) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_known =
        offered.is_some_and(|(scheme, own)| scheme.eq_ignore_ascii_case("bearer") && token.is(own.trim().as_bytes()));
    let mut response = if is_known || OPEN.contains(&request.uri().path()) {
        as_problem(next.run(request).await).await
    } else {
        let report = Report::failed(if offered.is_some() { "the token is wrong" } else { "the request has no token" })
            .help("send the server's as `Authorization: Bearer TOKEN`; the command line takes it from `WEIR_TOKEN`");
        ([(header::WWW_AUTHENTICATE, "Bearer")], Problem { status: StatusCode::UNAUTHORIZED, report }).into_response()
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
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
pub async fn read(body: Body, most: u64, remedy: &str) -> Outcome<Bytes> {
    let too_large = || {
        let report = Report::invalid(format!("the request is larger than {}", show_size(most))).help(remedy);
        Problem { status: StatusCode::PAYLOAD_TOO_LARGE, report }
    };
    if body.size_hint().lower() > most {
        return Err(too_large());
    }
    axum::body::to_bytes(body, most as usize).await.map_err(|error| match error.into_inner() {
        error if error.is::<http_body_util::LengthLimitError>() => too_large(),
        error => Report::invalid(format!("the request was cut short: {error}")).help("send it again").into(),
    })
}

pub async fn read_small(body: Body) -> Outcome<Bytes> {
    read(body, MAX_BODY, "move records out of the job file, into a file that a `file` source reads").await
}

/// A JSON body, whatever its content type says. An empty one is the default.
pub fn parse<T: DeserializeOwned + Default>(body: &[u8]) -> Outcome<T> {
    let invalid =
        |error| Report::invalid(format!("the request is not valid: {error}")).help("see `/openapi.json`").into();
    if body.trim_ascii().is_empty() { Ok(T::default()) } else { serde_json::from_slice(body).map_err(invalid) }
}
