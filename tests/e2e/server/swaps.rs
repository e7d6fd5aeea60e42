//! Swaps that hold.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use super::harness::Server;
use super::totals::{self, SPLITS, assert_exact, by_split, number, succession};
use crate::support::{json, listen, module, rows};

#[test]
fn a_hundred_swaps_under_full_load_are_each_one_cut() {
    let mut server = Server::with_editions(2);
    // Each swap waits for several batches, and all of their records are checked.
    server.run(&totals::job("", "toil: 100000", "  - flat_map: m.shrink\n"));
    for generation in 1..=100 {
        let modules = json!({ "m": format!("m@{}", generation % 2 + 1) });
        let swap = json!({ "modules": modules, "config": { "tag": { "generation": generation } }, "trial": "20ms" });
        let answer = server.api.post("swap", swap).is(200);
        assert!(answer["in_place"] == true && answer["savepoint"].is_string(), "{answer}");
    }
    assert_eq!(server.api.job()["restarts"], 0);
    let records = server.output();
    assert_exact(&records);
    for own in by_split(&records, SPLITS) {
        assert!(own.iter().map(|record| number(record, "generation")).is_sorted());
        assert_eq!(number(own[own.len() - 1], "generation"), 100);
    }
    // No record has met the code of two swaps, on either side of the exchange.
    for record in &records {
        let edition = number(record, "generation") % 2 + 1;
        assert_eq!([number(record, "mapped"), number(record, "reduced")], [edition; 2], "{record}");
    }
    assert_eq!(server.api.get("/v1/jobs/job/savepoints").as_array().unwrap().len(), 101);
}

#[test]
fn chosen_steps_and_config_change_alone_and_a_swap_goes_back() {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced("  - { id: door, filter: m.enter }\n"));
    let swap = |server: &mut Server, body: Value| {
        let answer = server.api.post("swap", body).is(200);
        assert!(answer["records"].as_u64() > Some(0), "{answer}");
        server.wait_for_more();
        answer["modules"].clone()
    };
    let modules = swap(&mut server, json!({ "modules": { "m": "m" }, "steps": ["tag"] }));
    assert_eq!(modules, json!({ "m": "m@1", "m in tag": "m@2" }));
    swap(&mut server, json!({ "config": { "tag": { "generation": 7 } } }));
    assert_eq!(server.api.job()["config"], json!({ "tag": { "generation": 7 } }));
    swap(&mut server, json!({ "back": true }));
    assert!(!server.api.log("job").contains("is closed"), "a step that did not change lost its instance");
    assert_eq!(swap(&mut server, json!({ "modules": { "m": "m@2" } })), json!({ "m": "m@2" }));
    assert_eq!(server.api.log("job").matches("edition 1 is closed").count(), 2);

    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "generation"), [0, 7, 0]);
    assert_eq!(succession(&records, SPLITS, "mapped"), [1, 2]);
    assert!(records.iter().any(|record| record["mapped"] == 2 && record["reduced"] == 1));
    assert_eq!(server.api.history(), ["submitted", "swapped", "swapped", "swapped", "swapped", "stopped"]);
}

#[test]
fn a_filter_a_flat_map_and_a_partitioner_change_at_the_same_cut() {
    let mut server = Server::with_editions(2);
    server.run(
        "steps:
  - source: { type: sequence, rate: 2000 }
  - filter: m.sieve
  - flat_map: m.mark
  - { partition: { custom: m.place, key: [value] }, parallelism: 2, sink: { type: file, path: out } }",
    );
    server.api.swap_to(2).is(200);
    server.output();
    let [old, new] = &server.folder.records_by_subtask("files/out", 2)[..] else { unreachable!() };
    let marked = |edition| move |value| json!({ "value": value, "edition": edition });
    assert_eq!(*old, Vec::from_iter((0..old.len()).map(marked(1))));
    assert_eq!(
        *new,
        Vec::from_iter((old.len().next_multiple_of(2)..).step_by(2).take(new.len().max(1)).map(marked(2)))
    );
}

