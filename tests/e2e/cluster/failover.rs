//! What a job does when a worker is gone or leaves. [`hosts`](super::hosts) has the faults of whole machines.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::{Cluster, totals_job};
use crate::server::totals::assert_exact;

#[test]
fn a_job_that_has_lost_a_worker_waits_for_another_and_says_so() {
    let mut cluster = Cluster::with_editions(0, &[1, 1]);
    cluster.server.run(&totals_job());
    drop(cluster.take_busy());
    cluster.server.wait_for("job", "its reason", |job| job["waiting"] == "it needs 2 slots, and 1 of 1 are free");
    cluster.add_worker(4);
    cluster.server.wait_for("job", "no reason to wait", |job| job["waiting"] == Value::Null);
    assert_exact(&cluster.server.output());
}

#[test]
fn a_worker_that_is_told_to_stop_hands_its_job_over_through_a_checkpoint() {
    let mut cluster = Cluster::with_editions(0, &[1, 1, 1]);
    cluster.server.run(&totals_job().replace("interval: 200ms", "interval: 1h"));
    cluster.server.api.swap_to(2).is(200);
    cluster.server.wait_for_more();
    let (published, (name, leaving)) = (cluster.server.folder.published("files/out").len(), cluster.take_busy());
    leaving.signal(Signal::TERM);
    leaving.finish().exits(0, &["handing its jobs over"]);
    cluster.server.wait_for_more();

    let job = cluster.server.api.job();
    assert_eq!((&job["restarts"], &job["modules"]), (&json!(0), &json!({ "m": "m@2" })));
    assert!(cluster.server.folder.published("files/out").len() > published);
    assert!(cluster.listed().iter().all(|worker| worker["name"] != name));
    assert_exact(&cluster.server.output());
}

#[test]
fn a_bad_record_on_one_worker_is_the_job_s_fault_and_no_lost_connection() {
    let mut cluster = Cluster::new(0, &[1, 1]);
    cluster.server.folder.write("files/in.jsonl", "{\"n\":1}\nbroken\n");
    let steps =
        "- source: { type: file, path: in.jsonl, schema: { n: int64 } }\n- { key_by: [n], sink: { type: discard } }";
    cluster
        .server
        .api
        .submit(&format!("name: job\nparallelism: 2\ncheckpoint: {{ url: state }}\nsteps:\n{steps}"))
        .is(201);
    let job = cluster.server.wait_for_state("failed");
    assert!(job["error"].as_str().unwrap().contains("in.jsonl:2") && job["restarts"] == 0, "{job:#}");
}

#[test]
fn a_job_that_has_lost_a_worker_can_be_narrowed_to_fit_the_rest() {
    let mut cluster = Cluster::with_editions(0, &[2, 2]);
    cluster.server.run(&totals_job().replacen("parallelism: 2", "parallelism: 4", 1));
    cluster.wait_for_checkpoints();
    drop(cluster.take_busy());
    cluster.server.wait_for("job", "its reason", |job| job["waiting"].is_string());
    cluster.server.api.update(json!({ "parallelism": 2 })).is(200);
    assert_exact(&cluster.server.output());
}
