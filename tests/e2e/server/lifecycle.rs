//! Modules and jobs from upload to deletion.

use rustix::process::Signal;
use serde_json::json;

use super::harness::{Server, edition, files_under};
use super::totals::{self, SPLITS, assert_exact, succession};

#[test]
fn versions_count_from_one_and_never_stand_for_other_bytes() {
    let Server { api, folder, .. } = &Server::new(&[]);
    let first = api.upload("m", &edition(1)).is(201);
    assert!(first["functions"].as_array().unwrap().contains(&json!({
        "name": "sieve", "kind": "filter", "input": "{ value: int64 }", "output": null, "config": null, "state": []
    })));
    assert_eq!((&first["version"], api.upload("m", &edition(1)).is(200)), (&json!(1), first.clone()));
    assert_eq!(api.upload("m", &edition(2)).is(201)["version"], 2);
    api.send("DELETE", "/v1/modules/m@2", "").is(204);
    api.send("GET", "/v1/modules/m@2", "").refuses(404, &["newest version is `m@1`"]);
    assert_eq!(api.upload("m", &edition(3)).is(201)["version"], 3);
    assert_eq!(api.upload("m", &edition(2)).is(201)["version"], 2);
    assert_eq!([&api.get("/v1/modules/m")["version"], &api.get("/v1/modules/m@1")["version"]], [3, 1]);
    api.send("PUT", "/v1/modules/m", "hello").refuses(400, &["not WebAssembly"]);
    api.send("PUT", "/v1/modules/..%2Fm", "hello").refuses(400, &["cannot be a module's name"]);

    let by_digest = format!("modules: {{ m: 'sha256:{}' }}\n{}", first["digest"].as_str().unwrap(), totals::paced(""));
    assert_eq!(api.submit(&by_digest).is(201)["modules"]["m"], "m@1");
    api.swap_to(2).is(200);
    for needed in ["m", "m@1", "m@2"] {
        api.send("DELETE", &format!("/v1/modules/{needed}"), "").refuses(409, &["job `job` needs it"]);
    }
    api.send("DELETE", "/v1/jobs/job", "").is(204);
    api.send("DELETE", "/v1/modules/m", "").is(204);
    assert_eq!(api.get("/v1/modules"), json!([]));
    assert!(["data/modules", "data/cache/compiled"].iter().all(|own| files_under(&folder.path(own)).is_empty()));
}

#[test]
fn a_job_goes_on_exactly_through_stops_rescales_updates_and_restarts_of_the_server() {
    let mut server = Server::with_editions(1);
    let job = format!(
        "name: job\nmodules: {{ m: m }}\n{}",
        totals::job(", rate: '${RATE}'", "generation: '${GENERATION}'", "")
    );
    server.api.submit(&json!({ "job": job, "vars": { "RATE": u64::MAX } }).to_string()).refuses(400, &["18 whole"]);
    server.api.submit(&json!({ "job": job, "vars": { "RATE": 4000, "GENERATION": "1" } }).to_string()).is(201);
    server.api.upload("m", &edition(2)).is(201);
    server
        .api
        .submit(&job.replace("'${RATE}'", "1").replace("'${GENERATION}'", "1"))
        .refuses(409, &["a job `job` already"]);
    server.wait_for_more();
    server.api.post("start", json!({})).refuses(409, &["running already"]);
    assert!(server.api.post("stop", json!({})).is(200)["savepoint"].is_string());
    assert_eq!((server.children(), &server.api.get("/v1/workers")[0]["free"]), (Vec::new(), &json!(64)));
    server.api.post("stop", json!(null)).refuses(409, &["is stopped"]);
    server
        .api
        .update(job.replace("{ interval: 200ms }", "false"))
        .refuses(409, &["`checkpoint: false`", "cancel the job"]);
    server.api.post("start", json!({})).is(200);
    server.wait_for_more();

    server.api.update(json!({ "parallelism": 3 })).is(200);
    server
        .api
        .update(job.replace("id: totals", "id: sums"))
        .refuses(409, &["`totals` has stored state", "--drop-state totals"]);
    server.api.update(job.replace("name: job", "name: other")).refuses(400, &["keeps its name"]);
    server.api.update(json!({ "job": job.replace("200ms", "300ms"), "vars": { "GENERATION": "2" } })).is(200);
    assert_eq!(server.api.job()["steps"][2]["parallelism"], 3);
    assert_eq!(server.api.get("/v1/workers")[0]["jobs"], json!({ "job": 3 }));
    server.restart(Some(Signal::TERM), &[]);

    let records = server.output();
    assert_exact(&records);
    assert_eq!(
        [succession(&records, SPLITS, "generation"), succession(&records, SPLITS, "mapped")],
        [vec![1, 2], vec![1]]
    );
    assert_eq!(server.api.history(), ["submitted", "stopped", "started", "updated", "updated", "stopped"]);
}

