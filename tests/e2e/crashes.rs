//! Jobs that are killed at random moments, and go on at another parallelism, publish what an undisturbed run does.
//!
//! `WEIR_TEST_KILLS` sets the number of kills, and `WEIR_TEST_SEED` the seed of the inputs and the moments.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::lives::{OFTEN, STATE, job_with};
use crate::probes::sorted;
use crate::support::{Folder, records_in};

const EVENTS: i64 = 24_000;
/// After so many kills a job may finish, and its output is checked.
const KILLS_IN_A_ROW: usize = 5;

struct Job {
    name: &'static str,
    /// How many folders under `out` must get records.
    outputs: usize,
    /// Each output is the same in any run. `SOURCE` stands for the type and schema of a file of events.
    steps: &'static str,
}

const JOBS: [Job; 6] = [
    Job {
        name: "rolling folds and count windows",
        outputs: 5,
        steps: "
- { id: raw, source: { SOURCE, path: rough.jsonl }, on_error: dead_letter }
- { id: events, filter: m.amble }
- { id: counts, key_by: [key], aggregate: { n: count(), total: sum(value), mean: avg(value) } }
- sink: { type: file, path: out/counts }
- { id: texts, input: events, key_by: [key], reduce: m.concatenate }
- sink: { type: file, path: out/texts }
- { id: fives, input: events, key_by: [key], window: { count: 5 }, max_by: at }
- sink: { type: file, path: out/fives }
- { id: recent, input: events, key_by: [key], window: { count: 7, slide: 3 }, sum: value }
- sink: { type: file, path: out/recent }",
    },
    Job {
        name: "event-time windows with late records",
        outputs: 6,
        steps: "
- { id: raw, source: { SOURCE, path: left.jsonl, event_time: { field: at, max_out_of_orderness: 20ms } } }
- { id: events, filter: m.amble }
- { id: tumbling, key_by: [key], window: { tumbling: 500ms, allowed_lateness: 50ms }, reduce: m.concatenate }
- sink: { type: file, path: out/tumbling }
- { input: tumbling.late, sink: { type: file, path: out/tumbling-late } }
- { id: sliding, input: events, key_by: [key], window: { sliding: 200ms, slide: 100ms }, sum: value }
- sink: { type: file, path: out/sliding }
- { id: sessions, input: events, key_by: [key], window: { session: 150ms }, aggregate: { n: count(), top: max(value) } }
- sink: { type: file, path: out/sessions }
- { input: sessions.late, sink: { type: file, path: out/sessions-late } }",
    },
    Job {
        name: "joins",
        outputs: 2,
        steps: "
- { id: raw-left, source: { SOURCE, path: left.jsonl, event_time: { field: at, max_out_of_orderness: 400ms } } }
- { id: left, filter: m.amble }
- { id: right, source: { SOURCE, path: right.jsonl, event_time: { field: at, max_out_of_orderness: 400ms } } }
- { id: near, join: { left: left, right: right, left_key: [key], right_key: [key], between: [-40ms, 60ms] } }
- sink: { type: file, path: out/near }
- { id: together, join: { left: left, right: right, left_key: [key], right_key: [key] }, window: { tumbling: 100ms } }
- sink: { type: file, path: out/together }",
    },
    Job {
        name: "timers and broadcast state, on threads of their own",
        outputs: 3,
        steps: "
- { id: raw, source: { SOURCE, path: left.jsonl, event_time: { field: value, max_out_of_orderness: 0s } } }
- { id: events, filter: { function: m.amble, concurrency: 2 } }
- id: books
  key_by: { function: m.last_digit }
  process: { function: m.ledger, config: {}, allow: { tcp: ['127.0.0.1:1'] } }
- sink: { type: file, path: out/entries }
- { input: books.amounts, sink: { type: file, path: out/amounts } }
- { id: known, source: { type: sequence, from: 1, to: 20000 } }
- { id: squares, process: { function: m.translate, left: events, left_key: [value], right: known, broadcast: right } }
- sink: { type: file, path: out/squares }",
    },
    Job {
        name: "several files in several splits",
        outputs: 3,
        steps: "
- id: raw
  source: { SOURCE, path: '*t.jsonl', split_size: 300KiB, event_time: { field: at, max_out_of_orderness: 400ms } }
- { id: events, filter: m.amble }
- sink: { type: file, path: out/events }
- { id: counts, input: events, key_by: [key], aggregate: { n: count() } }
- sink: { type: file, path: out/counts }
- { id: windows, input: events, key_by: [key], window: { tumbling: 1s }, aggregate: { n: count(), total: sum(value) } }
- sink: { type: file, path: out/windows }",
    },
    Job {
        name: "processing-time windows",
        outputs: 1,
        steps: "
- { id: raw, source: { SOURCE, path: left.jsonl } }
- filter: m.amble
- { id: clocked, key_by: [value], window: { tumbling: 200ms, time: processing }, aggregate: { times: count() } }
- select: [value, times]
- sink: { type: file, path: out/once }",
    },
];

