//! The list of connectors.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Report, Result, Schema};

use crate::collection::CollectionSource;
use crate::discard::DiscardSink;
use crate::file::{FileSink, FileSource};
#[cfg(feature = "kafka")]
use crate::kafka::{KafkaSink, KafkaSource};
use crate::print::PrintSink;
#[cfg(feature = "pulsar")]
use crate::pulsar::{PulsarSink, PulsarSource};
use crate::sequence::SequenceSource;
use crate::service::AnyService;
use crate::socket::{SocketSink, SocketSource};
#[cfg(feature = "sql")]
use crate::sql::SqlSink;
use crate::{Bookmarks, Fence, FunctionSource, ServiceSink, Sink, Source};

/// What a source's options are read against.
#[derive(Clone, Copy, Debug)]
pub struct SourceContext<'a> {
    /// The job file's folder, where relative paths start.
    pub base: &'a Path,
    /// Where paths may lead.
    pub fence: &'a Fence,
    /// The step's own `parallelism`, if it has one.
    pub parallelism: Option<usize>,
}

/// Any source, in a form that can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SourceConfig {
    /// Records written in the job file.
    Collection(CollectionSource),
    /// Counting numbers.
    Sequence(SequenceSource),
    /// Files, a pipe or standard input.
    File(FileSource),
    /// What a TCP server sends.
    Socket(SocketSource),
    /// Kafka topics.
    #[cfg(feature = "kafka")]
    Kafka(Box<KafkaSource>),
    /// Pulsar topics.
    #[cfg(feature = "pulsar")]
    Pulsar(Box<PulsarSource>),
    /// What a user's function gives. The planner makes it, since it knows the modules.
    Function(FunctionSource),
}

impl SourceConfig {
    /// Reads a step's `source`. It may list and sample files, or ask a registry for a schema, but changes nothing.
    ///
    /// # Errors
    /// At a bad option, or an input that is missing or does not fit the schema.
    pub fn parse(node: &Node, context: &SourceContext<'_>) -> Result<Self> {
        type Parse = fn(&Node, &SourceContext<'_>) -> Result<SourceConfig>;
        let sources: &[(&str, Parse)] = &[
            ("collection", |node, _| CollectionSource::parse(node).map(Self::Collection)),
            ("sequence", |node, context| SequenceSource::parse(node, context.parallelism).map(Self::Sequence)),
            ("file", |node, context| FileSource::parse(node, context).map(Self::File)),
            ("socket", |node, _| SocketSource::parse(node).map(Self::Socket)),
            #[cfg(feature = "kafka")]
            ("kafka", |node, context| Ok(Self::Kafka(KafkaSource::parse(node, context)?.into()))),
            #[cfg(feature = "pulsar")]
            ("pulsar", |node, context| Ok(Self::Pulsar(PulsarSource::parse(node, context)?.into()))),
        ];
        let parse = connector(node, "source", sources, &["kafka", "pulsar"])?;
        parse(node, context)
    }

    /// Asks its service, if it has one, which splits there are and where they would start and end. It changes nothing there.
    ///
    /// # Errors
    /// Within seconds, with what is wrong.
    pub fn connect(&mut self) -> Result<()> {
        match self {
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => source.connect(),
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => source.connect(),
            _ => Ok(()),
        }
    }

    /// Adds what it found when it connected to the bookmarks that a run starts with, and has its service keep what follows them.
    ///
    /// # Errors
    /// If one is of another kind of source.
    pub fn settle(&self, bookmarks: &mut Bookmarks, is_new_run: bool) -> Result<()> {
        match self {
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => source.settle(bookmarks, is_new_run),
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => source.settle(bookmarks, is_new_run),
            _ => Ok(()),
        }
    }

    /// Whether it starts wherever its input ends at the time, so that a later start would skip records.
    pub fn starts_now(&self) -> bool {
        match self {
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => source.starts_now(),
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => source.starts_now(),
            _ => false,
        }
    }

    /// If it is [partitioned](Source::is_partitioned), its splits at an attempt's start are those with bookmarks.
    pub fn take_splits(&mut self, bookmarks: &Bookmarks) {
        match self {
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => source.splits = bookmarks.keys().cloned().collect(),
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => source.splits = bookmarks.keys().cloned().collect(),
            _ => {}
        }
    }

    /// Before [`SourceConfig::resume`], learns that the bookmarks are a savepoint's. Its service may have had later ones.
    pub fn expect_savepoint(&mut self) {
        #[cfg(feature = "pulsar")]
        if let Self::Pulsar(source) = self {
            source.is_from_savepoint = true;
        }
    }

    /// Prepares to go on from `bookmarks`, and removes those that it has no more use for. If `is_trusted`, the user has
    /// said that what was read is still the same.
    ///
    /// # Errors
    /// If the input has changed, so that going on might lose or repeat records. `STEP` in the remedy stands for its step.
    pub fn resume(&mut self, bookmarks: &mut Bookmarks, is_trusted: bool) -> Result<()> {
        match self {
            Self::Collection(source) => source.resume(bookmarks, is_trusted),
            Self::Sequence(source) => source.resume(bookmarks),
            Self::File(source) => source.resume(bookmarks, is_trusted),
            Self::Socket(_) => Ok(()),
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => source.resume(bookmarks, is_trusted),
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => source.resume(bookmarks, is_trusted),
            Self::Function(source) => source.resume(bookmarks),
        }
    }
}

impl Deref for SourceConfig {
    type Target = dyn Source;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Collection(source) => source,
            Self::Sequence(source) => source,
            Self::File(source) => source,
            Self::Socket(source) => source,
            #[cfg(feature = "kafka")]
            Self::Kafka(source) => &**source,
            #[cfg(feature = "pulsar")]
            Self::Pulsar(source) => &**source,
            Self::Function(source) => source,
        }
    }
}

