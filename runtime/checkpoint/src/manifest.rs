//! What a checkpoint holds. It is stored as a line with the format and a checksum, and then JSON:
//!
//! ```text
//! weir-checkpoint 1 6f1c0e5a9b7d3c42
//! { "number": 12, ... }
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_connectors::{Bookmarks, Prepared, RunMark, Staged};
use weir_plan::{Makeup, Meaning};
use weir_record::{Report, Result};
use weir_state::Layout;
use weir_storage::Storage;
use xxhash_rust::xxh3::xxh3_64;

use crate::blocks::{FileRef, damaged, is_hex};
use crate::{Segment, Undelivered, Unpublished};

/// The version of the stored format.
pub const FORMAT: u32 = 1;

const MAGIC: &str = "weir-checkpoint";

/// One entry of a job's log. The newest alone says where the job stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Its place in the log, from 1.
    pub number: u64,
    /// The job's name.
    pub job: String,
    /// The run, and the attempt that wrote it. An attempt's number is that of the manifest which claimed it.
    pub mark: RunMark,
    /// How far the run has got.
    pub phase: Phase,
    /// The savepoint that the run started from, by its [id](Manifest::id).
    pub origin: Option<String>,
    /// The steps whose state the run has been told to drop, and has.
    pub dropped: Vec<String>,
    /// What the job was made of, [`salted`].
    pub makeup: Makeup,
    /// The digests of its modules, by their names in the job file.
    pub modules: BTreeMap<String, String>,
    /// A server's name for the code and the job file that took the checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The checkpoint. A claim repeats the one before it.
    pub contents: Contents,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It has taken no checkpoint, and so has published nothing.
    Begun,
    /// It can go on from its contents.
    Running,
    /// Its input has ended, and only its last output may still have to be published. No state is kept.
    Ended,
    /// All its output has been published.
    Finished,
}

/// A job at one barrier. Steps go by their [identities](weir_plan::Step::identity).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// The number of the manifest that first held them.
    pub number: u64,
    /// When, in milliseconds since 1970.
    pub time: i64,
    /// How far each source has read.
    pub sources: BTreeMap<String, Bookmarks>,
    /// For each step with `event_time`, the watermark of each split that has not ended, by a hash of its source and name.
    pub watermarks: BTreeMap<String, BTreeMap<u64, i64>>,
    /// For the same steps, each subtask's own watermark, which is all that one with no open split has to go on from.
    pub subtask_watermarks: BTreeMap<String, BTreeMap<usize, i64>>,
    /// Each step's keyed state.
    pub steps: BTreeMap<String, StepState>,
    /// Each sink's unpublished output. A file sink goes by its folder as it is written.
    pub sinks: BTreeMap<String, SinkState>,
}

/// One step's keyed state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepState {
    /// What it stands for, with its digest [`salted`].
    pub meaning: Meaning,
    /// What each of its tables stores. An interval join has two.
    pub layouts: Vec<Layout>,
    /// For each table, what each subtask had.
    pub tables: Vec<Vec<Share>>,
}

/// What one subtask had of one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Its key groups.
    pub groups: Range<u32>,
    /// Their watermark.
    pub watermark: i64,
    /// Oldest first.
    pub segments: Vec<Segment>,
}

/// One sink at a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SinkState {
    /// A file sink's absolute folder, so that its output can be published even if the job no longer has it.
    pub folder: Option<String>,
    /// What it knew of its target.
    pub prepared: Prepared,
    /// What to publish now. `None` if no publication is due: even an empty one may delete what is overwritten.
    pub staged: Option<Vec<Staged>>,
    /// By queue.
    pub undelivered: BTreeMap<usize, Undelivered>,
    /// What a service is to get, in order.
    #[serde(default)]
    pub unpublished: Vec<Unpublished>,
}

/// A short digest that shows a change. It still lets a guess at a secret be checked, so only its owner may read a manifest.
pub fn salted(run: &str, digest: &str) -> String {
    format!("{:x}", Sha256::digest(format!("{run} {digest}")))[..8].into()
}

impl StepState {
    /// What it stores for each key, for a person to read.
    pub fn types(&self) -> String {
        let describe = |layout: &Layout| match layout {
            Layout::Table(schema) | Layout::Timelines(schema) => schema.to_string(),
            Layout::User(states) => {
                format!("{{ {} }}", Vec::from_iter(states.iter().map(ToString::to_string)).join(", "))
            }
        };
        Vec::from_iter(self.layouts.iter().map(describe)).join(" and ")
    }

    /// Its segments.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.tables.iter().flatten().flat_map(|share| &share.segments)
    }
}

