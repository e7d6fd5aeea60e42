//! TLS, logins and rights, and what a user is told when one of them, an address or a topic is wrong.

use std::time::{Duration, Instant};

use serde_json::json;

use super::broker::{Broker, PASSWORD, Topic, closed_address, unique};
use super::jobs::{NUMBERS, job, numbered, values};
use crate::real_data::data;
use crate::support::{Folder, listen};

/// This only tells a prompt answer from a client that goes on trying, even on a busy machine.
const PROMPT: Duration = Duration::from_secs(30);

/// The properties for a user of [`Broker::add_user`].
pub fn login(user: &str) -> String {
    sasl("SASL_PLAINTEXT", "SCRAM-SHA-256", user, PASSWORD)
}

fn sasl(protocol: &str, mechanism: &str, user: &str, password: &str) -> String {
    format!(
        "security.protocol: {protocol}, sasl.mechanism: {mechanism}, sasl.username: {user}, sasl.password: {password}"
    )
}

/// Those that docs/kafka.md lists for a sink that delivers exactly once.
pub fn sink_rights<'a>(topic: &'a str, progress: &'a str) -> Vec<[&'a str; 3]> {
    vec![
        ["topic", topic, "write"],
        ["topic", progress, "read"],
        ["topic", progress, "write"],
        ["topic", progress, "create"],
        ["transactional_id", "weir-*", "write"],
    ]
}

/// The keys that a source and a sink share.
fn client(address: &str, properties: &str) -> String {
    format!("type: kafka, brokers: '{address}', properties: {{ {properties} }}")
}

fn with_certificates(steps: [&str; 2]) -> Folder {
    let certificate = |name: &str| std::fs::read(data(&format!("kafka-certificates/{name}"))).unwrap();
    job("", &steps).with("broker.pem", certificate("broker.pem")).with("stranger.pem", certificate("stranger.pem"))
}

fn reader(client: &str, topic: &str, options: &str) -> Folder {
    let source = format!("source: {{ {client}, topics: {topic}, end: latest, {NUMBERS}, {options} }}");
    with_certificates([&source, "sink: { type: print }"])
}

fn writer(client: &str, topic: &str, options: &str) -> Folder {
    with_certificates([
        "source: { type: collection, records: [1, 2] }",
        &format!("sink: {{ {client}, topic: {topic}, {options} }}"),
    ])
}

/// Checks and runs a writer, and then a reader of the same topic.
#[track_caller]
fn assert_work(topic: &Topic, writer: &Folder, reader: &Folder) {
    for folder in [writer, reader] {
        folder.weir(["check", "--connect", "job.yaml"]).run().succeeds();
    }
    writer.life().run().succeeds();
    assert_eq!(values(topic.records()), [1, 2]);
    assert_eq!(values(reader.life().run().succeeds().records()), [1, 2]);
}

/// Checks and runs all of the jobs at once. Each must give one plain error, which holds its texts.
#[track_caller]
fn assert_plain_errors(cases: &[(Folder, Vec<&str>)]) {
    let start = Instant::now();
    let calls = |folder: &Folder| [folder.weir(["check", "--connect", "job.yaml"]).spawn(), folder.life().spawn()];
    let running = Vec::from_iter(cases.iter().map(|(folder, _)| calls(folder)));
    for (calls, (folder, texts)) in running.into_iter().zip(cases) {
        for (verb, failed) in ["check", "run"].into_iter().zip(calls.map(|call| call.finish())) {
            println!("{verb} {}{}", std::fs::read_to_string(folder.path("job.yaml")).unwrap(), failed.stderr);
            let status = if failed.stderr.contains("cannot reach") { 1 } else { 2 };
            let failed = failed.exits(status, texts);
            assert_eq!(failed.stderr.lines().filter(|line| line.starts_with("error")).count(), 1);
            for raw in ["rdkafka", "thrd:", "%3|", "Local: ", "Broker: ", "in state ", "routines:", "sesame"] {
                assert!(!failed.stderr.contains(raw) && !failed.stdout.contains(raw), "it shows {raw:?}");
            }
        }
    }
    assert!(start.elapsed() < PROMPT, "it took {:?}", start.elapsed());
}

#[test]
fn tls_and_each_way_to_log_in_work() {
    let (broker, trust) = (Broker::shared(), "ssl.ca.location: broker.pem");
    // SCRAM escapes these signs in a name, and other servers would read the ligature as two letters.
    let (user, password) = (unique("a=b,c"), "ﬁne, ça=va");
    let rights = [["topic", "guarded*", "all"], ["topic", "weir-*", "all"], ["transactional_id", "weir-*", "write"]];
    broker.ask(json!({ "do": "user", "user": user, "password": password, "rights": rights }));
    for (protocol, properties) in [
        ("SASL_PLAINTEXT", sasl("sasl_plaintext", "SCRAM-SHA-256", &format!("'{user}'"), &format!("'{password}'"))),
        ("SSL", format!("security.protocol: SSL, {trust}")),
        ("SASL_PLAINTEXT", sasl("SASL_PLAINTEXT", "PLAIN", "weir", PASSWORD)),
        ("SASL_SSL", format!("{}, {trust}", sasl("SASL_SSL", "SCRAM-SHA-512", "weir", PASSWORD))),
    ] {
        let (topic, client) = (broker.topic("guarded", 1), client(&broker.address_for(protocol), &properties));
        assert_work(&topic, &writer(&client, &topic.name, ""), &reader(&client, &topic.name, ""));
    }
}

