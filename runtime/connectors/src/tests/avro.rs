//! Reading Avro. The bytes are spelled out as the specification has them.

use serde_json::{Value, json};

use super::messages::*;
use super::registry::Registry;
use super::support::assert_refused;

pub fn record(name: &str, fields: Value) -> Value {
    let field = |pair: &Value| if pair.is_array() { json!({ "name": pair[0], "type": pair[1] }) } else { pair.clone() };
    json!({ "type": "record", "name": name, "fields": Value::from_iter(fields.as_array().unwrap().iter().map(field)) })
}

pub fn logical(ty: &str, name: &str) -> Value {
    json!({ "type": ty, "logicalType": name })
}

pub fn decimal(precision: u32, scale: u32) -> Value {
    json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
}

pub fn framed(id: u8, record: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, id], record].concat()
}

fn array(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

/// Reads a field `v` of an Avro type, as the `declared` type if there is one, and gives the type that it had.
#[track_caller]
fn assert_field(avro: Value, declared: Option<&str>, bytes: &[u8], expected: &str) -> String {
    let registry = Registry::with(&[record("R", json!([["v", avro], ["end", "int"]]))]);
    let options =
        registry.options() + &declared.map(|ty| format!(", schema: {{ v: {ty}, end: int32 }}")).unwrap_or_default();
    let (message, whole) = (framed(1, &[bytes, b"\x02"].concat()), format!(r#"{{"v":{expected},"end":1}}"#));
    match expected.strip_prefix('!') {
        Some(words) => assert_read(&options, &[(&message, words)]),
        None => {
            assert_read(&options, &[(&message, &whole)]);
            assert_read(&format!("{}, schema: {{ end: int32 }}", registry.options()), &[(&message, r#"{"end":1}"#)]);
        }
    }
    unpacking(&options).unwrap().schema().fields[0].ty.to_string()
}

#[test]
fn every_avro_type_is_read_without_loss() {
    let uuid = json!({ "type": "fixed", "name": "U", "size": 16, "logicalType": "uuid" });
    let list = record("L", json!([["n", "int"], ["next", ["null", "L"]]]));
    let wide = [&[0x22, 1][..], &[0; 16]].concat();
    let cases: [(Value, &[u8], &str, &str); 21] = [
        (json!("boolean"), b"\x01", "bool", "true"),
        (json!("int"), b"\xff\xff\xff\xff\x0f", "int32", "-2147483648"),
        (json!("long"), b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", "int64", "9223372036854775807"),
        (json!("float"), b"\0\0\xc0\x3f", "float64", "1.5"),
        (json!("null"), b"", "json", "null"),
        (json!(["string", "null"]), b"\0\x06foo", "string", r#""foo""#),
        (json!({ "type": "fixed", "name": "F", "size": 2 }), b"hi", "bytes", r#""aGk=""#),
        (json!({ "type": "enum", "name": "E", "symbols": ["A", "B"] }), b"\x02", "string", r#""B""#),
        (
            uuid,
            b"\0\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff",
            "string",
            r#""00112233-4455-6677-8899-aabbccddeeff""#,
        ),
        (decimal(9, 2), b"\x04\x04\xe2", "string", r#""12.50""#),
        (decimal(9, 3), b"\x02\xfb", "string", r#""-0.005""#),
        (decimal(50, 1), &wide, "string", r#""34028236692093846346337460743176821145.6""#),
        (decimal(1, 2), b"\x02\x01", "bytes", r#""AQ==""#),
        (logical("int", "date"), b"\x01", "timestamp", r#""1969-12-31T00:00:00Z""#),
        (logical("long", "timestamp-millis"), b"\x02", "timestamp", r#""1970-01-01T00:00:00.001Z""#),
        (logical("long", "timestamp-micros"), b"\x02", "int64", "1"),
        (logical("int", "time-millis"), b"\x02", "int32", "1"),
        // The second block gives its size in bytes.
        (array(json!("long")), b"\x02\x06\x03\x04\x36\x01\0", "[int64]", "[3,27,-1]"),
        (
            json!({ "type": "map", "values": "int" }),
            b"\x02\x02k\x04\0",
            "[{ key: string, value: int32 }]",
            r#"[{"key":"k","value":2}]"#,
        ),
        (json!(["null", "string", "bytes"]), b"\x04\x04hi", "json", r#"{"bytes":"aGk="}"#),
        (list, b"\x02\x02\x04\0", "{ n: int32, next: json }", r#"{"n":1,"next":{"n":2,"next":null}}"#),
    ];
    for (avro, bytes, ty, expected) in cases {
        assert_eq!(assert_field(avro, None, bytes, expected), ty);
    }
}

#[test]
fn a_declared_type_takes_what_it_can_hold_and_refuses_the_rest_by_name() {
    let cases: [(Value, &str, &[u8], &str); 12] = [
        (json!("int"), "int64", b"\x03", "-2"),
        (json!("long"), "float64", b"\x03", "-2.0"),
        (json!("long"), "float64", b"\x82\x80\x80\x80\x80\x80\x80\x20", "!`9007199254740993`, which would lose a part"),
        (
            json!("long"),
            "int32",
            b"\x03",
            "!field `v` was written as Avro's `long`, which does not fit its type, int32",
        ),
        (json!("bytes"), "string", b"\x02a", r#""a""#),
        (json!("string"), "timestamp", b"\x142024-01-31", r#""2024-01-31T00:00:00Z""#),
        (logical("long", "timestamp-micros"), "timestamp", b"\x01", r#""1969-12-31T23:59:59.999Z""#),
        (decimal(9, 2), "float64", b"\x04\x04\xe2", "12.5"),
        (decimal(9, 2), "int64", b"\x04\x04\xe2", "!`12.50`, which does not fit"),
        (json!(["int", "string"]), "int64", b"\0\x02", "1"),
        (json!(["int", "string"]), "int64", b"\x02\0", "!was written as Avro's `string`"),
        (
            json!({ "type": "map", "values": array(json!("int")) }),
            "json",
            b"\x04\x02a\0\x02b\x02\x02\0\0",
            r#"{"a":[],"b":[1]}"#,
        ),
    ];
    for (avro, ty, bytes, expected) in cases {
        assert_field(avro, Some(ty), bytes, expected);
    }
}

#[test]
fn versions_mix_by_name_alias_and_default() {
    let inner = record("I", json!([{ "name": "tags", "type": array(json!("string")), "default": ["new"] }]));
    let latest = json!([
        { "name": "user", "type": "string", "aliases": ["name"] },
        ["n", "long"],
        { "name": "about", "type": ["null", inner], "default": {} },
        ["at", ["null", logical("long", "timestamp-millis")]],
    ]);
    let registry = Registry::with(&[
        record("R", json!([["n", "int"], ["gone", "double"], ["name", "string"]])),
        record("R", json!([["at", logical("long", "timestamp-micros")]])),
        record("R", latest),
    ]);
    let (old, new) = (framed(1, b"\x02........\x02a"), framed(3, b"\x02b\x04\0\0"));
    assert_read(
        &registry.options(),
        &[
            (&old, r#"{"user":"a","n":1,"about":{"tags":["new"]},"at":null}"#),
            (&new, r#"{"user":"b","n":2,"about":null,"at":null}"#),
            (&framed(2, b"\x02"), "`1`, which would lose a part as its type, timestamp"),
        ],
    );
    let declared = format!("{}, schema: {{ user: string, n: int64 }}", registry.options());
    assert_read(&declared, &[(&old, r#"{"user":null,"n":1}"#), (&new, r#"{"user":"b","n":2}"#)]);
}

#[test]
fn a_schema_that_is_no_record_fills_the_field_value_and_a_union_of_records_their_fields() {
    let events = json!([record("A", json!([["a", "int"]])), record("B", json!([["b", "int"]])), "int"]);
    let registry = Registry::with(&[events, json!("bytes")]);
    assert_read(&registry.options(), &[(framed(2, b"hi"), r#"{"value":"aGk="}"#)]);
    let cases = [(framed(1, b"\x02\x04"), r#"{"a":null,"b":2}"#), (framed(1, b"\x04\x04"), "`int`, not a record")];
    assert_read(&format!("{}, schema: {{ a: int32, b: int32 }}", registry.options()), &cases);
}

#[test]
fn a_corrupt_message_costs_only_itself() {
    let huge = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f";
    let endless = record("E", json!([["again", "E"]]));
    let cases: [(Value, &[u8], &str); 9] = [
        (json!("string"), huge, "!longer than the message"),
        (json!("bytes"), b"\x01", "!longer than the message"),
        (json!("string"), b"\x02\xff", "!not UTF-8"),
        (json!("long"), &[0xff; 11], "!over 64 bits"),
        (json!("int"), b"\x02\x02", "!goes on after the record"),
        (json!(["null", "int"]), b"\x04", "!no such choice"),
        (array(json!("null")), huge, "!unfolds to over 128 times"),
        (array(array(json!("null"))), &[&b"\xd0\x0f"[..], &b"\xd0\x0f\0".repeat(1000), b"\0"].concat(), "!unfolds"),
        (endless, b"", "!nests more than 200 deep"),
    ];
    for (avro, bytes, expected) in cases {
        assert_field(avro.clone(), None, bytes, expected);
        assert_field(avro, Some("json"), bytes, expected);
    }
}

#[test]
fn a_schema_that_doubles_with_every_level_is_refused_or_cut_short() {
    let level =
        |inner: Value, at: usize| record(&format!("L{at}"), json!([["a", inner], ["b", format!("L{}", at - 1)]]));
    let registry = Registry::with(&[(1..35).fold(record("L0", json!([])), level)]);
    assert_refused(unpacking(&registry.options()), "unfolds to more than 100000 fields");
    assert_read(&format!("{}, schema: {{ other: int32 }}", registry.options()), &[(framed(1, b""), "unfolds to over")]);
}

#[test]
fn long_names_and_defaults_count_towards_what_a_schema_unfolds_to() {
    let long = "x".repeat(1 << 16);
    let doubled = |first: Value| {
        let level = |inner: Value, at: usize| {
            let field = |name: &str, ty: Value| json!({ "name": name, "type": ty, "default": {} });
            record(&format!("L{at}"), json!([field("a", inner), field("b", format!("L{}", at - 1).into())]))
        };
        (1..12).fold(record("L0", json!([first])), level)
    };
    let registry = Registry::with(&[doubled(json!([long, "int"]))]);
    assert_refused(unpacking(&registry.options()), "unfolds to more than");
    let latest = doubled(json!({ "name": "s", "type": "string", "default": long }));
    let registry = Registry::with(&[record("L11", json!([["other", "null"]])), latest]);
    assert_read(&registry.options(), &[(framed(1, b""), "unfolds to more than")]);
}
