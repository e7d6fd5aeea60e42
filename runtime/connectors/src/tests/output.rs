//! The file sink, and what the formats write.

use std::path::Path;

use fastrand::Rng;
use weir_record::{Batch, Result, Schema, Type, Value};

use super::support::*;
use crate::{Prepared, Read, RunMark, SinkConfig, Staged, WriteContext};

fn sink(base: &Path, options: &str, schema: &Schema) -> Result<SinkConfig> {
    let sink = SinkConfig::parse(
        &node(&format!("{{ type: file, path: out, {options} }}")),
        base,
        &Default::default(),
        schema,
    )?;
    Ok(postcard::from_bytes(&postcard::to_stdvec(&sink).unwrap()).unwrap())
}

fn stage(sink: &SinkConfig, prepared: &Prepared, run: &str, batch: &Batch) -> Vec<Staged> {
    let mark = &RunMark { run: run.into(), attempt: 2 };
    let mut writer = sink
        .open(&WriteContext {
            mark,
            undelivered: &[],
            schema: &Schema::default(),
            prepared,
            subtask: 0,
            subtasks: 1,
            waker: waker(),
        })
        .unwrap();
    writer.write(batch).unwrap();
    block_on(|| writer.stage()).unwrap()
}

fn run(sink: &SinkConfig, batch: &Batch) -> Result<()> {
    let prepared = sink.prepare()?;
    sink.publish(&prepared, &stage(sink, &prepared, "run", batch)).map(drop)
}