#[test]
fn open_windows_stay_and_a_new_key_selector_needs_consent() {
    let mut server = Server::with_editions(2);
    server.api.submit(
        "name: job
modules: { m: m@1 }
steps:
  - source: { type: sequence, rate: 2000 }
  - { id: all, key_by: { function: m.last_digit }, window: { tumbling: 1000d, time: processing }, process: m.gather }
  - sink: { type: file, path: out }",
    );
    server.wait_for("job", "state", |job| job["steps"][1]["state_entries"].as_u64() > Some(100));
    server.api.swap_to(2).refuses(409, &["its key has changed", "--keys-unchanged all"]);
    server.api.post("swap", json!({ "modules": { "m": "m@2" }, "keys_unchanged": ["all"] })).is(200);
    server.api.post("stop", json!({ "drain": true })).is(200);
    assert_eq!(succession(&Vec::from_iter(server.folder.records("files/out")), 1, "edition"), [2]);
}

#[test]
fn new_code_reads_a_field_that_the_source_skipped() {
    let mut server = Server::with_editions(3);
    let rows = String::from_iter((0..400_000).map(|value| format!("{value},{}\n", value * 2)));
    server.folder.write("files/in/numbers.csv", format!("value,bonus\n{rows}"));
    let probes = crate::support::module("tests/guests/probes");
    server.install("probes", &probes);
    server.api.submit(
        "name: job
modules: { m: m@1, probes: probes }
steps:
  - source: { type: file, path: in, watch: 1s }
  - filter: probes.amble
  - { partition: rebalance, flat_map: m.mark }
  - sink: { type: file, path: out }",
    );
    server.wait_for_more();
    assert_eq!(server.api.swap_to(3).is(200)["in_place"], true);
    let records = server.output();
    assert_eq!(succession(&records, 1, "edition"), [1, 3]);
    for record in records.iter().filter(|record| record["edition"] == 3) {
        assert_eq!(number(record, "bonus"), number(record, "value") * 2);
    }
}

#[test]
fn sockets_stay_connected_though_the_fields_change() {
    let mut server = Server::with_editions(3);
    let [(source, from), (sink, to)] = [listen(), listen()];
    server.api.submit(&format!(
        "name: job
modules: {{ m: m@1 }}
steps:
  - source: {{ type: socket, address: '{from}', format: json, schema: {{ value: int64, bonus: int64 }} }}
  - flat_map: m.mark
  - sink: {{ type: socket, address: '{to}' }}"
    ));
    let (mut input, mut output) =
        (server.running.accept(&source), BufReader::new(server.running.accept(&sink)).lines());
    let mut pass = |value: i64| {
        writeln!(input, "{}", json!({ "value": value, "bonus": 5 })).unwrap();
        json(&output.next().unwrap().unwrap())
    };
    assert_eq!(pass(1), json!({ "value": 1, "edition": 1 }));
    server.wait_for_state("running");
    assert_eq!(server.api.post("swap", json!({ "modules": { "m": "m@3" }, "trial": "1ms" })).is(200)["records"], 0);
    assert_eq!(pass(2), json!({ "value": 2, "edition": 3, "bonus": 5 }));
}

#[test]
fn a_swap_from_a_savepoint_replays_on_the_new_code() {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced(""));
    let savepoint = server.api.post("savepoints", json!({})).is(201);
    let before = server.folder.records("files/out").count();
    server.wait_for_more();
    let answer =
        server.api.post("swap", json!({ "modules": { "m": "m@2" }, "from_savepoint": savepoint["id"] })).is(200);
    assert_eq!((&answer["repeats"], &answer["in_place"]), (&json!(["out"]), &json!(false)));
    let (new, old): (Vec<_>, Vec<_>) = server.output().into_iter().partition(|record| record["mapped"] == 2);
    assert_exact(&old);
    let restarts =
        [0, 1].map(|split| new.iter().map(|it| number(it, "value")).filter(|it| it % SPLITS == split).min().unwrap());
    let kept = Vec::from_iter(
        old.iter().filter(|it| number(it, "value") < restarts[(number(it, "value") % SPLITS) as usize]).cloned(),
    );
    assert!(kept.len() <= before && kept.len() < old.len());
    assert_exact(&[kept, new].concat());
}