#[test]
fn a_password_from_a_variable_is_in_no_file_of_the_job() {
    let topic = Broker::shared().topic("secret", 1);
    let client =
        client(&topic.broker.address_for("SASL_PLAINTEXT"), &sasl("SASL_PLAINTEXT", "PLAIN", "weir", "'${SECRET}'"));
    let folder = writer(&client, &topic.name, "");
    folder.life().env("SECRET", PASSWORD).dies_at("service-written", 1);
    let files = folder.contents(".weir");
    assert!(!files.is_empty() && files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains(PASSWORD)));
    folder.life().env("SECRET", PASSWORD).run().succeeds();
    assert_eq!(values(topic.records()), [1, 2]);
}

fn client_with(rights: &[[&str; 3]]) -> String {
    client(&Broker::shared().address_for("SASL_PLAINTEXT"), &login(&Broker::shared().add_user(rights)))
}

#[test]
fn the_documented_rights_are_enough() {
    let (broker, group) = (Broker::shared(), unique("group"));
    let (topic, progress) = (broker.topic("permitted", 1), unique("progress"));
    let exact =
        writer(&client_with(&sink_rights(&topic.name, &progress)), &topic.name, &format!("progress_topic: {progress}"));
    exact.weir(["check", "--connect", "job.yaml"]).run().succeeds();
    assert!(!broker.has_topic(&progress), "a check has made it");
    let in_group = client_with(&[["topic", &topic.name, "read"], ["group", &group, "read"]]);
    assert_work(&topic, &exact, &reader(&in_group, &topic.name, &format!("group: {group}")));
    assert_eq!(broker.ask(json!({ "do": "committed", "group": group })).as_object().unwrap().len(), 1);

    // Now the progress topic is there.
    let topic = broker.topic("permitted", 1);
    let mut rights = sink_rights(&topic.name, &progress);
    rights.retain(|right| right[2] != "create");
    let exact = writer(&client_with(&rights), &topic.name, &format!("progress_topic: {progress}"));
    assert_work(&topic, &exact, &reader(&client_with(&[["topic", &topic.name, "read"]]), &topic.name, ""));

    let topic = broker.topic("permitted", 1);
    writer(&client_with(&[["topic", &topic.name, "write"]]), &topic.name, "delivery: at_least_once")
        .life()
        .run()
        .succeeds();
    assert_eq!(values(topic.records()), [1, 2]);
}

#[test]
fn a_missing_right_is_named() {
    let (broker, group) = (Broker::shared(), unique("group"));
    let (topic, progress, unmade) = (broker.topic("forbidden", 1), broker.topic("progress", 1), unique("progress"));
    progress.ask("configure", json!({ "config": { "cleanup.policy": "compact" } }));
    topic.send(numbered(0, 1..=1));
    let lacking = |progress: &str, right: [&str; 3]| {
        let mut rights = sink_rights(&topic.name, progress);
        rights.retain(|other| *other != right);
        writer(&client_with(&rights), &topic.name, &format!("progress_topic: {progress}"))
    };
    let reading = |right: [&str; 3]| reader(&client_with(&[right]), &topic.name, &format!("group: {group}"));
    assert_plain_errors(&[
        (reading(["group", &group, "read"]), vec![&topic.name, "right"]),
        (reading(["topic", &topic.name, "read"]), vec![&group, "right"]),
        (lacking(&progress.name, ["topic", &topic.name, "write"]), vec![&topic.name, "right"]),
        (lacking(&progress.name, ["topic", &progress.name, "read"]), vec![&progress.name, "right"]),
        (lacking(&progress.name, ["topic", &progress.name, "write"]), vec![&progress.name, "right"]),
        (lacking(&unmade, ["topic", &unmade, "create"]), vec![&unmade, "right"]),
        (lacking(&progress.name, ["transactional_id", "weir-*", "write"]), vec!["weir-", "right"]),
    ]);
    assert_eq!(values(topic.records()), [1]);
}

#[test]
fn a_wrong_address_password_authority_protocol_or_topic_gives_one_plain_error() {
    let (broker, missing) = (Broker::shared(), unique("missing"));
    let topic = broker.topic("unreached", 1);
    let ((_listener, silent), closed) = (listen(), closed_address());
    let [plain, tls, logins] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT"].map(|protocol| broker.address_for(protocol));
    let wrong_password = |mechanism: &str| sasl("SASL_PLAINTEXT", mechanism, "weir", "shut-sesame");
    let mistakes = [
        (client(&closed, ""), &topic.name, vec![closed.as_str()]),
        (client(&silent, ""), &topic.name, vec![&silent]),
        (client(&logins, &wrong_password("PLAIN")), &topic.name, vec!["password"]),
        (client(&logins, &wrong_password("SCRAM-SHA-512")), &topic.name, vec!["password"]),
        (client(&tls, "security.protocol: SSL, ssl.ca.location: stranger.pem"), &topic.name, vec!["ssl.ca.location"]),
        (client(&tls, ""), &topic.name, vec!["security.protocol"]),
        (client(&logins, ""), &topic.name, vec!["security.protocol"]),
        (client(&plain, "security.protocol: SSL"), &topic.name, vec!["security.protocol"]),
        (client(&plain, ""), &missing, vec![&missing]),
    ];
    let both = |(client, topic, texts): (String, &String, Vec<_>)| {
        [(reader(&client, topic, ""), texts.clone()), (writer(&client, topic, ""), texts)]
    };
    assert_plain_errors(&Vec::from_iter(mistakes.into_iter().flat_map(both)));
    // The broker would have made it for any client that let it.
    assert!(!broker.has_topic(&missing));
}
