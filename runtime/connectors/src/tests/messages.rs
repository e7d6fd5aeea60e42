//! The formats for messages that need no registry, and what the tests of Avro share with them.

use std::path::Path;
use std::task::Poll;

use fastrand::Rng;
use weir_formats::{Decoded, record_to_json};
use weir_record::{Batch, Result, Schema, Type, Value};

use super::output::any_value;
use super::support::*;
use crate::Fence;
use crate::message::{Packing, Payloads, Unpacker, Unpacking};

pub type Message = Result<Option<Vec<u8>>, String>;

fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(options: T) -> T {
    postcard::from_bytes(&postcard::to_stdvec(&options).unwrap()).unwrap()
}

pub fn unpacking(options: &str) -> Result<Unpacking> {
    let node = node(&format!("{{ {options} }}"));
    Unpacking::parse(&node.table("a source", &Unpacking::keys())?, Some("t"), Path::new("."), &Fence::default())
        .map(sent)
}

pub fn packing(options: &str, schema: &Schema) -> Result<Packing> {
    let node = node(&format!("{{ {options} }}"));
    Packing::parse(&node.table("a sink", &Packing::keys())?, "t", schema, Path::new("."), &Fence::default()).map(sent)
}

pub fn decode(unpacker: &mut Unpacker, payloads: &[Option<&[u8]>]) -> Result<Decoded> {
    block_on(|| unpacker.decode(payloads))
}

/// What came of each payload: its record as JSON, or its fault and the help.
#[track_caller]
pub fn read(options: &str, payloads: &[impl AsRef<[u8]>]) -> Vec<String> {
    let (unpacking, payloads) =
        (unpacking(options).unwrap(), Vec::from_iter(payloads.iter().map(|it| Some(it.as_ref()))));
    let decoded = decode(&mut unpacking.open(&[], &waker()).unwrap(), &payloads).unwrap();
    assert_eq!(
        (decoded.lines as usize, decoded.batch.rows() + decoded.unreadable.len()),
        (payloads.len(), payloads.len())
    );
    let mut outcomes = vec![String::new(); payloads.len()];
    for row in 0..decoded.batch.rows() {
        outcomes[decoded.row_lines.line(row) as usize] = record_to_json(unpacking.schema(), &decoded.batch, row);
    }
    for bad in decoded.unreadable {
        assert_eq!(payloads[bad.line as usize], Some(&bad.raw[..]));
        outcomes[bad.line as usize] = format!("{}; {}", bad.fault.message, bad.fault.help);
    }
    outcomes
}

/// Each payload must give that record, or a fault with those words.
#[track_caller]
pub fn assert_read(options: &str, cases: &[(impl AsRef<[u8]>, &str)]) {
    for (outcome, (_, expected)) in read(options, &Vec::from_iter(cases.iter().map(|case| &case.0))).iter().zip(cases) {
        let is_right = if outcome.starts_with('{') { outcome == expected } else { outcome.contains(expected) };
        assert!(is_right, "expected {expected}\n   found {outcome}");
    }
}

fn listed(payloads: &Payloads, rows: usize) -> Vec<Message> {
    (0..rows).map(|row| payloads.get(row).map(|bytes| bytes.map(Vec::from)).map_err(String::from)).collect()
}

#[track_caller]
pub fn write(options: &str, schema: &Schema, batch: &Batch) -> Vec<Message> {
    let (mut packer, mut payloads) = (packing(options, schema).unwrap().open(schema).unwrap(), Payloads::default());
    (0..2).for_each(|_| packer.encode(batch, &mut payloads));
    listed(&payloads, batch.rows())
}

pub fn every_type() -> Schema {
    let scalars = Schema::of(Type::SCALARS);
    let nested = Schema::of([("nested", Type::List(Box::new(Type::Struct(scalars.clone()))))]);
    Schema { fields: [scalars.fields, nested.fields].concat() }
}

