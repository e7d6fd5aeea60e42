//! `/metrics`: what the API shows of each job and step, in Prometheus's text format.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};
use weir_record::Report;

use super::plumbing::blocking;
use crate::jobs::Jobs;
use crate::model::{self, Job, Step};
use crate::problem::Outcome;

/// A name after `weir_`, its help, and its value if it has one. A name that ends in `_total` is a counter's.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_JOBS: [Metric<Job>; 5] = [
    ("job_restarts_total", "Restarts after a fault.", |job| Some(job.restarts as f64)),
    ("job_checkpoints_total", "Checkpoints taken.", |job| Some(job.checkpoints.completed as f64)),
    ("job_checkpoint_duration_seconds", "How long the last took.", |job| Some(job.checkpoints.last.as_ref()?.seconds)),
    ("job_checkpoint_bytes", "The size of the last.", |job| Some(job.checkpoints.last.as_ref()?.bytes as f64)),
    ("job_checkpoint_timestamp_seconds", "When the last was taken.", |job| {
        Some(job.checkpoints.last.as_ref()?.time.parse::<jiff::Timestamp>().ok()?.as_duration().as_secs_f64())
    }),
];

const OF_STEPS: [Metric<Step>; 14] = [
    ("step_records_in_total", "Records taken in, good or bad.", |step| Some(step.records_in as f64)),
    ("step_records_out_total", "Records given out or written.", |step| Some(step.records_out as f64)),
    ("step_failed_records_total", "Records set aside.", |step| Some(step.errors as f64)),
    ("step_late_records_total", "Records that came too late.", |step| Some(step.late as f64)),
    ("step_busy_seconds_total", "Time at work, over all subtasks.", |step| Some(step.busy_seconds)),
    ("step_function_seconds_total", "Time in functions, over all subtasks.", |step| Some(step.function_seconds)),
    ("step_backpressure_seconds_total", "Time waiting for later steps or a sink.", |step| {
        Some(step.backpressure_seconds)
    }),
    ("step_watermark_seconds", "The least watermark of its subtasks.", |step| Some(step.watermark? as f64 / 1e3)),
    ("step_state_entries", "Keys and records held.", |step| Some(step.state_entries as f64)),
    ("step_state_bytes", "Memory that its state takes.", |step| Some(step.state_bytes as f64)),
    ("step_waiting", "1 while it waits for a service.", |step| Some(f64::from(step.waiting.is_some()))),
    ("step_lag_records", "Records that a source has yet to read.", |step| Some(step.lag? as f64)),
    ("step_tombstones_total", "Messages with no value that were skipped.", |step| Some(step.tombstones as f64)),
    ("step_unpublished_bytes", "Checkpointed output not yet published.", |step| Some(step.unpublished_bytes? as f64)),
];

fn add<'a>(
    registry: &Registry,
    (name, help): (&str, &str),
    labels: &[&str],
    mut samples: impl Iterator<Item = (Vec<&'a str>, f64)>,
) -> prometheus::Result<()> {
    let options = Opts::new(name, help).namespace("weir");
    if name.ends_with("_total") {
        let family = CounterVec::new(options, labels)?;
        samples
            .try_for_each(|(labels, value)| family.get_metric_with_label_values(&labels).map(|it| it.inc_by(value)))?;
        registry.register(Box::new(family))
    } else {
        let family = GaugeVec::new(options, labels)?;
        samples.try_for_each(|(labels, value)| family.get_metric_with_label_values(&labels).map(|it| it.set(value)))?;
        registry.register(Box::new(family))
    }
}

fn render(server: &Jobs) -> prometheus::Result<String> {
    let (registry, jobs) = (Registry::new(), Vec::from_iter(server.all().iter().map(|job| job.view(false))));
    for (name, help, value) in OF_JOBS {
        add(&registry, (name, help), &["job"], jobs.iter().filter_map(|job| Some((vec![&job.name[..]], value(job)?))))?;
    }
    for (name, help, value) in OF_STEPS {
        let steps = jobs.iter().flat_map(|job| job.steps.iter().map(move |step| (job, step)));
        let samples = steps.filter_map(|(job, step)| Some((vec![&job.name[..], &step.id], value(step)?)));
        add(&registry, (name, help), &["job", "step"], samples)?;
    }
    let states = model::State::ALL.map(|state| (state, state.to_string()));
    let in_state = jobs
        .iter()
        .flat_map(|job| states.iter().map(|(state, name)| (vec![&job.name[..], name], f64::from(job.state == *state))));
    add(&registry, ("job_state", "1 for the state that a job is in."), &["job", "state"], in_state)?;
    let shares = Vec::from_iter(server.host.slots.shares().into_values());
    let all = shares.iter().map(|share| share.slots).sum::<usize>();
    let used = shares.iter().flat_map(|share| share.jobs.values()).sum::<usize>();
    let slots = [("used", used), ("free", all - used)].map(|(state, count)| (vec![state], count as f64));
    add(&registry, ("slots", "Slots of all workers."), &["state"], slots.into_iter())?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "For each job and step.", body = String)))]
pub async fn metrics(State(jobs): State<Arc<Jobs>>) -> Outcome<impl IntoResponse> {
    let text = blocking(move || Ok(render(&jobs).map_err(Report::internal)?)).await?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
