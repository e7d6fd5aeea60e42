//! State whose type changes, in a swap or between two runs.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::{Server, edition};
use super::totals::{self, assert_exact, number, succession};
use crate::support::Folder;

#[test]
fn a_migration_changes_the_type_with_every_key_kept_even_on_disk() {
    let mut server = Server::with_editions(3);
    server.run(&format!("state: {{ memory: 64KiB }}\n{}", totals::job(", rate: 20000", "keys: 5000", "")));
    let seen = |least| move |job: &Value| job["steps"][2]["records_in"].as_u64() > Some(least);
    server.wait_for("job", "every key", seen(10_000));
    assert_eq!(server.api.swap_to(3).is(200)["in_place"], true);
    server.restart(Some(Signal::KILL), &[]);
    server.wait_for("job", "every key again", seen(10_000));
    let records = server.output();
    assert_exact(&records);
    let migrated = records.iter().filter(|record| record.get("tally").is_some());
    assert_eq!(BTreeSet::from_iter(migrated.map(|record| number(record, "key"))).len(), 5000);
    server.api.post("swap", json!({ "back": true })).refuses(409, &["`count` is new", "add a migration function"]);
}

#[test]
fn a_migration_that_fails_is_rolled_back() {
    let mut server = Server::with_editions(3);
    server.run(&totals::job(", rate: 4000", "generation: 13", ""));
    let swap = json!({ "modules": { "m": "m@3" }, "config": { "tag": { "generation": null } } });
    server.api.post("swap", swap).refuses(409, &["could not be migrated", "`m.spell_out`", "unlucky"]);
    assert_exact(&server.output());
}

#[test]
fn an_optional_field_needs_no_migration_but_a_required_one_does() {
    let mut server = Server::with_editions(3);
    server.run(&totals::job(", rate: 4000", "keys: 1", "").replace("m.add", "m.sum"));
    let swap = |version: &str| json!({ "modules": { "m": version }, "steps": ["totals"] });
    server
        .api
        .post("swap", swap("m@3"))
        .refuses(409, &["step `totals`", "`value` is new, and not optional", "--drop-state totals"]);
    server.api.post("swap", swap("m@2")).is(200);
    let records = server.output();
    assert!(records.iter().map(|record| number(record, "count")).eq(1..=records.len() as i64));
    assert_eq!(records.last().unwrap().get("value"), Some(&Value::Null));
    server.api.post("swap", swap("m@3")).refuses(409, &["needs a value for `value`, but its state has none"]);
}

#[test]
fn the_records_that_a_window_keeps_for_its_function_are_migrated() {
    let mut server = Server::with_editions(3);
    let window = "{ id: all, key_by: [key], window: { tumbling: 1000d, time: processing }, process: m.gather }";
    let steps = format!(
        "steps: [source: {{ type: sequence, rate: 2000 }}, {{ map: {{ function: m.tag, config: {{ keys: 1 }} }} }}, {window}, sink: {{ type: file, path: out }}]"
    );
    server.api.submit(&format!("modules: {{ m: m@1 }}\n{steps}")).is(201);
    server.wait_for("job", "state", |job| job["steps"][2]["state_entries"].as_u64() > Some(100));
    server.api.swap_to(3).is(200);
    server.api.post("stop", json!({ "drain": true })).is(200);
    let records = Vec::from_iter(server.folder.records("files/out"));
    assert!(records.iter().map(|record| number(record, "value")).eq(0..records.len() as i64));
    assert_eq!(succession(&records, 1, "bonus"), [0, 1]);
}

const REMEMBERING: &str = "parallelism: 2
steps:
  - { id: names, source: { type: collection, records: [7] } }
  - { id: numbers, source: { type: sequence, rate: 2000 } }
  - { id: memory, process: { function: m.remember, left: numbers, left_key: { function: m.last_digit }, right: names, broadcast: right } }
  - { id: out, sink: { type: file, path: out } }";

#[track_caller]
fn assert_remembered(records: &[Value], editions: &[i64]) {
    assert_eq!(succession(records, 1, "edition"), editions);
    for record in records {
        let count = number(record, "value") / 10 + 1;
        assert_eq!(
            ["seen", "listed", "of_parity", "name"].map(|field| number(record, field)),
            [count, count, count, 49],
            "{record}"
        );
    }
}

#[test]
fn each_kind_of_a_process_function_s_state_is_kept_and_migrated() {
    let mut server = Server::with_editions(3);
    server.run(REMEMBERING);
    for version in ["m@2", "m@3"] {
        server.api.post("swap", json!({ "modules": { "m": version }, "keys_unchanged": ["memory"] })).is(200);
    }
    assert_remembered(&server.output(), &[1, 2, 3]);
}

#[test]
fn a_local_run_migrates_as_it_resumes_even_if_it_crashes_first() {
    let folder = Folder::new().with("job.yaml", format!("modules: {{ m: '${{MODULE}}' }}\n{REMEMBERING}"));
    let run = |version, options: &str| {
        folder
            .weir("run job.yaml --stop-after 200".split(' ').chain(options.split_whitespace()))
            .var("MODULE", edition(version).display())
    };
    run(1, "").run().succeeds();
    let resume = "--resume --keys-unchanged memory --parallelism 3";
    assert_eq!(run(3, resume).env("WEIR_FAIL_POINT", "barrier-passed").run().status, None);
    run(3, resume).run().succeeds();
    run(3, "").run().succeeds();
    assert_remembered(&Vec::from_iter(folder.records("out")), &[1, 3]);
}
