//! A job's input, output or checkpoints are elsewhere than they were, or share their folder with other files.

use std::fs;
use std::process::Command;

use crate::lives::{CHECKPOINTS, SELDOM, STATE, THOUSAND, counting, number_lines};
use crate::probes::{numbers, sorted};
use crate::support::Folder;

/// Another run's part, of a subtask that these jobs never have.
const OLD_PART: &str = "out/part-7-2.jsonl";
const OLD_RECORD: &str = "{\"last\":0}\n";

/// A counting job whose sink has this mode, and finds [`OLD_PART`].
fn beside_old_output(mode: &str) -> Folder {
    let folder = counting(SELDOM, THOUSAND).with(OLD_PART, OLD_RECORD);
    folder.edit("path: out", &format!("path: out, mode: {mode}"));
    folder
}

#[test]
fn a_job_that_is_moved_or_copied_away_from_its_state_folder_overwrites_only_where_it_is_now() {
    for is_moved in [true, false] {
        let (old, new, state) = (beside_old_output("overwrite"), Folder::new(), Folder::new());
        let life = |folder: &Folder| folder.life().arg("--state-dir").arg(state.path(""));
        life(&old).parallelism(3).dies_publishing_after(400);
        assert!(Command::new("cp").arg("-r").arg(old.path(".")).arg(new.path("")).status().unwrap().success());
        if is_moved {
            fs::remove_dir_all(old.path("")).unwrap();
        }
        life(&new).run().exits(0, &["600 records read"]);
        new.assert_counted(1000);
        assert_eq!([old.path("").exists(), old.path(OLD_PART).exists()], [!is_moved; 2]);
    }
}

#[test]
fn a_savepoint_does_not_delete_what_its_run_had_yet_to_overwrite() {
    let folder = beside_old_output("overwrite");
    folder.life().parallelism(3).dies_publishing_after(400);
    folder.weir(["savepoint", "create", STATE, "saved"]).run().succeeds();
    folder.life().run().succeeds();
    folder.assert_counted(1000);

    // By now the name is that of some later run's part.
    folder.write(OLD_PART, OLD_RECORD);
    folder.life().arg("--from-savepoint=saved").run().exits(0, &["600 records read"]);
    assert_eq!(sorted(numbers(folder.records("out"), "last")), sorted((0..=1000).chain(401..=1000).collect()));
}

#[test]
fn a_sink_in_another_folder_than_the_savepoint_s_follows_its_mode() {
    let original = counting(SELDOM, THOUSAND);
    original.life().stop_after(400).arg("--savepoint=saved").run().succeeds();
    let before = original.contents("");
    let life = |folder: &Folder| folder.life().arg("--from-savepoint").arg(original.path("saved"));

    life(&beside_old_output("create")).run().exits(2, &["holds the output of another run"]);
    for (mode, kept) in [("append", Some(0)), ("overwrite", None)] {
        let other = beside_old_output(mode);
        life(&other).run().succeeds();
        assert_eq!(sorted(numbers(other.records("out"), "last")), Vec::from_iter(kept.into_iter().chain(401..=1000)));
    }
    assert!(original.contents("") == before);
}

/// A job that has read all of `in/a.jsonl`, and 100 of the 700 records of `in/b.jsonl`.
fn stopped_in_its_second_file() -> Folder {
    let folder = counting(SELDOM, "{ type: file, path: in }");
    let folder = folder.with("in/a.jsonl", number_lines(1..=300)).with("in/b.jsonl", number_lines(301..=1000));
    folder.life().parallelism(1).stop_after(400).run().succeeds();
    folder
}

#[test]
fn an_input_folder_that_is_renamed_or_written_as_absolute_needs_the_word_that_it_is_the_same() {
    for (name, is_absolute) in [("renamed", false), ("in", true)] {
        let folder = stopped_in_its_second_file();
        fs::rename(folder.path("in"), folder.path(name)).unwrap();
        let written = if is_absolute { folder.path(name) } else { name.into() };
        folder.edit("path: in", &format!("path: {written:?}"));
        let life = || folder.life().parallelism(1).arg("--resume");
        folder.assert_refuses(life(), 1, &["a.jsonl` is just like it", "`--input-unchanged numbers`"]);
        life().arg("--input-unchanged=numbers").run().exits(0, &["600 records read"]);
        folder.assert_counted(1000);
    }
}

#[test]
fn an_input_file_that_is_renamed_when_half_read_is_refused() {
    let folder = stopped_in_its_second_file();
    fs::rename(folder.path("in/b.jsonl"), folder.path("in/c.jsonl")).unwrap();
    folder.assert_refuses(folder.life(), 1, &["b.jsonl` has changed", "it is gone", "put it back"]);
}

#[test]
fn another_checkpoint_url_is_refused_until_the_job_is_told_where_to_start() {
    for (old, new, stored) in [("", "url: b", CHECKPOINTS), ("url: a", "url: b", "a/job"), ("url: a", "", "a/job")] {
        let settings = |url: &str| format!("checkpoint: {{ interval: 1h, {url} }}");
        let folder = counting(&settings(old), THOUSAND);
        folder.life().stop_after(400).run().succeeds();
        folder.edit(&settings(old), &settings(new));
        for call in [folder.life(), folder.life().arg("--resume")] {
            folder.assert_refuses(call, 2, &["`checkpoint.url` has changed", stored, "`--from-savepoint`"]);
        }
        folder.life().arg("--from-savepoint").arg(stored).stop_after(300).run().succeeds();
        folder.life().run().exits(0, &["300 records read"]);
        folder.assert_counted(1000);
    }
}

#[test]
fn files_that_only_look_like_a_job_s_own_are_never_deleted() {
    let in_state = ["notes.txt", "spill-plans/2026.txt", "spill-report-1-2/summary.txt"];
    let in_checkpoints = [
        "data-1.csv",
        "data-1-sales-march-2",
        "module-mine.wasm",
        "checkpoint-1.bak",
        "newest-first",
        ".unfinished-essay",
    ];
    let mut own = Vec::from_iter(in_state.map(|name| format!("{STATE}/{name}")));
    own.extend(in_checkpoints.map(|name| format!("{CHECKPOINTS}/{name}")));
    let folder = counting(SELDOM, THOUSAND).with("saved/data-1.csv", "mine");
    own.iter().for_each(|path| folder.write(path, "mine"));

    folder.life().stop_after(400).run().succeeds();
    folder.assert_refuses(folder.life().arg("--savepoint=saved"), 2, &["`saved` is in use"]);
    folder.life().run().succeeds();
    folder.assert_counted(1000);
    assert_eq!(own.iter().find(|path| !folder.path(path).exists()), None);
}
