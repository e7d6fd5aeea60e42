//! The console's files, which are in the binary, and the routes that exist for its sake.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use include_dir::{Dir, include_dir};

use crate::access::Token;
use crate::model::{About, Pass};
use crate::now;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// The pages run only their own files, cannot turn text into markup, and cannot be framed.
pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// Whether a path is one of theirs. They hold no data, and so need no token.
pub fn is_page(path: &str) -> bool {
    path == "/" || path.starts_with("/console/")
}

pub fn pages<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/console/{*path}", get(async |Path(path): Path<String>| file(&path)))
}

fn file(path: &str) -> Response {
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let found = FILES.get_file(path).map(|file| ([(header::CONTENT_TYPE, content_type)], file.contents()));
    found.ok_or(StatusCode::NOT_FOUND).into_response()
}

impl About {
    pub(super) fn new(read_only: bool) -> Json<Self> {
        Json(Self { version: env!("CARGO_PKG_VERSION").into(), read_only })
    }
}

/// What answers here
#[utoipa::path(get, path = "/v1/about", responses((status = 200, description = "Its version.", body = About)))]
pub async fn about() -> Json<About> {
    About::new(false)
}

/// Make a pass
///
/// For 12 hours it stands in for the token, except here and in a worker's heartbeat. `/#PASS` signs in to the console.
#[utoipa::path(post, path = "/v1/passes", responses((status = 201, description = "The pass.", body = Pass)))]
pub async fn make_pass(Extension(token): Extension<Token>) -> (StatusCode, Json<Pass>) {
    (StatusCode::CREATED, Json(token.pass(now())))
}