impl Contents {
    /// The data files that it needs. One that several subtasks have inherited comes several times.
    pub(crate) fn files_mut(&mut self) -> impl Iterator<Item = &mut FileRef> {
        let shares = self.steps.values_mut().flat_map(|step| step.tables.iter_mut().flatten());
        let state = shares.flat_map(|share| &mut share.segments).map(|segment| &mut segment.file);
        state.chain(self.sinks.values_mut().flat_map(|SinkState { undelivered, unpublished, .. }| {
            let backlogs = undelivered.values_mut().flat_map(|queue| &mut queue.files).map(|backlog| &mut backlog.file);
            backlogs.chain(unpublished.iter_mut().map(|it| &mut it.parcel.file))
        }))
    }

    /// The data files that it needs, by name.
    pub fn files(&self) -> BTreeMap<&str, &FileRef> {
        let state = self.steps.values().flat_map(StepState::segments).map(|segment| &segment.file);
        let queues = self.sinks.values().flat_map(|sink| sink.undelivered.values());
        let files = state.chain(queues.flat_map(|queue| &queue.files).map(|backlog| &backlog.file));
        let parcels = self.sinks.values().flat_map(|sink| &sink.unpublished).map(|it| &it.parcel.file);
        files.chain(parcels).map(|file| (&file.name[..], file)).collect()
    }

    /// Reads all its files.
    ///
    /// # Errors
    /// At the first that is missing or damaged.
    pub fn verify(&self, storage: &Storage) -> Result<()> {
        self.files().values().try_for_each(|file| file.verify(storage))
    }
}

pub(crate) fn module_file(digest: &str) -> String {
    format!("module-{digest}.wasm")
}

pub(crate) fn is_module_file(name: &str) -> bool {
    let digest = name.strip_prefix("module-").and_then(|rest| rest.strip_suffix(".wasm"));
    digest.is_some_and(|digest| is_hex(digest, 64))
}

impl Manifest {
    /// Tells its checkpoint from every other.
    pub fn id(&self) -> String {
        format!("{}-{}", self.mark.run, self.contents.number)
    }

    /// Reads the modules that are stored with it.
    ///
    /// # Errors
    /// At the first that is missing or damaged.
    pub fn verify_modules(&self, storage: &Storage) -> Result<()> {
        for digest in self.modules.values().filter(|_| self.phase == Phase::Running) {
            let damaged = |how| damaged(storage, &module_file(digest), how);
            let bytes = storage.read(&module_file(digest))?.ok_or_else(|| damaged("it is missing"))?;
            if format!("{:x}", Sha256::digest(bytes)) != *digest {
                return Err(damaged("it does not match its digest"));
            }
        }
        Ok(())
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_string(self).map_err(Report::internal)? + "\n";
        Ok(format!("{MAGIC} {FORMAT} {:016x}\n{json}", xxh3_64(json.as_bytes())).into_bytes())
    }

    pub(crate) fn read(storage: &Storage, name: &str) -> Result<Self> {
        Self::try_read(storage, name)?
    }

    /// The inner error is damage; the outer one is any other reason why it cannot be read.
    pub(crate) fn try_read(storage: &Storage, name: &str) -> Result<Result<Self>> {
        let damaged = |how: &str| Ok(Err(damaged(storage, name, how)));
        let Some(bytes) = storage.read(name)? else { return damaged("it is missing") };
        let (first, json) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let mut words = std::str::from_utf8(first).unwrap_or_default().trim_end_matches('\n').splitn(3, ' ');
        match words.next().filter(|&magic| magic == MAGIC).and(words.next()).and_then(|format| format.parse().ok()) {
            Some(FORMAT) => {}
            Some(format @ 1..) => {
                let path = storage.folder().join(name);
                return Err(Report::failed(format!("`{}` was written by a newer version of Weir", path.display()))
                    .detail(format!("it has format {format}, and this version reads format {FORMAT}"))
                    .help("run the job with that version or a later one"));
            }
            _ => return damaged("it does not start as a manifest does"),
        }
        if words.next() != Some(&format!("{:016x}", xxh3_64(json))) {
            return damaged("it does not match its checksum");
        }
        let manifest: Self = match serde_json::from_slice(json) {
            Ok(manifest) => manifest,
            Err(error) => return damaged(&error.to_string()),
        };
        // A savepoint may come from anywhere, and must not lead outside its folder.
        let names = manifest.contents.files().into_keys().chain(manifest.modules.values().map(String::as_str));
        let names =
            names.chain(manifest.contents.sinks.values().flat_map(|sink| &sink.unpublished).map(|it| &*it.lane));
        let is_plain =
            names.into_iter().all(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
        if is_plain { Ok(Ok(manifest)) } else { damaged("it names a file outside its folder") }
    }
}
