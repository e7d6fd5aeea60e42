//! A sink that is slow or stalled holds up no checkpoint, and what it had not delivered comes after a restore.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::lives::{STATE, job_with};
use crate::support::{Folder, Running, json};

fn printing() -> Folder {
    job_with("checkpoint: { interval: 50ms }", "- source: { type: sequence, from: 1 }\n- sink: { type: print }")
}

/// Waits for three checkpoints that hold undelivered output, and calls `meanwhile` between looks.
fn wait_for_checkpoints_with_a_backlog(
    running: &mut Running,
    folder: &Folder,
    mut meanwhile: impl FnMut(&mut Running),
) {
    let mut seen = BTreeSet::new();
    running.wait_for("checkpoints behind the sink", |running| {
        meanwhile(running);
        let stored = folder.show(STATE).filter(|stored| stored["sinks"][0]["has_undelivered"] == true);
        seen.extend(stored.and_then(|stored| stored["checkpoint"].as_u64()));
        (seen.len() >= 3).then_some(())
    });
}

/// Asserts that a resumed job prints on from no later than where `printed` ends, and not from the start.
#[track_caller]
fn assert_nothing_is_lost(folder: &Folder, printed: &str) {
    let values = |text: &str| Vec::from_iter(text.lines().map(|line| json(line)["value"].as_i64().unwrap()));
    // A process that is cut short may leave half a line.
    let before = values(&printed[..=printed.rfind('}').unwrap()]);
    let after = values(&folder.life().stop_after(1000).run().succeeds().stdout);
    let (end, start) = (before.len() as i64, after[0]);
    assert!(before.into_iter().eq(1..=end));
    assert!(1 < start && start <= end + 1, "one life ended at {end}, and the next started at {start}");
    assert!(after.len() > 1000 && after.iter().copied().eq(start..start + after.len() as i64));
}

#[test]
fn checkpoints_complete_behind_a_slow_sink_and_a_crash_loses_nothing() {
    let (folder, mut printed) = (printing(), String::new());
    let mut running = folder.life().spawn();
    wait_for_checkpoints_with_a_backlog(&mut running, &folder, |running| {
        printed.extend((0..10).map(|_| running.next_line().unwrap() + "\n"));
    });
    running.signal(Signal::KILL);
    assert_nothing_is_lost(&folder, &(printed + &running.finish().stdout));
}

#[test]
fn checkpoints_complete_behind_a_stalled_sink_and_a_stop_that_gives_up_loses_nothing_and_makes_its_savepoint() {
    let folder = printing();
    let mut running = folder.life().arg("--savepoint=saved").spawn();
    wait_for_checkpoints_with_a_backlog(&mut running, &folder, |_| ());
    running.signal(Signal::TERM);
    // Reading its output would end the stall.
    running.wait_for("it to give up", |running| running.child.try_wait().unwrap());
    let run = running.finish().exits(1, &["did not stop within 10s", "the next run resumes from it"]);
    assert_eq!(folder.show("saved").unwrap(), folder.show(STATE).unwrap());
    assert_nothing_is_lost(&folder, &run.stdout);
}