/// Events a millisecond apart, of which one in twenty is up to 400 ms behind.
fn events(random: &mut Rng) -> Vec<String> {
    let event = |value: i64| {
        let lag = if random.u8(..20) == 0 { 400 } else { 15 };
        let at = 1_700_000_000_000 + value - random.i64(0..lag);
        format!("{}\n", json!({ "value": value, "key": random.u8(..200), "at": at, "text": random.alphabetic() }))
    };
    (1..=EVENTS).map(event).collect()
}

fn project(job: &Job, inputs: &[(&str, String)]) -> Folder {
    let source = "type: file, schema: { value: int64, key: int64, at: timestamp, text: string }";
    let folder = job_with(&format!("{OFTEN}\ndead_letters: out/dead"), &job.steps.replace("SOURCE", source));
    inputs.iter().for_each(|(name, text)| folder.write(name, text));
    folder
}

/// The sorted lines of each folder under `out`.
fn outputs(folder: &Folder) -> BTreeMap<PathBuf, Vec<String>> {
    let mut outputs = BTreeMap::<_, Vec<_>>::new();
    for (path, bytes) in folder.contents("out") {
        let text = String::from_utf8(bytes).unwrap().replace(folder.path("").to_str().unwrap(), "");
        outputs.entry(path.parent().unwrap().into()).or_default().extend(text.lines().map(String::from));
    }
    outputs.into_iter().map(|(path, lines)| (path, sorted(lines))).collect()
}

/// The parts that have been published so far, by sink, subtask and sequence.
#[derive(Default)]
struct Parts(BTreeMap<(String, usize), BTreeMap<u64, Vec<u8>>>);

impl Parts {
    /// Asserts that each subtask's parts are still there, unchanged, and that its new ones come after them.
    fn grow(&mut self, folder: &Folder) {
        let mut now = Self::default();
        for sink in folder.names("out") {
            for (subtask, sequence, path) in folder.numbered_parts(&format!("out/{sink}")) {
                now.0.entry((sink.clone(), subtask)).or_default().insert(sequence, std::fs::read(path).unwrap());
            }
        }
        for (lane, before) in &self.0 {
            assert!(now.0[lane].iter().take(before.len()).eq(before), "the parts of {lane:?} did not just grow");
        }
        *self = now;
    }
}

/// Read in the order of the parts' sequences, each key's rolling count goes up by one.
fn assert_counts_never_skip(folder: &Folder) {
    let (mut parts, mut counts) = (folder.numbered_parts("out/counts"), BTreeMap::new());
    parts.sort_by_key(|&(_, sequence, _)| sequence);
    for record in parts.iter().flat_map(|(.., path)| records_in(path)) {
        let count = counts.entry(record["key"].as_i64()).or_insert(0);
        *count += 1;
        assert_eq!(record["n"], *count, "{record}");
    }
}

#[derive(Default)]
struct Score {
    kills: usize,
    /// The kills after which the next life resumed from keyed state.
    restores: usize,
}

