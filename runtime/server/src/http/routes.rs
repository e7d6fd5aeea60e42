//! The list of routes, from which both the router and the OpenAPI document come.

use std::sync::Arc;

use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_record::{Report, Result};

use super::plumbing::{OPEN, PROBLEM, guard};
use super::{console, jobs, metrics, modules, workers};
use crate::access::Token;
use crate::jobs::Jobs;
use crate::model::ProblemDetails;

#[derive(OpenApi)]
#[openapi(
    info(title = "Weir", description = "Upload modules, run jobs on them, and swap their code."),
    components(schemas(ProblemDetails))
)]
struct Document;

pub fn router(jobs: Arc<Jobs>, token: Token) -> Result<Router> {
    let (router, document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(modules::list))
        .routes(routes!(modules::upload, modules::show, modules::delete))
        .routes(routes!(jobs::submit, jobs::list))
        .routes(routes!(jobs::show, jobs::update, jobs::cancel))
        .routes(routes!(jobs::swap))
        .routes(routes!(jobs::stop))
        .routes(routes!(jobs::start))
        .routes(routes!(jobs::take_savepoint, jobs::list_savepoints))
        .routes(routes!(jobs::delete_savepoint))
        .routes(routes!(jobs::logs))
        .routes(routes!(jobs::sample))
        .routes(routes!(console::about))
        .routes(routes!(console::make_pass))
        .routes(routes!(workers::list))
        .routes(routes!(workers::hear))
        .routes(routes!(metrics::metrics))
        .routes(routes!(health))
        .routes(routes!(openapi))
        .split_for_parts();
    let document = Arc::new(with_guard(serde_json::to_value(document).map_err(Report::internal)?));
    let router = router.merge(console::pages()).with_state(jobs).layer(Extension(document));
    Ok(router.layer(Extension(token.clone())).layer(axum::middleware::from_fn_with_state(token, guard)))
}

/// Adds the token, and the body of every error: those that a route lists, and those that any may give.
fn with_guard(mut document: Value) -> Value {
    let problem = json!({ PROBLEM: { "schema": { "$ref": "#/components/schemas/ProblemDetails" } } });
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    let paths =
        document["paths"].as_object_mut().into_iter().flatten().filter(|(path, _)| !OPEN.contains(&path.as_str()));
    for operation in paths.filter_map(|(_, methods)| methods.as_object_mut()).flat_map(|methods| methods.values_mut()) {
        operation["security"] = json!([{ "token": [] }]);
        let (has_input, has_body) = (operation["parameters"].is_array(), operation["requestBody"].is_object());
        let Some(responses) = operation["responses"].as_object_mut() else { continue };
        for (status, description, applies) in [
            ("400", "The request is not valid.", has_input || has_body),
            ("401", "The token is missing or wrong.", true),
            ("404", "There is no such thing.", has_input),
            ("413", "The request is too large.", has_body),
            ("500", "The server's disk has failed, or it has a bug.", true),
            ("503", "The server's storage has failed, or is another server's by now.", has_input || has_body),
        ] {
            responses.extend(applies.then(|| (status.into(), json!({ "description": description }))));
        }
        responses
            .iter_mut()
            .filter(|(status, _)| !status.starts_with('2'))
            .for_each(|(_, it)| it["content"] = problem.clone());
    }
    document
}

/// Whether the server is up
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It is.", body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// This document
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, description = "OpenAPI.", body = Object)))]
async fn openapi(Extension(document): Extension<Arc<Value>>) -> Json<Arc<Value>> {
    Json(document)
}
