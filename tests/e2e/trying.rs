//! `weir test` runs one function of each kind.

use std::fs::File;

use crate::support::{Finished, Folder, module};

fn test(arguments: &[&str], input: &str) -> Finished {
    let folder = Folder::new().with("input", input);
    let call = arguments.iter().fold(folder.weir(["test"]).arg(module("tests/suite/rust")), |call, it| call.arg(it));
    let finished = call.stdin(File::open(folder.path("input")).unwrap()).run();
    assert_eq!(folder.names(""), ["input"]);
    finished
}

#[test]
fn each_kind_of_function_shows_its_results() {
    let counts = r#"{"word":"a","n":1} {"word":"b","n":2} {"word":"a","n":3}"#;
    for (arguments, input, output) in [
        (&["words"][..], r#""a"  {"line":"b"}"#, r#"{"word":"a","n":1} {"word":"b","n":1}"#),
        (&["negate"], "9223372036854775807", r#"{"value":-9223372036854775807}"#),
        (&["within", "--config", "{ least: 10 }"], "5 17", r#"{"value":17}"#),
        (&["last_digit"], "12", r#"{"value":2}"#),
        (&["by_remainder", "--partitions", "3"], "5 7", r#"{"value":2} {"value":1}"#),
        (&["add"], counts, r#"{"word":"a","n":1} {"word":"a","n":3} {"word":"a","n":6}"#),
        (&["add", "--key", "word"], counts, r#"{"word":"a","n":1} {"word":"b","n":2} {"word":"a","n":4}"#),
        (&["to_count"], r#"{"word":"a","text":"xx"}"#, r#"{"word":"a","n":2}"#),
        (&["count_up", "--config", "to: 2"], "", r#"{"value":1} {"value":2}"#),
    ] {
        let printed = test(arguments, &input.replace(' ', "\n")).succeeds().stdout;
        assert_eq!(printed.trim_end(), output.replace(' ', "\n"), "{arguments:?}");
    }
    let windows = test(&["summarise", "--key", "word"], &counts.replace(' ', "\n")).succeeds().records();
    assert_eq!(crate::support::rows(windows, &["word", "counts"]), ["a [1,3]", "b [2]"]);
    test(&["collect"], "4").exits(0, &["delivered 4"]);
}

#[test]
fn a_fault_names_the_line_or_the_option_and_no_job_file() {
    let failed = test(&["parse"], "\"1\"\n\"x\"\n").exits(1, &["stdin:2", "not a number: x"]);
    assert!(failed.stdout == "{\"value\":1}\n" && !failed.stderr.contains("on_error"), "{}", failed.stderr);
    test(&["wrods"], "").exits(2, &["did you mean `words`?"]);
    test(&["within"], "").exits(2, &["--config '{ least: int64, most: int64 }'"]);
    test(&["summarise"], "").exits(2, &["`--key FIELD`"]);
    assert!(!test(&["within", "--config", "lest: 1"], "").exits(2, &["did you mean `least`?"]).stderr.contains("-->"));
    test(&["scale"], "").exits(2, &["two inputs"]);
}
