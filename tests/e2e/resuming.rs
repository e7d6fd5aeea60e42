//! The same command goes on where a job stopped, and says so if the job is no longer the same.

use std::fs;
use std::io::Write;

use rustix::process::Signal;

use crate::lives::{
    ENDLESS, OFTEN, SELDOM, STATE, THOUSAND, counted, counting, job_with, number_lines, rebuilt_probes,
};
use crate::probes::{numbers, sorted};
use crate::support::{Folder, Weir, module, rows};

const FILE: &str = "{ type: file, path: in.jsonl }";

#[test]
fn a_job_goes_on_after_ctrl_c_and_after_sigterm() {
    let (folder, mut count, mut note) = (counting(OFTEN, ENDLESS), 0, String::new());
    for signal in [Signal::INT, Signal::TERM, Signal::INT] {
        let mut running = folder.life().spawn();
        running.wait_for_records(&folder, "out", count + 1);
        running.signal(signal);
        let stopped = running.finish();
        stopped.exits(0, &[&note, &format!("the same command resumes from checkpoint {}", folder.newest())]);
        (count, note) =
            (counted(folder.records("out")) as usize, format!("resuming from checkpoint {};", folder.newest()));
        folder.assert_nothing_hidden("out");
    }
}

#[test]
fn a_job_goes_on_from_another_working_folder() {
    let folder = counting(SELDOM, FILE).with("in.jsonl", number_lines(1..=1000));
    folder.life().parallelism(3).dies_publishing_after(400);
    let elsewhere = Folder::new();
    elsewhere.weir(["run"]).arg(folder.path("job.yaml")).run().exits(0, &["600 records read"]);
    folder.assert_counted(1000);
    assert!(elsewhere.names("").is_empty());
}

#[test]
fn a_job_goes_on_after_its_folder_has_been_moved() {
    let (folder, moved) = (counting(SELDOM, FILE).with("in.jsonl", number_lines(1..=1000)), Folder::new());
    folder.life().parallelism(3).dies_publishing_after(400);
    folder.names("").iter().for_each(|name| fs::rename(folder.path(name), moved.path(name)).unwrap());
    moved.life().run().exits(0, &["600 records read"]);
    moved.assert_counted(1000);
    assert!(folder.names("").is_empty());
}

#[test]
fn a_changed_job_file_variable_or_module_is_named_and_needs_resume() {
    let folder = counting(SELDOM, "{ type: sequence, from: 1, to: 1000, rate: '${RATE:-1000000}' }");
    folder.write("extra.wasm", fs::read(module("tests/guests/probes")).unwrap());
    folder.edit("modules: {", "modules: { extra: extra.wasm,");
    folder.edit("- { id: totals", "- { filter: extra.amble }\n- { id: totals");
    folder.life().stop_after(100).run().succeeds();
    let needs_resume = |life: &dyn Fn() -> Weir, change: &str| {
        folder.assert_refuses(life(), 2, &["job `job` has changed", change, "`--resume`", "`--fresh`"]);
        life().arg("--resume").stop_after(100).run().exits(0, &["resuming"]);
        life().stop_after(100).run().exits(0, &["resuming"]);
    };
    folder.edit("interval: 1h", "interval: 2h");
    needs_resume(&|| folder.life(), "`checkpoint` has changed");
    folder.write("extra.wasm", rebuilt_probes());
    needs_resume(&|| folder.life(), "module `extra` has changed");
    needs_resume(&|| folder.life().var("RATE", 2_000_000), "variable `RATE`");
    folder.assert_counted(700);
}

#[test]
fn fresh_starts_over_once_the_old_run_s_checkpointed_output_is_published() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().parallelism(3).dies_publishing_after(400);
    folder.assert_refuses(folder.life().arg("--fresh"), 2, &["holds the output of another run"]);
    folder.edit("path: out", "path: anew");
    folder.life().arg("--fresh").run().exits(0, &["1,000 records read"]);
    folder.assert_counted(400);
    assert_eq!(counted(folder.records("anew")), 1000);
}

#[test]
fn a_run_after_a_finished_one_starts_anew() {
    let folder = counting(SELDOM, THOUSAND);
    folder.edit("path: out", "path: out, mode: overwrite");
    folder.life().stop_after(400).run().succeeds();
    folder.life().run().exits(0, &["600 records read"]);
    let first_parts = folder.parts("out");
    folder.life().run().exits(0, &["1,000 records read"]);
    folder.assert_counted(1000);
    assert!(first_parts.iter().all(|(_, part)| !part.exists()));
}