/// Writes random records, reads them back in batches of any size, and gives the messages.
#[track_caller]
pub fn assert_round_trip(writing: &str, reading: &str, schema: &Schema) -> Vec<Vec<u8>> {
    let mut random = Rng::with_seed(11);
    let record = |_| Vec::from_iter(schema.fields.iter().map(|field| any_value(&field.ty, &mut random)));
    let rows = Vec::from_iter((0..3000).map(record));
    let messages = write(writing, schema, &Batch::from_rows(schema, &rows).split_at(1).1.unwrap());
    let payloads = Vec::from_iter(messages.iter().map(|message| message.as_ref().unwrap().as_deref()));
    let unpacking = unpacking(reading).unwrap();
    assert_eq!(unpacking.schema(), schema);
    let (mut unpacker, mut at) = (unpacking.open(&[], &waker()).unwrap(), 0);
    while at < payloads.len() {
        let end = payloads.len().min(at + random.usize(..200));
        let decoded = decode(&mut unpacker, &payloads[at..end]).unwrap();
        assert_eq!(decoded.unreadable, []);
        assert_eq!(format!("{:?}", decoded.batch.to_rows()), format!("{:?}", &rows[1 + at..1 + end]));
        at = end;
    }
    payloads.into_iter().flatten().map(Vec::from).collect()
}

/// Damages some messages. Each must then read as it does with no others around it.
#[track_caller]
pub fn assert_damage_stays_within(reading: &str, messages: &[Vec<u8>], intact_bytes: usize) {
    let (mut random, mut messages) = (Rng::with_seed(12), messages[..600].to_vec());
    for message in messages.iter_mut().filter(|message| message.len() > intact_bytes).step_by(2) {
        let at = random.usize(intact_bytes..message.len());
        match random.u8(..3) {
            0 => message.truncate(at),
            1 => message[at] = random.choice(*b"\"\n\0,{}[\\\xff\x7f").unwrap(),
            _ => message.insert(at, random.u8(..128)),
        }
    }
    // Bytes that are not UTF-8 take their whole batch off the fast path.
    let is_text = |message: &&Vec<u8>| str::from_utf8(message).is_ok();
    for batch in [Vec::from_iter(&messages), Vec::from_iter(messages.iter().filter(is_text))] {
        let alone = Vec::from_iter(batch.iter().step_by(3).flat_map(|message| read(reading, &[message])));
        assert_eq!(Vec::from_iter(read(reading, &batch).into_iter().step_by(3)), alone);
    }
    let bad = read(reading, &messages).iter().filter(|outcome| !outcome.starts_with('{')).count();
    assert!((50..=300).contains(&bad), "{bad}");
}

#[test]
fn every_value_reads_back_from_json_and_csv_and_damage_costs_one_record() {
    let narrow = Schema::of([("s", Type::String), ("t", Type::String)]);
    for format in ["format: json", "format: csv", "format: csv, delimiter: tab, escape_formulas: true"] {
        for schema in [every_type(), narrow.clone()] {
            let reading = format!("{format}, schema: {schema}");
            assert_damage_stays_within(&reading, &assert_round_trip(format, &reading, &schema), 0);
        }
    }
    assert_round_trip("format: csv", "format: csv, schema: { s: string }", &Schema::of([("s", Type::String)]));
}

