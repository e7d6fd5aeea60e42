//! Each language goes from nothing to a running job, and its SDK passes the one suite.

use std::process::Command;

use crate::support::{Finished, Folder, kept, module, repo, rows};

/// From an empty folder outside the checkout.
fn three_commands_count_words(language: &str) {
    let folder = Folder::new();
    folder.weir(["new", "word-count", "--lang", language]).run().succeeds();
    if language == "rust" {
        // That spares it half a minute of compiling the SDK's dependencies.
        std::fs::create_dir_all(kept("template")).unwrap();
        std::os::unix::fs::symlink(kept("template"), folder.path("word-count/target")).unwrap();
    }
    let within = |line: &'static str| folder.weir(line.split(' ')).within(&folder.path("word-count")).compiling();
    assert_eq!(within("build").run().succeeds().stdout, "./word-count.wasm\n");
    // With no tools at hand, it could not build again.
    let counts = rows(within("run job.yaml").env("PATH", "").run().succeeds().records(), &["word", "n"]);
    let expected = "and 1,over 1,river 1,river 2,runs 1,runs 2,the 1,the 2,the 3,the 4,to 1,weir 1,weir 2";
    assert_eq!(counts.join(","), expected);
}

fn suite_passes(language: &str) {
    let mut runner = Command::new(repo("tests/suite/run.py"));
    runner.args(["--weir", env!("CARGO_BIN_EXE_weir")]).arg(module(&format!("tests/suite/{language}")));
    let run = runner.env("WEIR_CACHE_DIR", kept("modules")).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
}

macro_rules! languages {
    ($($language:ident)*) => {$(
        mod $language {
            #[test]
            fn three_commands_count_words() {
                super::three_commands_count_words(stringify!($language));
            }

            #[test]
            fn suite_passes() {
                super::suite_passes(stringify!($language));
            }
        }
    )*};
}

languages!(rust python js go c);

/// Gives one string to a step with a function of a suite's `extras`.
fn run_extra(language: &str, step: &str, text: &str) -> Finished {
    let module = module(&format!("tests/suite/{language}"));
    let job = format!(
        "modules: {{ m: {module:?} }}
steps:
  - source: {{ type: collection, records: [{text:?}] }}
  - {step}
  - sink: {{ type: print }}"
    );
    Folder::new().with("job.yaml", job).weir(["run", "job.yaml"]).run()
}

#[test]
fn a_python_function_uses_a_package_from_pypi() {
    let run = run_extra("python", "map: m.use_package", "Bücher.example");
    assert_eq!(run.succeeds().values(), ["xn--bcher-kva.example"]);
}

#[test]
fn a_javascript_function_uses_a_package_from_npm() {
    let run = run_extra("js", "map: m.use_package", "2001:0DB8:0:0:0:0:0:0001");
    assert_eq!(run.succeeds().values(), ["2001:db8::1"]);
}

#[test]
fn a_result_that_does_not_fit_its_type_is_shown_with_a_file_and_a_line() {
    for (language, verb, file, place) in [
        ("python", "map", "functions/extras.py", "extras.py\", line "),
        ("js", "map", "extras.ts", "extras.ts:"),
        ("go", "map", "extras.go", "extras.go:"),
        ("c", "flat_map", "extras.c", "extras.c:"),
    ] {
        let source = std::fs::read_to_string(repo(&format!("tests/suite/{language}/{file}"))).unwrap();
        let line = 1 + source.lines().position(|line| line.ends_with("The error's place.")).unwrap();
        run_extra(language, &format!("{verb}: m.spoil"), "text").exits(1, &["value", &format!("{place}{line}")]);
    }
}

#[test]
fn a_new_project_needs_a_fit_name_and_an_empty_folder() {
    let folder = Folder::new().with("taken/notes.txt", "mine");
    folder.assert_refuses(folder.weir(["new", "taken"]), 2, &["already has files"]);
    folder.assert_refuses(folder.weir(["new", "two words"]), 2, &["cannot name a project"]);
    folder.assert_refuses(folder.weir(["new", "fine", "--lang", "cobol"]), 2, &["python"]);
}

#[test]
fn one_job_mixes_three_languages() {
    ["parse", "classify", "total"].iter().for_each(|it| drop(module(&format!("guest-examples/polyglot/{it}"))));
    let folder = Folder::new();
    let run = folder.weir(["run", "--state-dir", "state"]).arg(repo("guest-examples/polyglot")).run().succeeds();
    assert_eq!(rows(run.records(), &["section", "size"]), ["/ 0", "/help 2048", "/shop 5120", "/shop 9120"]);
}
