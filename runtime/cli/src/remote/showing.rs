//! A server's answers, as lines for a person.

use std::collections::BTreeMap;

use weir_server::model::{Changed, Function, HistoryEntry, Job, Logs, Module, Step, Stopped};

use crate::summary::{grouped, records, table};

/// How many entries of a job's history are shown.
const HISTORY: usize = 20;

fn head<const N: usize>(names: [&str; N]) -> Vec<[String; N]> {
    vec![names.map(String::from)]
}

fn pairs(modules: &BTreeMap<String, String>) -> String {
    Vec::from_iter(modules.iter().map(|(alias, module)| format!("{alias}={module}"))).join(", ")
}

fn with_modules(modules: &BTreeMap<String, String>) -> String {
    if modules.is_empty() { String::new() } else { format!(" with {}", pairs(modules)) }
}

fn paths(paths: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    paths.iter().map(|(step, path)| format!("`{step}` is at {path} on the server"))
}

fn notes(notes: &[String]) -> impl Iterator<Item = String> {
    notes.iter().map(|note| format!("note: {note}"))
}

pub fn module(module: &Module) -> Vec<String> {
    let row = |function: &Function| {
        let parts = [("", &function.input), ("-> ", &function.output), ("with config ", &function.config)];
        let types = parts.into_iter().filter_map(|(before, ty)| Some(format!("{before}{}", ty.as_ref()?)));
        let states = function.state.iter().map(|state| format!("[{state}]"));
        [format!("  {}", function.name), function.kind.clone(), Vec::from_iter(types.chain(states)).join(" ")]
    };
    let mut lines = vec![format!("{}@{}  sha256:{}", module.name, module.version, module.digest)];
    lines.extend(table(&Vec::from_iter(module.functions.iter().map(row)), 3));
    lines.extend((!module.jobs.is_empty()).then(|| format!("needed by {}", module.jobs.join(", "))));
    lines
}

pub fn modules(all: &[Module]) -> Vec<String> {
    let mut rows = head(["module", "uploaded", "jobs", "bytes"]);
    rows.extend(
        all.iter().map(|it| {
            [format!("{}@{}", it.name, it.version), it.uploaded.clone(), it.jobs.join(", "), grouped(it.bytes)]
        }),
    );
    table(&rows, 3)
}

pub fn jobs(all: &[Job]) -> Vec<String> {
    let mut rows = head(["job", "state", "modules", "records"]);
    rows.extend(
        all.iter().map(|job| [job.name.clone(), job.state.to_string(), pairs(&job.modules), grouped(job.records)]),
    );
    table(&rows, 3)
}

pub fn submitted(job: &Job) -> Vec<String> {
    let with = with_modules(&job.modules);
    [format!("submitted {}{with}", job.name)].into_iter().chain(paths(&job.paths)).chain(notes(&job.notes)).collect()
}

