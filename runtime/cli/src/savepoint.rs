//! `weir savepoint`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::{Value, json};
use weir_checkpoint::{FORMAT, Manifest, Phase, Snapshot, StepState};
use weir_record::{END_OF_TIME, Report, Result, printable};

use crate::summary::grouped;
use crate::{print, write};

/// A running job may delete the checkpoint that is being copied.
const COPY_TRIES: usize = 3;

#[derive(Subcommand)]
pub enum SavepointCommand {
    /// Copy a job's newest checkpoint into a new savepoint; the job may be running
    Create {
        /// The job's state folder, such as .weir/NAME
        #[arg(value_name = "STATE_DIR")]
        from: PathBuf,
        /// A new folder
        #[arg(value_name = "DIR")]
        to: PathBuf,
    },
    /// Check a savepoint's files, and say what it holds
    Show {
        /// A savepoint, or a job's state folder for its newest checkpoint
        path: PathBuf,
        /// As JSON
        #[arg(long)]
        json: bool,
    },
    /// Print one step's state as JSON lines
    Export {
        /// A savepoint, or a job's state folder for its newest checkpoint
        path: PathBuf,
        /// The step's id [default: the only step with state]
        #[arg(value_name = "STEP")]
        id: Option<String>,
        /// The same, as an option
        #[arg(long, value_name = "STEP", conflicts_with = "id")]
        step: Option<String>,
    },
}

pub fn run(command: &SavepointCommand) -> Result<()> {
    match command {
        SavepointCommand::Create { from, to } => create(from, to),
        SavepointCommand::Show { path, json } => {
            let Snapshot { storage, manifest } = Snapshot::open(path)?;
            manifest.contents.verify(&storage).and_then(|()| manifest.verify_modules(&storage))?;
            let facts = facts(&manifest);
            if *json { print(format!("{facts:#}")) } else { print(describe(&facts)) }
        }
        SavepointCommand::Export { path, id, step } => {
            let Snapshot { storage, manifest } = Snapshot::open(path)?.require_state()?;
            weir_checkpoint::export(&storage, pick(&manifest, id.as_ref().or(step.as_ref()))?, &mut write)
        }
    }
}

fn create(from: &Path, to: &Path) -> Result<()> {
    let mut snapshot = Snapshot::open(from)?.require_state()?;
    for tries in 1.. {
        let Err(report) = snapshot.save_to(to) else { break };
        let newest = Snapshot::open(from)?.require_state()?;
        if tries == COPY_TRIES || newest.manifest.number == snapshot.manifest.number {
            return Err(report);
        }
        snapshot = newest;
    }
    print(to.display())
}

fn pick<'a>(manifest: &'a Manifest, id: Option<&String>) -> Result<&'a StepState> {
    let steps = &manifest.contents.steps;
    let (found, message) = match id {
        Some(id) => (steps.get(id), format!("there is no state for a step `{id}`")),
        None => (steps.values().next().filter(|_| steps.len() == 1), "name the step to export".into()),
    };
    found.ok_or_else(|| match Vec::from_iter(steps.keys().map(String::as_str)).join("`, `") {
        none if none.is_empty() => Report::invalid("no step of this job has state").help("see `weir savepoint show`"),
        names => Report::invalid(message).help(format!("add one of `{names}` to the command")),
    })
}

fn time(milliseconds: i64) -> Value {
    match milliseconds {
        i64::MIN => Value::Null,
        END_OF_TIME => "the end of time".into(),
        _ => {
            jiff::Timestamp::from_millisecond(milliseconds).map_or(milliseconds.into(), |time| time.to_string().into())
        }
    }
}

fn facts(manifest: &Manifest) -> Value {
    let contents = &manifest.contents;
    let sources = contents.sources.iter().map(|(id, bookmarks)| {
        let ended = bookmarks.values().filter(|bookmark| bookmark.ended).count();
        let open = Vec::from_iter(bookmarks.iter().filter(|(_, bookmark)| !bookmark.ended).map(|(name, _)| name));
        json!({ "id": id, "ended_splits": ended, "open_splits": open })
    });
    let steps = contents.steps.iter().map(|(id, step)| {
        let files = std::collections::BTreeMap::from_iter(step.segments().map(|it| (&it.file.name, it.file.size)));
        let watermark = step.tables.iter().flatten().map(|share| share.watermark).min().unwrap_or(i64::MIN);
        json!({
            "id": id,
            "verb": step.meaning.verb,
            "key": step.meaning.key.to_string(),
            "state": step.types(),
            "subtasks": step.tables.first().map_or(0, Vec::len),
            "watermark": time(watermark),
            "files": files.len(),
            "bytes": files.values().sum::<u64>(),
        })
    });
    let sinks = contents.sinks.iter().map(|(id, sink)| {
        let has_undelivered = sink.undelivered.values().any(|queue| !queue.is_empty()) || !sink.unpublished.is_empty();
        json!({ "id": id, "staged_parts": sink.staged.as_ref().map_or(0, Vec::len), "has_undelivered": has_undelivered })
    });
    json!({
        "job": manifest.job,
        "format": FORMAT,
        "run": manifest.mark.run,
        "phase": manifest.phase,
        "checkpoint": (manifest.phase != Phase::Begun).then_some(contents.number),
        "taken": if contents.time == 0 { Value::Null } else { time(contents.time) },
        "bytes": contents.files().values().map(|file| file.size).sum::<u64>(),
        "modules": manifest.modules,
        "sources": Vec::from_iter(sources),
        "steps": Vec::from_iter(steps),
        "sinks": Vec::from_iter(sinks),
    })
}

/// The same facts for a person to read.
fn describe(facts: &Value) -> String {
    const SHOWN_SPLITS: usize = 5;
    fn line(indent: &str, label: &str, value: &Value) -> Option<String> {
        let text = match value {
            Value::Null | Value::Bool(false) => return None,
            Value::String(text) => text.clone(),
            Value::Array(all) if all.is_empty() => return None,
            Value::Array(all) => {
                let more = all.len().checked_sub(SHOWN_SPLITS + 1).map(|more| format!(", and {} more", more + 1));
                Vec::from_iter(all.iter().take(SHOWN_SPLITS).filter_map(Value::as_str)).join(", ")
                    + &more.unwrap_or_default()
            }
            other => other.as_u64().map_or_else(|| other.to_string(), grouped),
        };
        Some(format!("{indent}{:<16} {}", printable(label), printable(&text)))
    }
    let lines = |indent, of: &Value, keys: &[&str]| {
        Vec::from_iter(keys.iter().filter_map(|key| line(indent, &key.replace('_', " "), &of[key])))
    };
    let mut all = lines("", facts, &["job", "format", "run", "phase", "checkpoint", "taken", "bytes"]);
    let modules = facts["modules"].as_object().into_iter().flatten();
    all.extend(modules.filter_map(|(alias, digest)| line("", &format!("module {alias}"), digest)));
    for (group, title, keys) in [
        ("sources", "source", &["ended_splits", "open_splits"][..]),
        ("steps", "step", &["verb", "key", "state", "subtasks", "watermark", "files", "bytes"]),
        ("sinks", "sink", &["staged_parts", "has_undelivered"]),
    ] {
        let is_settled = |sink: &&Value| sink["staged_parts"] == 0 && sink["has_undelivered"] == false;
        for one in facts[group].as_array().into_iter().flatten().filter(|one| !is_settled(one)) {
            all.push(format!("\n{title} `{}`", printable(one["id"].as_str().unwrap_or_default())));
            all.extend(lines("  ", one, keys));
        }
    }
    all.join("\n")
}
