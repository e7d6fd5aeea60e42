//! The job on the manual's page about Kafka.

use serde_json::json;

use super::broker::Broker;
use crate::support::{Folder, rows};

/// Runs it on two orders of one minute and one of a later minute, under topics of the test's own.
pub fn run(job: &str) {
    let [orders, totals] = ["orders", "totals"].map(|stem| Broker::shared().topic(stem, 1));
    let order = |(amount, timestamp)| json!({ "value": json!({ "user": "a", "amount": amount }).to_string(), "timestamp": timestamp });
    orders.send([(5, 1_000), (7, 2_000), (1, 70_000)].map(order));
    let job = job.replace("[orders]", &orders.name).replace("topic: totals", &format!("topic: {totals}"));
    let folder = Folder::new().with("job.yaml", job);
    folder.life().var("BROKERS", orders.broker.address()).stop_after(3).run().succeeds();
    assert_eq!(rows(totals.records(), &["user", "total"]), ["a 12"]);
}
