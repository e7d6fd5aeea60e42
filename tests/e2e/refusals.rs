//! Stored state that is damaged, or does not fit the job, gives a clear error and stays as it is.

use std::fs;

use crate::lives::{
    CHECKPOINTS, ENDLESS, OFTEN, SELDOM, STATE, counted, counting, job_with, number_lines, rebuilt_probes,
};
use crate::support::{Folder, rows};

/// A job with two checkpoints. The newer is after record 600, and most of its output is still hidden.
fn crashed() -> Folder {
    let source = "{ type: file, path: in.jsonl, schema: { value: int64 } }";
    let folder = counting(SELDOM, source).with("in.jsonl", number_lines(1..=1000));
    folder.life().parallelism(1).stop_after(300).run().succeeds();
    // Recovery publishes the first life's one part again.
    folder.life().parallelism(3).stop_after(300).dies_at("part-published", 2);
    folder
}

#[track_caller]
fn assert_resumes(folder: &Folder, options: &[&str]) {
    options.iter().fold(folder.life(), |call, option| call.arg(option)).run().exits(0, &["400 records read"]);
    folder.assert_counted(1000);
}

fn newest_manifest(folder: &Folder) -> String {
    format!("{CHECKPOINTS}/checkpoint-{}", folder.newest())
}

/// The data files that the newest manifest names.
fn data_files(folder: &Folder) -> Vec<String> {
    let manifest = fs::read_to_string(folder.path(&newest_manifest(folder))).unwrap();
    let is_needed = |name: &String| name.starts_with("data-") && manifest.contains(&format!("\"{name}\""));
    folder.names(CHECKPOINTS).into_iter().filter(is_needed).map(|name| format!("{CHECKPOINTS}/{name}")).collect()
}

#[test]
fn a_damaged_file_is_named_and_no_older_checkpoint_is_used_instead() {
    let folder = crashed();
    let files = [data_files(&folder), vec![newest_manifest(&folder)]].concat();
    assert!(files.len() > 2 && folder.manifests().len() > 1, "{:?}", folder.names(CHECKPOINTS));
    for file in files {
        let whole = fs::read(folder.path(&file)).unwrap();
        let (middle, last) = (whole.len() / 2, whole.len() - 1);
        let altered = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
        let cut = |at: usize| whole[..at].to_vec();
        let texts = [&file, "is damaged", "help: put it back"];
        for damaged in [cut(0), cut(middle), cut(last), altered(0), altered(middle), altered(last)] {
            folder.write(&file, damaged);
            folder.assert_refuses(folder.life(), 1, &texts);
        }
        folder.assert_refuses(folder.life().arg("--resume"), 1, &texts);
        folder.assert_refuses(folder.weir(["savepoint", "show", STATE]), 1, &texts);
        fs::remove_file(folder.path(&file)).unwrap();
        folder.assert_refuses(folder.life(), 1, &[&file, "it is missing"]);
        folder.write(&file, whole);
    }
    assert_resumes(&folder, &[]);
}

#[test]
fn a_damaged_module_is_named_and_gets_into_no_savepoint() {
    let folder = crashed();
    let file = format!("{CHECKPOINTS}/module-{}.wasm", folder.show(STATE).unwrap()["modules"]["m"].as_str().unwrap());
    let whole = fs::read(folder.path(&file)).unwrap();
    folder.write(&file, rebuilt_probes());
    let (show, create) = (["savepoint", "show", STATE], ["savepoint", "create", STATE, "saved"]);
    for call in [folder.life(), folder.weir(show), folder.weir(create)] {
        folder.assert_refuses(call, 1, &[&file, "is damaged", "does not match its digest"]);
    }
    fs::remove_file(folder.path(&file)).unwrap();
    folder.assert_refuses(folder.life(), 1, &[&file, "it is missing"]);
    folder.write(&file, whole);
    assert_resumes(&folder, &[]);
}

#[test]
fn an_older_checkpoint_is_used_when_it_is_named_and_the_repeats_are_announced() {
    let folder = crashed();
    let older = format!("--from-savepoint={CHECKPOINTS}/checkpoint-{}", folder.manifests()[0]);
    folder.write(&newest_manifest(&folder), "");
    let before = folder.parts("out");
    folder.life().arg(older).run().exits(0, &["is damaged", "will be repeated", "700 records read"]);
    let all = rows(folder.records("out"), &["last", "n"]);
    let mut distinct = all.clone();
    distinct.dedup();
    assert!(distinct.len() == 1000 && all.len() > 1000);
    assert!(before.iter().all(|(_, part)| part.exists()));
}

