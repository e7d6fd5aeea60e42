//! The routes under `/v1/modules`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use tokio::sync::Semaphore;
use weir_record::Report;
use weir_sandbox::MAX_MODULE_BYTES;

use super::plumbing::{blocking, read};
use crate::jobs::Jobs;
use crate::model::Module;
use crate::problem::Outcome;

/// How many modules are taken in and compiled at once. Others wait.
static UPLOADS: Semaphore = Semaphore::const_new(4);

/// The bytes of a WebAssembly component.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "only the OpenAPI document has it")]
struct Component(Vec<u8>);

/// Upload a module
///
/// It is checked and compiled. The same bytes give the same version, and other bytes the next.
#[utoipa::path(
    put, path = "/v1/modules/{name}", operation_id = "upload_module", params(("name" = String, Path)),
    request_body(description = "A WebAssembly component, of up to 256 MiB.", content((Component = "application/octet-stream"))),
    responses(
        (status = 201, description = "A new version.", body = Module),
        (status = 200, description = "The version that has these bytes.", body = Module),
    ),
)]
pub async fn upload(
    State(jobs): State<Arc<Jobs>>,
    Path(name): Path<String>,
    body: Body,
) -> Outcome<(StatusCode, Json<Module>)> {
    let turn = UPLOADS.acquire().await.map_err(Report::internal)?;
    let bytes = read(body, MAX_MODULE_BYTES, "strip the module's debug info").await?;
    let (module, is_new) = blocking(move || jobs.host.upload(&name, bytes).inspect(|_| drop(turn))).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(module)))
}

/// Every version of every module
#[utoipa::path(
    get, path = "/v1/modules", operation_id = "list_modules",
    responses((status = 200, description = "By name, oldest first.", body = [Module])),
)]
pub async fn list(State(jobs): State<Arc<Jobs>>) -> Outcome<Json<Vec<Module>>> {
    blocking(move || jobs.host.list_modules().map(Json)).await
}

/// One version of a module
#[utoipa::path(
    get, path = "/v1/modules/{name}", operation_id = "show_module",
    params(("name" = String, Path, description = "`NAME` for the newest version, or `NAME@VERSION`.")),
    responses((status = 200, description = "The version.", body = Module)),
)]
pub async fn show(State(jobs): State<Arc<Jobs>>, Path(name): Path<String>) -> Outcome<Json<Module>> {
    blocking(move || jobs.host.show_module(&name).map(Json)).await
}

/// Delete a module
#[utoipa::path(
    delete, path = "/v1/modules/{name}", operation_id = "delete_module",
    params(("name" = String, Path, description = "`NAME` for every version, or `NAME@VERSION`.")),
    responses(
        (status = 204, description = "It is deleted."),
        (status = 409, description = "A job needs it, to run or to swap back."),
    ),
)]
pub async fn delete(State(jobs): State<Arc<Jobs>>, Path(name): Path<String>) -> Outcome<StatusCode> {
    blocking(move || jobs.host.delete_module(&name).map(|()| StatusCode::NO_CONTENT)).await
}