/// Runs a job that writes about `length` manifests to its end, and kills it up to `most` times on the way.
fn run_with_kills(folder: &Folder, length: u64, most: usize, random: &mut Rng, score: &mut Score) {
    let (mut parts, mut parallelism, mut stateful_checkpoint) = (Parts::default(), random.usize(1..=4), None::<u64>);
    let (last_kill, mut stored) = (score.kills + most, Value::Null);
    while stored["phase"] != "finished" {
        parallelism = (parallelism + random.usize(..3)) % 4 + 1;
        // With no manifest to wait for, the kill comes while the job starts or restores.
        let manifests = if random.u8(..8) == 0 { 0 } else { 2 + random.u64(..=length / 3) };
        let (wanted, delay) = (folder.newest() + manifests, Duration::from_micros(random.u64(..40_000)));
        // Checkpoints fall between a file's large batches. A stop may fall anywhere, and shifts the later ones.
        let (life, stop) = (folder.life().parallelism(parallelism), random.i64(1..EVENTS / 6));
        let mut running = if random.u8(..4) == 0 { life.stop_after(stop) } else { life }.spawn();
        if score.kills < last_kill {
            running.wait_for("the moment to kill", |running| {
                (folder.newest() >= wanted || running.child.try_wait().unwrap().is_some()).then_some(())
            });
            std::thread::sleep(delay);
            running.child.kill().unwrap();
        }
        let run = running.finish();
        parts.grow(folder);
        let resumed = |number| run.stderr.contains(&format!("resuming from checkpoint {number};"));
        score.restores += usize::from(stateful_checkpoint.is_some_and(resumed));
        let was_killed = run.status.is_none();
        if was_killed {
            score.kills += 1;
        } else {
            run.succeeds();
        }
        stored = folder.show(STATE).unwrap_or_default();
        assert!(was_killed || !stored.is_null(), "it has left no checkpoint that can be read");
        let has_state = stored["steps"].as_array().into_iter().flatten().any(|step| step["bytes"] != 0);
        stateful_checkpoint = stored["checkpoint"].as_u64().filter(|_| was_killed && has_state);
    }
}

pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn killed_jobs_publish_what_an_undisturbed_run_does() {
    let (kills, seed) = (setting("WEIR_TEST_KILLS", 30), setting("WEIR_TEST_SEED", 1));
    let (mut random, mut score) = (Rng::with_seed(seed as u64), Score::default());
    let (left, right) = (events(&mut random), events(&mut random));
    let rough = left.chunks(97).map(|lines| lines.concat() + "{\"value\": \"no number\"}\n").collect();
    let inputs = [("left.jsonl", left.concat()), ("right.jsonl", right.concat()), ("rough.jsonl", rough)];
    for (at, job) in JOBS.iter().enumerate() {
        let undisturbed = project(job, &inputs);
        undisturbed.life().run().succeeds();
        println!("seed {seed}: {}, {} manifests long", job.name, undisturbed.newest());
        let (expected, due) = (outputs(&undisturbed), kills * (at + 1) / JOBS.len());
        assert_eq!(expected.len(), job.outputs, "{:?}", expected.keys());
        while score.kills < due {
            let folder = project(job, &inputs);
            let most = KILLS_IN_A_ROW.min(due - score.kills);
            run_with_kills(&folder, undisturbed.newest(), most, &mut random, &mut score);
            folder.assert_nothing_hidden("out");
            let found = outputs(&folder);
            assert!(found.keys().eq(expected.keys()), "{:?}", found.keys());
            for ((sink, found), expected) in found.iter().zip(expected.values()) {
                let difference = found.iter().zip(expected).find(|(found, expected)| found != expected);
                assert_eq!((difference, found.len()), (None, expected.len()), "in {sink:?}");
            }
            if job.steps.contains("out/counts") {
                assert_counts_never_skip(&folder);
            }
        }
    }
    println!("{} kills, of which {} were followed by a restore of state", score.kills, score.restores);
    assert!(score.restores * 2 >= score.kills);
}
