//! `checkpoint`, `restart` and `state`: how a job keeps its state, and gets over faults.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_connectors::{Fence, resolve};
use weir_options::{Node, Table};
use weir_record::{Report, Result};

use crate::{PlanContext, Terms};

/// Below this, a single batch's keys may not fit.
const LEAST_MEMORY: u64 = 64 << 10;

/// How a job keeps its state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovery {
    /// The job's own folder.
    pub state_dir: PathBuf,
    /// Where its checkpoints are, or would be.
    pub folder: PathBuf,
    /// Where that may lead.
    pub fence: Fence,
    /// `None` if it takes none.
    pub checkpoints: Option<Checkpoints>,
    /// What follows a fault that a retry can cure.
    pub restarts: Restarts,
    /// The bytes of keyed state that a process keeps in memory; `None` to suit the machine.
    pub memory: Option<u64>,
}

/// When checkpoints are taken, and how many are kept.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Checkpoints {
    /// From the start of one to the start of the next, unless it takes longer.
    pub interval: Duration,
    /// How long one may take before the attempt fails.
    pub timeout: Duration,
    /// At least 1.
    pub keep: usize,
}

/// How often a job is restarted for one fault.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Restarts {
    /// How many times in a row.
    pub attempts: u32,
    /// The wait before the first, which doubles for each further one.
    pub delay: Duration,
    /// The longest wait.
    pub max_delay: Duration,
}

/// The three as they are written.
pub(crate) struct RecoverySpec {
    url: Option<PathBuf>,
    /// As [`Terms::checkpoints`].
    given: Option<PathBuf>,
    checkpoints: Option<Checkpoints>,
    restarts: Restarts,
    memory: Option<u64>,
}

/// A setting that is a mapping, or else true or false. Gives the mapping, and whether it is on.
fn switch<'a>(
    node: Option<&'a Node>,
    what: &'a str,
    keys: &[&str],
    example: &str,
) -> Result<(Option<Table<'a>>, bool)> {
    match node {
        None => Ok((None, true)),
        Some(node) if node.is_map() => Ok((Some(node.table(what, keys)?), true)),
        Some(node) => Ok((None, node.bool().map_err(|_| node.expected("a mapping or `false`", example))?)),
    }
}

fn read<'a, T>(table: Option<Table<'a>>, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
    table.map_or(Ok(None), |table| table.optional(key, read))
}

fn read_url(node: &Node) -> Result<PathBuf> {
    let path = node.path(Path::new(""))?;
    match node.text()?.split_once("://") {
        None | Some(("s3" | "hdfs", _)) => Ok(path),
        Some(("file", path)) if path.starts_with('/') => Ok(path.into()),
        Some(_) => Err(node
            .error("checkpoints can be kept only in a folder, on S3 or in HDFS")
            .help("give a path, or a URL such as `s3://bucket/weir` or `file:///var/lib/weir`")),
    }
}

impl RecoverySpec {
    pub(crate) fn parse(job: &Table<'_>, terms: &Terms) -> Result<Self> {
        let keys = ["interval", "timeout", "keep", "url"];
        let (table, is_on) = switch(job.get("checkpoint"), "`checkpoint`", &keys, "`{ interval: 10s }`")?;
        let checkpoints = Checkpoints {
            interval: read(table, "interval", Node::duration)?.unwrap_or(Duration::from_secs(10)),
            timeout: read(table, "timeout", Node::duration)?.unwrap_or(Duration::from_secs(600)),
            keep: read(table, "keep", |node| node.integer_in(1, 1000))?.unwrap_or(3) as usize,
        };
        let (url, checkpoints) = (read(table, "url", read_url)?, is_on.then_some(checkpoints));

        let keys = ["attempts", "delay", "max_delay"];
        let (table, is_on) = switch(job.get("restart"), "`restart`", &keys, "`{ attempts: 20 }`")?;
        let attempts = read(table, "attempts", |node| node.integer_in(0, 1_000_000_000))?.unwrap_or(6) as u32;
        let delay = read(table, "delay", Node::duration)?.unwrap_or(Duration::from_millis(200));
        let max_delay = read(table, "max_delay", Node::duration)?.unwrap_or(delay.max(Duration::from_secs(30)));
        let restarts = Restarts { attempts: if is_on { attempts } else { 0 }, delay, max_delay };

        let table = job.optional("state", |node| node.table("`state`", &["memory"]))?;
        let memory = read(table, "memory", |node| match node.size()? {
            ..LEAST_MEMORY => Err(node.expected("a size of at least 64KiB", "`512MiB`")),
            size => Ok(size),
        })?;
        Ok(Self { url, given: terms.checkpoints.clone(), checkpoints, restarts, memory })
    }

    /// The job's folder under its `url`, which several jobs may share.
    pub(crate) fn own_folder(&self, job: &str, context: &PlanContext<'_>) -> Option<PathBuf> {
        self.url.as_ref().map(|url| resolve(context.base, url).join(job))
    }

    /// The folder above those for its checkpoints and dead letters, if it has no `url`.
    pub(crate) fn home<'a>(&'a self, context: &PlanContext<'a>) -> &'a Path {
        self.given.as_deref().and_then(Path::parent).unwrap_or(context.state_dir)
    }

    pub(crate) fn plan(&self, job: &str, context: &PlanContext<'_>) -> Result<Recovery> {
        let folder = self.own_folder(job, context);
        let outside = |report: Report| report.within("the job's `checkpoint.url` cannot be used");
        folder.as_ref().map_or(Ok(()), |folder| context.fence.check(folder).map_err(outside))?;
        Ok(Recovery {
            state_dir: context.state_dir.into(),
            fence: if folder.is_some() { context.fence.clone() } else { Fence::default() },
            folder: folder.or(self.given.clone()).unwrap_or_else(|| context.state_dir.join(crate::CHECKPOINT_FOLDER)),
            checkpoints: self.checkpoints,
            restarts: self.restarts,
            memory: self.memory,
        })
    }
}
