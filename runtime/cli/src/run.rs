//! `weir run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Args;
use weir_control::{Consent, Intent, Observer, RunOptions, Stop, Summary};
use weir_options::show_duration;
use weir_plan::Operation;
use weir_record::{Report, Result, printable};
use weir_server::RunConsole;

use crate::job::{ConsentArguments, JobArguments, Planned};
use crate::progress::Progress;
use crate::signals::on_interrupt;
use crate::{summary, tell};

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    job: JobArguments,
    /// Go on from the last checkpoint even though the job file, a variable or a module has changed
    #[arg(long, conflicts_with = "fresh")]
    resume: bool,
    /// Start over, though the last run has not finished
    #[arg(long)]
    fresh: bool,
    /// Start from this savepoint, or from a kept `checkpoint-N` file
    #[arg(long, value_name = "PATH")]
    from_savepoint: Option<PathBuf>,
    /// Leave a savepoint in this new folder when the job is stopped, or its input ends
    #[arg(long, value_name = "DIR")]
    savepoint: Option<PathBuf>,
    /// Stop after reading so many records, as Ctrl-C would
    #[arg(long, value_name = "RECORDS")]
    stop_after: Option<u64>,
    #[command(flatten)]
    consent: ConsentArguments,
    /// Also write the closing summary to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Show the job in a browser, on loopback [default: any free port]
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    ui: Option<u16>,
}

pub fn run(arguments: RunArguments) -> Result<()> {
    let RunArguments { from_savepoint, savepoint, stop_after, consent, .. } = arguments;
    let ConsentArguments { drop_state, keys_unchanged, input_unchanged } = consent;
    let Planned { program, mut sandbox, text } = arguments.job.plan()?;
    let plan = &program.plan;
    let intent = match (arguments.resume, arguments.fresh) {
        (true, _) => Intent::Resume,
        (_, true) => Intent::Fresh,
        _ => Intent::ResumeIfSame,
    };
    let consent = Consent { drop_state, keys_unchanged, input_unchanged };
    let options = RunOptions { intent, from_savepoint, consent, savepoint, stop_after, trial: None };
    plan.notes.iter().for_each(|note| tell(format!("note: {}", printable(note))));
    let reads_stdin =
        plan.nodes.iter().any(|node| matches!(&node.operation, Operation::Source(source, _) if source.reads_stdin()));
    let mut terminal = Terminal::new(reads_stdin)?;
    let finished = match arguments.ui {
        Some(port) => {
            let mut console = RunConsole::start(port, plan, text, &mut terminal)?;
            tell(format!("console: {}", console.link));
            let finished = weir_control::run(&program, &options, &mut sandbox, &mut console);
            console.end(&finished);
            finished
        }
        None => weir_control::run(&program, &options, &mut sandbox, &mut terminal),
    };
    terminal.progress.clear();
    let finished = finished?;
    let one_off = [
        ("`--fresh`", arguments.fresh),
        ("`--savepoint`", options.savepoint.is_some()),
        // A kept checkpoint does not last.
        (
            "`--from-savepoint`",
            options.from_savepoint.as_ref().is_some_and(|path| weir_storage::files::is_file(path).unwrap_or_default()),
        ),
    ];
    let one_off = Vec::from_iter(one_off.into_iter().filter_map(|(option, is_given)| is_given.then_some(option)));
    tell(summary::describe(&plan.name, &one_off, &finished));
    options.savepoint.iter().for_each(|path| tell(printable(&format!("savepoint: {}", path.display()))));
    arguments.summary.as_ref().map_or(Ok(()), |path| {
        std::fs::write(path, serde_json::to_vec_pretty(&finished.summary).map_err(Report::internal)?)
            .map_err(|error| Report::failed(format!("cannot write the summary to {}: {error}", path.display())))
    })
}

/// Shows a run on stderr, and stops it at Ctrl-C.
pub struct Terminal {
    progress: Progress,
    interrupted: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new(reads_stdin: bool) -> Result<Self> {
        Ok(Self { progress: Progress::new(reads_stdin), interrupted: on_interrupt()? })
    }
}

impl Observer for Terminal {
    fn progress(&mut self, summary: &Summary) {
        self.progress.show(summary);
    }

    fn log(&mut self, step: &str, subtask: usize, lines: &[String]) {
        self.progress.clear();
        let lines = lines.iter().map(|line| format!("[{} {subtask}] {}", printable(step), printable(line)));
        tell(Vec::from_iter(lines).join("\n"));
    }

    fn note(&mut self, text: &str) {
        self.progress.clear();
        tell(format!("note: {}", printable(text)));
    }

    fn restarting(&mut self, fault: &Report, wait: Duration) {
        self.progress.clear();
        tell(format!("{fault}\nrestarting in {}", show_duration(wait)));
    }

    fn resuming(&mut self, checkpoint: u64) {
        self.note(&format!("resuming from checkpoint {checkpoint}; `--fresh` would start over"));
    }

    fn wants_stop(&mut self) -> Option<Stop> {
        self.interrupted.load(Ordering::Relaxed).then_some(Stop::Suspend)
    }
}
