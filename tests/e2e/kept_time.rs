//! Watermarks and times to live go on where they were.

use crate::lives::{SELDOM, job_with};
use crate::probes::numbers;
use crate::support::{Folder, module, rows};

const EVENT_TIME: &str = "event_time: { field: ms, max_out_of_orderness: 0s }";
const FIRST_VISITS: &str = "- select: { id: user }\n- { id: visits, key_by: [id], process: once.first_only";

/// A job that prints each user's count of the visits in the folder `in`, and forgets a user after a minute.
fn counting_visits() -> Folder {
    let steps = format!(
        "
- {{ id: in, source: {{ type: file, path: in, {EVENT_TIME} }} }}
- {{ id: visits, key_by: [user], aggregate: {{ n: count() }}, ttl: 1m }}
- sink: {{ type: print }}"
    );
    job_with(SELDOM, &steps)
}

/// A CSV file of users, each with a time in seconds.
fn visits(all: &[(&str, i64)]) -> String {
    all.iter().fold("user,ms\n".into(), |text, (user, seconds)| format!("{text}{user},{}\n", seconds * 1000))
}

#[test]
fn state_with_a_ttl_outlives_the_end_of_the_input_and_expires_by_the_input_that_follows() {
    let folder = counting_visits().with("in/a.csv", visits(&[("ann", 0), ("bob", 20)]));
    folder.life().parallelism(1).arg("--savepoint=saved").run().exits(0, &["job finished"]);
    folder.write("in/b.csv", visits(&[("ann", 30), ("cy", 85), ("ann", 85), ("bob", 85)]));
    let run = folder.life().parallelism(1).arg("--from-savepoint=saved").run().succeeds();
    assert_eq!(rows(run.records(), &["user", "n"]), ["ann 2", "ann 3", "bob 1", "cy 1"]);
}

#[test]
fn a_process_function_s_state_does_so_too() {
    let folder = counting_visits().with("in/a.csv", visits(&[("ann", 0), ("bob", 20)]));
    folder.edit("modules: { ", &format!("modules: {{ once: {:?}, ", module("guest-examples/deduplicate")));
    folder.edit("- { id: visits, key_by: [user], aggregate: { n: count() }", FIRST_VISITS);
    folder.life().parallelism(1).arg("--savepoint=saved").run().exits(0, &["job finished"]);
    folder.write("in/b.csv", visits(&[("ann", 30), ("cy", 70), ("ann", 70), ("bob", 70)]));
    let run = folder.life().parallelism(1).arg("--from-savepoint=saved").run().succeeds();
    assert_eq!(rows(run.records(), &["id"]), ["ann", "cy"]);
}

#[test]
fn a_changed_ttl_counts_from_each_key_s_last_update() {
    let all = visits(&[("ann", 0), ("bob", 20), ("cy", 25), ("ann", 25), ("dan", 90), ("bob", 90)]);
    for (ttl, ann, bob) in [("10s", "ann 1", "bob 1"), ("69s", "ann 2", "bob 1"), ("71s", "ann 2", "bob 2")] {
        let folder = counting_visits().with("in/a.csv", &all);
        folder.life().stop_after(2).run().succeeds();
        folder.edit("ttl: 1m", &format!("ttl: {ttl}"));
        let run = folder.life().arg("--resume").run().succeeds();
        assert_eq!(rows(run.records(), &["user", "n"]), [ann, bob, "cy 1", "dan 1"], "{ttl}");
    }
}

/// Stops a job of 10 s windows after its records at 5 s and 25 s, and resumes it without one step's state. Gives the
/// times of the late records; the last of the input is at 15 s.
///
/// A split and a window each keep a watermark, and either hides the loss of the other unless its state is dropped.
fn late_without_the_state_of(step: &str) -> Vec<i64> {
    let steps = format!(
        "
- {{ id: in, source: {{ type: collection, records: [{{ ms: 5000 }}, {{ ms: 25000 }}, {{ ms: 15000 }}], {EVENT_TIME} }} }}
- {{ id: windows, window: {{ tumbling: 10s }}, aggregate: {{ n: count() }} }}
- sink: {{ type: discard }}
- {{ input: windows.late, sink: {{ type: print }} }}"
    );
    let folder = job_with(SELDOM, &steps);
    assert_eq!(folder.life().stop_after(2).run().succeeds().stdout, "");
    numbers(folder.life().arg("--drop-state").arg(step).run().succeeds().records(), "ms")
}

#[test]
fn a_split_keeps_its_watermark_for_windows_that_start_empty() {
    assert_eq!(late_without_the_state_of("windows"), [15_000]);
}

#[test]
fn windows_keep_their_watermark_when_their_source_starts_over() {
    assert_eq!(late_without_the_state_of("in"), [5000, 15_000]);
}
