//! Whether the machines of a job see the same folders.
//!
//! Workers stage files that the coordinator publishes, and it takes one that is missing for one that it has published. So
//! a folder that only looks shared would lose output, and each attempt has that proved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use weir_connectors::Fence;
use weir_plan::{Operation, Plan};
use weir_record::{Report, Result};
use weir_storage::{Storage, files};

/// The folders that subtasks write.
fn written(plan: &Plan) -> impl Iterator<Item = &Path> {
    let sinks = plan.nodes.iter().filter_map(|node| match &node.operation {
        Operation::Sink(sink) => sink.folder().or(sink.folder_of_refusals()),
        _ => None,
    });
    plan.recovery.checkpoints.map(|_| plan.recovery.folder.as_path()).into_iter().chain(sinks)
}

/// The paths that they read.
fn read(plan: &Plan) -> impl Iterator<Item = PathBuf> {
    plan.nodes.iter().flat_map(|node| {
        let source = if let Operation::Source(source, _) = &node.operation { source.searched_path() } else { None };
        let allowed = node.operation.function().into_iter().flat_map(|function| &function.allow.folders);
        allowed.map(|(_, folder)| folder.clone()).chain(source)
    })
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
        "start the server with `--storage URL`, or set {remedy}; either takes an `s3://` URL, or a folder that every \
         machine has mounted at the same path"
    )))
}

/// Files that show a worker whether it sees what the coordinator does. They are removed when this is dropped.
pub(crate) struct Probes(pub Vec<(PathBuf, PathBuf)>);

impl Probes {
    pub fn make(plan: &Plan, fence: &Fence) -> Result<Self> {
        let (mut probes, mut probed) = (Self(Vec::new()), BTreeSet::new());
        for folder in written(plan) {
            // One probe for each bucket, or for each folder that exists.
            let (nearest, place) = match files::is_url(folder) {
                true => (Some(folder), folder.iter().nth(1).map(Path::new)),
                false => (folder.ancestors().find(|above| above.is_dir()), None),
            };
            let Some(nearest) = nearest.filter(|&nearest| probed.insert(place.unwrap_or(nearest))) else { continue };
            let probe = nearest.join(format!(".weir-probe-{:016x}", fastrand::u64(..)));
            fence.check(&probe)?;
            Storage::new(nearest).mark(&probe.file_name().unwrap_or_default().to_string_lossy())?;
            probes.0.push((probe, folder.into()));
        }
        Ok(probes)
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        // One that stays is hidden and empty.
        self.0.iter().for_each(|(probe, _)| drop(files::remove(probe)));
    }
}

/// On a worker, refuses a job whose folders it does not share, or that leads outside its own `fence`.
pub(crate) fn require_shared(plan: &Plan, probes: &[(PathBuf, PathBuf)], fence: &Fence) -> Result<()> {
    if let Some(path) = written(plan).map(PathBuf::from).chain(read(plan)).find(|path| !fence.admits(path)) {
        return Err(Report::invalid(format!("`{}` is outside the folders that it allows", path.display()))
            .help("start that worker with an `--allow-path` that holds it"));
    }
    for (probe, folder) in probes {
        let unshared = || format!("it does not share `{}` with the server", folder.display());
        let is_seen = files::is_file(probe).map_err(|error| {
            Report::inside(&error, unshared()).unwrap_or_else(|| Report::failed(format!("{}: {error}", unshared())))
        })?;
        if !is_seen {
            return Err(Report::invalid(unshared()).help(match files::is_url(folder) {
                true => "give every machine the same `AWS_ENDPOINT_URL`",
                false => "mount the same storage at that path on every machine",
            }));
        }
    }
    Ok(())
}
