//! Avro through a real broker, with Confluent's Python client at the other end.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::kafka::broker::{Broker, Topic};
use crate::limits::CAPPED;
use crate::real_data::data;
use crate::support::{Folder, Weir, json, repo};

/// tests/services/avro/peer.py, with its registry. It ends when its input closes, so with this process.
struct Peer {
    child: Child,
    answers: BufReader<ChildStdout>,
    urls: Value,
}

impl Peer {
    /// One test has it at a time, since one of them takes the registry down.
    fn take() -> MutexGuard<'static, Self> {
        static SHARED: LazyLock<Mutex<Peer>> = LazyLock::new(|| {
            let mut python = Command::new(data("venv/bin/python"));
            python.arg("-B").arg(repo("tests/services/avro/peer.py")).arg(Broker::shared().address());
            python.arg(data("kafka-certificates/broker.p12")).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = python.spawn().unwrap();
            let mut peer = Peer { answers: BufReader::new(child.stdout.take().unwrap()), child, urls: Value::Null };
            peer.urls = peer.answer();
            Mutex::new(peer)
        });
        let mut peer = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        peer.ask(json!({ "do": "outage", "on": false }));
        peer
    }

    fn answer(&mut self) -> Value {
        json(&(&mut self.answers).lines().next().expect("the Python client has ended; see its stderr").unwrap())
    }

    fn ask(&mut self, request: Value) -> Value {
        self.child.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        self.answer()
    }

    fn send(&mut self, topic: &Topic<'_>, schema: &Value, records: Value) {
        self.ask(json!({ "do": "send", "topic": topic.name, "schema": schema, "records": records }));
    }

    /// A call on a job of these steps, in which `AVRO` stands for the broker, the format and the plain registry.
    fn weir(&self, folder: &Folder, verb: &str, steps: &str) -> Weir {
        let (brokers, registry) = (Broker::shared().address(), &self.urls["http"]);
        let avro = format!("type: kafka, brokers: '{brokers}', format: avro, registry: {registry}");
        folder.write("job.yaml", format!("steps:\n{}", steps.replace("AVRO", &avro)));
        folder.weir(verb.split(' ').chain(["job.yaml"]))
    }
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = Value::from_iter(fields.iter().map(|(name, ty)| json!({ "name": name, "type": ty })));
    json!({ "type": "record", "name": name, "fields": fields })
}

fn python(value: &str) -> Value {
    json!({ "python": value })
}

/// A schema of the types that Weir does not have, a record for Python to write, and what Python reads of that.
fn order() -> (Value, Value, Value) {
    let logical = |ty, name| json!({ "type": ty, "logicalType": name });
    let id = "00112233-4455-6677-8899-aabbccddeeff";
    let schema = record(
        "shop.Order",
        &[
            ("id", logical("string", "uuid")),
            ("price", json!({ "type": "bytes", "logicalType": "decimal", "precision": 40, "scale": 2 })),
            ("state", json!({ "type": "enum", "name": "State", "symbols": ["NEW", "PAID"] })),
            ("day", logical("int", "date")),
            ("at", logical("long", "timestamp-micros")),
            ("weight", json!("float")),
            ("hash", json!({ "type": "fixed", "name": "Hash", "size": 2 })),
            ("counts", json!({ "type": "map", "values": "long" })),
            ("lines", json!({ "type": "array", "items": record("Line", &[("note", json!(["string", "null"]))]) })),
        ],
    );
    let written = json!({
        "id": id, "price": python("Decimal('-12345678901234567890123456789012345678.90')"), "state": "PAID",
        "day": 19753, "at": 1_706_693_400_000_001_i64, "weight": 1.5, "hash": python("b'hi'"),
        "counts": { "é": i64::MIN }, "lines": [{ "note": "a" }, { "note": null }],
    });
    let mut read = written.clone();
    (read["id"], read["day"]) = (python(&format!("UUID('{id}')")), json!("2024-01-31"));
    read["at"] = json!("2024-01-31T09:30:00.000001+00:00");
    (schema, written, read)
}

