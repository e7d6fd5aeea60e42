//! What an earlier version has stored opens in this one. `tests/stored` has a savepoint of each format.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::crashes::setting;
use crate::support::{Folder, Weir, json, module, repo};

fn stored(format: u32) -> Folder {
    let (folder, stored) = (Folder::new(), repo(&format!("tests/stored/format-{format}/.")));
    assert!(Command::new("cp").arg("-r").arg(stored).arg(folder.path("")).status().unwrap().success());
    folder
}

fn run(folder: &Folder) -> Weir {
    folder.weir(["run", "job.yaml"]).var("PROBES", module("tests/guests/probes").display())
}

#[test]
fn a_savepoint_of_each_format_goes_on_to_the_results_of_an_undisturbed_run() {
    for format in 1..=weir_checkpoint::FORMAT {
        let [resumed, undisturbed] = [format; 2].map(stored);
        run(&resumed).arg("--from-savepoint=saved").parallelism(3).run().exits(0, &["33 records read"]);
        fs::remove_dir_all(undisturbed.path("results")).unwrap();
        run(&undisturbed).run().succeeds();

        let sinks = fs::read_dir(undisturbed.path("results")).unwrap().map(|sink| sink.unwrap().file_name());
        for sink in sinks.map(|sink| format!("results/{}", sink.display())) {
            let [actual, expected] = [&resumed, &undisturbed]
                .map(|folder| crate::probes::sorted(folder.records(&sink).map(|record| record.to_string()).collect()));
            assert!(!expected.is_empty() && actual == expected, "{sink} of format {format}:\n{actual:?}\n{expected:?}");
        }
    }
}

/// The JSON pointers of all that a value holds.
fn places(value: &Value) -> Vec<String> {
    let parts = match value {
        Value::Array(items) => Vec::from_iter(items.iter().enumerate().map(|(at, item)| (at.to_string(), item))),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.replace('/', "~1"), field)).collect(),
        _ => Vec::new(),
    };
    let within = |part| places(part).into_iter().chain([String::new()]);
    parts.into_iter().flat_map(|(name, part)| within(part).map(move |rest| format!("/{name}{rest}"))).collect()
}

/// A savepoint may come from anywhere. `WEIR_TEST_FORGERIES` sets how many are tried.
#[test]
fn no_manifest_with_a_right_checksum_and_wrong_contents_causes_a_panic() {
    let text = fs::read_to_string(repo("tests/stored/format-1/saved/savepoint")).unwrap();
    let whole = json(text.split_once('\n').unwrap().1);
    let (places, mut faults) = (places(&whole), Vec::new());
    let odd =
        [json!(0), json!(1), json!(1025), json!(u32::MAX), json!(i64::MIN), json!(u64::MAX), json!(""), json!([])];
    for seed in 0..setting("WEIR_TEST_FORGERIES", 200) {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (place, mut forged, folder) = (random.choice(&places).unwrap(), whole.clone(), stored(1));
        // Another kind of value would only try serde.
        let old = forged.pointer_mut(place).unwrap();
        let fits = |new: &&Value| std::mem::discriminant(*new) == std::mem::discriminant(old) && *new != old;
        let pool = if old.is_number() { &[] } else { &places[..] }.iter().filter_map(|other| whole.pointer(other));
        let Some(new) = random.choice(Vec::from_iter(pool.chain(&odd).filter(fits))) else { continue };
        *old = new.clone();
        let forged = forged.to_string();
        folder.write("saved/savepoint", format!("weir-checkpoint 1 {:016x}\n{forged}", xxh3_64(forged.as_bytes())));
        let export = folder.weir(["savepoint", "export", "saved", place.split('/').nth(3).unwrap_or("near")]);
        for call in [run(&folder).arg("--from-savepoint=saved").parallelism(3), export].map(Weir::run) {
            if !matches!(call.status, Some(0..=2))
                || ["panicked at runtime", "bug in"].iter().any(|it| call.stderr.contains(it))
            {
                faults.push(format!("seed {seed}: {place} = {new}\n{}", call.stderr));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
