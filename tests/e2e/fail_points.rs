//! A job dies at each step of taking a checkpoint, publishing, recovering and finishing, and its output is still exact.

use crate::lives::{CHECKPOINT_STEPS, CHECKPOINTS, ENDLESS, OFTEN, SELDOM, STATE, THOUSAND, counted, counting};
use crate::support::{Folder, Weir};

/// Another run's parts. The last has a subtask that this job never has.
const OLD_PARTS: [&str; 3] = ["out/part-0-0.jsonl", "out/part-1-4.jsonl", "out/part-7-2.jsonl"];
const OLD_RECORD: &str = "{\"old\":true}\n";

/// Each life takes one checkpoint, so it is certain how often it reaches a point.
#[derive(Clone, Copy, Debug)]
enum Life {
    /// Starts the run, and stops.
    First,
    /// Resumes, and reads to the end.
    Last,
    /// Starts the run, and reads to the end.
    Only,
}

const DEATHS: [(Life, &str, &[usize]); 21] = [
    (Life::First, "claimed", &[1]),
    (Life::First, "data-half-written", &[1, 2]),
    (Life::First, "data-written", &[2]),
    (Life::First, "part-staged", &[1, 2]),
    (Life::First, "barrier-passed", &[1]),
    (Life::First, "manifest-hidden", &[1, 2]),
    (Life::First, "manifest-written", &[1, 2]),
    (Life::First, "part-published", &[1, 2]),
    (Life::First, "published", &[1]),
    (Life::First, "manifest-deleted", &[1]),
    (Life::Last, "claimed", &[1]),
    (Life::Last, "recovered", &[1]),
    (Life::Last, "manifest-hidden", &[2, 3]),
    (Life::Last, "manifest-written", &[2, 3]),
    (Life::Last, "part-published", &[1, 3]),
    (Life::Last, "finishing", &[1]),
    (Life::Last, "finished", &[1]),
    (Life::Only, "barrier-passed", &[1]),
    (Life::Only, "manifest-written", &[2]),
    (Life::Only, "part-published", &[1, 2]),
    (Life::Only, "published", &[1]),
];

const DEATHS_IN_OVERWRITING: [(Life, &str, &[usize]); 2] =
    [(Life::First, "part-deleted", &[1, 3]), (Life::Only, "part-deleted", &[1, 2])];

fn doomed(folder: &Folder, life: Life) -> Weir {
    let call = folder.life().parallelism(3);
    match life {
        Life::First => call.stop_after(400),
        Life::Last => {
            folder.life().parallelism(2).stop_after(400).run().succeeds();
            call
        }
        Life::Only => call,
    }
}

fn survives(mode: &str, deaths: &[(Life, &str, &[usize])]) {
    for (life, point, nth) in deaths.iter().flat_map(|&(life, point, all)| all.iter().map(move |&n| (life, point, n))) {
        println!("{life:?} life, {point}:{nth}");
        let folder = counting(SELDOM, THOUSAND);
        folder.edit("path: out", &format!("path: out, mode: {mode}"));
        OLD_PARTS.iter().filter(|_| mode != "create").for_each(|part| folder.write(part, OLD_RECORD));
        let old_records = || folder.published("out").iter().filter(|record| record["old"] == true).count();
        let old_at_first = old_records();

        doomed(&folder, life).dies_at(point, nth);
        let has_published = folder.published("out").len() > old_records();
        assert!(has_published || old_records() == old_at_first, "old parts went before any new one came");
        // After that, another run would start anew.
        if folder.show(STATE).is_none_or(|stored| stored["phase"] != "finished") {
            folder.life().parallelism(4).run().succeeds();
            assert_eq!(folder.names(CHECKPOINTS).len(), 2, "{:?}", folder.names(CHECKPOINTS));
        }
        assert_eq!(counted(folder.records("out").filter(|record| record["old"] != true)), 1000);
        assert_eq!(old_records(), if mode == "append" { OLD_PARTS.len() } else { 0 });
        folder.assert_nothing_hidden("out");
    }
}

#[test]
fn a_sink_that_creates_survives_a_death_at_every_step() {
    survives("create", &DEATHS);
}

#[test]
fn a_sink_that_appends_survives_a_death_at_every_step() {
    survives("append", &DEATHS);
}

#[test]
fn a_sink_that_overwrites_survives_a_death_at_every_step() {
    survives("overwrite", &[&DEATHS[..], &DEATHS_IN_OVERWRITING].concat());
}

#[test]
fn a_job_survives_a_death_at_every_step_of_a_checkpoint_taken_while_records_flow() {
    let folder = counting(OFTEN, ENDLESS);
    for (life, (point, nth)) in CHECKPOINT_STEPS.into_iter().flat_map(|point| [(point, 4), (point, 11)]).enumerate() {
        folder.life().parallelism(life % 4 + 1).dies_at(point, nth);
    }
    let before = folder.published("out").len() as i64;
    folder.life().stop_after(100).run().succeeds();
    assert!(before > 0 && counted(folder.records("out")) >= before + 100);
    folder.assert_nothing_hidden("out");
}

#[test]
fn a_job_survives_deaths_while_it_recovers_from_one() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().parallelism(4).dies_publishing_after(400);
    for point in ["manifest-hidden", "manifest-written", "claimed", "part-published", "recovered", "manifest-deleted"] {
        folder.life().dies_at(point, 1);
    }
    folder.assert_counted(400);
    folder.life().run().exits(0, &["600 records read"]);
    folder.assert_counted(1000);
}

#[test]
fn a_savepoint_that_was_cut_short_is_not_taken_for_one() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().stop_after(400).arg("--savepoint=saved").dies_at("savepoint-copied", 1);
    folder.assert_refuses(folder.life().arg("--from-savepoint=saved"), 2, &["there is no savepoint", "`saved`"]);
    folder.life().run().succeeds();
    folder.assert_counted(1000);
}
