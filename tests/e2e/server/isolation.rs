//! One job's trouble stays its own, and a job that is gone leaves nothing behind.

use std::fs;

use super::harness::{Server, edition, files_under};
use super::totals::{self, assert_exact};
use crate::support::module;

fn small_job(name: &str) -> String {
    format!(
        "{{ name: {name}, modules: {{ m: m }}, steps: [source: {{ type: sequence, rate: 20 }}, map: m.tag, {{ id: sums, key_by: [key], reduce: m.add }}, sink: {{ type: print }}] }}"
    )
}

#[test]
fn a_loop_a_hog_and_a_flood_cost_only_their_own_jobs() {
    let probes = module("tests/guests/probes");
    let mut server = Server::new(&["--max-job-memory", "300MiB"]);
    server.install("probes", &probes);
    server.install("m", &edition(1));
    server.run(&totals::paced(""));
    let mischief = |how| format!("map: {{ function: probes.misbehave, config: {{ how: {how}, every: 1 }} }}");
    for (name, step) in
        [("loop", mischief("loop")), ("hog", mischief("allocate")), ("flood", "filter: m.chatter".into())]
    {
        let top = "modules: { m: m, probes: probes }\nlimits: { memory: 1GiB, time: 1m }";
        server
            .api
            .submit(&format!(
                "name: {name}\n{top}\nsteps: [source: {{ type: sequence }}, {step}, sink: {{ type: print }}]"
            ))
            .is(201);
    }
    let hog = server.wait_for("hog", "its end", |job| job["state"] == "failed");
    assert!(hog["error"].as_str().unwrap().contains("more than 300MiB of memory"), "{hog:#}");
    server.wait_for("flood", "a flood", |job| job["records"].as_u64() > Some(50_000));
    assert!((100_000..1_100_000).contains(&server.api.log("flood").len()));
    assert_exact(&server.output());
    for name in ["loop", "flood"] {
        server.api.send("DELETE", &format!("/v1/jobs/{name}"), "").is(204);
    }
    assert!(server.children().is_empty());
}

#[test]
fn fifty_jobs_run_at_once() {
    let mut server = Server::with_editions(1);
    let names = Vec::from_iter((0..50).map(|number| format!("job-{number}")));
    names.iter().for_each(|name| drop(server.api.submit(&small_job(name)).is(201)));
    for name in &names {
        server.wait_for(name, "records", |job| {
            job["state"] == "running" && job["steps"][3]["records_out"].as_u64() > Some(0)
        });
    }
    assert_eq!(server.children().len(), 50);
}

#[test]
fn five_hundred_submits_and_cancels_leave_nothing_behind() {
    let mut server = Server::with_editions(1);
    let (process, data) = (format!("/proc/{}", server.running.child.id()), server.folder.path("data"));
    let count = |name: &str| fs::read_dir(format!("{process}/{name}")).unwrap().count();
    // sled starts threads and files as it sees fit.
    let is_own =
        |thread: &fs::DirEntry| !fs::read_to_string(thread.path().join("comm")).unwrap_or_default().starts_with("sled");
    let threads = || fs::read_dir(format!("{process}/task")).unwrap().flatten().filter(is_own).count();
    let files = || {
        crate::probes::sorted(
            files_under(&data).into_iter().filter(|path| !path.starts_with(data.join("catalog"))).collect(),
        )
    };
    let kibibytes = || -> u64 {
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    let files_before = files();
    let mut churn = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            let name = format!("job-{number}");
            let job = serde_json::json!({ "job": small_job(&name), "vars": { "UNUSED": "value" } });
            server.api.submit(&job.to_string()).is(201);
            if number % 25 == 0 {
                server.wait_for(&name, "its start", |job| job["state"] == "running");
            }
            server.api.send("DELETE", &format!("/v1/jobs/{name}"), "").is(204);
        }
        // Those are the thread that takes requests, and two that wait for a signal.
        server.running.wait_for("its threads to end", |_| (threads() == 3).then_some(()));
        (count("fd"), kibibytes())
    };
    let ((descriptors, memory), after) = (churn(0..100), churn(100..500));
    assert!(after.0 <= descriptors && after.1 < memory + 8000, "{descriptors} files and {memory} KiB became {after:?}");
    assert_eq!((files(), server.children()), (files_before, Vec::new()));
    let catalog: u64 = files_under(&data.join("catalog")).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(catalog < 8 << 20, "the catalog has {catalog} bytes");
}
