//! Finding, unpacking and decoding files.

use std::io::Write;

use weir_formats::MAX_RECORD;

use super::support::*;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_folder_or_glob_is_read_in_order_without_hidden_files() {
    let names = ["in/part-10.txt", "in/part-9.txt", "in/z/deep.txt", "in/.staged.txt", "in/_SUCCESS"];
    let folder = folder(&names.map(|name| (name, &b"line"[..])));
    for path in ["in", "in/*", "in/**/*.txt"] {
        let source = source(folder.path(), &format!("{{ type: file, path: {path} }}")).unwrap();
        assert_eq!(read_all(&source, 0).unwrap().places, ["part-9.txt:1", "part-10.txt:1", "deep.txt:1"], "{path}");
    }
}

#[test]
fn each_file_has_its_own_header() {
    let folder = folder(&[("a.csv", b"x,y\n1,2\n"), ("b.csv", b""), ("c.csv", b"Y;z\n3;4\n")]);
    let output = read_all(&source(folder.path(), "{ type: file, path: '*.csv' }").unwrap(), 0).unwrap();
    assert_eq!(output.records, [r#"{"x":1,"y":2,"z":null}"#, r#"{"x":null,"y":3,"z":4}"#]);
}

#[test]
fn bad_options_are_refused_at_their_line() {
    let folder = folder(&[("orders.csv", b"a\n1\n"), ("data.bin", b""), ("empty.json", b"")]);
    for (options, words) in [
        ("path: order.csv", "orders.csv`?"),
        ("path: '*.tsv'", "no file matches"),
        ("path: data.bin", "set `format`"),
        ("path: empty.json", "declare a `schema`"),
        ("path: -, format: csv", "CSV from standard input needs a `schema`"),
        ("path: empty.json, delimiter: ';'", "does not apply to the json format"),
        ("path: orders.csv, timestamp_format: dd/MM/yyyy", "strftime"),
        ("path: orders.csv, watch: 1s", "this is one file"),
        ("path: ., watch: 1s, split_size: 1MiB", "does not cut its files"),
        ("path: orders.csv, format: parquet", "does not end as a Parquet file does"),
        ("path: hdfs:///file", "not a valid URL"),
    ] {
        let outcome = source(folder.path(), &format!("{{ type: file, {options} }}"));
        assert_refused(outcome.clone(), words);
        assert_refused(outcome, "job.yaml:3");
    }
}

#[test]
fn compressed_files_are_unpacked_and_damage_is_reported() {
    let packed = [gzip(b"n\n1\n"), gzip(b"2\n")].concat();
    assert_eq!(read_file("a.CSV.GZ", &packed, "").records, [r#"{"n":1}"#, r#"{"n":2}"#]);
    assert_eq!(
        read_file("a.txt.zst", zstd::encode_all(&b"\xef\xbb\xbfa"[..], 1).unwrap(), "").records,
        [r#"{"line":"a"}"#]
    );
    assert_refused(file_source("a.csv.gz", &packed[..packed.len() - 5], ""), "cut short");
}

#[test]
fn a_line_in_another_encoding_is_rejected_until_that_is_named() {
    let text = b"plain\n\nfa\xe7ade\nlast";
    let output = read_file("a.txt", text, "");
    assert_eq!(output.places, ["a.txt:1", "a.txt:2", "a.txt:4"]);
    output.assert_rejected(&[("a.txt:3", "`encoding`")]);
    assert_eq!(output.rejected[0].raw, b"fa\xe7ade");
    assert_eq!(read_file("a.txt", text, "encoding: latin1").records[2], r#"{"line":"façade"}"#);
    assert_eq!(read_file("a.txt", "\u{feff}é", "encoding: latin1").records, [r#"{"line":"é"}"#]);
    read_file("a.txt", b"ok\n\x81 \n", "encoding: shift_jis").assert_rejected(&[("a.txt:2", "not valid Shift_JIS")]);
}

#[test]
fn a_record_past_the_limit_is_rejected_and_the_next_one_read() {
    let huge = "x".repeat(MAX_RECORD + 100);
    let output = read_file("a.txt", format!("first\n{huge}\r\nlast\n"), "");
    assert_eq!(output.places, ["a.txt:1", "a.txt:3"]);
    output.assert_rejected(&[("a.txt:2", "64 MiB")]);
    assert_refused(file_source("a.json", format!("[{{\"a\":\"{huge}\"}}]"), ""), "64 MiB");
}

#[test]
fn no_input_causes_a_panic() {
    let pieces =
        ["{", "}", "[", "]", "\"", "\\", ",", ";", ":", "\n", "\r", " ", "a", "\"a\":", "1", "-", ".", "e", "é", "'="];
    let schemas = ["", "schema: { a: float64 }", "schema: { a: [timestamp] }", "schema: { a: string }, split_size: 5B"];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..3000 {
        let mut bytes = Vec::from(["", "a\n", "[{\"a\":1},", "{\"a\":1}\n"][random.usize(..4)]);
        for _ in 0..random.usize(..60) {
            bytes.extend(pieces.get(random.usize(..=pieces.len())).map_or(&[0xff][..], |piece| piece.as_bytes()));
        }
        let name = ["a.csv", "a.json"][random.usize(..2)];
        if let Ok((source, _folder)) = file_source(name, &bytes, schemas[random.usize(..4)]) {
            read_all(&source, 0).unwrap();
        }
    }
}

#[test]
fn a_skipped_file_is_pointed_out_unless_it_is_empty() {
    let folder = folder(&[("in/a.txt", b"a"), ("in/_SUCCESS", b""), ("in/_b.txt", b"b"), ("in/_c.txt", b"c")]);
    for path in ["in", "in/*"] {
        let notes = source(folder.path(), &format!("{{ type: file, path: {path} }}")).unwrap().notes();
        assert!(matches!(&notes[..], [note] if note.contains("_b.txt")), "{notes:?}");
    }
    assert_refused(source(folder.path(), "{ type: file, path: in/*c.txt }"), "start with `_`");
}

#[test]
fn an_input_without_records_names_the_cause() {
    let folder = folder(&[("in/_SUCCESS", b"")]);
    assert_refused(source(folder.path(), "{ type: file, path: in }"), "is empty");
    assert_refused(source(folder.path(), "{ type: file, path: in, format: csv }"), "is empty");
    assert_eq!(source(folder.path(), "{ type: file, path: in, format: text }").unwrap().notes().len(), 1);
    for text in ["[1,2,3]", "1\n2\n", "[[1],[2]]"] {
        assert_refused(file_source("a.json", text, ""), "must be objects");
    }
}
