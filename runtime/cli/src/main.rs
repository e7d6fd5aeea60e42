//! The `weir` command. Results go to stdout; progress, logs and errors go to stderr.

mod allocator;
mod job;
mod progress;
mod remote;
mod run;
mod savepoint;
mod serve;
mod signals;
mod summary;
mod trial;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use weir_record::{Blame, Report, Result};

use crate::job::JobArguments;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

#[derive(Parser)]
#[command(version, about, after_help = "Exit status: 0 done, 1 the job failed, 2 the job or the command is invalid.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job in this process
    Run(run::RunArguments),
    /// Check a job without running it, and show its schemas, chains and exchanges
    Check {
        #[command(flatten)]
        job: JobArguments,
        /// Also try the connection of each broker, registry and database
        #[arg(long)]
        connect: bool,
    },
    /// Make a project with functions, a test and a job
    New {
        /// The project's name, which is also its folder
        name: PathBuf,
        /// The language of its functions; `js` takes TypeScript too
        #[arg(long, default_value = "rust", value_parser = PossibleValuesParser::new(weir_toolchain::languages()))]
        lang: String,
    },
    /// Compile a project to DIR/NAME.wasm
    Build {
        /// The project's folder
        #[arg(value_name = "DIR", default_value = ".")]
        project: PathBuf,
    },
    /// Run one function in the sandbox, on JSON lines from stdin
    Test(trial::TestArguments),
    /// Make a savepoint, or look into one or into a checkpoint
    #[command(subcommand)]
    Savepoint(savepoint::SavepointCommand),
    /// Run a server, which takes modules and jobs over HTTP
    Serve(serve::ServeArguments),
    /// Add this machine's slots to a server
    Worker(remote::WorkerArguments),
    /// Upload and manage a server's modules
    Module(remote::Remote<remote::ModuleCommand>),
    /// Submit, watch and change a server's jobs
    Job(remote::Remote<remote::JobCommand>),
    /// Print a link that signs in to a server's console
    Console(remote::ConsoleArguments),
    /// Print a script that completes Weir's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a JSON Schema of the job file, for an editor
    Schema,
    #[command(name = weir_cluster::CHILD_COMMAND, hide = true)]
    Child { title: String },
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    #[cfg(feature = "sql")]
    #[allow(unsafe_code)]
    unsafe {
        weir_connectors::ignore_postgres_variables();
    }
    // Libraries bring several providers, and rustls would panic rather than choose.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let command = Arguments::parse().command;
    if matches!(command, Command::Serve(_) | Command::Worker(_)) {
        weir_state::keep_nothing_freed();
    }
    let done = match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Savepoint(command) => savepoint::run(&command),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Worker(arguments) => arguments.run(),
        Command::Module(remote) => remote.run(remote::ModuleCommand::run),
        Command::Job(remote) => remote.run(remote::JobCommand::run),
        Command::Console(arguments) => arguments.run(),
        Command::Completions { shell } => completions(shell),
        Command::Schema => write(include_bytes!("../job.schema.json")),
        Command::Child { .. } => weir_cluster::serve_parent(),
        Command::Check { job, connect } => check(&job, connect),
        Command::New { name, lang } => new(&name, &lang),
        Command::Build { project } => build(&project),
        Command::Test(arguments) => trial::run(&arguments),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output, such as `head`, has all that they want.
        Err(report) if report.message() == weir_connectors::OUTPUT_CLOSED => ExitCode::SUCCESS,
        Err(report) => {
            tell(&report);
            ExitCode::from(if report.blame() == Blame::Invalid { 2 } else { 1 })
        }
    }
}

fn check(job: &JobArguments, connects: bool) -> Result<()> {
    let mut plan = job.plan()?.program.plan;
    print(plan.to_string().trim_end())?;
    if connects {
        connect(&mut plan)?;
    }
    // What a folder holds today is no fault of the job.
    let start = weir_control::preview(&plan, &Default::default());
    if let Some(note) = start.unwrap_or_else(|report| Some(format!("a run would not start now: {}", report.message())))
    {
        tell(format!("note: {}", weir_record::printable(&note)));
    }
    Ok(())
}

fn connect(plan: &mut weir_plan::Plan) -> Result<()> {
    let mut faults = weir_control::connect(plan);
    if let Some(last) = faults.pop() {
        faults.iter().for_each(tell);
        return Err(last);
    }
    let tried = Vec::from_iter(plan.steps.iter().filter(|step| plan.nodes[step.node].operation.connects()));
    if tried.is_empty() {
        tell("note: the job has no broker or database to try");
    }
    tried.iter().for_each(|step| tell(weir_record::printable(&format!("step `{}` can connect", step.name))));
    Ok(())
}

fn new(folder: &std::path::Path, language: &str) -> Result<()> {
    weir_toolchain::create(folder, language)?;
    let folder = weir_record::printable(&folder.to_string_lossy()).into_owned();
    tell(format!("made `{folder}`. To count some words:\n  cd {folder}\n  weir build\n  weir run job.yaml"));
    Ok(())
}

/// Loading the module checks it, and leaves it compiled for its first job.
fn build(project: &std::path::Path) -> Result<()> {
    let path = weir_toolchain::build(project)?;
    let (module, _) = job::load(&*job::sandbox()?, &path)
        .map_err(|report| report.within(format!("{} cannot be used", path.display())))?;
    let functions = module.functions().iter().map(|function| format!("{} ({})", function.name, function.kind));
    tell(weir_record::printable(&format!("functions: {}", Vec::from_iter(functions).join(", "))));
    print(path.display())
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator would offer hidden commands too, and panic at a closed pipe.
    let (all, mut script) = (Arguments::command(), Vec::new());
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("weir").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    clap_complete::generate(shell, &mut command, "weir", &mut script);
    write(&script)
}

fn print(result: impl std::fmt::Display) -> Result<()> {
    write(format!("{result}\n").as_bytes())
}

fn write(results: &[u8]) -> Result<()> {
    std::io::stdout().write_all(results).map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Report::failed(weir_connectors::OUTPUT_CLOSED),
        _ => Report::failed(format!("cannot write to stdout: {error}")),
    })
}

/// Writes a line to stderr in one piece. If that is closed, there is nowhere to say so.
fn tell(line: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
