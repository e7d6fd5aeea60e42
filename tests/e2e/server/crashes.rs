//! What the server has acknowledged survives `kill -9`, and a swap that it has not is wholly done or wholly undone.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::harness::Server;
use super::totals::{self, SPLITS, assert_exact, number, succession};

/// Kills the server at each fail point in turn, in a change that gives the job the next generation and the other edition.
/// Each point comes with whether the change has held by then.
fn crash_in_changes(points: &[(&str, bool)], change: impl Fn(i64, i64) -> (&'static str, &'static str, String)) {
    let mut server = Server::with_editions(2);
    server.run(&totals::paced("").replace("200ms", "1h"));
    let (mut edition, mut generations) = (1, vec![0]);
    for (generation, &(point, holds)) in (1..).zip(points) {
        server.restart(Some(Signal::TERM), &[("WEIR_FAIL_POINT", point)]);
        server.wait_for_more();
        let (method, path, body) = change(generation, 3 - edition);
        let answer = server.api.try_send(method, path, body.as_bytes());
        assert!(answer.is_none(), "{point} was not reached: {answer:?}");
        server.restart(None, &[]);
        if holds {
            edition = 3 - edition;
            generations.push(generation);
        }
        assert_eq!(server.api.job()["modules"]["m"], format!("m@{edition}"), "{point}");
        server.wait_for_more();
    }
    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "generation"), generations);
    for record in &records {
        let edition = generations.iter().position(|&it| it == number(record, "generation")).unwrap() as i64 % 2 + 1;
        assert_eq!([number(record, "mapped"), number(record, "reduced")], [edition; 2], "{record}");
    }
}

#[test]
fn a_kill_at_each_stage_of_a_swap_leaves_the_old_code_or_the_new() {
    // A resumed job's first manifest is its claim, the second the cut's, and the third the new code's.
    let points = [
        ("change-pending", false),
        ("swap-prepared", false),
        ("barrier-passed:1", false),
        ("manifest-written:2", false),
        ("savepoint-copied", false),
        ("swap-cut", false),
        ("swap-tried", false),
        ("manifest-hidden:3", false),
        ("manifest-written:3", true),
        ("published:2", true),
        ("swap-held", true),
        ("change-recorded", true),
    ];
    crash_in_changes(&points, |generation, edition| {
        let swap =
            json!({ "modules": { "m": format!("m@{edition}") }, "config": { "tag": { "generation": generation } } });
        ("POST", "/v1/jobs/job/swap", swap.to_string())
    });
}

#[test]
fn a_kill_at_each_stage_of_an_update_leaves_the_old_job_or_the_new() {
    let points = [
        ("change-stopped", false),
        ("change-pending", false),
        ("claimed:2", false),
        ("swap-tried", false),
        ("manifest-written:4", true),
        ("swap-held", true),
    ];
    crash_in_changes(&points, |generation, edition| {
        let steps = totals::job(", rate: 4000", &format!("generation: {generation}"), "").replace("200ms", "1h");
        let job = format!("modules: {{ m: m@{edition} }}\n{steps}");
        ("PUT", "/v1/jobs/job", json!({ "job": job, "parallelism": generation % 3 + 1 }).to_string())
    });
}

#[test]
fn what_was_acknowledged_is_there_after_a_kill() {
    let mut server = Server::with_editions(3);
    server.run(&totals::paced(""));
    let named = |name: &str, source: &str| {
        format!("{{ name: {name}, steps: [source: {source}, sink: {{ type: file, path: {name} }}] }}")
    };
    for name in ["stopped", "cancelled"] {
        server.api.submit(&named(name, "{ type: sequence, rate: 10 }")).is(201);
    }
    server.api.submit(&named("finished", "{ type: sequence, to: 9 }")).is(201);
    server.wait_for("finished", "its end", |job| job["state"] == "finished");
    server.api.send("POST", "/v1/jobs/stopped/stop", "").is(200);
    server.api.send("DELETE", "/v1/jobs/cancelled", "").is(204);
    server.api.send("DELETE", "/v1/modules/m@3", "").is(204);
    server.api.swap_to(2).is(200);
    let (modules, children) = (server.api.get("/v1/modules"), server.children());
    server.restart(Some(Signal::KILL), &[]);

    server.wait_for_more();
    let jobs = server.api.get("/v1/jobs").as_array().unwrap().clone();
    assert_eq!(crate::support::rows(jobs, &["name", "state"]), ["finished finished", "job running", "stopped stopped"]);
    assert_eq!(server.api.get("/v1/modules"), modules);
    let is_gone =
        |pid: &i32| !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    server.running.wait_for("the orphans to end", |_| children.iter().all(is_gone).then_some(()));
    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "mapped"), [1, 2]);
}

#[test]
fn a_job_that_finished_just_before_a_kill_is_not_run_again() {
    let mut server = Server::with_env(&[], &[("WEIR_FAIL_POINT", "finished")]);
    let job = "steps: [source: { type: sequence, to: 9, rate: 50 }, sink: { type: file, path: out, mode: append }]";
    server.api.try_send("POST", "/v1/jobs", job.as_bytes());
    server.restart(None, &[]);
    assert_eq!(server.api.job()["state"], "finished");
    assert_eq!(server.folder.records("files/out").count(), 10);
}

#[test]
fn a_job_whose_process_is_killed_is_restarted() {
    let mut server = Server::with_editions(1);
    server.run(&totals::paced(""));
    kill_process(Pid::from_raw(server.children()[0]).unwrap(), Signal::KILL).unwrap();
    server.wait_for("job", "a restart", |job| job["restarts"] == 1);
    assert!(server.api.log("job").contains("SIGKILL"));
    assert_exact(&server.output());
}

#[test]
fn a_job_that_was_being_drained_does_not_resume_by_itself() {
    let mut server = Server::with_env(&[], &[("WEIR_FAIL_POINT", "savepoint-copied")]);
    server.api.submit("steps: [source: { type: sequence, rate: 100 }, sink: { type: discard }]").is(201);
    server.wait_for_more();
    assert!(server.api.try_send("POST", "/v1/jobs/job/stop", br#"{ "drain": true }"#).is_none());
    server.restart(None, &[]);
    assert_eq!((&server.api.job()["state"], server.api.get("/v1/jobs/job/savepoints")), (&json!("stopped"), json!([])));
}
