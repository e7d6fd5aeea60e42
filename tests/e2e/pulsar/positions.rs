//! Where the source starts, what it acknowledges, and what it does when the broker has deleted messages.

use rustix::process::Signal;
use serde_json::json;

use super::cluster::Cluster;
use crate::kafka::jobs::{BRISK, assert_same, next_values, values};
use crate::lives::{SELDOM, STATE};
use crate::support::Weir;

#[track_caller]
fn printed(call: Weir) -> Vec<i64> {
    values(call.run().succeeds().records())
}

#[test]
fn each_start_is_where_it_says_and_the_subscription_holds_what_follows() {
    let topic = Cluster::shared().topic("starts", 0);
    topic.ask("subscribe", json!({ "subscription": "retaining" }));
    topic.send(1..=3, 3);
    topic.tell("skip");
    topic.send(4..=5, 0);
    assert_eq!(printed(topic.printing("end: latest").life()), [4, 5]);
    assert_eq!(topic.backlog(), 0);
    assert_eq!(printed(topic.printing("end: latest, start: subscription").life()), [0; 0]);

    let earliest = topic.printing("start: earliest");
    earliest.edit(BRISK, SELDOM);
    let mut running = earliest.life().spawn();
    assert_eq!(next_values(&mut running, 5), [1, 2, 3, 4, 5]);
    assert_eq!(topic.backlog(), 3, "the subscription has gone back");
    drop(running);

    let latest = topic.printing("start: latest");
    let mut running = latest.life().spawn();
    running.wait_for_manifests(&latest, 2);
    topic.send(6..=6, 0);
    assert_eq!(next_values(&mut running, 1), [6]);
    running.interrupt();

    let new = topic.printing("end: latest");
    new.edit("subscription: job", "subscription: new");
    new.weir(["check", "--connect", "job.yaml"]).run().succeeds();
    assert_eq!(topic.ask("backlog", json!({ "subscription": "new" })), json!(null), "a check leaves no subscription");
    assert_eq!(printed(new.life()), [1, 2, 3, 4, 5, 6]);
    assert_eq!(topic.ask("backlog", json!({ "subscription": "new" })), 0);
}

#[test]
fn messages_are_acknowledged_after_their_checkpoint_and_kept_until_then() {
    let topic = Cluster::shared().topic("acknowledged", 0);
    topic.tell("unsubscribe");
    let folder = topic.printing("");
    folder.edit(BRISK, SELDOM);
    let mut running = folder.life().spawn();
    running.wait_for("the subscription", |_| topic.tell("backlog").as_i64());
    topic.send(1..=4, 2);
    assert_eq!(next_values(&mut running, 4), [1, 2, 3, 4]);
    topic.tell("unload");
    topic.send(5..=5, 0);
    assert_eq!(next_values(&mut running, 1), [5]);
    assert_eq!((topic.tell("trim"), topic.backlog()), (json!(2), 3));
    drop(running);

    folder.life().stop_after(5).dies_at("barrier-passed", 1);
    assert_eq!(topic.backlog(), 3);
    assert_eq!(printed(folder.life().stop_after(3)), [1, 2, 3]);
    assert_eq!(topic.backlog(), 2, "only whole batches are acknowledged");
    assert_eq!(printed(folder.life().stop_after(2)), [4, 5]);
    assert_eq!(topic.backlog(), 0);
}