#[test]
fn what_confluents_client_writes_is_read_and_written_back_unchanged() {
    let (mut peer, folder, (schema, written, read)) = (Peer::take(), Folder::new(), order());
    let [input, output] = ["avro-in", "avro-out"].map(|stem| Broker::shared().topic(stem, 1));
    peer.send(&input, &schema, json!([written]));
    peer.ask(json!({ "do": "register", "subject": format!("{output}-value"), "schema": schema }));
    let steps = format!(
        "- {{ id: orders, source: {{ AVRO, topics: {input}, end: latest }} }}
- sink: {{ type: print }}
- {{ input: orders, sink: {{ AVRO, topic: {output}, register: false }} }}"
    );
    let expected = json!({
        "id": written["id"], "price": "-12345678901234567890123456789012345678.90", "state": "PAID",
        "day": "2024-01-31T00:00:00Z", "at": written["at"], "weight": 1.5, "hash": "aGk=",
        "counts": [{ "key": "é", "value": i64::MIN }], "lines": written["lines"],
    });
    assert_eq!(peer.weir(&folder, "run", &steps).run().succeeds().records(), [expected]);
    assert_eq!(peer.ask(json!({ "do": "read", "topic": output.name, "count": 1 })), json!([read]));
}

#[test]
fn confluents_client_reads_the_schema_that_a_sink_registers_and_its_next_version() {
    let (mut peer, topic) = (Peer::take(), Broker::shared().topic("avro-own", 1));
    let sink = format!("- sink: {{ AVRO, topic: {topic} }}");
    let job =
        |schema, records| format!("- source: {{ type: collection, schema: {schema}, records: {records} }}\n{sink}");
    let first = job(
        "{ b: bool, i: int32, n: int64, x: float64, s: string, raw: bytes, at: timestamp, any: json, \
         long: [{ long: { s: string } }] }",
        "[{ b: true, i: -1, n: 9007199254740993, x: 0.1, s: é, raw: aGk=, at: 1500, any: [1], \
         long: [{ long: { s: a } }, null] }]",
    );
    peer.weir(&Folder::new(), "check --connect", &first).run().succeeds();
    assert!(!peer.ask(json!({ "do": "subjects" })).to_string().contains(&topic.name));
    for steps in [first, job("{ n: int64, more: string }", "[{ n: 2 }]")] {
        peer.weir(&Folder::new(), "run", &steps).run().succeeds();
    }
    let all = json!({
        "b": true, "i": -1, "n": 9_007_199_254_740_993_i64, "x": 0.1, "s": "é", "raw": python("b'hi'"),
        "at": "1970-01-01T00:00:01.500000+00:00", "any": "[1]", "long": [{ "long": { "s": "a" } }, null],
    });
    let read = peer.ask(json!({ "do": "read", "topic": topic.name, "count": 2 }));
    assert_eq!(read, json!([all, { "n": 2, "more": null }]));
    let refused = peer.weir(&Folder::new(), "check --connect", &job("{ n: string }", "[x]")).run();
    refused.exits(1, &[&format!("not compatible with the subject `{topic}-value`"), "`register: false`"]);
}

