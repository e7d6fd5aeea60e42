//! Runs a test in namespaces of its own, where it needs no privilege to mount or to make a network.

use std::process::{Command, Output};

const IS_INSIDE: &str = "WEIR_TEST_HAS_OWN_NAMESPACES";

fn unshare(kinds: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    // No proxy can be reached from a network of the test's own.
    command.arg("--map-root-user").args(kinds).envs([(IS_INSIDE, "1"), ("NO_PROXY", "*"), ("no_proxy", "*")]);
    command
}

/// Runs the calling test again under `unshare` with these options, and there `test`.
pub fn within(kinds: &[&str], test: impl FnOnce()) {
    if std::env::var_os(IS_INSIDE).is_some() {
        return test();
    }
    let text = |run: &Output| String::from_utf8_lossy(&[&run.stdout[..], &run.stderr].concat()).into_owned();
    let trial = unshare(kinds).arg("true").output().expect("this test needs `unshare`, from util-linux");
    assert!(
        trial.status.success(),
        "this test needs user namespaces, and the system refuses `unshare --map-root-user {}`: {}\
         Allow them (on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0`), or run it as root.",
        kinds.join(" "),
        text(&trial)
    );
    let mut again = unshare(kinds);
    again.arg(std::env::current_exe().unwrap()).args([
        "--nocapture",
        "--exact",
        std::thread::current().name().unwrap(),
    ]);
    let run = again.output().unwrap();
    print!("{}", text(&run));
    assert!(run.status.success() && text(&run).contains("1 passed"), "it has failed in its namespaces");
}
