//! Whether the machines of a job see the same folders.
//!
//! Workers stage files that the coordinator publishes, and it takes one that is missing for one that it has published. So
//! a folder that only looks shared would lose output, and each attempt has that proved. Input that differs from one machine
//! to the next would give a wrong result, and is tested too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_connectors::{Fence, SourceConfig, Stamp};
use weir_plan::{Operation, Plan};
use weir_record::{Report, Result, threads};
use weir_storage::{Storage, files};

/// How long a worker looks for the probes. A bucket or a mount that does not answer would keep it for minutes.
pub(crate) const LOOKING: Duration = Duration::from_secs(5);

/// Of a source with more files, so many are compared, since each attempt waits for that.
const MOST_COMPARED: usize = 200;

/// The folders that subtasks write.
fn written(plan: &Plan) -> impl Iterator<Item = &Path> {
    let sinks = plan.nodes.iter().filter_map(|node| match &node.operation {
        Operation::Sink(sink) => sink.folder().or(sink.folder_of_refusals()),
        _ => None,
    });
    plan.recovery.checkpoints.map(|_| plan.recovery.folder.as_path()).into_iter().chain(sinks)
}

fn sources(plan: &Plan) -> impl Iterator<Item = &SourceConfig> {
    plan.nodes.iter().filter_map(|node| match &node.operation {
        Operation::Source(source, _) => Some(source),
        _ => None,
    })
}

/// The paths that they read.
fn read(plan: &Plan) -> impl Iterator<Item = PathBuf> {
    let allowed = plan.nodes.iter().filter_map(|node| node.operation.function()).flat_map(|it| &it.allow.folders);
    allowed.map(|(_, folder)| folder.clone()).chain(sources(plan).filter_map(|source| source.searched_path()))
}

/// Refuses to let a job use workers if it keeps anything in the server's own folder.
///
/// # Errors
/// With the key that would move it.
pub fn require_shareable(plan: &Plan) -> Result<()> {
    if !written(plan).any(|folder| folder.starts_with(&plan.recovery.state_dir)) {
        return Ok(());
    }
    let (what, remedy) = match plan.recovery.checkpoints {
        Some(_) => ("state", "`checkpoint: { url: FOLDER }`"),
        None => ("dead letters", "`dead_letters: FOLDER`"),
    };
    Err(Report::invalid(format!(
        "job `{}` cannot run on workers: its {what} would be on the server's own disk",
        plan.name
    ))
    .help(format!(
        "start the server with `--storage URL`, or set {remedy}; either takes an `s3://` or `hdfs://` URL, or a folder that every \
         machine has mounted at the same path"
    )))
}

/// What the coordinator sees, and a worker must see too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sights {
    /// Files that it has just made, each with the folder that it stands for.
    probes: Vec<(PathBuf, PathBuf)>,
    inputs: Vec<(PathBuf, Stamp)>,
}

/// The files that it has made are removed when this is dropped.
#[derive(Default)]
pub(crate) struct Probes(pub Sights);

impl Probes {
    pub fn make(plan: &Plan, fence: &Fence) -> Result<Self> {
        let (mut probes, mut probed) = (Self::default(), BTreeSet::new());
        let mut probe = |folder: &Path| {
            // One probe for each bucket, or for each folder that exists.
            let (nearest, place) = match files::is_url(folder) {
                true => (Some(folder), folder.iter().nth(1).map(Path::new)),
                false => (folder.ancestors().find(|above| above.is_dir()), None),
            };
            let is_new = |nearest: &&Path| probed.insert(place.unwrap_or(nearest).to_owned());
            let Some(nearest) = nearest.filter(is_new) else { return Ok(()) };
            let probe = nearest.join(format!(".weir-probe-{:016x}", fastrand::u64(..)));
            fence.check(&probe)?;
            Storage::new(nearest).mark(&probe.file_name().unwrap_or_default().to_string_lossy())?;
            probes.0.probes.push((probe, folder.into()));
            Result::<()>::Ok(())
        };
        written(plan).try_for_each(&mut probe)?;
        // The files of a watched folder come and go, so none of them can stand for it. It may well be read-only.
        let watched = sources(plan).filter(|source| !source.is_bounded()).filter_map(|source| source.searched_path());
        watched.filter(|path| !files::is_url(path)).for_each(|path| _ = probe(&path));

        for all in sources(plan).map(|source| source.files()) {
            let compared = all.iter().step_by(all.len().div_ceil(MOST_COMPARED).max(1));
            // One that is gone may have been read already.
            let stamped = |&path: &&Path| Some((path.to_owned(), Stamp::of(path).ok()?));
            probes.0.inputs.extend(compared.filter(|path| !files::is_url(path)).filter_map(stamped));
        }
        Ok(probes)
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        // One that stays is hidden and empty.
        self.0.probes.iter().for_each(|(probe, _)| drop(files::remove(probe)));
    }
}

/// On a worker, refuses a job whose folders it does not share, or that leads outside its own `fence`.
pub(crate) fn require_shared(plan: &Plan, sights: &Sights, fence: &Fence) -> Result<()> {
    if let Some(path) = written(plan).map(PathBuf::from).chain(read(plan)).find(|path| !fence.admits(path)) {
        return Err(Report::invalid(format!("`{}` is outside the folders that it allows", path.display()))
            .help("start that worker with an `--allow-path` that holds it"));
    }
    let ((sender, verdict), sights) = (channel(), sights.clone());
    threads::spawn("probes", move || _ = sender.send(sights.require()))?;
    verdict.recv_timeout(LOOKING).unwrap_or_else(|_| {
        Err(Report::temporary(format!("the job's storage has not answered it within {LOOKING:?}"))
            .help("see that it can reach the bucket, or that its mounts work"))
    })
}

impl Sights {
    fn require(&self) -> Result<()> {
        const MOUNT: &str = "mount the same storage at that path on every machine";
        for (probe, folder) in &self.probes {
            let unshared = || format!("it does not share `{}` with the server", folder.display());
            let is_seen = files::is_file(probe).map_err(|error| {
                Report::inside(&error, unshared()).unwrap_or_else(|| Report::failed(format!("{}: {error}", unshared())))
            })?;
            if !is_seen {
                let help = if files::is_url(folder) {
                    "give every machine the same `AWS_ENDPOINT_URL` or `HADOOP_CONF_DIR`"
                } else {
                    MOUNT
                };
                return Err(Report::invalid(unshared()).help(help));
            }
        }
        for (path, stamp) in &self.inputs {
            if Stamp::of(path).map_err(|report| report.help(MOUNT))? != *stamp {
                return Err(Report::invalid(format!("its `{}` is not the file that the server has", path.display()))
                    .help(format!(
                        "{MOUNT}, or copy the input with its times, and leave it alone while the job runs"
                    )));
            }
        }
        Ok(())
    }
}
