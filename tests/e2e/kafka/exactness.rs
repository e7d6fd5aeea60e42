//! Whatever befalls the job of [`Pipeline`], Kafka and both databases get each result once.
//!
//! `WEIR_TEST_KILLS` sets the number of kills, and `WEIR_TEST_SEED` the seed of the input and the moments.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::broker::Broker;
use super::jobs::BRISK;
use super::pipeline::{KEYS, Pipeline};
use crate::crashes::setting;
use crate::lives::{SELDOM, STATE};
use crate::server::harness::Server;
use crate::sql::database::{Database, Kind};
use crate::support::Folder;

#[test]
fn kills_at_random_moments_and_rescales_lose_and_repeat_nothing() {
    let mut pipeline = Pipeline::shared(3);
    let (folder, mut parallelism) = (pipeline.job(BRISK), 0);
    for _ in 0..setting("WEIR_TEST_KILLS", 8) {
        parallelism = (parallelism + pipeline.random.usize(..3)) % 4 + 1;
        let mut running = folder.life().parallelism(parallelism).spawn();
        // Otherwise the kill comes while it starts, or publishes what the last life left.
        if pipeline.random.u8(..3) > 0 {
            pipeline.feed_until_published(&mut running);
        }
        let moment = Instant::now() + Duration::from_millis(pipeline.random.u64(..250));
        pipeline.feed_until(&mut running, "the moment to kill", |_, _| Instant::now() > moment);
        running.child.kill().unwrap();
        let run = running.finish();
        assert_eq!(run.status, None, "{}", run.stderr);
    }
    pipeline.assert_ends_exact(folder.life().spawn());
}

#[test]
fn a_death_just_before_or_after_a_commit_loses_and_repeats_nothing() {
    let mut pipeline = Pipeline::shared(3);
    let folder = pipeline.job(BRISK);
    // The three sinks share the count. The low ones fall within a recovery.
    for (life, nth) in [5, 1, 2, 9].into_iter().enumerate() {
        for point in ["service-written", "service-committed"] {
            pipeline.feed_until_death(folder.life().parallelism(life % 3 + 1), point, nth);
        }
    }
    pipeline.assert_ends_exact(folder.life().spawn());
}

#[test]
fn a_restart_of_the_broker_or_a_database_loses_and_repeats_nothing() {
    let broker = Broker::spare();
    let mut pipeline = Pipeline::on(&broker, Kind::BOTH.map(Database::alone), 3);
    let folder = pipeline.job(BRISK);
    folder.edit("event_time", "group: restarted, event_time");
    let mut running = folder.life().parallelism(2).spawn();
    for at in 0..2 {
        pipeline.feed_until_published(&mut running);
        pipeline.databases[at].kill();
        pipeline.feed_until_published(&mut running);
        pipeline.databases[at].restart();
    }
    pipeline.feed_until(&mut running, "a transaction", |pipeline, _| pipeline.output.has_open_transaction());
    broker.kill();
    broker.revive();
    pipeline.feed_until_published(&mut running);
    pipeline.assert_ends_exact(running);
}

#[test]
fn a_transaction_that_times_out_while_the_job_is_down_loses_nothing() {
    let mut pipeline = Pipeline::shared(2);
    let folder = pipeline.job(BRISK);
    folder.edit("key: earliest", "key: earliest, properties: { transaction.timeout.ms: 2000 }");
    let mut running = folder.life().spawn();
    pipeline.freeze_in_transaction(&mut running);
    drop(running);
    pipeline.output.settle();
    pipeline.assert_ends_exact(folder.life().parallelism(3).spawn());
}

#[test]
fn a_process_that_wakes_after_it_was_replaced_publishes_nothing_twice() {
    let mut pipeline = Pipeline::shared(3);
    let folder = pipeline.job("checkpoint: { interval: 30ms, url: shared }");
    let life = |name: &str| folder.life().arg("--state-dir").arg(name);
    let mut old = life("0").spawn();
    for round in 1..=setting("WEIR_TEST_KILLS", 8) / 3 {
        pipeline.freeze_in_transaction(&mut old);
        let mut new = life(&round.to_string()).parallelism(round % 3 + 1).spawn();
        new.wait_for("the takeover", |new| new.stderr().contains("resuming").then_some(()));
        // In every other round it wakes before its successor has got anywhere.
        if round % 2 == 1 {
            pipeline.feed_until_published(&mut new);
        }
        old.signal(Signal::CONT);
        old.finish().exits(1, &["another process has taken over this job"]);
        old = new;
    }
    pipeline.assert_ends_exact(old);
}