#[test]
fn the_deletion_of_what_has_been_read_is_no_fault_but_a_savepoint_from_before_is_refused() {
    let topic = Cluster::shared().topic("emptied", 0);
    let folder = topic.printing("");
    let save = |name| folder.weir(["savepoint", "create", STATE, name]).run().succeeds();
    topic.send(1..=4, 2);
    assert_eq!(printed(folder.life().stop_after(2)), [1, 2]);
    save("early");
    assert_eq!(printed(folder.life().stop_after(2)), [3, 4]);
    save("caught-up");
    topic.empty();
    topic.send(5..=5, 0);
    let mut running = folder.life().spawn();
    assert_eq!(next_values(&mut running, 1), [5]);
    running.wait_for("the acknowledgement", |_| (topic.backlog() == 0).then_some(()));
    topic.empty();
    topic.send(6..=6, 0);
    assert_eq!(next_values(&mut running, 1), [6]);
    running.interrupt();
    topic.empty();

    for (savepoint, why) in [("early", "before they were read"), ("caught-up", "can no longer be told")] {
        let refused = folder.life().arg("--from-savepoint").arg(savepoint).run();
        refused.exits(1, &["no longer has position", why, "--input-unchanged in"]);
    }
}

#[test]
fn messages_that_were_deleted_unread_fail_the_job_until_the_user_lets_it_go_on() {
    let topic = Cluster::shared().topic("lost", 0);
    let folder = topic.printing("");
    topic.send(1..=2, 0);
    assert_eq!(printed(folder.life().stop_after(2)), [1, 2]);
    topic.send(3..=4, 0);
    topic.tell("skip");
    topic.empty();
    topic.send(5..=5, 0);
    topic.tell("skip");
    topic.send(6..=6, 0);
    folder.life().run().exits(1, &["no longer has position", "later messages have been acknowledged"]);
    topic.ask("subscribe", json!({ "subscription": "retaining" }));
    topic.tell("unsubscribe");
    folder.life().run().exits(1, &["no longer has position", "its subscription has been deleted"]);
    assert_eq!(printed(folder.life().arg("--input-unchanged=in").stop_after(2)), [5, 6]);
}

#[test]
fn the_eviction_of_a_whole_ledger_is_noticed_by_a_job_that_lags_in_it_and_not_by_one_that_had_just_read_it() {
    let topic = Cluster::shared().topic("evicted", 0);
    let [lagging, punctual] = [(); 2].map(|()| topic.printing(""));
    topic.send(1..=3, 0);
    topic.tell("unload");
    topic.send(4..=5, 0);
    assert_eq!(printed(lagging.life().stop_after(1)), [1]);
    assert_eq!(printed(punctual.life().stop_after(2)), [2, 3]);
    topic.trim();
    lagging.life().run().exits(1, &["no longer has position", "before they were read"]);
    assert_eq!(printed(punctual.life().stop_after(2)), [4, 5]);
}

#[test]
fn a_running_job_fails_when_messages_are_deleted_before_it_gets_to_them() {
    let topic = Cluster::shared().topic("overtaken", 0);
    let folder = topic.printing("");
    folder.edit(BRISK, &format!("{SELDOM}\nrestart: false"));
    topic.send(1..=1, 0);
    let mut running = folder.life().spawn();
    assert_eq!(next_values(&mut running, 1), [1]);
    running.signal(Signal::STOP);
    topic.tell("unload");
    topic.send(2..=2, 0);
    topic.tell("skip");
    topic.empty();
    topic.send(3..=3, 0);
    topic.tell("skip");
    running.signal(Signal::CONT);
    assert_eq!(running.finish().exits(1, &["no longer has position", "--input-unchanged in"]).values(), [0; 0]);
}

#[test]
fn messages_that_are_still_stored_are_read_when_the_broker_moves_the_consumer_past_them() {
    // The broker sends no more than it has permits for, which run out after 100 of these batches.
    for skipped in [230, 1000] {
        let topic = Cluster::shared().topic("outrun", 0);
        let folder = topic.printing("");
        topic.send(1..=1, 0);
        let mut running = folder.life().spawn();
        assert_eq!(next_values(&mut running, 1), [1]);
        running.signal(Signal::STOP);
        topic.send(2..=250_001, 1000);
        topic.ask("outrun", json!({ "entries": skipped }));
        running.signal(Signal::CONT);
        assert_same(&next_values(&mut running, 250_000), &Vec::from_iter(2..=250_001), "the values");
    }
}
