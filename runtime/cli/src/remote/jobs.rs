//! `weir job`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::Value;
use ureq::http::Method;
use weir_record::{Report, Result};
use weir_server::model::{Job, Logs, Savepoint, StartRequest, StopRequest, Submission, SwapRequest, Variable};

use super::client::{Client, route};
use super::showing;
use super::submitting::{SubmitArguments, outline, upload_if_local};
use crate::job::{ConsentArguments, given_variables, parallelism_parser, variable};

const FOLLOW_TICK: Duration = Duration::from_millis(250);

#[derive(Subcommand)]
pub enum JobCommand {
    /// Start a job. The modules that it names by path are uploaded, but no data is
    Submit {
        /// The job file, or a folder that holds a job.yaml
        job: PathBuf,
        #[command(flatten)]
        more: SubmitArguments,
    },
    /// Redeploy a job with a changed job file, through a savepoint
    Update {
        /// The job file, or a folder that holds a job.yaml
        job: PathBuf,
        /// The job to update [default: the one that the file names]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        more: SubmitArguments,
        /// Only check it
        #[arg(long)]
        dry_run: bool,
    },
    /// List the jobs
    List,
    /// Show a job's steps, checkpoints and history
    Show { name: String },
    /// Print what a job's functions and print sinks have printed
    Logs {
        name: String,
        /// Go on printing new lines
        #[arg(short, long)]
        follow: bool,
    },
    /// Print a running sample of a step's records, as JSON lines
    Tail {
        name: String,
        /// A step's id, or such as ID.errors or ID.late [default: the last step]
        step: Option<String>,
        /// End after so many
        #[arg(short = 'n', long, value_name = "N")]
        records: Option<usize>,
    },
    /// Take a savepoint, or list or delete them
    Savepoint {
        name: String,
        /// List the job's savepoints
        #[arg(long)]
        list: bool,
        /// Delete this one
        #[arg(long, value_name = "ID", conflicts_with = "list")]
        delete: Option<String>,
    },
    /// Change a job's modules or config while it runs, with its state in place
    Swap(SwapArguments),
    /// Redeploy a job with another parallelism, through a savepoint
    Rescale {
        name: String,
        /// Subtasks for each step that does not set its own
        #[arg(value_parser = parallelism_parser())]
        parallelism: u16,
    },
    /// Stop a job with a savepoint
    Stop {
        name: String,
        /// Fire every open window and timer first
        #[arg(long)]
        drain: bool,
    },
    /// Start a job from its latest state
    Start {
        name: String,
        /// Start from this savepoint instead
        #[arg(long, value_name = "ID")]
        from_savepoint: Option<String>,
        /// A value that a rebuilt server has lost; otherwise it comes from this command's environment
        #[arg(long = "var", value_name = "K=V")]
        variables: Vec<String>,
        #[command(flatten)]
        consent: ConsentArguments,
    },
    /// End a job at once, and forget it. Its savepoints stay
    Cancel { name: String },
}

#[derive(Args)]
pub struct SwapArguments {
    name: String,
    /// ALIAS=MODULE, where MODULE is NAME, NAME@VERSION, or a file or project to upload. A job's only alias may be left out
    #[arg(value_name = "ALIAS=MODULE")]
    modules: Vec<String>,
    /// Only this step gets those modules
    #[arg(long = "step", value_name = "ID")]
    steps: Vec<String>,
    /// Keys of a step's config that change, as in 'price={"rate": 0.9}'
    #[arg(long, value_name = "ID=JSON")]
    config: Vec<String>,
    /// A value for a new ${K} in that config; otherwise it comes from this command's environment
    #[arg(long = "var", value_name = "K=V")]
    variables: Vec<String>,
    /// Return to the modules and config from before the last change
    #[arg(long, conflicts_with_all = ["modules", "config"])]
    back: bool,
    /// Rewind to this savepoint, and replay on the new code
    #[arg(long, value_name = "ID")]
    from_savepoint: Option<String>,
    #[command(flatten)]
    consent: ConsentArguments,
    /// How long the new code must run without a fault before the swap holds [default: a moment]
    #[arg(long, value_name = "DURATION")]
    trial: Option<String>,
    /// Only check it
    #[arg(long)]
    dry_run: bool,
}