#[test]
fn a_swap_that_holds_and_one_that_is_rolled_back_lose_and_repeat_nothing() {
    let (mut pipeline, mut server) = (Pipeline::shared(3), Server::with_editions(2));
    let tag = format!("id: tag, map: {{ function: m.tag, keep: true, config: {{ keys: {KEYS} }} }}");
    let settings = format!("{BRISK}\nparallelism: 2\nmodules: {{ m: m@1 }}");
    server.api.submit(&pipeline.text(&settings, &["id: weak, filter: m.fragile", &tag])).is(201);
    let wait_for_results = |server: &mut Server, count: i64| {
        let results = |job: &serde_json::Value| job["steps"].as_array()?.last()?["records_in"].as_i64();
        server.wait_for("job", "results", |job| results(job) >= Some(count));
    };
    pipeline.feed(1000);
    wait_for_results(&mut server, 8 * KEYS);
    pipeline.feed(500);
    assert_eq!(server.api.swap_to(2).is(200)["in_place"], true);
    pipeline.feed(500);

    // This code groups the events wrongly, and fails on the one with the value 3000.
    let swap = json!({ "modules": { "m": "m@1" }, "config": { "tag": { "keys": 1000 } }, "trial": "1m" });
    let api = server.api.clone();
    let trial = std::thread::spawn(move || api.post("swap", swap));
    let cuts = |server: &Server| server.api.get("/v1/jobs/job/savepoints").as_array().unwrap().len();
    while cuts(&server) < 2 {
        assert!(!trial.is_finished(), "{:?}", trial.join());
    }
    pipeline.feed(900);
    wait_for_results(&mut server, 40 * KEYS);
    pipeline.feed(900);
    trial.join().unwrap().refuses(409, &["poisoned"]);

    let expected = pipeline.close();
    pipeline.wait_for(&mut server.running, expected.len());
    server.api.post("stop", json!({})).is(200);
    assert_eq!(server.api.history(), ["submitted", "swapped", "rolled_back", "stopped"]);
    pipeline.assert_published(&expected);
}

#[test]
fn two_jobs_of_one_name_neither_skip_nor_fence_each_other() {
    let mut pipeline = Pipeline::shared(2);
    let folders = [(); 2].map(|()| pipeline.job(&format!("{BRISK}\nrestart: false")));
    folders.iter().for_each(|folder| folder.edit("event_time", "group: twins, start: earliest, event_time"));
    let mut first = folders[0].life().spawn();
    pipeline.feed_until_published(&mut first);
    pipeline.feed_until_death(folders[1].life(), "service-written", 4);
    let mut second = folders[1].life().spawn();
    pipeline.feed_until_published(&mut second);

    let expected = [pipeline.close(), pipeline.close()].concat();
    pipeline.wait_for(&mut second, expected.len());
    for stderr in [first.interrupt().stderr, second.interrupt().stderr] {
        assert!(!stderr.contains("is waiting"), "{stderr}");
    }
    pipeline.assert_published(&expected);
}

/// A job that has read a part of its input, and died with the results in its checkpoint and in open transactions.
fn died_publishing() -> (Pipeline<'static>, Folder, Vec<String>) {
    let mut pipeline = Pipeline::shared(1);
    let folder = pipeline.job(SELDOM);
    folder.edit("event_time", "end: latest, event_time");
    pipeline.feed(1000);
    folder.life().parallelism(3).stop_after(450).dies_at("service-written", 2);
    let staged = pipeline.due_after(450);
    (pipeline, folder, staged)
}

#[test]
fn a_fresh_start_publishes_what_the_old_run_left_and_then_all_of_its_own() {
    let (pipeline, folder, staged) = died_publishing();
    folder.life().arg("--fresh").dies_at("service-committed", 1);
    folder.life().run().succeeds();
    pipeline.assert_published(&[staged, pipeline.model(i64::MAX)].concat());
}

#[test]
fn what_a_savepoint_has_yet_to_publish_is_published_once_by_all_who_start_from_it() {
    let (pipeline, folder, staged) = died_publishing();
    folder.weir(["savepoint", "create", STATE, "saved"]).run().succeeds();
    let all = pipeline.model(i64::MAX);
    let later = Vec::from_iter(all.iter().filter(|result| !staged.contains(result)).cloned());
    folder.life().arg("--from-savepoint=saved").arg("--state-dir=copy").run().succeeds();
    pipeline.assert_published(&all);
    // The first run is a job of its own now, and so is one that goes back to the savepoint.
    folder.life().run().exits(0, &["resuming"]);
    folder.life().arg("--from-savepoint=saved").run().succeeds();
    pipeline.assert_published(&[all, later.clone(), later].concat());
}
