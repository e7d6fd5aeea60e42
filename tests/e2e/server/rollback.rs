//! Swaps that are refused or rolled back, and those that rescue a job.

use serde_json::json;

use super::harness::Server;
use super::totals::{self, SPLITS, assert_exact, succession};

#[test]
fn code_that_traps_after_the_cut_is_rolled_back_without_a_trace() {
    for policy in ["fail", "dead_letter"] {
        let mut server = Server::with_editions(2);
        server.run(&totals::paced(&format!(
            "  - {{ id: picky, filter: m.fussy, on_error: {policy}, max_errors: 1000000 }}\n"
        )));
        server.api.swap_to(2).refuses(409, &["as it was before", "step `picky`", "will not have"]);
        let job = server.api.job();
        assert_eq!(job["modules"], json!({ "m": "m@1" }));
        assert!(job["history"][1]["savepoint"].is_string(), "the cut's checkpoint was given up: {job:#}");
        let records = server.output();
        assert_exact(&records);
        assert_eq!(succession(&records, SPLITS, "mapped"), [1]);
        assert_eq!(server.api.history(), ["submitted", "rolled_back", "stopped"]);
    }
}

#[test]
fn a_rewind_that_fails_returns_to_where_the_job_was() {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced("  - filter: m.fussy\n"));
    let savepoint = server.api.post("savepoints", json!({})).is(201);
    server.wait_for_more();
    let swap = json!({ "modules": { "m": "m@2" }, "from_savepoint": savepoint["id"] });
    server.api.post("swap", swap).refuses(409, &["will not have"]);
    assert_exact(&server.output());
}

#[test]
fn what_does_not_fit_is_refused_and_the_job_never_notices() {
    let mut server = Server::with_editions(3);
    server.run(
        &totals::paced("  - { id: door, filter: m.enter }\n  - { id: marks, flat_map: m.mark }\n")
            .replace("path: out", "path: '${OUT:-out}'"),
    );
    server.api.post("swap", json!({})).refuses(400, &["changes nothing"]);
    let (process, api) = (server.children(), &server.api);
    for dry_run in [false, true] {
        for (mut swap, texts) in [
            (json!({ "modules": { "m": "m@3" }, "steps": ["marks"] }), &["step `marks`", "`bonus: int64`"][..]),
            (json!({ "modules": { "m": "m@3" } }), &["`m.enter`", "names no function"]),
            (json!({ "config": { "door": { "is_locked": true } } }), &["step `door`", "the door is locked"]),
            (json!({ "config": { "tag": { "keys": "many" } } }), &["`config.keys`", "int64"]),
            (json!({ "config": { "out": {} } }), &["has no function"]),
            (json!({ "config": { "tags": {} } }), &["did you mean `tag`"]),
            (json!({ "modules": { "m": "m@2" }, "steps": ["out"] }), &["no function of these modules"]),
            (json!({ "modules": { "m": "m@9" } }), &["newest version is `m@3`"]),
            (json!({ "modules": { "n": "m@2" } }), &["no module `n`"]),
            (json!({ "back": true }), &["never had other code"]),
            (json!({ "config": { "door": {} }, "vars": { "OUT": "other" } }), &["a variable that the job file uses"]),
        ] {
            swap["dry_run"] = dry_run.into();
            api.post("swap", swap).refuses(409, texts);
        }
    }
    let checked = api.post("swap", json!({ "modules": { "m": "m@2" }, "dry_run": true })).is(200);
    assert_eq!((&checked["in_place"], &checked["modules"]["m"]), (&json!(true), &json!("m@2")));
    assert_eq!(
        (server.children(), api.history(), api.get("/v1/jobs/job/savepoints")),
        (process, vec!["submitted".into()], json!([]))
    );
    assert_eq!(succession(&server.output(), SPLITS, "mapped"), [1]);
}

#[test]
fn a_job_gets_past_a_poison_record_by_a_swap_or_an_update_with_its_state() {
    let steps = |policy: &str| totals::paced(&format!("  - {{ id: weak, filter: m.fragile{policy} }}\n"));
    for by_swap in [true, false] {
        let mut server = Server::with_editions(2);
        server.api.submit(&format!("name: job\nmodules: {{ m: m@1 }}\n{}", steps(""))).is(201);
        assert!(server.wait_for_state("failed")["error"].as_str().unwrap().contains("poisoned"));
        let no_cure = json!({ "config": { "tag": { "generation": 1 } }, "trial": "1m" });
        server.api.post("swap", no_cure).refuses(409, &["poisoned"]);
        assert_eq!(server.api.job()["state"], "failed");
        match by_swap {
            true => server.api.swap_to(2).is(200),
            false => server.api.update(format!("modules: {{ m: m }}\n{}", steps(", on_error: dead_letter"))).is(200),
        };
        server.wait_for("job", "the poison", |job| job["steps"][1]["records_in"].as_u64() > Some(3500));
        let mut records = server.output();
        if !by_swap {
            assert_eq!(server.folder.records("data/jobs/job/dead-letters/weak").count(), 1);
            assert_eq!(server.api.job()["modules"]["m"], "m@1");
            let count = records.iter().filter(|record| record["key"] == 0).count() + 1;
            records.push(json!({ "key": 0, "value": 3000, "count": count }));
        }
        assert_exact(&records);
    }
}

