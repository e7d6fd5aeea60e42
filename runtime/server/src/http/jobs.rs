//! The routes under `/v1/jobs`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use weir_record::Report;

use super::plumbing::{blocking, parse, read_small, unmarked};
use crate::jobs::Jobs;
use crate::model::{
    Changed, Job, LogQuery, Logs, SampleQuery, Savepoint, StartRequest, StopRequest, Stopped, Submission, SwapRequest,
};
use crate::problem::{Outcome, unavailable};

type Server = State<Arc<Jobs>>;

/// How long a list of savepoints waits for the storage, and how many threads may be left waiting for one that is out.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);
static LISTINGS: Semaphore = Semaphore::const_new(8);

/// A body is a job file, unless it is a JSON object that has neither `steps` nor `name`, or starts as one with `job`.
fn submission(body: &[u8]) -> Outcome<Submission> {
    let json = unmarked(body);
    let is_request = match serde_json::from_slice::<std::collections::BTreeMap<String, IgnoredAny>>(json) {
        Ok(keys) => keys.contains_key("job") || !(keys.contains_key("steps") || keys.contains_key("name")),
        Err(_) => json.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"job\"")),
    };
    if is_request {
        return parse(body);
    }
    let text =
        str::from_utf8(body).map_err(|_| Report::invalid("the job file is not UTF-8").help("save it as UTF-8"))?;
    Ok(Submission { job: Some(text.into()), ..Submission::default() })
}

/// Submit a job
///
/// It is checked, its modules are pinned to their present versions, and it starts.
#[utoipa::path(
    post, path = "/v1/jobs", operation_id = "submit_job",
    request_body(description = "The job file, alone or with more.", content((Submission = "application/json"), (String = "application/yaml"))),
    responses(
        (status = 201, description = "It is starting.", body = Job),
        (status = 404, description = "There is no such savepoint."),
        (status = 409, description = "Another job has its name, or it cannot start from the state that it finds."),
    ),
)]
pub async fn submit(State(jobs): Server, body: Body) -> Outcome<(StatusCode, Json<Job>)> {
    let body = read_small(body).await?;
    blocking(move || Ok((StatusCode::CREATED, Json(jobs.submit(&submission(&body)?)?)))).await
}

/// Every job
#[utoipa::path(get, path = "/v1/jobs", operation_id = "list_jobs", responses((status = 200, description = "By name.", body = [Job])))]
pub async fn list(State(jobs): Server) -> Json<Vec<Job>> {
    Json(jobs.all().iter().map(|job| job.view(false)).collect())
}

/// One job
#[utoipa::path(
    get, path = "/v1/jobs/{name}", operation_id = "show_job", params(("name" = String, Path)),
    responses((status = 200, description = "The job.", body = Job)),
)]
pub async fn show(State(jobs): Server, Path(name): Path<String>) -> Outcome<Json<Job>> {
    Ok(Json(jobs.get(&name)?.view(true)))
}

/// Change a job's file, variables or parallelism
///
/// It is redeployed from a savepoint or, if it is not running, from its last checkpoint.
#[utoipa::path(
    put, path = "/v1/jobs/{name}", operation_id = "update_job", params(("name" = String, Path)),
    request_body(description = "The job file, alone or with more.", content((Submission = "application/json"), (String = "application/yaml"))),
    responses(
        (status = 200, description = "It has passed its first checkpoint.", body = Changed),
        (status = 409, description = "It was refused, or rolled back."),
    ),
)]
pub async fn update(State(jobs): Server, Path(name): Path<String>, body: Body) -> Outcome<Json<Changed>> {
    let body = read_small(body).await?;
    blocking(move || jobs.get(&name)?.update_to(&submission(&body)?).map(Json)).await
}

/// Cancel and forget a job
///
/// Its savepoints and dead letters stay.
#[utoipa::path(
    delete, path = "/v1/jobs/{name}", operation_id = "cancel_job", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone.")),
)]
pub async fn cancel(State(jobs): Server, Path(name): Path<String>) -> Outcome<StatusCode> {
    blocking(move || jobs.cancel(&name).map(|()| StatusCode::NO_CONTENT)).await
}

/// Swap a job's code
///
/// The new code takes over at one cut in the stream, with the state in place.
#[utoipa::path(
    post, path = "/v1/jobs/{name}/swap", operation_id = "swap_job", params(("name" = String, Path)), request_body = SwapRequest,
    responses(
        (status = 200, description = "The new code has passed its first checkpoint.", body = Changed),
        (status = 409, description = "It was refused, or rolled back."),
    ),
)]
pub async fn swap(State(jobs): Server, Path(name): Path<String>, body: Body) -> Outcome<Json<Changed>> {
    let body = read_small(body).await?;
    blocking(move || jobs.get(&name)?.swap(&parse(&body)?).map(Json)).await
}