fn of_job(name: &str, rest: &str) -> String {
    route("/v1/jobs/{}", &[name]) + rest
}

impl JobCommand {
    pub fn run(self, client: &Client) -> Result<()> {
        let update =
            |name: &str, update| client.print(&client.call(Method::PUT, &of_job(name, ""), &update)?, showing::change);
        match self {
            Self::Submit { job, more } => {
                let (_, submission) = more.submission(client, &job, false)?;
                client.print(&client.call(Method::POST, "/v1/jobs", &submission)?, showing::submitted)
            }
            Self::Update { job, name, more, dry_run } => {
                let given = given_variables(&more.variables)?;
                let (own, mut submission) = more.submission(client, &job, true)?;
                let name = name.unwrap_or(own);
                submission.vars.extend(lost_variables(client, &name, &given)?);
                update(&name, Submission { dry_run, ..submission })
            }
            Self::Rescale { name, parallelism } => {
                update(&name, Submission { parallelism: Some(parallelism.into()), ..Submission::default() })
            }
            Self::List => client.print(&client.get::<Vec<Job>>("/v1/jobs")?, |all| showing::jobs(all)),
            Self::Show { name } => client.print(&client.get(&of_job(&name, ""))?, showing::job),
            Self::Logs { name, follow } => logs(client, &name, follow),
            Self::Tail { name, step, records } => tail(client, &name, step.as_deref(), records),
            Self::Savepoint { name, list, delete } => savepoint(client, &name, list, delete),
            Self::Swap(swap) => {
                let path = of_job(&swap.name, "/swap");
                client.print(&client.call(Method::POST, &path, &swap.request(client)?)?, showing::change)
            }
            Self::Stop { name, drain } => client
                .print(&client.call(Method::POST, &of_job(&name, "/stop"), &StopRequest { drain })?, showing::stop),
            Self::Start {
                name,
                from_savepoint,
                variables,
                consent: ConsentArguments { drop_state, keys_unchanged, input_unchanged },
            } => {
                let given = given_variables(&variables)?;
                let mut vars = lost_variables(client, &name, &given)?;
                vars.extend(given.into_iter().map(|(name, value)| (name, Variable::Text(value))));
                let start = StartRequest { from_savepoint, vars, drop_state, keys_unchanged, input_unchanged };
                client.print(&client.call(Method::POST, &of_job(&name, "/start"), &start)?, showing::change)
            }
            Self::Cancel { name } => {
                client.delete(&of_job(&name, ""))?;
                client.print(&serde_json::json!({ "cancelled": name }), |_| vec![format!("cancelled {name}")])
            }
        }
    }
}

/// Those of the values that the server has lost of a job which are `given` or in the environment.
fn lost_variables(client: &Client, job: &str, given: &BTreeMap<String, String>) -> Result<BTreeMap<String, Variable>> {
    let value = |name: String| {
        let value = variable(given, &name)?;
        Some((name, Variable::Text(value)))
    };
    Ok(client.get::<Job>(&of_job(job, ""))?.lost_variables.into_iter().filter_map(value).collect())
}

fn logs(client: &Client, name: &str, follow: bool) -> Result<()> {
    let mut from = 0;
    loop {
        let logs: Logs = client.get(&of_job(name, &format!("/logs?from={from}")))?;
        if !follow || !logs.lines.is_empty() {
            client.print(&logs, |logs| showing::logs(logs, from))?;
        }
        if !follow {
            return Ok(());
        }
        from = logs.next;
        std::thread::sleep(FOLLOW_TICK);
    }
}