#[test]
fn a_job_that_keeps_restarting_is_swapped() {
    let mut server = Server::new(&[]);
    server.install("m", &crate::support::module("tests/guests/probes"));
    server.api.submit(
        "name: job
modules: { m: m }
restart: { attempts: 1000, delay: 1m }
steps:
  - source: { type: sequence, from: 1, to: 500 }
  - { id: call, map: { function: m.misbehave, config: { how: outage, every: 100 } } }
  - sink: { type: file, path: out }",
    );
    assert!(server.wait_for_state("recovering")["error"].as_str().unwrap().contains("the service is down"));
    server.api.post("swap", json!({ "config": { "call": { "every": 1000 } } })).is(200);
    server.wait_for_state("finished");
    assert_eq!(crate::probes::numbers(server.folder.records("files/out"), "value"), Vec::from_iter(1..=500));
}

#[test]
fn a_job_without_checkpoints_cannot_be_swapped() {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced("").replace("{ interval: 200ms }", "false"));
    server.api.swap_to(2).refuses(409, &["`checkpoint: false`"]);
    server.api.post("savepoints", json!({})).refuses(409, &["`checkpoint: false`"]);
    server.restart(Some(rustix::process::Signal::KILL), &[]);
    assert!(server.wait_for_state("failed")["error"].as_str().unwrap().contains("cannot resume"));
}

#[test]
fn a_finished_job_is_not_run_again_by_a_swap_nor_rewound_by_one_that_fails() {
    let mut server = Server::with_editions(2);
    let steps = totals::job(", to: 2999, rate: 2000", "", "  - filter: m.fussy\n")
        .replace("path: out", "path: out, mode: overwrite");
    server.run(&steps);
    let savepoint = server.api.post("savepoints", json!({})).is(201);
    // One of them is under way when the input ends.
    let swap = |generation| {
        server.api.post("swap", json!({ "config": { "tag": { "generation": generation } }, "trial": "1ms" }))
    };
    (1..1000).map(swap).find(|answer| answer.status != 200).unwrap().is(409);
    server.wait_for_state("finished");
    server.api.swap_to(2).refuses(409, &["has finished"]);
    server
        .api
        .post("swap", json!({ "modules": { "m": "m@2" }, "from_savepoint": savepoint["id"] }))
        .refuses(409, &["will not have"]);
    assert_eq!(server.api.history().iter().filter(|event| *event == "finished").count(), 1);
    server.api.post("start", json!({})).is(200);
    server.wait_for_state("finished");
    assert_eq!(
        crate::probes::sorted(crate::probes::numbers(server.folder.records("files/out"), "value")),
        Vec::from_iter(0..3000)
    );
}

#[test]
fn a_redeployed_config_that_rejects_every_record_is_rolled_back_and_keeps_its_slots() {
    let mut server = Server::new(&["--slots", "3"]);
    server.install("m", &crate::support::module("tests/guests/probes"));
    let steps = |every| {
        let call = format!("map: {{ function: m.misbehave, config: {{ how: refuse, every: {every} }} }}");
        format!(
            "steps: [source: {{ type: sequence, from: 1, rate: 200 }}, {{ {call}, partition: rebalance, on_error: dead_letter }}, sink: {{ type: file, path: out }}]"
        )
    };
    server.run(&format!("parallelism: 3\n{}", steps(1_000_000)));
    server.api.submit("{ name: next, steps: [source: { type: sequence, rate: 1 }, sink: { type: discard }] }").is(201);
    server.api.update(format!("modules: {{ m: m }}\n{}", steps(1))).refuses(409, &["failed on every record"]);
    assert_eq!(server.api.get("/v1/workers")[0]["jobs"], json!({ "job": 3 }));
    server.api.update(json!({ "parallelism": 1 })).is(200);
    server.wait_for("next", "its start", |job| job["state"] == "running");
}