/// Stop a job with a savepoint
#[utoipa::path(
    post, path = "/v1/jobs/{name}/stop", operation_id = "stop_job", params(("name" = String, Path)),
    request_body = Option<StopRequest>,
    responses(
        (status = 200, description = "It has stopped.", body = Stopped),
        (status = 409, description = "It is not running, is busy, or could not be drained."),
    ),
)]
pub async fn stop(State(jobs): Server, Path(name): Path<String>, body: Body) -> Outcome<Json<Stopped>> {
    let body = read_small(body).await?;
    blocking(move || jobs.get(&name)?.stop(parse::<StopRequest>(&body)?.drain).map(Json)).await
}

/// Start a job from its latest state, or from a savepoint
#[utoipa::path(
    post, path = "/v1/jobs/{name}/start", operation_id = "start_job", params(("name" = String, Path)),
    request_body = Option<StartRequest>,
    responses(
        (status = 200, description = "It has been started.", body = Changed),
        (status = 409, description = "It is running already, or cannot take over that state."),
    ),
)]
pub async fn start(State(jobs): Server, Path(name): Path<String>, body: Body) -> Outcome<Json<Changed>> {
    let body = read_small(body).await?;
    blocking(move || jobs.get(&name)?.start(&parse(&body)?).map(Json)).await
}

/// Take a savepoint
#[utoipa::path(
    post, path = "/v1/jobs/{name}/savepoints", params(("name" = String, Path)),
    responses(
        (status = 201, description = "It is durable.", body = Savepoint),
        (status = 409, description = "The job has no state, or is busy."),
    ),
)]
pub async fn take_savepoint(State(jobs): Server, Path(name): Path<String>) -> Outcome<(StatusCode, Json<Savepoint>)> {
    blocking(move || Ok((StatusCode::CREATED, Json(jobs.get(&name)?.savepoint()?)))).await
}

/// A job's savepoints, even after it is cancelled
#[utoipa::path(
    get, path = "/v1/jobs/{name}/savepoints", params(("name" = String, Path)),
    responses((status = 200, description = "Oldest first.", body = [Savepoint])),
)]
pub async fn list_savepoints(State(jobs): Server, Path(name): Path<String>) -> Outcome<Json<Vec<Savepoint>>> {
    let list = async {
        let turn = LISTINGS.acquire().await.map_err(Report::internal)?;
        blocking(move || match jobs.host.savepoints(&name).inspect(|_| drop(turn))? {
            none if none.is_empty() => jobs.get(&name).map(|_| Json(none)),
            some => Ok(Json(some)),
        })
        .await
    };
    let late = Report::temporary(format!("the storage has not listed the savepoints within {LISTING_PATIENCE:?}"));
    tokio::time::timeout(LISTING_PATIENCE, list).await.map_err(|_| unavailable(late.help("try again once it works")))?
}

/// Delete a savepoint
#[utoipa::path(
    delete, path = "/v1/jobs/{name}/savepoints/{id}", params(("name" = String, Path), ("id" = String, Path)),
    responses((status = 204, description = "It is deleted.")),
)]
pub async fn delete_savepoint(State(jobs): Server, Path((name, id)): Path<(String, String)>) -> Outcome<StatusCode> {
    blocking(move || jobs.host.delete_savepoint(&name, &id).map(|()| StatusCode::NO_CONTENT)).await
}

/// A job's log
#[utoipa::path(
    get, path = "/v1/jobs/{name}/logs", params(("name" = String, Path), LogQuery),
    responses((status = 200, description = "Its last 10,000 lines, up to 1 MiB.", body = Logs)),
)]
pub async fn logs(State(jobs): Server, Path(name): Path<String>, Query(query): Query<LogQuery>) -> Outcome<Json<Logs>> {
    blocking(move || Ok(Json(jobs.get(&name)?.log.since(query.from.unwrap_or(0))))).await
}

/// A sample of a step's records
///
/// Asking starts it, and it ends 3 s after the last request. It has up to 8 records, or one a subtask, from each 0.3 s.
#[utoipa::path(
    get, path = "/v1/jobs/{name}/sample", params(("name" = String, Path), SampleQuery),
    responses(
        (status = 200, description = "The last 200 records, each as JSON.", body = Logs),
    ),
)]
pub async fn sample(
    State(jobs): Server,
    Path(name): Path<String>,
    Query(query): Query<SampleQuery>,
) -> Outcome<Json<Logs>> {
    blocking(move || jobs.get(&name)?.sample(&query).map(Json)).await
}
