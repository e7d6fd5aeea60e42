//! The job on the manual's page about Pulsar.

use serde_json::json;

use super::cluster::Cluster;
use crate::support::{Folder, rows};

/// Runs it on two orders, under topics of the test's own.
pub fn run(job: &str) {
    let cluster = Cluster::shared();
    let [orders, totals] = ["orders", "totals"].map(|stem| cluster.topic(stem, 0));
    orders
        .ask("send", json!({ "values": ([5, 7].map(|amount| json!({ "user": "a", "amount": amount }).to_string())) }));
    let job = job.replace("[orders]", &orders.name).replace("topic: totals", &format!("topic: {}", totals.name));
    let folder = Folder::new().with("job.yaml", job);
    let run = folder.life().var("PULSAR_URL", cluster.url()).var("PULSAR_TOKEN", cluster.token("weir"));
    run.stop_after(2).run().succeeds();
    assert_eq!(rows(totals.records(), &["user", "total"]), ["a 12", "a 5"]);
}
