//! A source and a sink against a schema registry that gives set answers.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use serde_json::{Value, json};
use weir_record::{Blame, Schema, Type};

use super::messages::{assert_read, decode, packing, unpacking};
use super::support::*;

#[derive(Default)]
struct Script {
    /// By path, without its query.
    answers: HashMap<String, (u16, Value)>,
    /// The head of each request.
    asked: Vec<String>,
}

/// On loopback. It has no schema but those that it is given, and any that is posted to `t-value`, whose id is 1.
pub struct Registry {
    address: String,
    script: Arc<Mutex<Script>>,
}

impl Registry {
    pub fn new() -> Self {
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let registry = Self { address: listener.local_addr().unwrap().to_string(), script: Arc::clone(&script) };
        std::thread::spawn(move || listener.incoming().for_each(|stream| serve(&stream.unwrap(), &script)));
        registry
    }

    /// It gives these the ids from 1 on, and the last is the latest of `t-value`.
    pub fn with(schemas: &[Value]) -> Self {
        let registry = Self::new();
        schemas.iter().zip(1..).for_each(|(schema, id)| registry.script.lock().unwrap().add(id, &schema.to_string()));
        registry
    }

    pub fn options(&self) -> String {
        format!("format: avro, registry: 'http://{}'", self.address)
    }

    fn answer(&self, path: &str, status: u16, body: Value) {
        self.script.lock().unwrap().answers.insert(path.into(), (status, body));
    }

    fn asked(&self, words: &str) -> usize {
        self.script.lock().unwrap().asked.iter().filter(|head| head.contains(words)).count()
    }
}

impl Script {
    fn add(&mut self, id: u32, schema: &str) {
        self.answers.insert(format!("/schemas/ids/{id}"), (200, json!({ "schema": schema })));
        self.answers.insert("/subjects/t-value/versions/latest".into(), (200, json!({ "id": id, "schema": schema })));
    }
}

