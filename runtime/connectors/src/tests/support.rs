//! What the tests share.

use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use tempfile::TempDir;
use weir_formats::record_to_json;
use weir_options::{Node, Scalar, Style, Tree};
use weir_record::{Place, Result, Schema};

use crate::{Read, ReadContext, Rejected, SourceConfig, SourceContext, SplitReader};

/// YAML's flow style, with only `'` for quotes.
pub fn node(text: &str) -> Node {
    fn parse(text: &mut Peekable<Chars<'_>>, is_key: bool) -> Node {
        while text.next_if_eq(&' ').is_some() {}
        let tree = if let Some(open) = text.next_if(|c| "{[".contains(*c)) {
            let (mut entries, mut items) = (Vec::new(), Vec::new());
            while {
                while text.next_if(|c| " ,".contains(*c)).is_some() {}
                text.next_if(|c| "}]".contains(*c)).is_none()
            } {
                let first = parse(text, open == '{');
                match text.next_if_eq(&':') {
                    Some(_) => entries.push((first, parse(text, false))),
                    None => items.push(first),
                }
            }
            if open == '{' { Tree::Map(entries) } else { Tree::List(items) }
        } else if text.next_if_eq(&'\'').is_some() {
            Tree::Scalar(Scalar { text: text.take_while(|c| *c != '\'').collect(), style: Style::Quoted })
        } else {
            let plain = std::iter::from_fn(|| text.next_if(|c| !(",}]".contains(*c) || is_key && *c == ':')));
            Tree::Scalar(Scalar { text: String::from_iter(plain).trim().into(), style: Style::Plain })
        };
        Node { tree, place: Place { file: "job.yaml".into(), line: 3, column: 1 } }
    }
    parse(&mut text.chars().peekable(), false)
}

/// A source as an attempt gets it: parsed, and sent through its serialized form.
pub fn source(base: &Path, options: &str) -> Result<SourceConfig> {
    let source =
        SourceConfig::parse(&node(options), &SourceContext { base, fence: &Default::default(), parallelism: None })?;
    Ok(postcard::from_bytes(&postcard::to_stdvec(&source).unwrap()).unwrap())
}

pub fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// A waker that unparks this thread.
pub fn waker() -> Waker {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    Arc::new(Unpark(thread::current())).into()
}

/// Polls until it is ready. A wake that never comes shows as a test that hangs.
pub fn block_on<T>(mut poll: impl FnMut() -> Result<Poll<T>>) -> Result<T> {
    loop {
        match poll()? {
            Poll::Ready(value) => return Ok(value),
            Poll::Pending => thread::park(),
        }
    }
}

pub fn context(source: &SourceConfig, spare_cores: usize) -> ReadContext {
    ReadContext { needed: vec![true; source.schema().fields.len()], spare_cores, waker: waker(), function: None }
}

/// What a source gave. Places are without their folder.
#[derive(Debug, Default, PartialEq)]
pub struct Output {
    /// Each as JSON.
    pub records: Vec<String>,
    pub places: Vec<String>,
    pub rejected: Vec<Rejected>,
}

impl Output {
    /// Adds the reader's next batch, unless it has finished.
    pub fn add(&mut self, schema: &Schema, reader: &mut dyn SplitReader) -> Result<bool> {
        let short = |place: &str| place.rsplit('/').next().unwrap().to_owned();
        loop {
            match reader.read()? {
                Read::Finished => return Ok(false),
                Read::Pending(None) => thread::park(),
                Read::Pending(Some(time)) => thread::park_timeout(time),
                Read::Records(batch, rejected) => {
                    assert!(batch.rows() + rejected.len() <= weir_formats::MAX_ROWS + 1);
                    let before = self.records.len();
                    let placed =
                        |bad: Rejected| Rejected { after: before + bad.after, position: short(&bad.position), ..bad };
                    self.rejected.extend(rejected.into_iter().map(placed));
                    self.records.extend((0..batch.rows()).map(|row| record_to_json(schema, &batch, row)));
                    self.places.extend((0..batch.rows()).map(|row| short(&batch.origin.as_ref().unwrap().locate(row))));
                    return Ok(true);
                }
            }
        }
    }

    /// Checks each rejected record's place, and that its message or remedy has some words.
    #[track_caller]
    pub fn assert_rejected(&self, expected: &[(&str, &str)]) {
        assert_eq!(self.rejected.len(), expected.len(), "{:#?}", self.rejected);
        for (bad, (place, words)) in self.rejected.iter().zip(expected) {
            let said = format!("{}; {}", bad.message, bad.help.as_ref().unwrap());
            assert!(bad.position == *place && said.contains(words), "{}: {said}", bad.position);
        }
    }
}

pub fn read_all(source: &SourceConfig, spare_cores: usize) -> Result<Output> {
    let mut output = Output::default();
    for split in 0..source.splits().len() {
        let mut reader = source.open(split, &context(source, spare_cores), None)?;
        while output.add(source.schema(), &mut *reader)? {}
    }
    Ok(output)
}

/// A file source on one file, which lasts as long as the folder.
pub fn file_source(name: &str, bytes: impl AsRef<[u8]>, options: &str) -> Result<(SourceConfig, TempDir)> {
    let folder = folder(&[(name, bytes.as_ref())]);
    Ok((source(folder.path(), &format!("{{ type: file, path: {name}, {options} }}"))?, folder))
}

#[track_caller]
pub fn read_file(name: &str, bytes: impl AsRef<[u8]>, options: &str) -> Output {
    let (source, _folder) = file_source(name, bytes, options).unwrap();
    read_all(&source, 0).unwrap()
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let report = outcome.map(drop).unwrap_err().to_string();
    assert!(report.contains(words), "{report}");
}