#[test]
fn a_running_job_waits_out_the_registry_for_a_new_version_and_sets_a_stray_message_aside() {
    let (mut peer, folder, topic) = (Peer::take(), Folder::new(), Broker::shared().topic("avro-versions", 1));
    peer.send(&topic, &record("Sale", &[("n", json!("int"))]), json!([{ "n": 1 }]));
    let steps = format!(
        "- id: sales
  source: {{ AVRO, topics: {topic}, schema: {{ n: int64, place: {{ city: string }} }} }}
  on_error: dead_letter
- sink: {{ type: print }}
dead_letters: dead"
    );
    let mut running = peer.weir(&folder, "run", &steps).spawn();
    assert_eq!(running.next_record(), json!({ "n": 1, "place": null }));

    peer.ask(json!({ "do": "register", "subject": "place", "schema": record("Place", &[("city", json!("string"))]) }));
    let schema = record("Sale", &[("place", json!("Place")), ("n", json!("long"))]);
    let sale = json!({ "n": 2, "place": { "city": "Oslo" } });
    // The client needs the registry too, so its message is made beforehand.
    let elsewhere = Broker::shared().topic("avro-elsewhere", 1);
    peer.ask(json!({
        "do": "send", "topic": elsewhere.name, "schema": schema, "references": { "Place": "place" }, "records": [sale],
    }));
    peer.ask(json!({ "do": "outage", "on": true }));
    topic.send([json!({ "value": [0, 0, 0, 9, 9, 2] }), json!({ "value": elsewhere.kcat(&["-D", ""]) })]);
    running.wait_for("the reason", |running| running.stderr().contains("schema registry at").then_some(()));
    peer.ask(json!({ "do": "outage", "on": false }));
    assert_eq!(running.next_record(), sale);
    running.signal(Signal::TERM);
    running.finish();
    let dead = Vec::from_iter(folder.records("dead/sales").map(|record| record.to_string()));
    assert!(matches!(&dead[..], [only] if only.contains("id 2313") && only.contains("/0@1")), "{dead:?}");
}

#[test]
fn what_would_unfold_past_a_limit_is_refused_under_a_memory_cap() {
    let mut peer = Peer::take();
    let level =
        |inner: Value, at: usize| record(&format!("L{at}"), &[("a", inner), ("b", format!("L{}", at - 1).into())]);
    let nulls = record("Nulls", &[("all", json!({ "type": "array", "items": "null" }))]);
    let endless = record("Endless", &[("again", json!("Endless"))]);
    let most_items = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f";
    for (schema, body, status, limit) in [
        (nulls, &most_items[..], 1, "128 times"),
        (endless, b"", 1, "200 deep"),
        ((1..35).fold(record("L0", &[]), level), b"", 2, "100000 fields"),
    ] {
        let topic = Broker::shared().topic("avro-unfolding", 1);
        let id = peer.ask(json!({ "do": "register", "subject": format!("{topic}-value"), "schema": schema }));
        topic.send([json!({ "value": ([&id.as_u64().unwrap().to_be_bytes()[3..], body].concat()) })]);
        let steps = format!("- source: {{ AVRO, topics: {topic}, end: latest }}\n- sink: {{ type: discard }}");
        let folder = Folder::new();
        peer.weir(&folder, "run", &steps).parallelism(1).under(&CAPPED).run().exits(status, &[limit, "help: "]);
    }
}

#[test]
fn a_registry_behind_tls_and_a_password_is_checked_plainly() {
    let (mut peer, topic) = (Peer::take(), Broker::shared().topic("avro-secure", 1));
    peer.send(&topic, &json!({ "type": "string" }), json!(["hello"]));
    let run = |verb, password: &str, ca: &str| {
        let (url, ca) = (&peer.urls["https"], data(&format!("kafka-certificates/{ca}.pem")));
        let registry = format!("{{ url: {url}, username: weir, password: {password}, ca: {ca:?} }}");
        let source = format!("type: kafka, brokers: '{}', topics: {topic}, end: latest", topic.broker.address());
        let source = format!("{source}, format: avro, registry: {registry}, schema: {{ value: string }}");
        peer.weir(&Folder::new(), verb, &format!("- source: {{ {source} }}\n- sink: {{ type: print }}")).run()
    };
    assert_eq!(run("run", "open/sesame", "broker").succeeds().values(), ["hello"]);
    let refused = run("check --connect", "shut/sesame", "broker").exits(1, &["refused the username or password"]);
    assert!(!refused.stderr.contains("sesame"));
    run("check --connect", "open/sesame", "stranger").exits(1, &["cannot trust the schema registry", "`ca`"]);
}
