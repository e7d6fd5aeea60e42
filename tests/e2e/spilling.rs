//! State beyond its budget: the results stay right, also across a stop and a rescale, and memory stays bounded.

use std::fmt::Write;

use crate::memory::peak_of;
use crate::probes::job_text;
use crate::support::{Folder, json, rows};

const RUN: [&str; 2] = ["run", "job.yaml"];

/// Every one of these steps would take over five times [`SMALL`] for them.
const KEYS: i64 = 100_000;
const SMALL: &str = "1MiB";

/// Three rounds over all keys, ascending, scattered and descending. A record's time is its line, and `n` is its round from 1.
fn input() -> String {
    (0..3 * KEYS).fold("value,n,ts\n".into(), |mut text, line| {
        let key = [line, line * 7919, -1 - line][(line / KEYS) as usize].rem_euclid(KEYS);
        writeln!(text, "{key},{},{line}", line / KEYS + 1).unwrap();
        text
    })
}

/// A job of `steps` between the source `in` and the sink `out`. The watermark trails by `lag`.
fn job(lag: &str, steps: &str) -> Folder {
    let steps = format!(
        "
- id: in
  source:
    type: file
    path: in.csv
    schema: {{ value: int64, n: int64, ts: timestamp }}
    event_time: {{ field: ts, max_out_of_orderness: {lag} }}
{steps}
- {{ id: out, sink: {{ type: file, path: out, format: json }} }}"
    );
    Folder::new()
        .with("in.csv", input())
        .with("job.yaml", format!("state: {{ memory: {SMALL} }}\n{}", job_text(&steps)))
}

/// Runs the job undisturbed, and then stopped twice and resumed at other parallelisms. Both must give the `fields` that
/// `expected` has for each key.
#[track_caller]
fn check<R: IntoIterator<Item = String>>(lag: &str, steps: &str, fields: &[&str], expected: impl Fn(i64) -> R) {
    let mut expected = Vec::from_iter((0..KEYS).flat_map(expected));
    expected.sort();
    for stops in [&[][..], &[(2, 130_000), (3, 100_000)]] {
        let folder = job(lag, steps);
        for (parallelism, records) in stops {
            folder.weir(RUN).parallelism(*parallelism).arg(format!("--stop-after={records}")).run().succeeds();
        }
        folder
            .weir(RUN)
            .parallelism(if stops.is_empty() { 2 } else { 1 })
            .arg("--summary=summary.json")
            .run()
            .succeeds();
        let summary = json(&std::fs::read_to_string(folder.path("summary.json")).unwrap());
        assert_eq!(summary["steps"][0]["records_in"], 3 * KEYS - stops.iter().map(|(_, records)| records).sum::<i64>());
        let found = rows(folder.records("out"), fields);
        let first = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert!(found == expected, "{} rows after the stops {stops:?}: {first:?}", found.len());
    }
}

#[test]
fn a_rolling_fold_finds_its_totals_on_disk() {
    check("0s", "- { id: totals, key_by: [value], sum: n }", &["value", "n"], |key| {
        [1, 3, 6].map(|total| format!("{key} {total}"))
    });
}

#[test]
fn windows_on_disk_take_records_and_fire() {
    let step = "- { id: totals, key_by: [value], window: { sliding: 200s, slide: 100s }, sum: n }";
    check("0s", step, &["value", "n"], |key| [1, 3, 5, 3].map(|total| format!("{key} {total}")));
}

#[test]
fn a_join_finds_its_partners_on_disk() {
    let steps =
        "- { id: pairs, join: { left: in, right: in, left_key: [value], right_key: [value], between: [1ms, 300s] } }
- select: [{ key: left.value }, { earlier: left.n }, { later: right.n }]";
    check("0s", steps, &["key", "earlier", "later"], |key| ["1 2", "1 3", "2 3"].map(|pair| format!("{key} {pair}")));
}

#[test]
fn timers_on_disk_fire_at_their_watermark_with_their_state() {
    check("250s", "- { id: reminders, key_by: [value], process: m.remind }", &["value"], |key| {
        // A key whose timer has fired before its last record sets it again.
        let (timer, last_line) = (key + 1000, 3 * KEYS - 1 - key);
        vec![key.to_string(); if timer < last_line - 1 - 250_000 { 2 } else { 1 }]
    });
}

#[test]
fn five_times_the_budget_fills_and_fires_within_twice_the_budget() {
    // Each key's window takes 116 bytes.
    let folder = Folder::new().with(
        "job.yaml",
        "state: { memory: 128MiB }
checkpoint: { interval: 1s }
steps:
- source: { type: sequence, from: 1, to: 6000000, event_time: { field: value } }
- { id: each, key_by: [value], window: { tumbling: 1d }, aggregate: { n: count() } }
- { id: all, window: { tumbling: 1d }, aggregate: { keys: sum(n), total: sum(value) } }
- sink: { type: file, path: out, format: json }",
    );
    let peak = peak_of(folder.weir(RUN).parallelism(2), "finished");
    assert_eq!(rows(folder.records("out"), &["keys", "total"]), ["6000000 18000003000000"]);
    assert!((64..256).contains(&peak), "{peak} MiB");
}
