//! Pipes and sockets.

use std::io::{Read as _, Write};
use std::net::TcpListener;
use std::path::Path;
use std::task::Poll;

use rustix::fs::{CWD, Mode};
use weir_record::{Batch, Schema, Type};

use super::support::*;
use crate::{Prepared, Read, SinkConfig, SinkWriter, WriteContext};

fn server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn socket_writers<const N: usize>(address: &str) -> ([Box<dyn SinkWriter>; N], Schema) {
    let schema = Schema::of([("word", Type::String)]);
    let options = node(&format!("{{ type: socket, address: {address}, format: csv }}"));
    let (sink, prepared) =
        (SinkConfig::parse(&options, Path::new(""), &Default::default(), &schema).unwrap(), &Prepared::default());
    let (mark, undelivered) = (&crate::RunMark::default(), &[][..]);
    let open = |subtask| {
        sink.open(&WriteContext { mark, prepared, undelivered, schema: &schema, subtask, subtasks: N, waker: waker() })
            .unwrap()
    };
    (std::array::from_fn(open), schema)
}

#[test]
fn a_line_typed_into_a_pipe_is_read_at_once() {
    let folder = folder(&[]);
    rustix::fs::mkfifoat(CWD, folder.path().join("pipe"), Mode::RWXU).unwrap();
    let (source, mut output) = (source(folder.path(), "{ type: file, path: pipe }").unwrap(), Output::default());
    let mut reader = source.open(0, &context(&source, 0), None).unwrap();
    assert!(matches!(reader.read(), Ok(Read::Pending(None))) && !source.is_bounded());

    let mut pipe = std::fs::File::create(folder.path().join("pipe")).unwrap();
    for typed in ["a\n", "b\nno end"] {
        pipe.write_all(typed.as_bytes()).unwrap();
        assert!(output.add(source.schema(), &mut *reader).unwrap());
    }
    drop(pipe);
    while output.add(source.schema(), &mut *reader).unwrap() {}
    assert_eq!(output.places, ["pipe:1", "pipe:2", "pipe:3"]);
}

#[test]
fn records_that_arrive_byte_by_byte_are_whole() {
    for (format, text) in [
        ("csv", "title\r\nS;n\r\n\"a\r\n\"\"\";1\r\n"),
        ("json", "[\n {\"s\": \"a\\r\\n\\\"\",\n  \"n\": 1}\n]"),
        ("json", "{\n \"s\": \"a\\r\\n\\\"\", \"n\": 1\n}\n"),
    ] {
        let (listener, address) = server();
        let options =
            format!("{{ type: socket, address: {address}, format: {format}, schema: {{ s: string, n: int64 }} }}");
        let source = source(Path::new(""), &options).unwrap();
        std::thread::spawn(move || {
            let (mut peer, _) = listener.accept().unwrap();
            peer.set_nodelay(true).unwrap();
            for byte in text.bytes() {
                peer.write_all(&[byte]).unwrap();
                std::thread::yield_now();
            }
        });
        let output = read_all(&source, 0).unwrap();
        assert_eq!((output.records, output.rejected), (vec![r#"{"s":"a\r\n\"","n":1}"#.into()], vec![]));
    }
}

#[test]
fn a_source_reconnects_and_hangs_up_when_it_is_dropped() {
    let (listener, address) = server();
    let source = source(Path::new(""), &format!("{{ type: socket, address: {address}, reconnect: true }}")).unwrap();
    let (mut reader, mut output) = (source.open(0, &context(&source, 0), None).unwrap(), Output::default());
    listener.accept().unwrap().0.write_all(b"one").unwrap();
    let (mut peer, _) = listener.accept().unwrap();
    peer.write_all(b"two\n").unwrap();
    while output.records.len() < 2 {
        assert!(output.add(source.schema(), &mut *reader).unwrap());
    }
    drop(reader);
    assert_eq!(peer.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_server_that_is_not_there_is_named() {
    // A client's own port refuses connections, and no other test can take it meanwhile.
    let (listener, address) = server();
    let client = std::net::TcpStream::connect(&address).unwrap();
    let address = client.local_addr().unwrap();
    let source = source(Path::new(""), &format!("{{ type: socket, address: {address} }}")).unwrap();
    assert_refused(read_all(&source, 0), &format!("cannot connect to {address}"));
    let ([mut writer], _) = socket_writers(&address.to_string());
    assert_refused(block_on(|| writer.stage()), "cannot connect");
    drop(listener);
}

#[test]
fn subtasks_share_a_connection_and_wait_for_a_slow_server() {
    let (listener, address) = server();
    let (mut writers, schema) = socket_writers::<2>(&address);
    let (mut peer, _) = listener.accept().unwrap();
    let batches = ["a", "b"].map(|letter| Batch::from_rows(&schema, &vec![vec![letter.repeat(99)[..].into()]; 1000]));
    let mut sent = 0;
    while writers[sent % 2].ready().unwrap().is_ready() {
        writers[sent % 2].write(&batches[sent % 2]).unwrap();
        sent += 1;
    }
    let received = std::thread::spawn(move || std::io::read_to_string(&mut peer).unwrap());
    for mut writer in writers {
        block_on(|| writer.ready()).unwrap();
        block_on(|| writer.stage()).unwrap();
    }
    let received = received.join().unwrap();
    let lines = Vec::from_iter(received.strip_prefix("word\n").unwrap().lines());
    assert!(lines.len() == sent * 1000 && lines.iter().all(|line| *line == line[..1].repeat(99)));
}

#[test]
fn dropping_a_writer_never_waits_for_the_server() {
    let (_listener, address) = server();
    let ([mut writer], schema) = socket_writers(&address);
    writer.write(&Batch::from_rows(&schema, &[vec!["x".repeat(50 << 20)[..].into()]])).unwrap();
    assert_eq!(writer.stage().unwrap(), Poll::Pending);
}
