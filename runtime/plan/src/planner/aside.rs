//! Where the records go that do not become results: rejected ones, late ones and side outputs. None may vanish.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use weir_connectors::{Fence, Letters, SinkConfig, error_columns};
use weir_record::{Result, Schema};

use super::Planner;
use crate::names::folder_name;
use crate::step::Policy;
use crate::wiring::{Stream, Tap};
use crate::{OnError, Operation, Port};

const DEFAULT_MAX_ERRORS: u64 = 1000;

impl Planner<'_> {
    /// Decides where the records that a step rejects go, and adds the sink for them if they are dead letters.
    pub(super) fn handle_errors(&mut self, step: usize) -> Result<OnError> {
        let spec = &self.job.steps[step];
        let max_errors = spec.max_errors.unwrap_or(DEFAULT_MAX_ERRORS);
        if self.job.graph.errors_read[step] {
            return Ok(OnError::SetAside { max_errors, folder: None });
        }
        if spec.on_error != Some(Policy::DeadLetter) {
            if spec.max_errors.is_some() {
                self.note(
                    step,
                    "`max_errors` has no effect without `on_error: dead_letter`; the first error fails the job",
                );
            }
            return Ok(OnError::Fail);
        }
        let node = self.steps[step].node;
        if matches!(self.wiring.nodes[node].operation, Operation::Sink(SinkConfig::Service(_))) {
            let fence = self.letters_fence();
            let (folder, name) = (self.dead_letter_folder(step, "").0, self.steps[step].name.clone());
            let shown = fence.check(&folder).map(|()| folder.display().to_string())?;
            if let Operation::Sink(SinkConfig::Service(sink)) = &mut self.wiring.nodes[node].operation {
                sink.letters = Some(Letters { step: name, folder, fence, max_errors });
            }
            if self.errors[step].is_empty() {
                return Ok(OnError::SetAside { max_errors, folder: Some(shown) });
            }
        } else if self.errors[step].is_empty() {
            self.note(step, "`on_error` has no effect, since this step rejects no record");
            return Ok(OnError::Fail);
        }
        let folder = self.write_letters(step, self.errors[step].clone(), "")?;
        Ok(OnError::SetAside { max_errors, folder: Some(folder) })
    }

    /// Makes dead letters of a step's late records, if it can have any and no step reads them. Gives their folder.
    pub(super) fn handle_late(&mut self, step: usize) -> Result<Option<String>> {
        let node = self.steps[step].node;
        if self.job.graph.late_read[step] || !self.wiring.nodes[node].operation.can_have_late() {
            return Ok(None);
        }
        let letters = self.wiring.attach(Tap { node, port: Port::Late }, Operation::LateLetters, error_columns())?;
        self.write_letters(step, vec![letters], ".late").map(Some)
    }

    /// Refuses a side output that nothing reads. It comes last, so that a misspelt name is reported as such.
    pub(super) fn check_side_outputs(&self) -> Result<()> {
        let sides = self.wiring.edges.iter().filter_map(|edge| match edge.port {
            Port::Side(output) => Some((edge.from, output)),
            _ => None,
        });
        let read: HashSet<_> = sides.collect();
        for (at, node) in self.wiring.nodes.iter().enumerate() {
            let mut outputs = node.operation.side_outputs().iter().enumerate();
            if let Some((_, (name, _))) = outputs.find(|(output, _)| !read.contains(&(at, *output))) {
                let spec = &self.job.steps[node.step];
                let reader = format!("- {{ input: {}.{name}, sink: {{ type: discard }} }}", spec.id().unwrap_or("ID"));
                let first = if spec.id.is_some() { "" } else { "give it an `id`, and " };
                let report = spec.error(&format!("has the side output `{name}`, which nothing reads"));
                return Err(report.help(format!("{first}add a step that reads it, if only `{reader}`")));
            }
        }
        Ok(())
    }

    /// Adds a sink for the entries that leave `taps`, and gives its folder: the step's name with `suffix`.
    fn write_letters(&mut self, step: usize, taps: Vec<Tap>, suffix: &str) -> Result<String> {
        let (folder, written) = self.dead_letter_folder(step, suffix);
        let (shown, stream) = (folder.display().to_string(), Stream::new(taps, error_columns()));
        let mut sink = SinkConfig::appending(folder, written.display().to_string(), &stream.columns);
        sink.confine(&self.letters_fence())?;
        let parallelism = self.wiring.nodes[self.steps[step].node].parallelism;
        self.wiring.add(&stream, None, parallelism, Operation::Sink(sink), Schema::default())?;
        Ok(shown)
    }

    /// The state folder and a server's storage are no job file's choice, and lie outside the fence.
    fn letters_fence(&self) -> Fence {
        let is_chosen = self.job.dead_letters.is_some() || self.beside_checkpoints().is_some();
        if is_chosen { self.context.fence.clone() } else { Fence::default() }
    }

    fn beside_checkpoints(&self) -> Option<PathBuf> {
        self.job.recovery.own_folder(self.job.name(), self.context)
    }

    /// The folder, and the same from the job's folder or from where it keeps its state.
    fn dead_letter_folder(&mut self, step: usize, suffix: &str) -> (PathBuf, PathBuf) {
        let home = self.job.recovery.home(self.context);
        let (base, root) = match &self.job.dead_letters {
            Some(path) => (self.context.base.into(), path.as_path()),
            None => (self.beside_checkpoints().unwrap_or(home.into()), Path::new("dead-letters")),
        };
        let name = match self.job.steps[step].id() {
            Some(id) => id.into(),
            None => self.folders.claim(folder_name(&self.steps[step].identity).as_deref().unwrap_or("step"), "-"),
        };
        let written = root.join(name + suffix);
        (weir_connectors::resolve(&base, &written), written)
    }
}
