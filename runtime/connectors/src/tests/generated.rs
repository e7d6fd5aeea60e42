//! The sources that need no input: collections and sequences.

use std::path::Path;

use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Result, Type};

use super::support::*;
use crate::{SourceConfig, SourceContext};

fn collection(options: &str) -> Result<SourceConfig> {
    source(Path::new(""), &format!("{{ type: collection, {options} }}"))
}

fn sequence(options: &str, splits: usize) -> SourceConfig {
    let context = SourceContext { base: Path::new(""), fence: &Default::default(), parallelism: Some(splits) };
    SourceConfig::parse(&node(&format!("{{ type: sequence, {options} }}")), &context).unwrap()
}

#[test]
fn a_collection_infers_its_schema() {
    let source = collection("records: [{ zip: 007, n: 1, tags: [a] }, { n: 2.5, ok: TRUE, zip: '1' }]").unwrap();
    assert_eq!(source.schema().to_string(), "{ zip: string, n: float64, tags: [string], ok: bool }");
    assert_eq!(read_all(&source, 0).unwrap().records[0], r#"{"zip":"007","n":1.0,"tags":["a"],"ok":null}"#);
    assert_eq!(read_all(&collection("records: [1, null]").unwrap(), 0).unwrap().records[1], r#"{"value":null}"#);
}

#[test]
fn a_collection_s_records_take_the_declared_types() {
    let schema = "schema: { at: timestamp, raw: bytes, any: json, n: int32 }";
    let source =
        collection(&format!("{schema}, records: [{{ at: 1500, raw: aGk=, any: {{ a: [1, '2'] }} }}]")).unwrap();
    let expected = r#"{"at":"1970-01-01T00:00:01.500Z","raw":"aGk=","any":{"a":[1,"2"]},"n":null}"#;
    assert_eq!(read_all(&source, 0).unwrap().records, [expected]);
    assert_refused(collection(&format!("{schema}, records: [{{ rwa: 1 }}]")), "unknown key `rwa`");
    assert_refused(collection(&format!("{schema}, records: [{{ n: 3000000000 }}]")), "to 2147483647");
    assert_refused(collection("records: [{ a: 1 }, 2]"), "partly");
}

#[test]
fn a_variable_s_value_is_never_shown() {
    let secret = Scalar { text: "hunter2!".into(), style: Style::Filled("${KEY}".into()) };
    let secret = Node { tree: Tree::Scalar(secret), ..node("x") };
    for (_, ty) in Type::SCALARS {
        assert!(weir_formats::literal(&secret, &ty).err().is_none_or(|report| !report.to_string().contains("hunter2")));
    }
}

#[test]
fn a_sequence_s_splits_cover_it_once() {
    for (from, to, splits) in [(1, 20_000, 3), (5, 6, 4), (i64::MAX - 2, i64::MAX, 2)] {
        let expected = Vec::from_iter((from..=to).map(|value| format!("{{\"value\":{value}}}")));
        assert_eq!(read_all(&sequence(&format!("from: {from}, to: {to}"), splits), 0).unwrap().records, expected);
    }
    assert_eq!(read_all(&sequence("from: 1, to: 50, rate: 5000", 2), 0).unwrap().records.len(), 50);
}

#[test]
fn an_endless_sequence_is_dealt_in_turn_and_resumes() {
    let (source, mut output) = (sequence("from: 10", 2), Output::default());
    let mut reader = source.open(1, &context(&source, 0), None).unwrap();
    output.add(source.schema(), &mut *reader).unwrap();
    let mut reader = source.open(1, &context(&source, 0), Some(&reader.position())).unwrap();
    output.add(source.schema(), &mut *reader).unwrap();
    assert!(output.records.iter().zip((11..).step_by(2)).all(|(record, n)| *record == format!("{{\"value\":{n}}}")));
}

#[test]
fn yaml_s_spellings_of_floats_infer_float64() {
    let source = collection("records: [1.0, .nan, -.inf, .5, 2.]").unwrap();
    assert_eq!(source.schema().to_string(), "{ value: float64 }");
    let values = ["1.0", "\"NaN\"", "\"-Infinity\"", "0.5", "2.0"];
    assert_eq!(read_all(&source, 0).unwrap().records, values.map(|value| format!("{{\"value\":{value}}}")));
    assert_eq!(collection("records: ['.nan', .]").unwrap().schema().to_string(), "{ value: string }");
}

#[test]
fn a_sequence_that_counts_down_is_refused() {
    assert_refused(source(Path::new(""), "{ type: sequence, from: 5, to: 1 }"), "less than `from`");
}