pub fn job(job: &Job) -> Vec<String> {
    let mut lines = vec![format!("{} is {}, and has read {}", job.name, job.state, records(job.records))];
    lines.extend(job.waiting.iter().map(|lack| format!("waiting: {lack}")));
    lines.extend(job.error.iter().flat_map(|error| error.lines()).map(String::from));
    lines
        .extend((!job.lost_variables.is_empty()).then(|| format!("lost variables: {}", job.lost_variables.join(", "))));
    lines.extend((!job.modules.is_empty()).then(|| format!("modules: {}", pairs(&job.modules))));
    lines.extend(job.config.iter().map(|(step, config)| format!("config of `{step}`: {config}")));
    lines.extend(job.checkpoints.last.iter().map(|last| {
        format!("checkpoint {} at {}: {} bytes in {:.3}s", last.number, last.time, grouped(last.bytes), last.seconds)
    }));
    lines.extend(paths(&job.paths).chain(notes(&job.notes)));
    lines.extend(
        job.steps
            .iter()
            .filter_map(|step| Some(format!("`{}` sets records aside in {}", step.id, step.dead_letters.as_ref()?))),
    );
    for Step { id, waiting, lag, held_by, .. } in &job.steps {
        lines.extend(waiting.iter().map(|why| format!("`{id}` is waiting: {why}")));
        lines.extend(lag.iter().map(|&lag| format!("`{id}` has {} to read", records(lag))));
        lines.extend(held_by.iter().filter(|it| it.source == *id).filter_map(|it| {
            Some(format!("`{id}`: `{}` has held the watermark for {:.0}s", it.split, it.silent_seconds?))
        }));
    }
    lines.extend(job.bottleneck.iter().map(|step| format!("`{step}` is the bottleneck")));
    if !job.steps.is_empty() {
        let mut rows = head(["step", "subtasks", "in", "out", "errors", "late", "state", "busy", "blocked"]);
        rows.extend(job.steps.iter().map(|step| {
            let counts = [
                step.parallelism as u64,
                step.records_in,
                step.records_out,
                step.errors,
                step.late,
                step.state_entries,
            ];
            let [subtasks, records_in, records_out, errors, late, state] = counts.map(grouped);
            let [busy, blocked] =
                [step.busy_seconds, step.backpressure_seconds].map(|seconds| format!("{seconds:.2}s"));
            [step.id.clone(), subtasks, records_in, records_out, errors, late, state, busy, blocked]
        }));
        lines.extend([String::new()].into_iter().chain(table(&rows, 1)));
    }
    let row = |HistoryEntry { time, event, modules, savepoint, detail, .. }: &HistoryEntry| {
        let [savepoint, detail] = [savepoint, detail].map(|text| text.clone().unwrap_or_default());
        [time.clone(), event.clone(), pairs(modules), savepoint, detail]
    };
    let mut rows = head(["time", "event", "modules", "savepoint", ""]);
    rows.extend(job.history[job.history.len().saturating_sub(HISTORY)..].iter().map(row));
    lines.extend([String::new()].into_iter().chain(table(&rows, 5)));
    lines
}

pub fn change(change: &Changed) -> Vec<String> {
    let Changed { name, state, pause_ms, savepoint, .. } = change;
    let with = with_modules(&change.modules);
    let mut lines = match change.dry_run {
        true => vec![format!("{name} could go on{with}{}", if change.in_place { ", in place" } else { "" })],
        false => vec![format!("{name} is {state}{with}")],
    };
    if let Some(id) = savepoint {
        let seen = Some(change.records).filter(|&seen| seen > 0 || change.in_place);
        let seen = seen.map(|seen| format!("; the new code has seen {}", records(seen))).unwrap_or_default();
        lines.push(format!("savepoint {id}; paused {pause_ms:.1} ms{seen}"));
    }
    lines.extend(paths(&change.paths).filter(|_| !change.in_place));
    lines.extend(change.repeats.iter().map(|sink| format!("note: `{sink}` repeats what it has written since then")));
    lines.extend(notes(&change.notes));
    lines
}

pub fn stop(Stopped { name, state, savepoint, error }: &Stopped) -> Vec<String> {
    let saved = savepoint.as_ref().map(|id| format!(", with savepoint {id}")).unwrap_or_default();
    [format!("{name} is {state}{saved}")]
        .into_iter()
        .chain(error.iter().flat_map(|error| error.lines()).map(String::from))
        .collect()
}

/// `from` is the number of the first line that was asked for.
pub fn logs(logs: &Logs, from: u64) -> Vec<String> {
    let dropped = logs.lines.first().map_or(0, |first| first.number.saturating_sub(from));
    let gap = (dropped > 0).then(|| format!("… {} earlier lines were dropped", grouped(dropped)));
    gap.into_iter()
        .chain(logs.lines.iter().map(|line| format!("{} [{}] {}", line.time, line.from, line.text)))
        .collect()
}