/// It ends when the job does.
fn tail(client: &Client, name: &str, step: Option<&str>, most: Option<usize>) -> Result<()> {
    let path = of_job(name, "/sample?") + &step.map(|step| route("step={}&", &[step])).unwrap_or_default();
    let state = || client.get::<Job>(&of_job(name, "")).map(|job| job.state);
    if let Some(state) = Some(state()?).filter(|state| state.is_at_rest()) {
        return Err(Report::failed(format!("job `{name}` is {state}")).help("only a job that runs has records to show"));
    }
    // The first answer may hold what an earlier reader has left.
    let (mut from, mut left) = (client.get::<Logs>(&path)?.next, most.unwrap_or(usize::MAX));
    while left > 0 {
        std::thread::sleep(FOLLOW_TICK);
        let mut sample: Logs = client.get(&format!("{path}from={from}"))?;
        if sample.lines.is_empty() && state()?.is_at_rest() {
            break;
        }
        sample.lines.truncate(left);
        (from, left) = (sample.next, left - sample.lines.len());
        sample.lines.iter().try_for_each(|line| client.print(line, |line| vec![line.text.clone()]))?;
    }
    Ok(())
}

fn savepoint(client: &Client, name: &str, list: bool, delete: Option<String>) -> Result<()> {
    let (path, line) =
        (of_job(name, "/savepoints"), |savepoint: &Savepoint| format!("{}  {}", savepoint.id, savepoint.path));
    match delete {
        Some(id) => {
            client.delete(&(path + &route("/{}", &[&id])))?;
            client.print(&serde_json::json!({ "deleted": id }), |_| vec![format!("deleted {id}")])
        }
        None if list => client.print(&client.get::<Vec<Savepoint>>(&path)?, |all| all.iter().map(line).collect()),
        None => client.print(&client.call(Method::POST, &path, &())?, |taken| vec![line(taken)]),
    }
}

impl SwapArguments {
    fn request(self, client: &Client) -> Result<SwapRequest> {
        let mut modules = BTreeMap::new();
        for given in &self.modules {
            let (alias, target) = match given.split_once('=') {
                Some((alias, target)) => (alias.into(), target),
                None => (only_alias(client, &self.name)?, &given[..]),
            };
            modules.insert(alias, upload_if_local(client, Path::new(""), target)?.unwrap_or(target.into()));
        }
        // The argument is not shown, since it may hold a secret.
        let malformed = || {
            Report::invalid("a `--config` is not `ID=JSON`").help(r#"write it like `--config 'price={"rate": 0.9}'`"#)
        };
        let patch = |given: &String| {
            given
                .split_once('=')
                .and_then(|(step, json)| Some((step.into(), serde_json::from_str::<Value>(json).ok()?)))
        };
        let config = self.config.iter().map(|given| patch(given).ok_or_else(malformed)).collect::<Result<_>>()?;
        let (_, vars) =
            outline(&serde_json::to_string(&config).map_err(Report::internal)?, "--config", &self.variables)?;
        let Self { steps, back, from_savepoint, consent, trial, dry_run, .. } = self;
        let ConsentArguments { drop_state, keys_unchanged, input_unchanged } = consent;
        Ok(SwapRequest {
            modules,
            steps,
            config,
            vars,
            back,
            from_savepoint,
            drop_state,
            keys_unchanged,
            input_unchanged,
            trial,
            dry_run,
        })
    }
}

fn only_alias(client: &Client, name: &str) -> Result<String> {
    let job: Job = client.get(&of_job(name, ""))?;
    match &Vec::from_iter(job.modules.into_keys().filter(|alias| !alias.contains(' ')))[..] {
        [only] => Ok(only.clone()),
        all => Err(Report::invalid(format!("job `{name}` has {} modules", all.len()))
            .help("say which to swap, as `ALIAS=MODULE`")),
    }
}
