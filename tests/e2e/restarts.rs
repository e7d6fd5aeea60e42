//! A job restarts by itself after a fault that a retry can cure, and ends with the cause of one that it cannot.

use std::io::{BufRead, BufReader};

use crate::lives::{ENDLESS, OFTEN, SELDOM, counted, counting};
use crate::support::{Folder, json, listen};

fn counting_behind(filter: &str, settings: &str, source: &str) -> Folder {
    let folder = counting(settings, source);
    folder.edit("- { id: totals", &format!("- {{ id: gate, filter: {filter} }}\n- {{ id: totals"));
    folder
}

fn waits(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("restarting in ")).collect()
}

#[test]
fn a_temporary_error_restarts_the_job_from_its_checkpoint_and_sets_nothing_aside() {
    let settings = format!("{OFTEN}\nrestart: {{ attempts: 500, delay: 1ms, max_delay: 1ms }}\ndead_letters: dead");
    let filter = "{ function: m.tire, config: { records: 300 } }, on_error: dead_letter";
    let folder = counting_behind(filter, &settings, "{ type: sequence, from: 1, to: 1000, rate: 2000 }");
    let run = folder.life().run().exits(0, &["out of breath", "1,000 records read"]);
    assert!(waits(&run.stderr).len() >= 3, "{}", run.stderr);
    folder.assert_counted(1000);
    assert!(folder.contents("dead").is_empty());
}

#[test]
fn a_failure_that_repeats_is_retried_ever_later_and_then_ends_the_job_with_its_cause() {
    let settings = format!("{OFTEN}\nrestart: {{ attempts: 4, delay: 10ms, max_delay: 50ms }}");
    let filter = "{ function: m.misbehave_in_filter, config: { how: outage, every: 500 } }";
    let folder = counting_behind(filter, &settings, ENDLESS);
    folder.life().stop_after(400).run().succeeds();
    let run = folder.life().run().exits(1, &[]);
    assert_eq!(waits(&run.stderr), ["10ms", "20ms", "40ms", "50ms"]);
    let last = run.stderr.rsplit("restarting in").next().unwrap();
    for text in ["`gate`", "the service is down", "restarted 4 times in a row", "the next run resumes"] {
        assert!(last.contains(text), "no {text:?} in:\n{last}");
    }

    folder.edit("every: 500", "every: 50000");
    folder.life().arg("--resume").stop_after(200).run().succeeds();
    assert!(counted(folder.records("out")) >= 600);
    folder.assert_nothing_hidden("out");
}

#[test]
fn a_bad_record_and_restart_false_end_the_job_at_once() {
    for (settings, how, cause) in [("", "refuse", "refuse 500"), ("restart: false", "outage", "the service is down")] {
        let filter = format!("{{ function: m.misbehave_in_filter, config: {{ how: {how}, every: 500 }} }}");
        let run = counting_behind(&filter, settings, ENDLESS).life().run().exits(1, &[cause]);
        assert!(waits(&run.stderr).is_empty(), "{}", run.stderr);
    }
}

#[test]
fn a_checkpoint_that_times_out_restarts_the_job() {
    let settings = "checkpoint: { interval: 5ms, timeout: 300ms }\nrestart: { attempts: 1, delay: 1ms }";
    let filter = "{ function: m.misbehave_in_filter, config: { how: sleep, every: 1 }, limits: { time: 1h } }";
    let run = counting_behind(filter, settings, "{ type: sequence, from: 1 }").life().run();
    run.exits(1, &["a checkpoint timed out after 300ms", "restarting in 1ms", "gives up", "`checkpoint.timeout`"]);
}

#[test]
fn a_restarted_job_publishes_without_waiting_out_its_interval() {
    let (listener, address) = listen();
    let folder = counting(SELDOM, ENDLESS);
    folder.edit("- sink:", &format!("- sink: {{ type: socket, address: '{address}' }}\n- input: totals\n  sink:"));
    let mut running = folder.life().parallelism(1).spawn();
    drop(running.accept(&listener));
    let _second = running.accept(&listener);
    running.wait_for_records(&folder, "out", 1);
    assert!(counted(folder.records("out")) > 0);
}

#[test]
fn a_socket_sink_that_is_lost_connects_again_and_the_files_beside_it_stay_exact() {
    let (listener, address) = listen();
    let folder = counting(&format!("{OFTEN}\nrestart: {{ delay: 10ms }}"), ENDLESS);
    folder.edit("- sink:", &format!("- sink: {{ type: socket, address: '{address}' }}\n- input: totals\n  sink:"));
    let mut running = folder.life().parallelism(1).spawn();
    let first = running.accept(&listener);
    running.wait_for_records(&folder, "out", 100);
    drop(first);

    let mut lines = BufReader::new(running.accept(&listener)).lines();
    let resumed_at = json(&lines.next().unwrap().unwrap())["last"].as_u64().unwrap() as usize;
    assert!(resumed_at > 100, "it went back to {resumed_at}, before its checkpoint");
    running.wait_for_records(&folder, "out", resumed_at + 100);
    let stopped = running.interrupt().exits(0, &[&address]);
    assert_eq!(waits(&stopped.stderr), ["10ms"]);
    assert!(counted(folder.records("out")) as usize >= resumed_at + 100);
    folder.assert_nothing_hidden("out");
}