#[test]
fn savepoints_outlive_their_job_and_start_another_or_a_local_run() {
    let mut server = Server::with_editions(1);
    let job = format!("name: job\nmodules: {{ m: m }}\n{}", totals::paced(""));
    server.api.submit(&job).is(201);
    server.output();
    let savepoint = server.api.get("/v1/jobs/job/savepoints")[0].clone();
    server.api.send("DELETE", "/v1/jobs/job", "").is(204);
    server.api.send("GET", "/v1/jobs/job", "").refuses(404, &["no job `job`"]);
    server.api.submit(&job).refuses(400, &["holds the output of another run"]);
    server.api.submit(&json!({ "job": job, "from_savepoint": "0" }).to_string()).refuses(404, &["no savepoint `0`"]);
    server.api.submit(&json!({ "job": job, "from_savepoint": savepoint["id"] }).to_string()).is(201);
    assert_exact(&server.output());

    let exported =
        server.folder.weir(["savepoint", "export", savepoint["path"].as_str().unwrap(), "totals"]).run().succeeds();
    assert!(!exported.records().is_empty());
    let route = format!("/v1/jobs/job/savepoints/{}", savepoint["id"].as_str().unwrap());
    server.api.send("DELETE", &route, "").is(204);
    server.api.send("DELETE", &route, "").is(404);
}

#[test]
fn a_cancelled_job_starts_over_even_under_a_checkpoint_url() {
    let mut server = Server::new(&[]);
    for out in ["before", "out"] {
        let steps = format!("steps: [source: {{ type: sequence, rate: 1000 }}, sink: {{ type: file, path: {out} }}]");
        server.api.submit(&format!("checkpoint: {{ url: kept, interval: 50ms }}\n{steps}")).is(201);
        server.wait_for("job", "checkpoints", |job| job["checkpoints"]["completed"].as_u64() > Some(3));
        server.api.send("DELETE", "/v1/jobs/job", "").is(204);
        let folder = format!("files/{out}");
        totals::by_split(&Vec::from_iter(server.folder.records(&folder)), 1);
        assert_eq!(std::fs::read_dir(server.folder.path(&folder)).unwrap().count(), server.folder.parts(&folder).len());
    }
}

#[test]
fn a_job_that_lacks_slots_waits_and_says_so() {
    let mut server = Server::new(&["--slots", "3"]);
    let job = |name| {
        format!(
            "{{ name: {name}, parallelism: 2, steps: [source: {{ type: sequence, rate: 9 }}, {{ partition: rebalance, sink: {{ type: discard }} }}] }}"
        )
    };
    server.api.submit(&job("job")).is(201);
    server.wait_for_state("running");
    server.api.submit(&job("later")).is(201);
    server.wait_for("later", "its reason", |job| job["waiting"] == "it needs 2 slots, and 1 of 3 are free");
    server.api.update(json!({ "parallelism": 4 })).refuses(409, &["needs 4 slots"]);
    server.api.post("stop", json!({})).is(200);
    server.wait_for("later", "its start", |job| job["state"] == "running");
}

#[test]
fn a_second_server_on_the_same_folder_is_refused() {
    let server = Server::new(&[]);
    server.command("serve --data-dir data --listen 127.0.0.1:0").run().exits(1, &["another server is using"]);
}