/// Any sink, in a form that can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SinkConfig {
    /// Standard output.
    Print(PrintSink),
    /// Nowhere.
    Discard(DiscardSink),
    /// A folder of parts.
    File(FileSink),
    /// A TCP server.
    Socket(SocketSink),
    /// A broker or a database.
    Service(Box<ServiceSink>),
}

impl SinkConfig {
    /// Reads a step's `sink`, which takes records of `schema`. Relative paths start at `base`, and must stay within `fence`.
    ///
    /// # Errors
    /// At a bad option, or a format that cannot hold the records.
    pub fn parse(node: &Node, base: &Path, fence: &Fence, schema: &Schema) -> Result<Self> {
        type Parse = fn(&Node, &Path, &Fence, &Schema) -> Result<SinkConfig>;
        let sinks: &[(&str, Parse)] = &[
            ("print", |node, _, _, schema| PrintSink::parse(node, schema).map(Self::Print)),
            ("discard", |node, _, _, _| DiscardSink::parse(node).map(Self::Discard)),
            ("file", |node, base, _, schema| FileSink::parse(node, base, schema).map(Self::File)),
            ("socket", |node, _, _, schema| SocketSink::parse(node, schema).map(Self::Socket)),
            #[cfg(feature = "kafka")]
            ("kafka", |node, base, fence, schema| {
                KafkaSink::parse(node, base, fence, schema).map(AnyService::Kafka).map(Self::of_service)
            }),
            #[cfg(feature = "pulsar")]
            ("pulsar", |node, base, fence, schema| {
                PulsarSink::parse(node, base, fence, schema).map(AnyService::Pulsar).map(Self::of_service)
            }),
            #[cfg(feature = "sql")]
            ("sql", |node, base, fence, schema| {
                SqlSink::parse(node, base, fence, schema).map(AnyService::Sql).map(Self::of_service)
            }),
        ];
        let mut sink = connector(node, "sink", sinks, &["kafka", "pulsar", "sql"])?(node, base, fence, schema)?;
        sink.confine(fence).map(|()| sink)
    }

    fn of_service(service: AnyService) -> Self {
        Self::Service(ServiceSink { service, has_checkpoints: true, letters: None }.into())
    }

    /// Itself, if it writes to a service exactly once.
    pub fn staged(&self) -> Option<&ServiceSink> {
        if let Self::Service(sink) = self { Some(&**sink).filter(|sink| sink.is_staged()) } else { None }
    }

    /// A sink that adds JSON parts to `folder`, and does not create it until there is a record. `written` stands for
    /// the folder in its [identity](Sink::identity).
    pub fn appending(folder: PathBuf, written: String, schema: &Schema) -> Self {
        Self::File(FileSink::appending(folder, written, schema))
    }

    /// Keeps it within a fence from now on.
    ///
    /// # Errors
    /// If it is outside.
    pub fn confine(&mut self, fence: &Fence) -> Result<()> {
        if let Self::File(sink) = self { sink.confine(fence) } else { Ok(()) }
    }

    /// The folder for the records that its service refuses, if it has one.
    pub fn folder_of_refusals(&self) -> Option<&Path> {
        if let Self::Service(sink) = self { Some(&sink.letters.as_ref()?.folder) } else { None }
    }

    /// The folder that it writes, if it writes one.
    pub fn folder(&self) -> Option<&Path> {
        if let Self::File(sink) = self { Some(sink.folder()) } else { None }
    }
}

impl Deref for SinkConfig {
    type Target = dyn Sink;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Print(sink) => sink,
            Self::Discard(sink) => sink,
            Self::File(sink) => sink,
            Self::Socket(sink) => sink,
            Self::Service(sink) => &**sink,
        }
    }
}

/// The entry of `known` that the mapping's `type` names. `role` is `source` or `sink`. The `optional` ones are features.
fn connector<T: Clone>(node: &Node, role: &str, known: &[(&str, T)], optional: &[&str]) -> Result<T> {
    let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
    let choose = format!("use one of `{}`, `function`", names.join("`, `"));
    if !node.is_map() {
        let example = node.scalar().filter(|name| names.contains(name)).unwrap_or(names[0]);
        return Err(node.expected(&format!("a {role} with its `type`"), &format!("`{{ type: {example} }}`")));
    }
    let ty = node.peek("type").ok_or_else(|| node.error(format!("a {role} needs `type`")).help(&choose))?;
    match ty.scalar().filter(|name| !names.contains(name)) {
        Some(name) if optional.contains(&name) => Err(Report::without_feature(name).at(&ty.place)),
        _ => {
            let all = known.iter().map(|(name, it)| (*name, Some(it.clone()))).chain([("function", None)]);
            let chosen = ty.choice(&format!("type of {role}"), &Vec::from_iter(all))?;
            chosen.ok_or_else(|| Report::internal("a function is no connector's to read"))
        }
    }
}
