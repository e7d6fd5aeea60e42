//! What an earlier version has stored opens in this one. `tests/stored` has a savepoint of each format.

use std::fs;
use std::process::Command;

use crate::support::{Folder, module, repo};

#[test]
fn a_savepoint_of_each_format_goes_on_to_the_results_of_an_undisturbed_run() {
    for format in 1..=weir_checkpoint::FORMAT {
        let [resumed, undisturbed] = [(); 2].map(|()| {
            let folder = Folder::new();
            let stored = repo(&format!("tests/stored/format-{format}/."));
            assert!(Command::new("cp").arg("-r").arg(stored).arg(folder.path("")).status().unwrap().success());
            folder
        });
        let run =
            |folder: &Folder| folder.weir(["run", "job.yaml"]).var("PROBES", module("tests/guests/probes").display());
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