#[test]
fn a_newer_format_is_refused_as_such_wherever_the_job_is_told_to_start() {
    let folder = crashed();
    let file = newest_manifest(&folder);
    let manifest = fs::read_to_string(folder.path(&file)).unwrap();
    folder.write(&file, manifest.replacen("weir-checkpoint 1 ", "weir-checkpoint 2 ", 1));
    let older = format!("--from-savepoint={CHECKPOINTS}/checkpoint-{}", folder.manifests()[0]);
    for call in [folder.life(), folder.life().arg("--fresh"), folder.life().arg(older)] {
        folder.assert_refuses(call, 1, &[&file, "newer version of Weir", "format 2"]);
    }
    folder.write(&file, manifest);
    assert_resumes(&folder, &[]);
}

#[test]
fn an_input_that_has_changed_is_refused() {
    let (folder, whole) = (crashed(), number_lines(1..=1000));
    let changes = [
        (whole.replace(":17}", ":71}"), "other contents"),
        (number_lines(1..=999), "bytes, and now has"),
        (number_lines(1..=1001), "`--input-unchanged numbers`"),
    ];
    for (text, how) in changes {
        folder.write("in.jsonl", text);
        folder.assert_refuses(folder.life().arg("--resume"), 1, &["`numbers`", "in.jsonl` has changed", how]);
    }
    folder.write("in.jsonl", whole);
    assert_resumes(&folder, &[]);
}

#[test]
fn an_input_that_has_only_grown_is_read_on_if_the_user_says_so() {
    let folder = crashed().with("in.jsonl", number_lines(1..=1200));
    folder.life().arg("--input-unchanged=numbers").stop_after(100).run().succeeds();
    // The consent is needed once.
    folder.life().run().exits(0, &["500 records read"]);
    folder.assert_counted(1200);
}

#[test]
fn a_step_that_would_read_its_state_in_another_way_is_refused() {
    let folder = job_with(
        SELDOM,
        "
- source: { type: file, path: in.csv, schema: { user: string, city: string, amount: int64 } }
- { id: most, key_by: [user], max: amount }
- sink: { type: print }",
    );
    folder.write("in.csv", "user,city,amount\nann,Oslo,7\nann,Rome,5\n");
    folder.life().stop_after(1).run().succeeds();
    let changes = [
        ("key_by: [user]", "key_by: [city]", "its key has changed"),
        ("key_by: [user]", "key_by: [amount]", "its key has another type"),
        ("max: amount", "min: amount", "it does something else"),
        ("max: amount", "max: amount, window: { count: 2 }", "it does something else"),
        ("amount: int64", "amount: float64", "its state has another type"),
    ];
    for (old, new, why) in changes {
        folder.edit(old, new);
        let texts = ["step `most` cannot take over its state", why, "it was:", "`--drop-state most`"];
        folder.assert_refuses(folder.life().arg("--resume"), 2, &texts);
        folder.edit(new, old);
    }
    assert_eq!(rows(folder.life().run().succeeds().records(), &["city", "amount"]), ["Oslo 7"]);
}

#[test]
fn another_key_selector_needs_the_word_that_the_keys_are_the_same() {
    let folder = crashed();
    folder.write("rebuilt.wasm", rebuilt_probes());
    folder.edit("modules: { m:", "modules: { m: rebuilt.wasm, old:");
    folder.assert_refuses(folder.life().arg("--resume"), 2, &["its key has changed", "`--keys-unchanged totals`"]);
    assert_resumes(&folder, &["--resume", "--keys-unchanged=totals"]);
}

#[test]
fn the_state_of_a_step_that_is_gone_is_dropped_only_when_asked() {
    let folder = crashed();
    folder.edit("id: totals", "id: total");
    let texts = ["step `totals` has stored state", "if `total` is that step", "`--drop-state totals`"];
    folder.assert_refuses(folder.life().arg("--resume"), 2, &texts);
    folder.assert_refuses(folder.life().arg("--resume").arg("--drop-state=sums"), 2, &["step `sums`"]);

    folder.life().arg("--resume").arg("--drop-state=totals").run().exits(0, &["400 records read"]);
    let (kept, anew): (Vec<_>, Vec<_>) = folder.records("out").partition(|record| record["last"].as_i64() <= Some(600));
    assert_eq!(counted(kept.into_iter()), 600);
    let from_one = |mut record: serde_json::Value| {
        record["last"] = (record["last"].as_i64().unwrap() - 600).into();
        record
    };
    assert_eq!(counted(anew.into_iter().map(from_one)), 400);
}

#[test]
fn a_second_process_on_the_same_state_is_refused_and_the_first_goes_on() {
    let folder = counting(OFTEN, ENDLESS);
    let mut first = folder.life().spawn();
    first.wait_for_records(&folder, "out", 1);
    for call in [folder.life(), folder.life().arg("--fresh")] {
        call.run().exits(1, &["another process is running this job", STATE, "`--state-dir`"]);
    }
    first.wait_for_manifests(&folder, 2);
    let stopped = first.interrupt();
    assert!(!stopped.stderr.contains("restarting"), "{}", stopped.stderr);
    assert!(counted(folder.records("out")) > 0);
    folder.assert_nothing_hidden("out");
}
