//! Keeps sinks out of each other's folders, where their parts would have the same names, and out of the input's.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path};

use weir_connectors::{folder_identity, resolve};
use weir_record::{Report, Result};

use crate::{Operation, Plan};

/// Refuses the later of two sinks that write to one folder, dead letters included, and one that writes where a source reads.
pub(crate) fn check(plan: &Plan) -> Result<()> {
    let mut writers = HashMap::new();
    for (at, node) in plan.nodes.iter().enumerate() {
        if let Operation::Sink(sink) = &node.operation
            && let Some(folder) = sink.folder()
            && let Some(first) = writers.insert(folder_identity(folder), at)
        {
            let other = &plan.steps[plan.nodes[first].step];
            let what = if other.node == first { "writes there" } else { "writes its dead letters there" };
            return Err(Report::invalid(format!("two sinks write to the folder `{}`", folder.display()))
                .at(&plan.steps[node.step].place)
                .detail(format!("step `{}`, at {}, {what} too", other.name, other.place))
                .help("give each a `path` of its own, or have one sink read both streams with `input: [a, b]`"));
        }
    }
    let mut overwriting = writers.clone();
    overwriting.retain(|_, at| matches!(&plan.nodes[*at].operation, Operation::Sink(sink) if sink.overwrites()));
    for node in plan.nodes.iter().filter(|_| !writers.is_empty()) {
        let Operation::Source(source, _) = &node.operation else { continue };
        let folders: HashSet<_> = source.files().into_iter().filter_map(Path::parent).collect();
        if let Some(&sink) =
            folders.into_iter().find_map(|folder| overwriting.get(&folder_identity(&resolve(Path::new("."), folder))))
        {
            return Err(Report::invalid(format!(
                "this sink would overwrite what step `{}` reads",
                plan.steps[node.step].name
            ))
            .at(&plan.steps[plan.nodes[sink].step].place)
            .help("write to another folder: a run that stops early would leave neither the input nor a whole result"));
        }
        let Some(searched) = source.searched_path().map(|path| folder_identity(&path)) else { continue };
        if let Some(sink) = writers.iter().filter(|(folder, _)| is_searched(folder, &searched)).map(|(_, &at)| at).min()
        {
            return Err(Report::invalid(format!("this step writes where step `{}` reads", plan.steps[node.step].name))
                .at(&plan.steps[plan.nodes[sink].step].place)
                .help("write to another folder: a job that watches or resumes would read its own output"));
        }
    }
    Ok(())
}

/// Whether a source whose path is `searched` would find the files in `folder`. It leaves out hidden ones.
fn is_searched(folder: &Path, searched: &Path) -> bool {
    let is_hidden = |part: Component<'_>| matches!(part.as_os_str().as_encoded_bytes(), [b'.' | b'_', ..]);
    folder.strip_prefix(searched).is_ok_and(|inner| !inner.components().any(is_hidden))
}
