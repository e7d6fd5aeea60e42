//! Making savepoints, starting from them, and looking into them.

use std::fs;

use serde_json::json;

use crate::lives::{ENDLESS, OFTEN, SELDOM, STATE, THOUSAND, counted, counting, job_with};
use crate::probes::{numbers, sorted};
use crate::support::Folder;

/// A job that has stopped after 400 records, with a savepoint in `saved`.
fn saved() -> Folder {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().parallelism(2).stop_after(400).arg("--savepoint=saved").run().exits(0, &["savepoint: saved"]);
    folder
}

#[test]
fn a_moved_savepoint_restores_at_any_parallelism_after_the_state_folder_is_deleted() {
    for parallelism in [1, 5] {
        let (folder, elsewhere) = (saved(), Folder::new());
        fs::rename(folder.path("saved"), elsewhere.path("moved")).unwrap();
        fs::remove_dir_all(folder.path(".weir")).unwrap();
        let before = elsewhere.contents("");
        let life = folder.life().parallelism(parallelism).arg("--from-savepoint").arg(elsewhere.path("moved"));
        life.run().exits(0, &["starting from the savepoint", "600 records read"]);
        folder.assert_counted(1000);
        assert!(elsewhere.contents("") == before);
    }
}

#[test]
fn a_job_no_longer_needs_the_savepoint_that_it_started_from() {
    let folder = saved();
    fs::remove_dir_all(folder.path(".weir")).unwrap();
    folder.life().arg("--from-savepoint=saved").dies_at("claimed", 1);
    fs::remove_dir_all(folder.path("saved")).unwrap();
    folder.life().run().exits(0, &["600 records read"]);
    folder.assert_counted(1000);
}

#[test]
fn the_same_command_resumes_after_a_crash_instead_of_rewinding_again() {
    let folder = saved();
    folder.life().arg("--from-savepoint=saved").parallelism(3).stop_after(300).dies_at("published", 1);
    folder.life().arg("--from-savepoint=saved").run().exits(0, &["resuming from checkpoint", "300 records read"]);
    folder.assert_counted(1000);
}

#[test]
fn a_rewind_says_that_output_will_repeat_and_replaces_no_part() {
    let folder = saved();
    folder.life().run().succeeds();
    let before = folder.contents("out");
    folder.life().arg("--from-savepoint=saved").run().exits(0, &["`file out` has published output since"]);
    let after = folder.contents("out");
    assert!(before.iter().all(|(path, bytes)| after[path] == *bytes));
    assert_eq!(sorted(numbers(folder.records("out"), "last")), sorted((1..=1000).chain(401..=1000).collect()));
}

#[test]
fn a_savepoint_is_made_from_a_running_job() {
    let folder = counting("checkpoint: { interval: 20ms, keep: 50 }", ENDLESS);
    let mut running = folder.life().spawn();
    running.wait_for_records(&folder, "out", 100);
    assert_eq!(folder.weir(["savepoint", "create", STATE, "saved"]).run().succeeds().stdout, "saved\n");
    running.wait_for_manifests(&folder, 2);
    running.interrupt();

    let totals = folder.weir(["savepoint", "export", "saved"]).run().succeeds().values();
    let cut = numbers(totals, "n").into_iter().sum::<i64>();
    assert!(cut >= 100);
    folder.edit("path: out", "path: replayed");
    folder.life().arg("--from-savepoint=saved").stop_after(100).run().succeeds();
    let up_to_the_cut = folder.records("out").filter(|record| record["last"].as_i64() <= Some(cut));
    assert_eq!(counted(up_to_the_cut.chain(folder.records("replayed"))), cut + 100);
}

#[test]
fn a_savepoint_is_never_replaced_and_a_finished_job_has_none_to_give() {
    let folder = saved();
    folder.assert_refuses(folder.life().arg("--savepoint=saved"), 2, &["`saved` is in use"]);
    folder.assert_refuses(folder.weir(["savepoint", "create", STATE, "saved"]), 2, &["`saved` is in use"]);
    folder.life().run().succeeds();
    folder.assert_refuses(
        folder.weir(["savepoint", "create", STATE, "late"]),
        2,
        &["has finished", "`--savepoint DIR`"],
    );
}

#[test]
fn a_savepoint_at_the_end_of_the_input_lets_more_input_follow() {
    let folder = counting(OFTEN, THOUSAND);
    folder.life().arg("--savepoint=saved").run().exits(0, &["job finished"]);
    folder.edit("to: 1000", "to: 1500");
    folder.life().arg("--from-savepoint=saved").run().exits(0, &["500 records read"]);
    folder.assert_counted(1500);
}

#[test]
fn show_says_what_a_savepoint_holds() {
    let folder = saved();
    let shown = folder.show("saved").unwrap();
    let (step, files) = (&shown["steps"][0], folder.contents("saved"));
    let data = files.iter().filter(|(path, _)| path.to_str().unwrap().starts_with("saved/data-"));
    let bytes = data.map(|(_, bytes)| bytes.len()).sum::<usize>();
    assert_eq!(
        json!([shown["job"], shown["format"], shown["phase"], shown["sources"][0]["id"], shown["sinks"][0]["id"]]),
        json!(["job", 1, "running", "numbers", "file out"])
    );
    assert_eq!(json!([step["id"], step["subtasks"], step["bytes"]]), json!(["totals", 2, bytes]));
    assert_eq!(step["key"], "{ key: int64 }", "a selector's key has the name that `aggregate` gives it");
    assert!(folder.path(&format!("saved/module-{}.wasm", shown["modules"]["m"].as_str().unwrap())).is_file());
    let text = folder.weir(["savepoint", "show", "saved"]).run().succeeds().stdout;
    for fact in ["source `numbers`", "step `totals`", "aggregate count(), max(value)", "n: int64"] {
        assert!(text.contains(fact), "no {fact:?} in:\n{text}");
    }
}

