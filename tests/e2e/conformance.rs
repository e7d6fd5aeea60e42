//! The cases of `tests/conformance` give what they gave on Flink.

use std::process::Command;

use crate::support::repo;

#[track_caller]
fn all_cases_pass(options: &[&str]) {
    all_cases_pass_with(&[], options);
}

#[track_caller]
pub fn all_cases_pass_with(env: &[(&str, &str)], options: &[&str]) {
    let mut runner = Command::new(repo("tests/conformance/run.py"));
    runner.envs(env.iter().copied());
    let run = runner.args(["--weir", env!("CARGO_BIN_EXE_weir")]).args(options).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
}

#[test]
fn every_case_gives_flinks_results_at_parallelism_1() {
    all_cases_pass(&["--parallelism", "1"]);
}

#[test]
fn every_case_gives_flinks_results_at_parallelism_3() {
    all_cases_pass(&["--parallelism", "3"]);
}

#[test]
fn every_case_gives_flinks_results_when_it_is_interrupted_and_resumes_at_another_parallelism() {
    all_cases_pass(&["--interrupt", "--parallelism", "1,3"]);
}
