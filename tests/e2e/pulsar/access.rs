//! Tokens, TLS, and addresses or topics that are wrong.

use serde_json::json;

use super::cluster::Cluster;
use crate::kafka::broker::closed_address;
use crate::kafka::jobs::{NUMBERS, job, job_text, values};
use crate::real_data::data;
use crate::server::harness::Server;
use crate::support::Folder;

/// A job that reads a topic, and one that writes it.
fn both(access: &str, topic: &str) -> [Folder; 2] {
    let source =
        format!("source: {{ type: pulsar, {access}, topics: {topic}, subscription: job, format: text, end: latest }}");
    let sink = format!("sink: {{ type: pulsar, {access}, topic: {topic} }}");
    [job("", &[&source, "sink: { type: print }"]), job("", &["source: { type: collection, records: [1] }", &sink])]
}

/// A run and a check each give this one error, which does not show the token.
#[track_caller]
fn assert_refused(folder: &Folder, token: &str, status: i32, words: &str) {
    for call in [folder.life(), folder.weir(["check", "--connect", "job.yaml"])] {
        let stderr = call.var("TOKEN", token).run().exits(status, &[words, "help: "]).stderr;
        assert_eq!(stderr.matches("error: ").count(), 1, "{stderr}");
        assert!(!stderr.contains("Exception") && (token.is_empty() || !stderr.contains(token)), "{stderr}");
    }
}

#[test]
fn a_wrong_token_or_a_missing_right_gives_one_plain_message() {
    let cluster = Cluster::shared();
    let topic = cluster.topic("guarded", 1);
    let [reading, writing] = both(&format!("url: '{}', token: '${{TOKEN}}'", cluster.url()), &topic.name);
    let (reader, writer) = (cluster.token("reader"), cluster.token("writer"));
    let forged = format!("{}.{}", reader.rsplit_once('.').unwrap().0, writer.rsplit_once('.').unwrap().1);
    for folder in [&reading, &writing] {
        assert_refused(folder, &forged, 2, "has refused the token");
        assert_refused(folder, "", 2, "needs a token");
    }
    assert_refused(&reading, "not-a-token", 2, "has refused the token");
    assert_refused(&reading, &cluster.token("stranger"), 2, "does not allow this role to use topic");
    assert_refused(&reading, &writer, 2, "does not allow this role to read topic");
    assert_refused(&writing, &reader, 2, "does not allow this role to write to topic");

    writing.life().var("TOKEN", writer).run().succeeds();
    assert_eq!(reading.life().var("TOKEN", reader).run().succeeds().records(), [json!({ "line": r#"{"value":1}"# })]);
    assert_eq!(topic.partition(0).backlog(), 0);
}

#[test]
fn a_wrong_address_or_topic_gives_one_plain_message_and_makes_no_topic() {
    let cluster = Cluster::shared();
    let (token, port) = (cluster.token("weir"), cluster.port);
    let cases = [
        (cluster.url(), "misspelt", 2, "cannot use topic `misspelt`: it does not exist"),
        (cluster.url(), "no/such/misspelt", 2, "topic `no/such/misspelt`"),
        (format!("pulsar://{}", closed_address()), "a", 1, "the connection was refused"),
        (format!("pulsar://127.0.0.1:{}", port + 1), "a", 1, "cannot reach Pulsar"),
        (format!("pulsar://127.0.0.1:{}", port + 2), "a", 1, "is not Pulsar's binary protocol"),
        (format!("pulsar+ssl://127.0.0.1:{port}"), "a", 1, "cannot reach Pulsar"),
        (format!("http://127.0.0.1:{}", port + 2), "a", 2, "is not the URL of a Pulsar broker"),
    ];
    for (url, topic, status, words) in cases {
        for folder in both(&format!("url: '{url}', token: '${{TOKEN}}'"), topic) {
            assert_refused(&folder, &token, status, words);
        }
    }
    assert!(!cluster.ask(json!({ "do": "topics" })).to_string().contains("misspelt"));
}

#[test]
fn a_servers_job_copies_a_topic_and_shows_no_token() {
    let (cluster, mut server) = (Cluster::shared(), Server::new(&[]));
    let ([from, to], token) = (["from", "to"].map(|stem| cluster.topic(stem, 2)), cluster.token("weir"));
    from.send(1..=100, 10);
    let text = job_text("parallelism: 2", &[&from.source(&format!("{NUMBERS}, end: latest")), &to.sink("")]);
    let folder = Folder::new().with("job.yaml", text.replace(&token, "'${TOKEN}'"));
    server.command("job submit").arg(folder.path("job.yaml")).env("TOKEN", &token).run().succeeds();
    let shown = server.wait_for_state("finished").to_string() + &server.api.log("job");
    assert!(!shown.contains(&token), "{shown}");
    assert_eq!(values(to.records()), Vec::from_iter(1..=100));
}

#[test]
fn tls_trusts_only_the_authority_that_is_named() {
    let cluster = Cluster::shared();
    let (topic, token) = (cluster.topic("private", 2), cluster.token("weir"));
    let trusting = |name: &str| {
        let ca = data(&format!("kafka-certificates/{name}.pem"));
        // The first address is one that is down.
        let url = format!("pulsar+ssl://{},127.0.0.1:{}", closed_address(), cluster.port + 1);
        both(&format!("url: '{url}', token: '${{TOKEN}}', ca: '{}'", ca.display()), &topic.name)
    };
    assert_refused(&trusting("stranger")[0], &token, 2, "has a certificate that cannot be verified");
    let [reading, writing] = trusting("broker");
    writing.life().var("TOKEN", &token).run().succeeds();
    assert_eq!(values(topic.records()), [1]);
    assert_eq!(reading.life().var("TOKEN", &token).run().succeeds().records().len(), 1);
}
