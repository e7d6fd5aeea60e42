//! The routes for workers.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use weir_cluster::{Contact, Offer, Share, Welcome};
use weir_record::Report;

use super::plumbing::{blocking, parse, read_small};
use crate::jobs::Jobs;
use crate::model::{Heartbeat, Joined, Worker};
use crate::problem::{Outcome, Problem};
use crate::tell;

const MAX_SLOTS: usize = 65_536;

/// The processes that offer slots
#[utoipa::path(get, path = "/v1/workers", responses((status = 200, description = "The workers.", body = [Worker])))]
pub async fn list(State(jobs): State<Arc<Jobs>>) -> Json<Vec<Worker>> {
    let shown = |(name, Share { slots, jobs, is_leaving }): (String, Share)| Worker {
        name,
        slots,
        free: slots - jobs.values().sum::<usize>(),
        jobs,
        leaving: is_leaving,
    };
    Json(jobs.host.slots.shares().into_iter().map(shown).collect())
}

/// Offer a worker's slots, as `weir worker` does four times a second
#[utoipa::path(post, path = "/v1/heartbeats", request_body = Heartbeat, responses(
    (status = 200, description = "The worker has joined.", body = Joined),
    (status = 409, description = "It is another build of Weir."),
))]
pub async fn hear(State(jobs): State<Arc<Jobs>>, body: Body) -> Outcome<Json<Joined>> {
    let Heartbeat { build, address, certificate, secret, slots, leaving } = parse(&read_small(body).await?)?;
    let own = blocking(|| Ok(weir_cluster::build())).await?;
    if build != own {
        let report = Report::failed(format!("this worker is Weir {build}, but its server is {own}"));
        return Err(Problem::conflict(report.help("run the same binary on every machine")));
    } else if !address.contains(':') || !(1..=MAX_SLOTS).contains(&slots) {
        let report = Report::invalid(format!("a worker needs a `HOST:PORT`, and from 1 to {MAX_SLOTS} slots"));
        return Err(report.help("check its `--advertise` and `--slots`").into());
    }
    let offer =
        Offer { contact: Contact { address: address.clone(), certificate }, secret, slots, is_leaving: leaving };
    let (Welcome { session, has_jobs }, is_new) = jobs.host.slots.hear(offer);
    if is_new {
        tell(&format!("worker {address} has joined, with {slots} slots"));
    }
    Ok(Json(Joined { session, has_jobs }))
}