const EACH_KIND: &str = "
- id: in
  source:
    type: collection
    records: [{ user: ann, value: 0 }, { user: bob, value: 1 }, { user: ann, value: 2 }, { user: cy, value: 3 }]
    event_time: { field: value, max_out_of_orderness: 1s }
- { id: rolling, input: in, key_by: [user], aggregate: { n: count() } }
- { id: whole, input: in, aggregate: { n: count() } }
- { id: expiring, input: in, key_by: [user], aggregate: { n: count() }, ttl: 1m }
- { id: tumbling, input: in, key_by: [user], window: { tumbling: 1s }, sum: value }
- { id: sessions, input: in, key_by: [user], window: { session: 1s }, aggregate: { n: count() } }
- { id: counts, input: in, key_by: [user], window: { count: 5 }, aggregate: { n: count() } }
- { id: odd, input: in, filter: m.is_odd }
- { id: pairs, join: { left: in, right: odd, left_key: [user], right_key: [user], between: [0s, 1s] } }
- { id: notes, input: odd, key_by: [user], process: m.remind }
- { id: hoard, input: in, process: { function: m.hoard, config: { read_all: false } } }
- { id: known, source: { type: sequence, from: 2, to: 3 } }
- { id: squares, process: { function: m.translate, left: in, left_key: [user], right: known, broadcast: right } }";

/// Each step's lines, sorted, under its id.
const EXPORTS: &str = r#"
rolling
{"key":{"user":"ann"},"value":{"user":"ann","n":2}}
{"key":{"user":"bob"},"value":{"user":"bob","n":1}}

whole
{"value":{"n":3}}

expiring
{"key":{"user":"ann"},"expires":"1970-01-01T00:01:00.002Z","value":{"user":"ann","n":2}}
{"key":{"user":"bob"},"expires":"1970-01-01T00:01:00.001Z","value":{"user":"bob","n":1}}

tumbling
{"key":{"user":"ann"},"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z","value":{"user":"ann","value":2}}
{"key":{"user":"bob"},"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z","value":{"user":"bob","value":1}}

sessions
{"key":{"user":"ann"},"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01.002Z","value":{"user":"ann","n":2}}
{"key":{"user":"bob"},"start":"1970-01-01T00:00:00.001Z","end":"1970-01-01T00:00:01.001Z","value":{"user":"bob","n":1}}

counts
{"key":{"user":"ann"},"start":0,"end":5,"value":{"user":"ann","n":2}}
{"key":{"user":"bob"},"start":0,"end":5,"value":{"user":"bob","n":1}}

pairs
{"key":{"user":"ann"},"side":"left","time":"1970-01-01T00:00:00.002Z","value":{"user":"ann","value":2}}
{"key":{"user":"ann"},"side":"left","time":"1970-01-01T00:00:00Z","value":{"user":"ann","value":0}}
{"key":{"user":"bob"},"side":"left","time":"1970-01-01T00:00:00.001Z","value":{"user":"bob","value":1}}
{"key":{"user":"bob"},"side":"right","time":"1970-01-01T00:00:00.001Z","value":{"user":"bob","value":1}}

notes
{"key":{"user":"bob"},"state":"value","value":1}
{"key":{"user":"bob"},"timer":"1970-01-01T00:00:01.001Z","time":"event"}

hoard
{"state":"list","value":[0,1,2]}
{"state":"squares","entry":1,"value":1}
{"state":"squares","entry":2,"value":4}

squares
{"key":null,"state":"squares","entry":2,"value":4}
{"key":null,"state":"squares","entry":3,"value":9}
"#;

#[test]
fn export_gives_each_kind_of_state_as_json_lines() {
    let ids = ["rolling", "whole", "expiring", "tumbling", "sessions", "counts", "pairs", "notes", "hoard", "squares"];
    let sinks =
        String::from_iter(ids.map(|id| format!("\n- {{ id: to-{id}, input: {id}, sink: {{ type: discard }} }}")));
    let folder = job_with(SELDOM, &format!("{EACH_KIND}{sinks}"));
    // The two broadcast records come first, and the last of the others is not read.
    folder.life().parallelism(3).stop_after(5).arg("--savepoint=saved").run().succeeds();
    let export = |id: &str| {
        let lines = folder.weir(["savepoint", "export", "saved", id]).run().succeeds().stdout;
        format!("\n{id}\n{}\n", sorted(lines.lines().collect()).join("\n"))
    };
    let exports = String::from_iter(ids.map(export));
    assert!(exports == EXPORTS, "{exports}");
    folder.weir(["savepoint", "export", "saved"]).run().exits(2, &["name the step", "`rolling`"]);
    folder.weir(["savepoint", "export", "saved", "odd"]).run().exits(2, &["no state for a step `odd`", "`pairs`"]);
}