#[test]
fn dropped_state_starts_anew_at_the_cut_and_stays_dropped() {
    let mut server = Server::with_editions(2);
    server.run(&totals::job(", rate: 4000", "keys: 1", ""));
    let answer = server.api.post("swap", json!({ "modules": { "m": "m@2" }, "drop_state": ["totals"] })).is(200);
    assert_eq!(answer["in_place"], true);
    server.restart(Some(rustix::process::Signal::KILL), &[]);
    let records = server.output();
    for edition in [1, 2] {
        let counts = records.iter().filter(|record| record["mapped"] == edition).map(|record| number(record, "count"));
        let counts = crate::probes::sorted(counts.collect());
        assert_eq!(counts, Vec::from_iter(1..=counts.len().max(1) as i64));
    }
}

#[test]
fn requests_at_once_are_put_in_order_or_refused() {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced(""));
    let at_once = |server: &Server, requests: [(&str, Value); 3]| {
        let api = &server.api;
        let answers = std::thread::scope(|scope| {
            requests.map(|(route, body)| scope.spawn(move || api.post(route, body))).map(|it| it.join().unwrap())
        });
        let (done, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 200);
        refused.into_iter().for_each(|answer| answer.refuses(409, &["busy"]));
        assert!(!done.is_empty());
        done.len()
    };
    let swap = |generation: i64| ("swap", json!({ "config": { "tag": { "generation": generation } } }));
    let check = || ("swap", json!({ "modules": { "m": "m@2" }, "dry_run": true }));
    (0..5).for_each(|_| assert_eq!(at_once(&server, [check(), check(), check()]), 3));
    let swaps = at_once(&server, [swap(1), swap(2), swap(3)]);
    assert_eq!(server.api.history().len(), 1 + swaps);
    let others = at_once(&server, [("stop", json!({})), swap(4), swap(5)]);
    assert_eq!(server.api.history().len(), 1 + swaps + others);
    if server.api.job()["state"] == "stopped" {
        server.api.post("start", json!({})).is(200);
    }
    let records = server.output();
    assert_exact(&records);
    let last = succession(&records, SPLITS, "generation").pop();
    assert_eq!(last, server.api.job()["config"]["tag"]["generation"].as_i64());
}

#[test]
fn a_python_reducer_is_swapped_for_a_rust_one_and_the_totals_carry_on() {
    let mut server = Server::new(&[]);
    ["python", "rust"].iter().for_each(|it| server.install("m", &module(&format!("tests/suite/{it}"))));
    let (listener, address) = listen();
    let job = format!(
        "name: job
modules: {{ m: m@1 }}
steps:
- source: {{ type: socket, address: '{address}' }}
- flat_map: m.words
- {{ id: totals, key_by: [word], reduce: m.add }}
- sink: {{ type: file, path: out }}"
    );
    server.api.submit(&job).is(201);
    let mut peer = server.running.accept(&listener);
    let mut send = |server: &mut Server, words: &str, total: u64| {
        writeln!(peer, "{words}").unwrap();
        server.wait_for("job", "the words", |job| job["steps"][3]["records_in"] == total);
    };
    send(&mut server, "tea cup tea", 3);
    let answer = server.api.post("swap", json!({ "modules": { "m": "m@2" }, "steps": ["totals"] })).is(200);
    assert_eq!((&answer["in_place"], &answer["modules"]), (&json!(true), &json!({ "m": "m@1", "m in totals": "m@2" })));
    send(&mut server, "cup tea pot", 6);
    server.api.post("stop", json!({})).is(200);
    let totals = rows(server.folder.records("files/out"), &["word", "n"]);
    assert_eq!(totals, ["cup 1", "cup 2", "pot 1", "tea 1", "tea 2", "tea 3"]);
}
