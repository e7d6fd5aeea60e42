//! `weir run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use weir_control::{Consent, Intent, Observer, RunOptions, Summary};
use weir_options::show_duration;
use weir_plan::Operation;
use weir_record::{Report, Result, printable};

use crate::job::{JobArguments, Planned};
use crate::progress::Progress;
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
    /// Go on without this step's stored state
    #[arg(long, value_name = "ID")]
    drop_state: Vec<String>,
    /// This step's key comes from other fields or other code, but each record gets the same key as before
    #[arg(long, value_name = "ID")]
    keys_unchanged: Vec<String>,
    /// This source's input has changed, but not in what has been read of it
    #[arg(long, value_name = "ID")]
    input_unchanged: Vec<String>,
    /// Also write the closing summary to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

pub fn run(arguments: RunArguments) -> Result<()> {
    let RunArguments { from_savepoint, savepoint, stop_after, drop_state, keys_unchanged, input_unchanged, .. } =
        arguments;
    let Planned { plan, mut sandbox, modules } = arguments.job.plan()?;
    let intent = match (arguments.resume, arguments.fresh) {
        (true, _) => Intent::Resume,
        (_, true) => Intent::Fresh,
        _ => Intent::ResumeIfSame,
    };
    let consent = Consent { drop_state, keys_unchanged, input_unchanged };
    let options = RunOptions { intent, from_savepoint, consent, savepoint, stop_after, modules };
    plan.notes.iter().for_each(|note| tell(format!("note: {}", printable(note))));
    let reads_stdin =
        plan.nodes.iter().any(|node| matches!(&node.operation, Operation::Source(source) if source.reads_stdin()));
    let mut terminal = Terminal { progress: Progress::new(reads_stdin), interrupted: on_interrupt()? };
    let finished = weir_control::run(&plan, &options, &mut sandbox, &mut terminal);
    terminal.progress.clear();
    let finished = finished?;
    let one_off = [
        ("`--fresh`", arguments.fresh),
        ("`--savepoint`", options.savepoint.is_some()),
        // A kept checkpoint does not last.
        ("`--from-savepoint`", options.from_savepoint.as_ref().is_some_and(|path| !path.is_dir())),
    ];
    let one_off = Vec::from_iter(one_off.into_iter().filter_map(|(option, is_given)| is_given.then_some(option)));
    tell(summary::describe(&plan.name, &one_off, &finished));
    options.savepoint.iter().for_each(|path| tell(printable(&format!("savepoint: {}", path.display()))));
    arguments.summary.as_ref().map_or(Ok(()), |path| {
        std::fs::write(path, serde_json::to_vec_pretty(&finished.summary).map_err(Report::internal)?)
            .map_err(|error| Report::failed(format!("cannot write the summary to {}: {error}", path.display())))
    })
}

/// A flag that Ctrl-C or SIGTERM sets. A second one ends the process at once.
fn on_interrupt() -> Result<Arc<AtomicBool>> {
    /// `timeout`, for one, sends its signal twice: to the process, and to its group.
    const ECHO: Duration = Duration::from_millis(250);
    let (interrupted, mut signals) =
        (Arc::<AtomicBool>::default(), Signals::new([SIGINT, SIGTERM]).map_err(Report::internal)?);
    // In a pipeline the same Ctrl-C ends the input, so the flag must be up before that is noticed.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(Report::internal)?;
    }
    let mut first = None;
    let listen = move || {
        for signal in &mut signals {
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    };
    std::thread::Builder::new().name("weir-signals".into()).spawn(listen).map_err(Report::internal)?;
    Ok(interrupted)
}

struct Terminal {
    progress: Progress,
    interrupted: Arc<AtomicBool>,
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

    fn wants_stop(&mut self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
