//! A job gives the same results on several workers as in one process.

use std::collections::BTreeMap;

use serde_json::json;

use super::harness::{Cluster, totals_job};
use crate::probes::{job_text, numbers, sorted};
use crate::server::totals::{SPLITS, assert_exact, succession};
use crate::support::{Folder, module};

const RECORDS_EACH: i64 = 20_000;

const STEPS: &str = "
- { id: events, source: { type: file, path: in, format: json, schema: { file: int32, value: int64, tags: [string] } } }
- map: { function: m.next, keep: true }
- { key_by: { function: m.next }, sink: { type: file, path: hashed } }
- { input: events, partition: forward, sink: { type: file, path: forwarded } }
- { input: events, partition: rebalance, sink: { type: file, path: rebalanced } }
- { input: events, partition: broadcast, sink: { type: file, path: broadcast } }
- { input: events, partition: { range: value }, sink: { type: file, path: ranged } }
- { input: events, partition: rescale, parallelism: 2, sink: { type: file, path: rescaled } }
- { input: events, partition: global, sink: { type: file, path: global } }
- { input: events, partition: shuffle, sink: { type: file, path: shuffled } }
- { input: events, partition: { custom: m.same_partition, key: [file] }, sink: { type: file, path: custom } }
- { input: events, id: counts, key_by: [tags], aggregate: { value: count() } }
- sink: { type: file, path: counted }";

fn write_input(folder: &Folder, into: &str) {
    for file in 0..4 {
        let line = |n| format!("{{\"file\":{file},\"value\":{n},\"tags\":[\"tag {}\",null]}}\n", n % 37);
        folder.write(&format!("{into}/{file}.jsonl"), String::from_iter((0..RECORDS_EACH).map(line)));
    }
}

#[test]
fn several_processes_give_the_results_of_one_and_keep_each_sender_s_order() {
    let one = Folder::new().with("job.yaml", job_text(STEPS));
    write_input(&one, "in");
    one.life().parallelism(4).run().succeeds();
    // Three workers; and one beside the server's own slots, each with processes of unequal use.
    for (own, workers) in [(0, &[2, 1, 1][..]), (1, &[3])] {
        let mut cluster = Cluster::new(own, workers);
        cluster.server.install("m", &module("tests/guests/probes"));
        write_input(&cluster.server.folder, "files/in");
        let head = "name: job\nparallelism: 4\nmodules: { m: m }\ncheckpoint: { url: state }";
        cluster.server.api.submit(&format!("{head}\nsteps:{STEPS}")).is(201);
        let job = cluster.server.wait_for_state("finished");
        assert_eq!((&job["records"], &job["restarts"]), (&json!(4 * RECORDS_EACH), &json!(0)));
        assert_same(&cluster.server.folder, &one);
    }
}

fn assert_same(spread: &Folder, one: &Folder) {
    let texts = |records: &[serde_json::Value]| sorted(records.iter().map(ToString::to_string).collect());
    let shuffled = spread.records_by_subtask("files/shuffled", 4);
    assert!(shuffled.iter().all(|share| !share.is_empty()));
    assert!(texts(&shuffled.concat()) == texts(&Vec::from_iter(one.records("shuffled"))));
    let to_all =
        ["hashed", "forwarded", "rebalanced", "broadcast", "ranged", "custom", "counted"].map(|sink| (sink, 4));
    for (sink, count) in to_all.into_iter().chain([("rescaled", 2), ("global", 1)]) {
        let subtasks = spread
            .records_by_subtask(&format!("files/{sink}"), count)
            .into_iter()
            .zip(one.records_by_subtask(sink, count));
        for (subtask, (across, within)) in subtasks.enumerate() {
            assert!(!across.is_empty() && texts(&across) == texts(&within), "{sink} differs in subtask {subtask}");

            let mut by_sender = BTreeMap::<_, Vec<_>>::new();
            for record in across {
                let sender = if sink == "counted" { &record["tags"] } else { &record["file"] };
                by_sender.entry(sender.to_string()).or_default().push(record);
            }
            assert!(by_sender.into_values().all(|sent| numbers(sent, "value").is_sorted_by(|a, b| a < b)), "{sink}");
        }
    }
}

#[test]
fn a_job_on_workers_is_swapped_rescaled_and_saved() {
    let mut cluster = Cluster::with_editions(0, &[1, 1, 1]);
    cluster.server.run(&totals_job());
    assert_eq!(cluster.server.api.swap_to(2).is(200)["in_place"], true);
    cluster.server.wait_for_more();
    cluster.server.api.update(json!({ "parallelism": 3 })).is(200);
    assert!(cluster.listed().iter().all(|worker| worker["jobs"] == json!({ "job": 1 })));
    cluster.server.api.post("savepoints", json!({})).is(201);
    let records = cluster.server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "mapped"), [1, 2]);
}

#[test]
fn what_workers_print_and_set_aside_reaches_the_server() {
    let mut cluster = Cluster::new(0, &[1, 1]);
    cluster.server.folder.write("files/in/a.jsonl", "{\"n\":1}\nbroken\n");
    cluster.server.folder.write("files/in/b.jsonl", "{\"n\":2}\n");
    let steps = "steps:\n- { id: in, on_error: dead_letter, source: { type: file, path: in, schema: { n: int64 } } }";
    cluster
        .server
        .api
        .submit(&format!("name: job\nparallelism: 2\ncheckpoint: {{ url: state }}\n{steps}\n- sink: {{ type: print }}"))
        .is(201);
    assert_eq!(cluster.server.wait_for_state("finished")["steps"][0]["errors"], 1);
    let api = &cluster.server.api;
    cluster.server.running.wait_for("its output", |_| {
        ["{\"n\":1}", "{\"n\":2}"].iter().all(|it| api.log("job").contains(it)).then_some(())
    });
    assert_eq!(cluster.server.folder.records("files/state/job/dead-letters/in").next().unwrap()["record"], "broken");
}

#[test]
fn every_conformance_case_gives_flinks_results_on_three_workers() {
    let Cluster { server, .. } = &Cluster::new(0, &[1, 1, 1]);
    std::fs::remove_file(server.folder.path("files/.keep")).unwrap();
    let (env, files) =
        ([("WEIR_SERVER", &*server.api.url), ("WEIR_TOKEN", &server.api.token)], server.folder.path("files"));
    crate::conformance::all_cases_pass_with(&env, &["--parallelism", "3", "--served-in", files.to_str().unwrap()]);
}