#[test]
fn a_secret_is_in_no_stored_file_and_no_message() {
    const SECRET: &str = "correct-horse-battery";
    let folder = counting(SELDOM, THOUSAND);
    let step = "- filter: { function: m.misbehave_in_filter, config: { how: '${TOKEN}', every: 5000 } }";
    folder.edit("- { id: totals", &format!("{step}\n- {{ id: totals"));
    let selector = "function: m.misbehave_in_key, config: { how: '${TOKEN}', every: 5000 }";
    folder.edit("function: m.last_digit", selector);
    let first = folder.life().var("TOKEN", SECRET).stop_after(400).arg("--savepoint=saved").run().succeeds();
    let changed = folder.life().var("TOKEN", format!("{SECRET}-2")).run().exits(2, &["variable `TOKEN`"]);
    let files = folder.contents("").into_iter().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into()));
    for (path, text) in files.chain([("first run".into(), first.stderr), ("second run".into(), changed.stderr)]) {
        assert!(!text.contains(SECRET), "{path:?}");
    }
}

#[test]
fn checkpoints_go_on_after_one_source_has_finished_and_it_is_not_read_again() {
    let folder = counting(OFTEN, ENDLESS).with("short.jsonl", number_lines(1..=3));
    let short = "- { id: short, source: { type: file, path: short.jsonl } }\n- sink: { type: file, path: few }";
    folder.edit("- { id: numbers", &format!("{short}\n- {{ id: numbers"));
    let mut running = folder.life().spawn();
    running.wait_for_records(&folder, "few", 3);
    running.wait_for_records(&folder, "out", folder.published("out").len() + 500);
    drop(running);
    folder.life().stop_after(100).run().succeeds();
    assert!(counted(folder.records("out")) >= 600);
    assert_eq!(rows(folder.records("few"), &["value"]), ["1", "2", "3"]);
}

/// Stops a job over a socket right after its one record, and gives what it prints once it resumes with no input.
///
/// If the clock was quicker than the stop, the first life has printed that already, and it tries again.
fn printed_after_a_restore(step: &str) -> serde_json::Value {
    let source = "{ type: socket, address: '${ADDRESS}', format: json, schema: { value: int64 } }";
    for _ in 0..50 {
        let folder =
            job_with(SELDOM, &format!("- {{ id: in, source: {source} }}\n- {step}\n- sink: {{ type: print }}"));
        let (running, mut peer) = folder.life().stop_after(1).connected();
        peer.write_all(number_lines(7..=7).as_bytes()).unwrap();
        if running.finish().succeeds().stdout.is_empty() {
            let (mut running, _silent_peer) = folder.life().arg("--resume").parallelism(3).connected();
            let record = running.next_record();
            assert_eq!(running.interrupt().stdout, "");
            assert_eq!(folder.weir(["savepoint", "export", STATE]).run().succeeds().stdout, "");
            return record;
        }
    }
    panic!("a stop always fired it");
}

#[test]
fn a_processing_time_timer_fires_after_a_restore_with_no_input() {
    assert_eq!(printed_after_a_restore("{ id: notes, key_by: [value], process: m.remind_by_clock }")["value"], 7);
}

#[test]
fn a_processing_time_window_fires_after_a_restore_with_no_input() {
    let step = "{ id: sums, key_by: [value], window: { session: 300ms, time: processing }, aggregate: { n: count() } }";
    assert_eq!(rows([printed_after_a_restore(step)], &["value", "n"]), ["7 1"]);
}

#[test]
fn a_job_that_is_stopped_while_a_range_partitioner_holds_records_starts_over() {
    let steps = "
- source: { type: sequence, from: 1, to: 1000 }
- { partition: { range: value }, parallelism: 3, sink: { type: file, path: out } }";
    let folder = job_with(OFTEN, steps);
    folder.life().stop_after(400).run().exits(0, &["it took no last checkpoint", "`range`"]);
    folder.life().stop_after(400).arg("--savepoint=saved").run().exits(1, &["without a savepoint", "`bounds`"]);
    assert!(folder.names("out").is_empty() && folder.names("saved").is_empty());
    folder.life().run().exits(0, &["1,000 records read"]);
    assert!(sorted(numbers(folder.records("out"), "value")).into_iter().eq(1..=1000));
}

#[test]
fn a_command_that_drops_state_drops_nothing_more_when_it_is_repeated() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().stop_after(300).run().succeeds();
    folder.edit("path: out", "path: anew");
    let life = || folder.life().arg("--resume").arg("--drop-state=numbers").arg("--drop-state=totals");
    life().stop_after(400).run().exits(0, &["step `totals` starts without its state"]);
    let repeated = life().run().exits(0, &["600 records read"]);
    assert!(!repeated.stderr.contains("without its state"), "{}", repeated.stderr);
    assert_eq!(counted(folder.records("anew")), 1000);
}

#[test]
fn a_job_that_died_publishing_its_last_output_and_has_changed_needs_resume_and_reads_no_more() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().parallelism(3).dies_at("part-published", 1);
    folder.edit("to: 1000", "to: 1500");
    folder.edit("path: out", "path: anew");
    folder.assert_refuses(folder.life(), 2, &["job `job` has changed", "`--resume`", "`--fresh`"]);
    folder.life().arg("--resume").run().exits(0, &["the rest of its output is now published", ": 0 records read"]);
    folder.assert_counted(1000);
    assert!(folder.published("anew").is_empty());
    folder.life().run().exits(0, &["1,500 records read"]);
}