#[test]
fn text_and_bytes_read_back_whole_and_null_is_a_tombstone() {
    assert_round_trip("format: text", "format: text", &Schema::of([("line", Type::String)]));
    assert_round_trip("format: bytes", "format: raw", &Schema::of([("value", Type::Bytes)]));
    assert_read("format: text", &[(&b"a\nb\n"[..], r#"{"line":"a\nb\n"}"#), (b"a\xff", "UTF-8 at its byte 2")]);
    assert_read("format: text, encoding: latin1", &[(b"\xe9", r#"{"line":"é"}"#)]);
    assert_read(
        "format: text, encoding: shift_jis",
        &[(&b"\x93\xfa"[..], r#"{"line":"日"}"#), (b"a\x93", "Shift_JIS")],
    );
}

#[test]
fn a_json_message_is_exactly_one_object() {
    let (one, cases) = (
        r#"{"n":1}"#,
        [
            ("", "is empty"),
            (" \n", "is empty"),
            ("{\"n\":1}{\"n\":1}", "trailing characters"),
            ("{\"n\":1}\n{\"n\":1}", "trailing characters"),
            ("[{\"n\":1}]", "expected a JSON object"),
            ("{\"n\":1", "ends before it is closed"),
            ("}", "expected a JSON object"),
            ("{\"n\":\"x\"}", "field `n` has `x`"),
            ("\0\0\0\0\x07{\"n\":1}", "`format: avro`"),
        ],
    );
    let good = [one, "{\n  \"n\": 1\r\n}\n", "\u{feff}{\"n\":1}", "{\"n\":1,\"other\":[]}"].map(|text| (text, one));
    assert_read("schema: { n: int64 }", &[&good[..], &cases, &good].concat());
}

#[test]
fn a_csv_message_is_exactly_one_row() {
    let cases = [
        ("a,1", r#"{"s":"a","n":1}"#),
        ("\u{feff}\"a\nb\",1\r\n", r#"{"s":"a\nb","n":1}"#),
        ("NA,", r#"{"s":null,"n":null}"#),
        ("\"'=1\",1,more", r#"{"s":"'=1","n":1}"#),
        ("a,1\nb,2", "several rows"),
        ("\"a,1", "not closed"),
        ("b\",2", r#"{"s":"b\"","n":2}"#),
        ("", "1 cell instead of 2"),
    ];
    assert_read("format: csv, null_values: NA, schema: { s: string, n: int64 }", &cases);
    let schema = Schema::of([("s", Type::String), ("n", Type::Int64)]);
    let batch = Batch::from_rows(&schema, &[vec!["=1+1".into(), 2.into()]]);
    assert_eq!(write("format: csv", &schema, &batch), [Ok(Some(b"=1+1,2".into()))]);
}

#[test]
fn a_tombstone_is_a_row_of_nulls_and_an_unneeded_field_is_still_checked() {
    let mut unpacker = unpacking("schema: { a: int64, b: int64 }").unwrap().open(&[true, false], &waker()).unwrap();
    let Ok(Poll::Ready(decoded)) = unpacker.decode(&[None, Some(b"{\"b\":[]}"), Some(b"{\"a\":1,\"b\":2}")]) else {
        panic!()
    };
    assert_eq!(decoded.batch.to_rows(), [[Value::Null, Value::Null], [1.into(), Value::Null]]);
    assert_eq!((decoded.unreadable[0].after, decoded.unreadable[0].line, decoded.row_lines.line(1)), (1, 1, 2));
}

#[test]
fn a_key_is_its_text_or_bytes_or_json() {
    let key = |fields: &[(&str, Type)], row: Vec<Value>| {
        let (schema, mut payloads) = (Schema::of(fields.iter().cloned()), Payloads::default());
        payloads.of_fields(&schema, &Batch::from_rows(&schema, &[row]));
        payloads.get(0).unwrap().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    };
    for (ty, value, expected) in [
        (Type::String, "a\"b".into(), Some("a\"b")),
        (Type::Bytes, Value::Bytes(b"\0a".into()), Some("\0a")),
        (Type::Int64, (-7).into(), Some("-7")),
        (Type::Timestamp, 1500.into(), Some("1970-01-01T00:00:01.500Z")),
        (Type::Json, r#""a\"b""#.into(), Some("a\"b")),
        (Type::Json, "[1]".into(), Some("[1]")),
        (Type::String, Value::Null, None),
    ] {
        assert_eq!(key(&[("k", ty)], vec![value]).as_deref(), expected);
    }
    let both = key(&[("a", Type::String), ("b", Type::Bool)], vec!["x".into(), Value::Null]);
    assert_eq!(both.unwrap(), r#"{"a":"x","b":null}"#);
}

#[test]
fn options_that_cannot_work_are_refused() {
    assert_refused(unpacking(""), "JSON from a topic needs a `schema`");
    assert_refused(unpacking("format: csv"), "CSV from a topic needs a `schema`");
    assert_refused(unpacking("format: bytes, schema: { a: string }"), "one bytes field");
    assert_refused(unpacking("format: bytes, encoding: latin1"), "does not apply to the bytes format");
    assert_refused(unpacking("registry: 'http://localhost'"), "set `format: avro`");
    assert_refused(unpacking("format: avro"), "needs `registry`");
    let (number, text) = (Schema::of([("n", Type::Int64)]), Schema::of([("s", Type::String)]));
    assert_refused(packing("format: bytes", &number), "one field of bytes or text");
    assert_refused(packing("format: text", &every_type()), "writes one field");
    assert_refused(packing("format: text", &text).unwrap().open(&every_type()), "writes one field");
}
