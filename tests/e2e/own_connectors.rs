//! Sources and sinks that are users' functions.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::lives::{OFTEN, job_with};
use crate::probes::{numbers, sorted};
use crate::reaching::job;

#[test]
fn all_that_a_function_sink_was_given_before_a_checkpoint_is_delivered_by_then() {
    let steps = "
- source: { type: sequence, from: 14, to: 20013, rate: 20000 }
- sink: { type: function, function: m.collect }";
    let folder = job(OFTEN, steps, []);
    let mut delivered = BTreeSet::new();
    for kill in (0..4).rev() {
        let mut running = folder.life().spawn();
        if kill > 0 {
            running.wait_for_manifests(&folder, 5);
            running.signal(Signal::KILL);
        }
        let log = running.finish().stderr;
        delivered.extend(log.lines().filter_map(|line| line.split_once("delivered ")?.1.parse::<i64>().ok()));
    }
    assert!(delivered.into_iter().eq(14..=20_013));
}

#[test]
fn a_function_source_goes_on_exactly_after_kills_and_keeps_its_splits() {
    let steps = "
- { id: in, parallelism: '${SPLITS}', source: { type: function, function: m.count_up, config: { to: 200000 } } }
- sink: { type: file, path: out }";
    let folder = job(OFTEN, steps, []);
    folder.life().var("SPLITS", 3).stop_after(1000).run().succeeds();
    folder.life().var("SPLITS", 2).arg("--resume").dies_at("published", 1);
    folder.life().var("SPLITS", 4).arg("--resume").run().succeeds();
    assert!(sorted(numbers(folder.records("out"), "value")).into_iter().eq(1..=200_000));
}

#[test]
fn a_position_that_came_with_no_records_is_kept_too() {
    let folder = job_with(OFTEN, "- source: { type: function, function: m.count_calls }\n- sink: { type: discard }");
    let [first, second] = ["call 6.", "call "].map(|awaited| {
        let mut running = folder.life().spawn();
        running.wait_for("a call", |running| running.stderr().contains(awaited).then_some(()));
        running.interrupt().stderr
    });
    assert!(first.contains("call 1.") && !second.contains("call 1."), "{second}");
}

#[test]
fn splits_that_share_a_subtask_take_turns() {
    let port = crate::peers::serve_lines(|_| Some("\n".into()));
    let steps = format!(
        "
- {{ id: in, parallelism: '${{SPLITS}}', source: {{ type: function, function: m.count_up, config: {{ to: 100000000 }} }} }}
- sink: {{ type: file, path: out }}
- {{ input: in, map: {{ function: m.label, config: {{ prefix: a }} }} }}
- map: {{ function: m.ask, config: {{ host: 127.0.0.1, port: {port} }}, allow: {{ tcp: ['127.0.0.1:*'] }} }}
- sink: {{ type: discard }}"
    );
    let folder = job("", &steps, []);
    folder.life().var("SPLITS", 2).stop_after(200).run().succeeds();
    folder.life().var("SPLITS", 1).arg("--resume").stop_after(30_000).run().succeeds();
    let values = numbers(folder.records("out"), "value");
    let odd = values.iter().filter(|&value| value % 2 == 1).count();
    assert!(odd.min(values.len() - odd) > values.len() / 5, "{odd} of {}", values.len());
}
