//! Writing Avro, with a schema of the sink's own or with the subject's.

use serde_json::json;
use weir_record::{Batch, Schema, Type, Value};

use super::avro::{decimal, framed, logical, record};
use super::messages::*;
use super::registry::Registry;
use super::support::assert_refused;

#[test]
fn every_value_and_type_reads_back_and_damage_costs_one_record() {
    let (registry, schema) = (Registry::new(), every_type());
    let declared = format!("{}, schema: {schema}", registry.options());
    assert_round_trip(&registry.options(), &registry.options(), &schema);
    assert_damage_stays_within(&declared, &assert_round_trip(&registry.options(), &declared, &schema), 5);
}

#[test]
fn a_name_that_avro_cannot_hold_is_refused_at_planning() {
    for name in ["order id", "1st", "größe", "a.b", ""] {
        let schema = Schema::of([("outer", Type::Struct(Schema::of([(name, Type::Bool)])))]);
        assert_refused(packing(&Registry::new().options(), &schema), &format!("named `{name}`"));
    }
}

#[test]
fn the_subjects_types_take_a_value_only_as_it_is() {
    let fixed =
        json!({ "type": "fixed", "name": "D", "size": 3, "logicalType": "decimal", "precision": 4, "scale": 1 });
    let uuid = json!({ "type": "fixed", "name": "U", "size": 16, "logicalType": "uuid" });
    let suit = json!({ "type": "enum", "name": "E", "symbols": ["A", "B"] });
    let entry = Type::List(Type::Struct(Schema::of([("key", Type::String), ("value", Type::Int32)])).into());
    let map = |key: Value| Value::List(vec![Value::Struct(vec![key, 2.into()])]);
    let (float, id) = (Value::Float, "00000000-0000-0000-0000-0000000000Ff");
    let cases: [(serde_json::Value, Type, Value, &[u8], Value); 12] = [
        (json!("string"), Type::String, "a".into(), b"\x02a", Value::Null),
        (json!("int"), Type::Int64, (-2).into(), b"\x03", (1 << 31).into()),
        (json!("float"), Type::Float64, float(0.1), &0.1_f32.to_le_bytes(), float(0.123456789)),
        (
            json!(["float", "double"]),
            Type::Float64,
            float(0.1),
            &[&[2][..], &0.1_f64.to_le_bytes()].concat(),
            Value::Null,
        ),
        (json!("double"), Type::Int64, 1.into(), &1_f64.to_le_bytes(), i64::MAX.into()),
        (logical("int", "date"), Type::Timestamp, (-86_400_000).into(), b"\x01", 1.into()),
        (logical("long", "timestamp-micros"), Type::Timestamp, 1.into(), b"\xd0\x0f", i64::MAX.into()),
        (decimal(4, 2), Type::Float64, float(12.5), b"\x04\x04\xe2", float(0.125)),
        (fixed, Type::String, "-0.50".into(), b"\xff\xff\xfb", "1000".into()),
        (uuid, Type::String, id.into(), &255_u128.to_be_bytes(), id[1..].into()),
        (suit, Type::String, "B".into(), b"\x02", "C".into()),
        (json!({ "type": "map", "values": "int" }), entry, map("k".into()), b"\x02\x02k\x04\0", map(Value::Null)),
    ];
    for (avro, ty, good, bytes, bad) in cases {
        let fields = json!([{ "name": "first", "type": "int", "default": 3 }, ["v", avro], ["last", ["int", "null"]]]);
        let (registry, schema) = (Registry::with(&[record("R", fields)]), Schema::of([("v", ty)]));
        let batch = Batch::from_rows(&schema, &[vec![bad], vec![good]]);
        let messages = write(&format!("{}, register: false", registry.options()), &schema, &batch);
        assert!(messages[0].as_ref().is_err_and(|why| why.starts_with("field `v` has ")), "{avro}: {messages:?}");
        assert_eq!(messages[1], Ok(Some(framed(1, &[b"\x06", bytes, b"\x02"].concat()))), "{avro}");
    }
}

#[test]
fn a_subject_that_cannot_hold_the_records_is_refused_by_the_field() {
    let registry = Registry::with(&[record("R", json!([["a", "int"], ["b", ["null", "string"]]]))]);
    let check = |fields: &[(&str, Type)]| {
        packing(&format!("{}, register: false", registry.options()), &Schema::of(fields.iter().cloned()))?.check()
    };
    check(&[("a", Type::Int32)]).unwrap();
    assert_refused(check(&[("a", Type::Int32), ("c", Type::Bool)]), "it has no field `c`");
    assert_refused(check(&[("b", Type::String)]), "its field `a` has no default");
    assert_refused(
        check(&[("a", Type::Int32), ("b", Type::Bool)]),
        "`b` is `null` or `string`, which cannot hold bool",
    );
}