fn names(base: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(base.join("out")).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn numbers(count: i64) -> (Schema, Batch) {
    let schema = Schema::of([("n", Type::Int64)]);
    let batch = Batch::from_rows(&schema, &Vec::from_iter((0..count).map(|n| vec![n.into()])));
    (schema, batch)
}

fn written(options: &str, schema: &Schema, rows: &[Vec<Value>]) -> String {
    let folder = folder(&[]);
    run(&sink(folder.path(), options, schema).unwrap(), &Batch::from_rows(schema, rows)).unwrap();
    std::fs::read_to_string(folder.path().join("out").join(&names(folder.path())[0])).unwrap()
}

#[test]
fn output_is_hidden_until_published_and_published_once() {
    let (folder, (schema, batch)) = (folder(&[]), numbers(2));
    let sink = sink(folder.path(), "", &schema).unwrap();
    let prepared = sink.prepare().unwrap();
    assert!(!folder.path().join("out").exists());
    let staged = [stage(&sink, &prepared, "a", &batch), stage(&sink, &prepared, "a", &batch)].concat();
    stage(&sink, &prepared, "b", &batch);
    assert!(names(folder.path()).iter().all(|name| name.starts_with('.')));
    sink.discard(&RunMark { run: "a".into(), attempt: 1 });
    sink.discard(&RunMark { run: "b".into(), attempt: 3 });
    for _ in 0..2 {
        sink.publish(&prepared, &staged).unwrap();
        assert_eq!(names(folder.path()), ["part-0-0.jsonl", "part-0-1.jsonl"]);
    }
}

#[test]
fn modes_refuse_keep_or_replace_earlier_parts() {
    let (folder, (schema, batch)) = (folder(&[("out/notes.txt", b""), ("out/part-3-7.csv", b"")]), numbers(2));
    let run = |options, batch| run(&sink(folder.path(), options, &schema).unwrap(), batch);
    assert_refused(run("", &batch), "`mode: overwrite`");
    run("mode: append", &batch).unwrap();
    assert_eq!(names(folder.path()), ["notes.txt", "part-0-8.jsonl", "part-3-7.csv"]);
    run("mode: overwrite", &batch).unwrap();
    assert_eq!(names(folder.path()), ["notes.txt", "part-0-9.jsonl"]);
    let (_, nothing) = numbers(0);
    run("mode: overwrite", &nothing).unwrap();
    assert_eq!(names(folder.path()), ["notes.txt"]);
}

#[test]
fn a_sink_that_cannot_work_is_refused_before_the_run() {
    let folder = folder(&[("out", b"a file")]);
    assert_refused(sink(folder.path(), "", &numbers(0).0).unwrap().prepare(), "a file is in its way");
    let two = Schema::of([("a", Type::Bool), ("b", Type::Bool)]);
    assert_refused(sink(folder.path(), "format: text", &two), "`select`");
}

#[test]
fn dead_letters_leave_no_trace_until_there_is_one() {
    let folder = folder(&[]);
    let sink = SinkConfig::appending(folder.path().join("out"), "out".into(), &numbers(0).0);
    run(&sink, &numbers(0).1).unwrap();
    assert!(!sink.folder().unwrap().exists());
    run(&sink, &numbers(1).1).unwrap();
    assert_eq!(names(folder.path()), ["part-0-0.jsonl"]);
}

#[test]
fn json_stays_valid_and_on_one_line() {
    let schema = Schema::of([("x", Type::Float64), ("any", Type::Json), ("s", Type::String)]);
    let row = vec![Value::Float(f64::NEG_INFINITY), "{\n \"a b\": 1\r\n}".into(), "\"\u{1}\n".into()];
    assert_eq!(written("", &schema, &[row]), "{\"x\":\"-Infinity\",\"any\":{\"a b\":1},\"s\":\"\\\"\\u0001\\n\"}\n");
}

#[test]
fn text_in_csv_never_runs_as_a_formula() {
    let schema = Schema::of([("s", Type::String), ("n", Type::Int64)]);
    let rows = ["=1+1", "-5", "a;@b", ""].map(|text| vec![text.into(), Value::Int(-1)]);
    assert_eq!(written("format: csv", &schema, &rows), "s,n\n\"'=1+1\",-1\n-5,-1\n\"a;@b\",-1\n\"\",-1\n");
    assert_eq!(written("format: csv, escape_formulas: false, header: false", &schema, &rows[..1]), "=1+1,-1\n");
}

pub(super) fn any_value(ty: &Type, random: &mut Rng) -> Value {
    let pieces =
        ["a", "é", " ", "\"", "'", ",", ";", "\n", "\r", "\t", "=", "-", "1", "\\", "NA", "a long run of plain text"];
    match ty {
        _ if random.u8(..4) == 0 => Value::Null,
        Type::Bool => Value::Bool(random.bool()),
        Type::Int32 => Value::Int(random.i32(..).into()),
        Type::Int64 | Type::Timestamp => Value::Int(random.i64(..) >> random.u32(..64)),
        Type::Float64 if random.bool() => Value::Float(f64::from(random.i32(..) >> random.u32(..32)) / 1000.0),
        Type::Float64 => {
            Value::Float([f64::from_bits(random.u64(..)), f64::INFINITY, f64::NAN, -0.0][random.usize(..4)])
        }
        Type::String => Value::Text((0..random.u8(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect()),
        Type::Bytes => Value::Bytes((0..random.u8(..5)).map(|_| random.u8(..)).collect()),
        Type::Json => ["-1e-3", "\"\"", "{\"a\":[\"x y\"]}"][random.usize(..3)].into(),
        Type::List(item) => Value::List((0..random.u8(..3)).map(|_| any_value(item, random)).collect()),
        Type::Struct(schema) => Value::Struct(schema.fields.iter().map(|field| any_value(&field.ty, random)).collect()),
    }
}

#[test]
fn every_value_reads_back_as_it_was_written() {
    let scalars = Schema::of(Type::SCALARS);
    let mut everything = scalars.clone();
    everything.fields.extend(Schema::of([("nested", Type::List(Box::new(Type::Struct(scalars))))]).fields);
    let narrow = Schema::of([("s", Type::String), ("x", Type::Float64)]);
    let mut random = Rng::with_seed(9);
    for (schema, format) in [(&everything, "json"), (&everything, "csv"), (&narrow, "csv")] {
        let record = |_| Vec::from_iter(schema.fields.iter().map(|field| any_value(&field.ty, &mut random)));
        let (folder, rows) = (folder(&[]), Vec::from_iter((0..5000).map(record)));
        let batch = Batch::from_rows(schema, &rows).split_at(1).1.unwrap();
        run(&sink(folder.path(), &format!("format: {format}"), schema).unwrap(), &batch).unwrap();

        let source = source(folder.path(), &format!("{{ type: file, path: out, schema: {schema} }}")).unwrap();
        let (mut reader, mut expected) = (source.open(0, &context(&source, 0), None).unwrap(), rows[1..].iter());
        while let Read::Records(batch, rejected) = reader.read().unwrap() {
            assert_eq!(rejected, []);
            batch
                .to_rows()
                .iter()
                .for_each(|row| assert_eq!(format!("{row:?}"), format!("{:?}", expected.next().unwrap())));
        }
        assert_eq!(expected.len(), 0);
    }
}