fn serve(mut stream: &TcpStream, script: &Mutex<Script>) {
    let (mut input, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while input.read_line(&mut head).unwrap() > 2 {}
    let length =
        head.lines().find_map(|line| line.strip_prefix("content-length: ")).map_or(0, |it| it.parse().unwrap());
    input.take(length).read_to_string(&mut body).unwrap();
    let (path, mut script) = (head.split([' ', '?']).nth(1).unwrap(), script.lock().unwrap());
    let (status, answer) = match script.answers.get(path) {
        Some(answer) => answer.clone(),
        None if path == "/subjects/t-value/versions" => {
            script.add(1, serde_json::from_str::<Value>(&body).unwrap()["schema"].as_str().unwrap());
            (200, json!({ "id": 1 }))
        }
        None => (404, json!({ "error_code": if path.starts_with("/schemas") { 40403 } else { 40401 } })),
    };
    script.asked.push(head);
    let _ = stream.write_all(format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{answer}").as_bytes());
}

const SEVEN: &[u8] = b"\0\0\0\0\x01\x0e";

fn numbers(registry: &Registry) -> String {
    format!("{}, schema: {{ value: int64 }}", registry.options())
}

#[test]
fn partitions_wait_out_an_outage_and_then_share_one_fetch() {
    let registry = Registry::new();
    registry.answer("/schemas/ids/1", 503, json!("down"));
    let unpacking = unpacking(&numbers(&registry)).unwrap();
    let mut unpackers = [(); 3].map(|()| unpacking.open(&[], &waker()).unwrap());
    let why = block_on(|| {
        assert!(unpackers.iter_mut().all(|unpacker| unpacker.decode(&[Some(SEVEN)]).unwrap().is_pending()));
        Ok(unpackers[2].waiting().filter(|_| registry.asked("ids/1") > 1).map_or(Poll::Pending, Poll::Ready))
    });
    assert!(why.unwrap().contains("has answered 503"));
    registry.script.lock().unwrap().add(1, "\"long\"");
    decode(&mut unpackers[0], &[Some(SEVEN)]).unwrap();
    let asked = registry.asked("ids/1");
    for unpacker in &mut unpackers {
        assert_eq!(decode(unpacker, &[Some(SEVEN)]).unwrap().batch.to_rows(), [[7.into()]]);
        assert_eq!(unpacker.waiting(), None);
    }
    assert_eq!(registry.asked("ids/1"), asked);
}

#[test]
fn a_schema_that_is_missing_or_unusable_is_its_records_error() {
    let registry = Registry::with(&[json!("long"), json!("Nowhere")]);
    registry.answer("/schemas/ids/3", 200, json!({ "schema": "message M {}", "schemaType": "PROTOBUF" }));
    registry.answer(
        "/schemas/ids/4",
        200,
        json!({ "schema": "\"A\"", "references": [{ "subject": "a", "version": 2 }] }),
    );
    let cases = [
        (&b"\0\0\0\0\x09\x0e"[..], "with the id 9, cannot be used: the registry does not have it"),
        (b"\0\0\0\0\x02\x0e", "the type `Nowhere` is not defined"),
        (b"\0\0\0\0\x03\x0e", "it is PROTOBUF, not Avro"),
        (b"\0\0\0\0\x04\x0e", "version 2 of `a`, which is gone"),
        (b"\0\0\0\0\x09\x0e", "does not have it"),
        (b"\0\xff\0\0\0\x0e", "does not start with"),
        (b"{\"value\":7}", "looks like JSON"),
        (b"", "does not start with"),
        (SEVEN, r#"{"value":7}"#),
    ];
    assert_read(&numbers(&registry), &cases);
    assert_eq!(registry.asked("ids/9"), 1);
}

#[test]
fn references_are_fetched_once_even_in_a_circle() {
    let (registry, to) = (Registry::new(), |subject| json!({ "subject": subject, "version": 1 }));
    let entry = |schema: Value, references: &[Value]| json!({ "schema": schema.to_string(), "references": references });
    let outer = json!({ "type": "record", "name": "x.Outer", "fields": [{ "name": "suit", "type": "Suit" }] });
    let suit = json!({ "type": "enum", "name": "Suit", "namespace": "x", "symbols": ["CLUBS"] });
    registry.answer("/schemas/ids/1", 200, entry(json!("x.Outer"), &[to("a/b c"), to("suit")]));
    registry.answer("/subjects/a%2Fb%20c/versions/1", 200, entry(outer, &[to("suit")]));
    registry.answer("/subjects/suit/versions/1", 200, entry(suit, &[to("a/b c")]));
    let options = format!("{}, schema: {{ suit: string }}", registry.options());
    assert_read(&options, &[(b"\0\0\0\0\x01\0", r#"{"suit":"CLUBS"}"#)]);
    assert_eq!(registry.asked("/subjects/"), 2);
}

#[test]
fn a_wrong_password_or_url_fails_the_job_and_no_password_is_shown() {
    for (status, words) in [(401, "refused the username or password"), (404, "not as a schema registry"), (302, "302")]
    {
        let registry = Registry::new();
        for path in ["/schemas/ids/1", "/subjects/t-value/versions/latest"] {
            registry.answer(path, status, json!({ "error_code": status, "message": "no" }));
        }
        let url = format!("'http://me:s3%63ret/@@{}/'", registry.address);
        let table = format!("{{ url: 'http://{}', username: me, password: s3cret/@ }}", registry.address);
        for given in [url, table] {
            let unpacking = unpacking(&format!("format: avro, registry: {given}, schema: {{ n: int64 }}")).unwrap();
            let read = decode(&mut unpacking.open(&[], &waker()).unwrap(), &[Some(SEVEN)]);
            for report in [read.unwrap_err(), unpacking.check().unwrap_err()] {
                let shown = format!("{report} {unpacking:?}");
                assert!(report.blame() == Blame::Failed && shown.contains(words), "{shown}");
                assert!(!shown.contains("ret/") && !shown.contains("bWU6"), "{shown}");
            }
        }
        assert_eq!(registry.asked("authorization: Basic bWU6czNjcmV0L0A=\r\n"), 4);
    }
    for url in ["me:s3cret@host", "ftp://me:s3cret@host", "http://me:s3cret", "http://a:1,http://b:1", "http://"] {
        let report = unpacking(&format!("format: avro, registry: '{url}'")).unwrap_err().to_string();
        assert!(report.contains("URL is not valid") && !report.contains("s3cret"), "{url}: {report}");
    }
}

#[test]
fn a_sink_checks_without_registering_and_tells_a_refusal_from_an_outage() {
    let (registry, schema) = (Registry::new(), Schema::of([("n", Type::Int64)]));
    let packing = packing(&registry.options(), &schema).unwrap();
    assert_eq!(registry.asked(""), 0);
    packing.check().unwrap();
    let verdict = json!({ "is_compatible": false, "messages": ["`n` was a string"] });
    registry.answer("/compatibility/subjects/t-value/versions/latest", 200, verdict);
    assert_refused(packing.check(), "`n` was a string");
    registry.answer("/subjects/t-value", 200, json!({ "id": 1, "version": 1 }));
    packing.check().unwrap();
    assert_eq!(registry.asked("POST /subjects/t-value/versions"), 0);
    for (status, blame) in
        [(409, Blame::Failed), (403, Blame::Failed), (429, Blame::Temporary), (500, Blame::Temporary)]
    {
        registry.answer("/subjects/t-value/versions", status, json!({ "error_code": status, "message": "the cause" }));
        let report = packing.open(&schema).map(drop).unwrap_err();
        assert!(report.blame() == blame && report.to_string().contains("the cause"), "{report}");
    }
}

#[test]
fn a_registry_that_hangs_up_is_unreachable() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("format: avro, registry: 'http://{}'", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    assert_eq!(unpacking(&options).unwrap_err().blame(), Blame::Unreachable);
    assert_refused(unpacking(&Registry::new().options()), "the subject `t-value`: the registry does not have it");
}
